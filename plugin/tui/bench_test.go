//go:build bench

package tui

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// BenchmarkKeyPress times a key from its message to the finished frame, with 10,000 workspaces at 200x60.
func BenchmarkKeyPress(b *testing.B) {
	source := monitor.New(latency.Options{Retain: LongestWindow}, nil)
	random, start := rand.New(rand.NewPCG(1, 1)), time.Unix(1.8e9, 0)
	for id := range uint64(300_000) {
		cluster, at := fmt.Sprintf("%016x", id%10_000*0x9e3779b97f4a7c15), start.Add(time.Duration(id)*time.Millisecond)
		source.Emit(at, event.Workspace{Cluster: cluster, Path: fmt.Sprintf("root:org-%d:%s", id%100, cluster[:8]), Paired: true})
		source.Emit(at, event.Started{ID: id, Op: event.Update, Scope: event.Scope{Source: event.FromWatch, Cluster: cluster, Service: "s"}})
		source.Emit(at.Add(time.Duration(random.ExpFloat64()*1e8)), event.Ended{ID: id, Outcome: event.Landed})
	}
	m := newModel(Options{Monitor: source, View: view.Sync, Query: view.Query{Window: 5 * time.Minute}})
	m.Update(tea.WindowSizeMsg{Width: 200, Height: 60})
	refresh := m.Init()().(refreshed)
	m.Update(refresh)
	if len(m.tab().rows) != 10_000 {
		b.Fatalf("%d rows", len(m.tab().rows))
	}
	var times []time.Duration
	for range 20 {
		for _, key := range "jjGgWWDD>>i<wllw/org-1\b\b\b\b\b\r" {
			press := tea.KeyPressMsg{Code: key, Text: string(key)}
			if code, special := map[rune]rune{'\b': tea.KeyBackspace, '\r': tea.KeyEnter}[key]; special {
				press = tea.KeyPressMsg{Code: code}
			}
			began := time.Now()
			m.Update(press)
			m.View()
			times = append(times, time.Since(began))
		}
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	for unit, d := range map[string]time.Duration{"median-ms": times[len(times)/2], "slowest-ms": times[len(times)-1], "background-refresh-ms": refresh.took} {
		b.ReportMetric(d.Seconds()*1000, unit)
	}
}
