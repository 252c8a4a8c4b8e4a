//go:build e2e

package e2e

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

// startFederation has a real Prometheus scrape some handlers. It returns the --target for its /federate,
// and one for each handler.
func startFederation(t *testing.T, handlers ...http.HandlerFunc) (federate string, direct []string) {
	t.Helper()
	prometheus, ui := harness.Program(t, "prometheus"), "127.0.0.1:"+harness.FreePort(t)
	var hosts, upLines []string
	for _, handler := range handlers {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		host := server.Listener.Addr().String()
		hosts, upLines = append(hosts, fmt.Sprintf("%q", host)), append(upLines, fmt.Sprintf(`up{instance=%q,job="lab"} 1`, host))
		direct = append(direct, "--target="+server.URL)
	}
	config := fmt.Sprintf("scrape_configs:\n- {job_name: lab, scrape_interval: 2s, static_configs: [{targets: [%s]}]}\n", strings.Join(hosts, ", "))
	prometheus.Serve("--config.file", harness.WriteFile(t, "prometheus.yaml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", ui)
	harness.Await(t, func() string {
		return harness.API{TB: t, URL: "http://" + ui}.Do(http.MethodGet, "/federate?match[]=up", "")
	}, upLines...)
	return "--target=p=http://" + ui + "/federate", direct
}

func TestFederateGivesTheRowsOfDirectScrapes(t *testing.T) {
	t.Parallel()
	capture := func(name string) http.HandlerFunc {
		text := harness.ReadFile(t, "../../kubectl-kcp_metrics/testdata/"+name+".prom.gz")
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	federate, direct := startFederation(t, capture("kcp-after"), capture("agent-after"))
	for _, view := range []string{"components", "api", "controllers"} {
		rows := func(targets ...string) (rows []string) {
			table := harness.Built(t).Run(append([]string{"dump", view, "--for=0", "-o=json"}, targets...)...).Exits(0).Table(view)
			for _, row := range slices.Concat(table.Get("rows").Array(), table.Get("totals").Array()) {
				rows = append(rows, strings.Replace(row.Get("@ugly").Raw, "p/lab/", "", 1))
			}
			slices.Sort(rows)
			return rows
		}
		got, want := rows(federate), rows(direct...)
		if len(got) != len(want) || len(want) < 3 {
			t.Fatalf("%s has %d rows from /federate, and %d directly", view, len(got), len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Errorf("%s differs:\nfederated %s\n   direct %s", view, got[i], want[i])
			}
		}
		t.Logf("%s: %d rows", view, len(want))
	}
}

// The counter gains 100 a second. Prometheus scrapes it every 2 s, and the plugin asks Prometheus every 300 ms.
func TestFederateGivesTheRateOfTheTarget(t *testing.T) {
	t.Parallel()
	start := time.Now()
	federate, _ := startFederation(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "apiserver_request_total", 100*time.Since(start).Seconds())
	})
	table := harness.Built(t).Run("dump", "api", "--for=5s", "--interval=300ms", "-o=json", federate).Exits(0).Table("api")
	if rate := table.Get("rows.0.requests_per_second").Num; math.Abs(rate-100) > 5 {
		t.Errorf("the rate is %v, want 100", rate)
	}
}
