//go:build unix

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

const (
	benches      = "bench sync,bench workspaces"
	benchesClean = benches + ",bench clean"
)

var benchFlagCases = []flagCase{
	{benchesClean, "--context=misspelt", `no context "misspelt"`},
	{benchesClean, "--workspace=Root", "is not a path such as"},
	{benches, "--dry-run --record=OLD", "--dry-run measures nothing"},
	{"bench clean", "--dry-run --yes=false", "no bench has left anything"},
	{benchesClean, "--yes=false", "no terminal to ask on"},
	{benchesClean, "--drain=0", "--drain must be above 0"},
	{"bench sync", "--namespace=chosen", "POST /clusters/root:test:a/apis/example.com/v1/namespaces/chosen/widgets"},
	{"bench workspaces", "--namespace=chosen --service-context=service1", "/namespaces/chosen/pods"},
	{"bench clean", "--namespace=chosen", "-n has no effect"},
	{"bench clean", "--id=A", "is not the id of a bench"},

	{"bench sync", "--keep --dry-run", "keep all that it made"},
	{"bench workspaces", "--keep --dry-run", "keep all that it made"},
	{benches, "--record=OLD", "exists; choose another name"},
	{benches, "--force", "--force has no effect without --record"},
	{"bench sync", "--label=a=chosen -o=json", `"a": "chosen"`},
	{"bench workspaces", "--label=chosen", "must be formatted as key=value"},
	{benches, "--views=misspelt", `no view "misspelt"`},
	{benches, "--service-context=misspelt", `no context "misspelt"`},
	{benches, "--no-saved=maybe", "invalid argument"},
	{benches, "--host-context=misspelt", `no context "misspelt"`},
	{benches, "--shard-context=root=misspelt", `no context "misspelt"`},
	{benches, "--export=root:elsewhere:x", "/clusters/root:elsewhere/"},
	{benches, "--target=pod/lacks-a-name", "lacks-a-name"},
	{benches, "--trust-host=SERVICE --target=SERVICE/more", "/more with kcp's token"},
	{benches, "--interval=1ms", "--interval is below"},
	{benches, "--agent-log=testdata/misspelt.log", "--agent-log: "},
	{benches, "--by=misspelt", "can be grouped by"},
	{benches, "--sort-by=misspelt", "there is no such column"},
	{benches, "--output=misspelt", "use one of"},
	{benches, "--no-headers -o=json", "--no-headers has no effect"},
	{benches, "--fail-if=misspelt>1", "there is no column"},
	{benches, "--rate=0", "give writes a second"},

	{"bench sync", "--filename=testdata/misspelt.yaml", "cannot read the manifest"},
	{"bench sync", "--for=7s --dry-run", "in steps of 7s"},
	{"bench sync", "--find-limit=down_p50<2s --dry-run", "until down_p50<2s breaks"},
	{"bench sync", "--find-limit=down_p50>2s", "is not COLUMN<BOUND"},
	{"bench sync", "--objects=7 --dry-run", "make 7 widgets"},
	{"bench sync", "--field=spec.color", `"spec":{"color":"red-1"}`},
	{"bench sync", "--churn --field=spec.size", "--churn changes no field"},
	{"bench sync", "--weight=root:test:a=0", "give a number from 1"},
	{"bench workspaces", "--count=0", "give a number from 1"},
	{"bench workspaces", "--bind=root:elsewhere:x", "/clusters/root:elsewhere/"},
	{"bench workspaces", "--fan-out=-1", "--fan-out is negative"},
	{"bench workspaces", "--type=universal", "is not PATH:NAME"},
}

func TestEveryFlagOfABenchHasAnEffectOrIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range benchFlagCases {
		for command := range strings.SplitSeq(c.commands, ",") {
			t.Run(command+" "+c.args, func(t *testing.T) {
				w := newBenchWorld(t)
				args := append(strings.Fields(command), "--workspace=root:test")
				if command == "bench sync" {
					args = w.args("--for=1s")
				}
				if command == "bench workspaces" {
					w.ServeTree()
					args = append(args, "--export", standin.Export)
				}
				flags := strings.NewReplacer("SERVICE", w.service.URL, "OLD", w.manifest).Replace(c.args)
				process := w.Start(nil, slices.Concat(args, []string{"--yes"}, strings.Fields(flags))...)
				harness.Await(t, func() string {
					return process.Out.String() + process.Err.String() + requestsSeen(w.kcp) + requestsSeen(w.service) + strings.Join(w.Writes(), "\n")
				}, c.shows)
			})
		}
	}
}
