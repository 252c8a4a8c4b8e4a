package scrape

import (
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

const (
	shardText = "apiserver_request_total 1\nkcp_logicalcluster_count 1\n"
	proxyText = "proxy_request_duration_seconds_count 1\n"
)

func TestKindOf(t *testing.T) {
	for text, want := range map[string]event.Kind{
		shardText: event.Shard,
		`apiserver_request_total{group="apis.kcp.io"} 1`:                                    event.Shard,
		"apiserver_request_total 1\netcd_server_x 1\n":                                      "",
		`apiserver_request_total{group="syncagent.kcp.io",resource="publishedresources"} 1`: "",
		`apiserver_request_total{group="operator.kcp.io"} 1`:                                "",
		proxyText:                         event.FrontProxy,
		"kcp_indexed_logicalclusters 1\n": event.FrontProxy,
		"kcp_indexed_logicalclusters 1\nkcp_logicalcluster_count 1\n":       "",
		`controller_runtime_reconcile_total{controller="syncagent-sync"} 1`: event.APISyncAgent,
		`controller_runtime_reconcile_total{controller="other"} 1`:          "",
		"a 1\netcd_server_has_leader 1\n":                                   event.Etcd,
		"not_etcd_server_x 1\n":                                             "",
	} {
		if got := KindOf([]byte(text)); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestIdentify(t *testing.T) {
	for name, test := range map[string]struct {
		expected event.Kind
		guess    bool
		text     string
		want     event.Kind
		refused  bool
	}{
		"named by the user":          {text: shardText, want: event.Shard},
		"a shard that says little":   {expected: event.Shard, text: "a 1\n", want: event.Shard},
		"a proxy in a shard's place": {expected: event.Shard, text: proxyText, want: event.Shard, refused: true},
		"kcp as a service cluster":   {expected: event.ServiceAPIServer, text: shardText, want: event.ServiceAPIServer, refused: true},
		"a right guess":              {expected: event.FrontProxy, guess: true, text: proxyText, want: event.FrontProxy},
		"a wrong guess":              {expected: event.FrontProxy, guess: true, text: shardText, want: event.FrontProxy, refused: true},
	} {
		got, err := identify(Target{Target: event.Target{Area: event.AreaMetrics, Kind: test.expected}, Guess: test.guess}, []byte(test.text))
		if got.Kind != test.want || (err != nil) != test.refused {
			t.Errorf("%s: it is %q, with the error %v", name, got.Kind, err)
		}
	}
}
