// Package doctor tells what a run could reach, what it could not, and how to mend that.
package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/known"
)

// Table returns a row for each source, with the sync sources first.
func Table(sources []*monitor.SourceHealth) format.Table {
	table := format.Table{View: "doctor", Columns: []format.Column{
		{Name: "area", Naming: true}, {Name: "source", Naming: true}, {Name: "state"}, {Name: "round_trip", Unit: format.Seconds, Show: format.IfAny},
		{Name: "detail", IsMessage: true}, {Name: "url", Show: format.Wide},
	}}
	for _, area := range event.Areas() {
		for _, s := range sources {
			if s.Area != area {
				continue
			}
			state, detail := s.State, s.Detail
			if s.Denied != nil {
				state, detail = event.Forbidden, s.Denied.Detail("see the RBAC below")
			}
			if state == event.Starting {
				state, detail = event.Unreachable, cmp.Or(detail, "no answer in time; check the address, or raise --for")
			}
			if s.Optional && !s.Helper && state != event.OK {
				detail = "optional: " + detail
			}
			table.Rows = append(table.Rows, format.Row{
				format.Str(string(area)), format.Str(s.Name), format.Str(string(state)), format.NumIf(s.RoundTrip, s.RoundTrip > 0), format.Str(detail), format.Str(s.URL),
			})
		}
	}
	return table
}

// InUse returns the sources without those of programs that are not installed, and that nothing here needs, such as Karpenter.
// An agent's pod, Lease and /metrics stay, as findings are the poorer without them.
func InUse(s *monitor.Snapshot) []*monitor.SourceHealth {
	return slices.DeleteFunc(s.Sources(), func(source *monitor.SourceHealth) bool {
		return source.State == event.Absent && source.Optional && !source.OnlyExplains && source.Area != event.AreaMetrics && s.Answered(event.AreaSync)
	})
}

// Verdict returns why sync latency cannot be measured, or nil.
func Verdict(s *monitor.Snapshot) error {
	if !s.Answered(event.AreaSync) {
		return errors.New("sync latency cannot be measured; mend the sync rows above")
	}
	for _, source := range s.Sources() {
		if source.Area == event.AreaSync && !source.Optional && (source.State.Failing() || source.State == event.Starting) {
			return fmt.Errorf("sync latency can be measured only in part; mend %q above", source.Name)
		}
	}
	return nil
}

// Advice returns the URLs for a Prometheus, and the commands that grant the missing rights.
func Advice(s *monitor.Snapshot) []string {
	var urls, advice []string
	for _, source := range s.Sources() {
		if source.Area != event.AreaMetrics || source.URL == "" {
			continue
		}
		url := source.URL
		if kube.IsForwarded(url) {
			url += "  (POD.NAMESPACE.pod stands for the pod's IP"
			if needs := podIPAdvice(source.Program); needs != "" {
				url += "; " + needs
			}
			url += ")"
		}
		urls = append(urls, "#   "+format.Clean(source.Name+": "+url))
	}
	if slices.ContainsFunc(s.Sources(), func(source *monitor.SourceHealth) bool { return source.RoundTrip > 0 }) {
		advice = append(advice, "# Half of each ROUND-TRIP is taken off the times at which that side's changes are seen.")
	}
	if len(urls) > 0 {
		advice = append(advice, "# A Prometheus can scrape these, and `kubectl kcp-metrics serve` for latency per workspace:\n"+strings.Join(urls, "\n"))
	}
	return append(advice, grants(s)...)
}

// podIPAdvice returns what it takes to scrape a program at its pod's IP, or "".
func podIPAdvice(program event.Kind) string {
	for _, s := range known.Syncers() {
		if s.Metrics != nil && s.Metrics.Kind == program {
			return s.Metrics.PodIPAdvice
		}
	}
	return ""
}
