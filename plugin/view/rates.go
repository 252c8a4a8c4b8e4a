package view

import (
	"iter"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// sharesOf returns how much each target counts in a sum of rates: a pod that ran for half of the window counts half.
// If the run forgets pods that have gone, the other half is no longer known, so the present pods count in full.
func (s *selection) sharesOf(targets []*series.Target) series.Shares {
	if s.Sync.Forgets() {
		return nil
	}
	return series.SharesOf(targets, s.since)
}

// read yields a family's series over the window, with rates that can be added up across targets.
// A component's own row keeps the rate of its own lifetime.
func (s *selection) read(t *series.Target, family string) iter.Seq[series.Reading] {
	ownRow := slices.Contains(s.By, "component")
	return func(yield func(series.Reading) bool) {
		for r := range t.Read(family, s.since) {
			r = s.shares.Weigh(r)
			if !ownRow {
				r = r.Weighted()
			}
			if !yield(r) {
				return
			}
		}
	}
}

// cpuOf adds up the CPU use of some targets, over the time for which any of them ran.
func (s *selection) cpuOf(targets []*series.Target) (cpu series.Reading) {
	shares := s.sharesOf(targets)
	for _, t := range targets {
		for r := range t.Read(series.CPU, s.since) {
			cpu.Add(shares.Weigh(r))
		}
	}
	return cpu
}
