package scrape

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// errOtherKind says that a guessed target answered, and is another program.
var errOtherKind = errors.New("another program answers at its address")

// KindOf tells the program by the families in its scrape. It returns "" for any other.
func KindOf(text []byte) event.Kind {
	has := func(start string) bool {
		return bytes.HasPrefix(text, []byte(start)) || bytes.Contains(text, []byte("\n"+start))
	}
	switch serves := has("apiserver_request_total"); {
	case serves && (has("kcp_") || servesKCPGroup(text)):
		return event.Shard
	case serves:
		return ""
	case has("proxy_request_duration_seconds") || has("kcp_backend_") || has("kcp_indexed_logicalclusters") && !has("kcp_logicalcluster_count"):
		return event.FrontProxy
	}
	if kind := syncerKindOf(text); kind != "" {
		return kind
	}
	if has("etcd_server_") {
		return event.Etcd
	}
	return ""
}

// servesKCPGroup reports whether an API server has one of kcp's own API groups. Others below kcp.io do not count:
// a plain cluster serves syncagent.kcp.io for api-syncagent, and operator.kcp.io for kcp's operator.
func servesKCPGroup(text []byte) bool {
	return slices.ContainsFunc([]string{"core", "apis", "tenancy"}, func(group string) bool {
		return bytes.Contains(text, []byte(`group="`+group+`.kcp.io"`))
	})
}

// tellsKind reports whether KindOf needs a family.
func tellsKind(family string) bool {
	prefixes := []string{"apiserver_request_total", "kcp_", "proxy_request_duration_seconds", "etcd_server_"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(family, prefix) }) ||
		slices.ContainsFunc(scrapedSyncers(), func(s syncer.Syncer) bool { return strings.HasPrefix(family, s.Metrics.MarkerFamily) })
}

// kindOfFamilies is KindOf for a scrape that is parsed already.
func kindOfFamilies(families []*dto.MetricFamily) event.Kind {
	var text bytes.Buffer
	for _, family := range families {
		if tellsKind(family.GetName()) {
			_, _ = expfmt.MetricFamilyToText(&text, family) // a family that cannot be printed tells nothing
		}
	}
	return KindOf(text.Bytes())
}

// identify fills in the target's kind, and makes sure that a front-proxy's series never pass for a shard's.
func identify(t Target, text []byte) (event.Target, error) {
	if t.Area != event.AreaMetrics {
		return t.Target, nil
	}
	switch kind := KindOf(text); {
	case t.Kind == "":
		t.Kind = kind
	case t.Kind == event.Shard && kind == event.FrontProxy:
		return t.Target, errors.New("its address leads to a front-proxy; reach the shard itself with --host-context or --shard-context")
	case t.Kind == event.ServiceAPIServer && (kind == event.Shard || kind == event.FrontProxy):
		return t.Target, errors.New("its context leads to kcp, whose shards are scraped under their own names")
	case t.Guess && kind != t.Kind:
		return t.Target, errOtherKind
	}
	return t.Target, nil
}
