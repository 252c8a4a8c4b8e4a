//go:build unix

package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

func TestErrorsAreOneLineWithTheNextStep(t *testing.T) {
	w := newWorld(t, 1, 1)
	for name, code := range map[string]int{"expired": http.StatusUnauthorized, "nobody": http.StatusForbidden, "down": 0, "bare": 0} {
		server := standin.NewServer(t)
		w.Context(name, server, "/clusters/root", "token")
		switch name {
		case "down":
			server.Listener.Close()
		case "bare":
			server.Collection("/clusters/root/apis/apis.kcp.io/v1alpha1/apiexports")
		default:
			server.Refuse("/", code)
		}
	}
	w.Save()
	exists := harness.WriteFile(t, "run.kcpm", "keep me")
	for line, parts := range map[string][]string{
		"dump --kubeconfig " + os.DevNull:        {"no kubeconfig", "--demo"},
		"dump --kubeconfig missing":              {"cannot read the kubeconfig"},
		"dump --context service1":                {"is not kcp", "--service-context"},
		"dump --context expired":                 {"401", "log in again"},
		"dump --context nobody":                  {`user "tester" may not list and watch apiexports.apis.kcp.io in workspace root`, "doctor"},
		"dump components --context nobody":       {"may not get /metrics"},
		"dump --context down":                    {"cannot reach", "connection refused"},
		"dump sync --context bare":               {"no export", "--export"},
		"dump sync --export root:provider:typo":  {`no APIExport "typo"`, "example.com"},
		"dump sync --export root:typo:a":         {"there is no workspace root:typo"},
		"dump --context typo":                    {`no context "typo"`, "service1"},
		"dump --service-context typo":            {`no context "typo"`},
		"dump pods":                              {"runs no workloads", "--service-context"},
		"dump snyc":                              {`no view "snyc"`, "sync"},
		"dump --by colour":                       {"can be grouped by workspace, op, resource, service"},
		"dump --sort-by colour":                  {"no such column", "down_p99"},
		"dump -o xml":                            {"table, wide, json"},
		"dump --fail-if dwn_p99>2s":              {`no column "dwn_p99"`, "down_p99"},
		"dump --fail-if down_p99>fast":           {"not a time"},
		"dump --fail-if down_p99>+20%":           {"use it with compare"},
		"dump --target nowhere":                  {"pod/NS/NAME:PORT"},
		"dump --demo --service-context service1": {"leave one out"},
		"dump --from missing":                    {"cannot read missing", "no such file"},
		"dump --frm x":                           {"unknown flag", "--help"},
		"top --demo":                             {"needs a terminal", "dump"},
		"dumb":                                   {`unknown command "dumb"`, "--help"},
		"record":                                 {"record FILE"},
		"record " + exists:                       {"exists", "--force"},
		"record x -- no-such-program":            {"cannot run the command"},
	} {
		result := w.Run(strings.Fields(line)...).Exits(1, parts...)
		if result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 || !strings.HasPrefix(result.Stderr, "error: ") {
			t.Errorf("%s printed %q and %q", line, result.Stdout, result.Stderr)
		}
	}
	if got := harness.ReadFile(t, exists); got != "keep me" {
		t.Errorf("the file was overwritten with %q", got)
	}
}

func TestCompletion(t *testing.T) {
	w := newWorld(t, 1, 1)
	for _, name := range []string{"web", "shop", "wiki"} {
		w.kcp.Put("/clusters/root:acme/apis/tenancy.kcp.io/v1alpha1/workspaces", standin.ReadyWorkspace("acme", name, name))
	}
	for line, want := range map[string]string{
		"top --workspace ro": "root:", "serve --workspace root:p": "root:provider", "bench sync --workspace root:acme:w": "root:acme:web root:acme:wiki",
		"bench clean --workspace root:closed:": "", "why wo": "workspace/", "why workspace/root:acme:s": "workspace/root:acme:shop", "bench w": "workspaces",
		"dump co": "components controllers cost", "top s": "sync summary stages steps", "dump -o y": "yaml", "dump --service-context s": "service1",
		"dump --context r": "root", "dump sync --sort-by down_p": "down_p50 down_p99", "dump pods --by workspace,no": "workspace,node",
	} {
		var offers []string
		for offer := range strings.Lines(w.Run(append([]string{"__complete"}, strings.Fields(line)...)...).Stdout) {
			offers = append(offers, strings.Fields(offer)[0]) // a description may follow
		}
		if got := strings.Join(offers[:len(offers)-1], " "); got != want {
			t.Errorf("%s completes to %q, want %q", line, got, want)
		}
	}
}

func TestHelpIsShortAndLeadsWithExamples(t *testing.T) {
	t.Parallel()
	help := plugin(t).Run("--help").Exits(0).Stdout
	if lines := strings.Split(help, "\n"); len(lines) > 24 || lines[2] != "Examples:" || strings.Contains(help, "kubectl-kcp") {
		t.Errorf("help is:\n%s", help)
	}
	if strings.Contains(plugin(t).Run("dump", "--help").Stdout, "--tls-server-name") || !strings.Contains(plugin(t).Run("options").Stdout, "--tls-server-name") {
		t.Error("kubectl's rarer flags belong in `options` alone")
	}
}

func TestDoctor(t *testing.T) {
	w := newWorld(t, 1, 1)
	if healthy := w.Run("doctor", service1).Exits(0).Stdout; !strings.Contains(healthy, w.kcp.URL+"/metrics") || strings.Contains(healthy, "ClusterRole") {
		t.Errorf("a healthy lab gives:\n%s", healthy)
	}
	for output, want := range map[string]bool{"table": false, "wide": true, "json": true} {
		if got := w.Run("doctor", service1, "-o", output).Stdout; strings.Contains(got, "Karpenter") != want || strings.Contains(got, "Karmada") != want {
			t.Errorf("without Karpenter and Karmada, -o %s gives:\n%s", output, got)
		}
	}
	w.service.Refuse("/widgets", http.StatusForbidden)
	result := w.Run("doctor", service1).Exits(1, "only in part")
	harness.Await(t, func() string { return result.Stdout }, "forbidden", "kubectl --context service1 apply -f -", "  - widgets\n", "  name: tester\n")
}
