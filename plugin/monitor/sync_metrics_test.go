package monitor_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
)

func TestSyncMetrics(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	scope := event.Scope{Source: event.FromMetrics, Service: "syncers"}
	buckets := func(bound, below, all float64) series.Histogram {
		return series.Histogram{{Bound: bound, Count: below}, {Bound: math.Inf(1), Count: all}}
	}
	const (
		pendingInA = `kcpmetrics_sync_pending{workspace="root:a"} 2` + "\n"
		droppedInB = `kcpmetrics_sync_dropped_total{workspace="root:b"} `
	)
	for _, c := range []struct {
		name string
		// family is the value of --latency-metric. Its workspace label is "tenant".
		family string
		// scrapes are 10s apart.
		scrapes []string
		since   time.Time

		want       []monitor.SyncMetric
		notes      []string
		readsServe bool
	}{
		{
			name: "a histogram's increase, with its labels", family: "lag_seconds",
			scrapes: []string{
				`lag_seconds_bucket{tenant="root:a",service="east",resource="widgets",direction="up",le="2"} 1
lag_seconds_bucket{tenant="root:a",service="east",resource="widgets",direction="up",le="+Inf"} 1`,
				`lag_seconds_bucket{tenant="root:a",service="east",resource="widgets",direction="up",le="2"} 4
lag_seconds_bucket{tenant="root:a",service="east",resource="widgets",direction="up",le="+Inf"} 6`,
			},
			want: []monitor.SyncMetric{{
				Scope:     event.Scope{Source: event.FromMetrics, Service: "east", Resource: "widgets"},
				Workspace: "root:a", Direction: "up", Latency: buckets(2, 3, 5), HasLatency: true,
			}},
		},
		{
			name: "milliseconds become seconds, and a cluster id its path", family: "lag_ms",
			scrapes: []string{`lag_ms_bucket{tenant="c1",le="250"} 3` + "\n" + `lag_ms_bucket{tenant="c1",le="+Inf"} 4`},
			want: []monitor.SyncMetric{{
				Scope:     event.Scope{Source: event.FromMetrics, Service: "syncers", Cluster: "c1"},
				Workspace: "root:known", Latency: buckets(0.25, 3, 4), HasLatency: true,
			}},
		},
		{
			name: "a gauge without the label", family: "lag", scrapes: []string{"lag 1"},
			notes: []string{
				`syncer: 1 series of lag have no label "tenant", and are left out; name the label with --workspace-label`,
				"syncer: lag is no histogram, so it gives no quantiles; check --latency-metric",
			},
		},
		{
			name: "what serve exports",
			scrapes: []string{pendingInA + `kcpmetrics_sync_oldest_pending_seconds{workspace="root:a"} 7.5
kcpmetrics_sync_dropped_total{workspace="root:a"} 3
kcpmetrics_sync_untimed_total{workspace="root:a"} 4
kcpmetrics_sync_objects{workspace="root:a",state="drifted"} 5`},
			want: []monitor.SyncMetric{
				{Scope: scope, Workspace: "root:a", Pending: 2, HasPending: true},
				{Scope: scope, Workspace: "root:a", OldestSeconds: 7.5},
				{Scope: scope, Workspace: "root:a", Dropped: 3},
				{Scope: scope, Workspace: "root:a", Untimed: 4},
				{Scope: scope, Workspace: "root:a", State: event.Drifted, InState: 5},
			},
			readsServe: true,
		},
		{name: "a named histogram takes the place of serve", family: "lag", scrapes: []string{pendingInA}},
		{
			name: "the whole run keeps a series that has gone", scrapes: []string{pendingInA + droppedInB + "1", pendingInA + droppedInB + "4", pendingInA},
			want: []monitor.SyncMetric{
				{Scope: scope, Workspace: "root:a", Pending: 2, HasPending: true},
				{Scope: scope, Workspace: "root:b", Dropped: 3},
			},
			readsServe: true,
		},
		{
			name: "a window leaves out a series that has gone", scrapes: []string{pendingInA + droppedInB + "1", pendingInA + droppedInB + "4", pendingInA}, since: start,
			want:       []monitor.SyncMetric{{Scope: scope, Workspace: "root:a", Pending: 2, HasPending: true}},
			readsServe: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := monitor.NewSnapshot(latency.Options{Retain: time.Hour})
			s.Apply(start, event.Path{Cluster: "c1", Path: "root:known"})
			if c.family != "" {
				s.Apply(start, event.Histogram{Family: c.family, WorkspaceLabel: "tenant"})
			}
			for i, text := range c.scrapes {
				families, err := exposition.Parse([]byte(text), exposition.Options{Infer: true})
				if err != nil {
					t.Fatal(err)
				}
				target := event.Target{Area: event.AreaMetrics, Name: "syncer", Group: "syncers"}
				s.Apply(start.Add(time.Duration(i)*10*time.Second), event.Scrape{Target: target, Families: families})
			}

			var got []monitor.SyncMetric
			notes := s.SyncMetrics(s.Targets(), c.since, func(m monitor.SyncMetric) {
				m.Latency = slices.Clone(m.Latency)
				got = append(got, m)
			})
			if !reflect.DeepEqual(got, c.want) {
				t.Errorf("got  %+v\nwant %+v", got, c.want)
			}
			if !slices.Equal(notes, c.notes) {
				t.Errorf("the notes are %q, want %q", notes, c.notes)
			}
			if got := s.ReadsServe(s.Targets()); got != c.readsServe {
				t.Errorf("ReadsServe is %v, want %v", got, c.readsServe)
			}
		})
	}
}
