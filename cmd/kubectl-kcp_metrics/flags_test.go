//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// flagCase is a flag on some commands, with a text that shows its effect, its refusal or its note.
// The text may be in the output, or in a request to a server.
type flagCase struct{ commands, args, shows string }

const (
	liveCommands  = "top,dump,dump raw,record,doctor,serve"
	queryCommands = "top,dump,record,compare"
	tableCommands = "dump,record,compare"
)

var flagCases = []flagCase{
	{liveCommands, "--service-context=service2", "service2 was asked"},
	{"top,dump,dump raw,record,doctor", "--host-context=service2", "service2 was asked"},
	{"serve", "--host-context=misspelt", `no context "misspelt"`},
	{"top,dump,record,doctor,serve", "--export=root:elsewhere:x", "/clusters/root:elsewhere/"},
	{"dump raw", "--export=root:elsewhere:x", "--export has no effect"},
	{"top,dump,dump raw,record,doctor", "--target=chosen=SERVICE/more", "chosen"},
	{"serve", "--target=SERVICE/more", "let Prometheus scrape that --target"},
	{"top,dump,dump raw,record,serve", "--shard-context=typo=service2", "no shard of that name"},
	{"doctor", "--shard-context=root=service2", "service2 was asked"},
	{"top,dump,dump raw,record,doctor", "--trust-host=SERVICE --target=SERVICE/more", "/more with kcp's token"},
	{"serve", "--trust-host=SERVICE --export=root:far:example.com", "/far/ with kcp's token"},
	{"top", "--interval=100ms", "scraped 20 times"},
	{"dump,dump raw,record,doctor,serve", "--interval=1s", "--interval has no effect"},
	{"dump,record", "--interval=100ms --for=4s", "scraped 20 times"},
	{liveCommands, "--context=misspelt", `no context "misspelt"`},
	{"compare,version,options", "--context=root", "--context has no effect"},
	{"top,dump,dump raw,record,doctor,serve", "--namespace=chosen --service-context=service2", "/namespaces/chosen/pods"},
	{"compare", "--namespace=chosen", "-n has no effect on sync"},
	{"version,options", "--namespace=chosen", "--namespace has no effect"},
	{"top,dump,record", "--all-namespaces -n=chosen --service-context=service2", "GET /api/v1/pods"},
	{"compare", "--all-namespaces -n=chosen -o=json", `"view": "summary"`},

	{"top,dump", "--from=testdata/text.log.gz", "cogs.legacy.example.com"},
	{"record", "--from=testdata/text.log.gz", "is no audit log"},
	{"dump raw", "--from=testdata/kcp-after.prom.gz", "# TYPE apiserver_request_duration_seconds histogram"},
	{"top,dump", "--demo", "root:acme:web"},
	{"dump raw", "--demo", "controller_runtime_reconcile_total"},
	{"top,dump,dump raw", "--demo --interval=1s", "--interval is for a cluster"},
	{"dump", "--for=1s --demo", "--for has no effect on a file"},
	{"dump,record", "--for=-1s", "--for is negative"},
	{"doctor", "--for=1ns", "no answer in time"},

	{queryCommands, "--by=op", "OP "},
	{"top,dump,record", "--workspace=root:nowhere", "no workspace at or below root:nowhere"},
	{"dump,record", "--workspace=root:web", "components covers all workspaces"},
	{"compare", "--workspace=root:web", "are for all workspaces"},
	{"dump", "--workspace=root:web api", "--workspace has no effect on api"},
	{"serve", "--workspace=root:shop", "only root:shop is exported"},
	{"dump,record,compare", "--sort-by=op", "--sort-by op has no effect"},
	{"top", "--sort-by=workspace", "WORKSPACE↑"},
	{tableCommands, "--match=^go_", "--match has no effect on sync"},
	{"dump", "--match=^go_ objects", "--match has no effect on objects"},
	{"top", "--match=^none$ metrics", "metrics by family [0]"},
	{"dump raw", "--match=(", "--match: error parsing"},
	{queryCommands, "--latency-metric=missing", "no target has the histogram missing"},
	{"dump", "--latency-metric=missing api", "--latency-metric has no effect on api"},
	{queryCommands, "--workspace-label=tenant", "names a label of --latency-metric"},

	{"dump,record,compare,doctor", "--output=yaml", "tables:"},
	{"dump raw", "--output=json", `"metrics":`},
	{"dump,record,compare,doctor", "--no-headers -o=json", "--no-headers has no effect on -o json"},
	{tableCommands, "--fail-if=pending>=0", "gate failed"},

	{"why", "--service-context=service2", "service2 was asked"},
	{"why", "--host-context=misspelt", `no context "misspelt"`},
	{"why", "--export=root:elsewhere:x", "/clusters/root:elsewhere/"},
	{"why", "--target=chosen=SERVICE/more", "chosen"},
	{"why", "--shard-context=typo=service2", "no shard of that name"},
	{"why", "--trust-host=SERVICE --target=SERVICE/more", "/more with kcp's token"},
	{"why", "--context=misspelt", `no context "misspelt"`},
	{"why", "--namespace=chosen --service-context=service2", "/namespaces/chosen/pods"},
	{"why", "--workspace=root:chosen widget/a", "/clusters/root:chosen/apis"},
	{"why", "--from=testdata/version2.kcpm widget/none", "at the end of this input"},
	{"why", "--demo widget/none", "at the end of this input"},
	{"why", "--output=yaml", "tables:"},
	{"why", "--output=csv widget/a", "for one object, use table, json or yaml"},
	{"why", "--for=1s widget/a", "--for has no effect on one object"},
	{"why", "--interval=1s widget/a", "--interval has no effect on one object"},
	{"why", "--target=SERVICE/more widget/a", "--target has no effect on one object"},
	{"why", "--by=op widget/a", "--by has no effect on one object"},
	{"why", "--sort-by=op widget/a", "--sort-by has no effect on one object"},
	{"why", "--match=x widget/a", "--match has no effect on one object"},
	{"why", "--all-namespaces widget/a", "--all-namespaces has no effect on one object"},
	{"why", "--latency-metric=x widget/a", "--latency-metric has no effect on one object"},
	{"why", "--workspace-label=x widget/a", "--workspace-label has no effect on one object"},
	{"why", "--no-headers widget/a", "--no-headers has no effect on one object"},
	{"why", "--fail-if=pending>0 widget/a", "--fail-if has no effect on one object"},
	{liveCommands + ",why", "--agent-log=testdata/misspelt.log", "--agent-log: "},
	{"top,dump,why", "--agent-log=OLD --demo", "--agent-log is for a cluster"},

	{"top,dump,why", "--since=1s", "--since and --until cut a file"},
	{"top,dump,why", "--until=1s", "--since and --until cut a file"},
	{"compare", "--since=9h", "is after the run's end"},
	{"compare", "--until=0s", "is not after the run's start"},
	{"why", "--since=1s --demo widget/a", "--since has no effect on one object"},
	{"dump", "--every=1s", "--for 0 takes one look"},
	{"dump", "--every=1s --demo -o=html", "leave out --every"},
	{"top,dump,dump raw,why", "--no-saved --demo", "--no-saved is for a cluster"},
	{"record,doctor,serve", "--no-saved --service-context=service2", "service2 was asked"},
	{"doctor", "--save --service-context=service2", "saved --service-context for https://"},

	{"top", "--window=7m", "window 7m"},
	{"top", "--record=OLD", "exists; choose another name"},
	{"top", "--force", "--force has no effect without --record"},
	{"record", "--force", "OLD was overwritten"},
	{"record", "--drain=1s", "--drain has no effect without a command"},
	{"record", "--views=objects", "NAME "},
	{"record", "--label=a=chosen -o=json", `"a": "chosen"`},
	{"serve", "--from=audit.log", "serve follows an audit log on a pipe"},
	{"dump", "--by=workspace api", "start kcp with --audit-policy-file"},
	{"serve", "--listen=no-port", "cannot listen"},
}

func TestEveryFlagOfEveryCommandHasACase(t *testing.T) {
	t.Parallel()
	var visit func(c *cobra.Command)
	visit = func(c *cobra.Command) {
		name := strings.TrimPrefix(c.CommandPath(), "kubectl kcp-metrics ")
		flags := []string{"context", "namespace"} // they stand for kubectl's
		c.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) { flags = append(flags, f.Name) })
		for _, flag := range flags {
			covers := func(c flagCase) bool {
				given, _, _ := strings.Cut(strings.Fields(c.args)[0], "=")
				return given == "--"+flag && slices.Contains(strings.Split(c.commands, ","), name)
			}
			if c.HasParent() && name != "bench" && !slices.ContainsFunc(slices.Concat(flagCases, benchFlagCases), covers) {
				t.Errorf("%s --%s has no case", name, flag)
			}
		}
		for _, sub := range c.Commands() {
			visit(sub)
		}
	}
	visit(cmd.New(genericiooptions.IOStreams{}))
}

func TestEveryFlagHasAnEffectOrIsRefusedOrNoted(t *testing.T) {
	t.Parallel()
	for _, c := range flagCases {
		for command := range strings.SplitSeq(c.commands, ",") {
			t.Run(command+" "+c.args, func(t *testing.T) { harness.Await(t, runWithFlags(t, command, c.args), c.shows) })
		}
	}
}

// runWithFlags starts a command, and returns a function that tells all that it has shown and done.
func runWithFlags(t *testing.T, command, flags string) func() string {
	w := newWorld(t, 1, 2)
	other, old := w.Services[1], harness.WriteFile(t, "old.kcpm", "old")
	w.kcp.Put(standin.Originals, widget("a").Original())
	for _, kind := range []string{standin.Exports, standin.Slices} {
		w.kcp.Put(strings.Replace(kind, "provider", "far", 1), `{"metadata":{"name":"example.com"},"spec":{"export":{"name":"example.com"}},"status":{"endpoints":[{"url":"`+other.URL+`/services/far/"}]}}`)
	}
	args := slices.Concat(strings.Fields(command), map[string][]string{
		"record": {old + ".new", "--for=0"}, "compare": {"testdata/version2.kcpm", "testdata/version2.kcpm"}, "serve": {"--listen=127.0.0.1:0"},
	}[command])
	switch {
	case (command == "dump" || command == "why") && !regexp.MustCompile(`--demo|--from| widget/`).MatchString(flags):
		args = append(args, "--for=0")
	case command == "record" && flags == "--force":
		args[1] = old
	}
	if strings.Contains(flags, "--from=testdata/text") && command != "serve" {
		flags += " --by=resource"
	}
	args = append(args, strings.Fields(strings.NewReplacer("SERVICE", other.URL, "OLD", old).Replace(flags))...)
	output := startAnyCommand(w, args)
	return func() string {
		text := output() + requestsSeen(w.kcp) + requestsSeen(other)
		if len(other.Requests()) > 0 {
			text += "service2 was asked\n"
		}
		if strings.Count(text, "GET /metrics") >= 20 {
			text += "scraped 20 times\n"
		}
		if content, err := os.ReadFile(old); err == nil && string(content) != "old" {
			text += "OLD was overwritten\n"
		}
		return text
	}
}

func startAnyCommand(w world, args []string) (output func() string) {
	if args[0] == "top" {
		return w.Terminal(200, 40, args...).Text
	}
	process := w.Start(nil, args...)
	return func() string {
		text := process.Out.String() + process.Err.String()
		if series := exportedBy(w, text); strings.Contains(series, "root:shop") && !strings.Contains(series, "root:web") {
			text += "only root:shop is exported\n"
		}
		return text
	}
}

// exportedBy returns the /metrics of the serve that has written a log, once each workspace has an object.
func exportedBy(w world, log string) string {
	address := regexp.MustCompile(`serving (\S+)`).FindStringSubmatch(log)
	if address == nil {
		return ""
	}
	w.kcp.Put(standin.Originals, agenttest.Widget{Cluster: "shop", Name: "a"}.Original())
	in, err := kube.Anonymous(address[1], 0).Open(w.TB.Context(), "", "text/plain")
	if err != nil {
		return ""
	}
	defer in.Close()
	series, _ := io.ReadAll(in)
	return string(series)
}

func requestsSeen(server *standin.Server) (text string) {
	for _, r := range server.Requests() {
		text += fmt.Sprintln(r.Method, r.URI)
		for _, part := range []string{"/more", "/far/"} {
			if strings.Contains(r.URI, part) && r.Header.Get("Authorization") == "Bearer "+standin.Token {
				text += part + " with kcp's token\n"
			}
		}
	}
	return text
}
