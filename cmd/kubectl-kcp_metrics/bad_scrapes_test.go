//go:build unix

package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

const (
	cutValue     = "# TYPE process_resident_memory_bytes gauge\nprocess_resident_memory_bytes 7.022"
	cutHistogram = "# TYPE apiserver_request_duration_seconds histogram\napiserver_request_duration_seconds_bucket{le=\"1\"} 10\n"
)

func TestCutSavedScrapes(t *testing.T) {
	t.Parallel()
	dump := func(text string, args ...string) harness.Result {
		return plugin(t).Run(append([]string{"dump", "-o=json", "--from", harness.WriteFile(t, "a.prom", text)}, args...)...)
	}
	dump(cutValue, "components").Exits(0, "may be cut")
	dump(cutValue, "components", "--fail-if=memory>1Gi").Exits(3)
	for _, ending := range []string{"\n", "\n# EOF", "\nme@host:~$ "} {
		dump(cutValue+ending, "components", "--fail-if=memory>1Gi").Exits(0)
	}
	dump(cutHistogram, "metrics").Exits(0, "apiserver_request_duration_seconds that end before").Shows("metrics", "increase")
	dump(cutHistogram+"apiserver_request_duration_seconds_bucket{le=\"+Inf\"} 12\n", "metrics").Exits(0).Shows("metrics", "increase mean", "12 null")
}

func TestATargetThatAnswersBadlyIsUnusable(t *testing.T) {
	t.Parallel()
	status := func(code int, body string) string {
		return endpoint(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) })
	}
	args := []string{
		"dump", "components", "--for=0", "-o=json", "--target=good=" + endpoint(t, serving(cutValue+"\n")),
		"--target=value=" + endpoint(t, serving(cutValue)), "--target=histogram=" + endpoint(t, serving(cutHistogram)),
		"--target=error=" + status(http.StatusInternalServerError, "An error has occurred:\n\nduplicate label"),
		"--target=gateway=" + status(http.StatusBadGateway, ""),
	}
	plugin(t).Run(args...).Exits(0, `answered 500: "An error has occurred: duplicate label"`).Shows("components", "component state",
		"error unusable", "gateway unreachable", "good ok", "histogram unusable", "value unusable")
	plugin(t).Run(append(args, "--fail-if=components.state==unusable")...).Exits(3, "error: state is unusable")
}

func TestATargetsCertificateIsNotBlamedOnTheContext(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(serving(cutValue + "\n"))
	t.Cleanup(server.Close)
	result := plugin(t).Run("dump", "components", "--for=0", "--target", server.URL).Exits(1, "cannot verify", "SSL_CERT_FILE", "pod/NS/NAME:PORT")
	if strings.Contains(result.Stderr, "context") {
		t.Errorf("it says %s", result.Stderr)
	}
}
