package series

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// FewestChanged is how many workspaces or bindings must come or go for an estimate.
	FewestChanged = 10
	// fewestSpareSamples is how many more samples a fit needs than it has unknowns.
	fewestSpareSamples = 3
	// A slope is given if its margin is at most half of it, or at most these, so that a cost of next to nothing can be told too.
	negligibleBytes      = 16 << 10
	negligibleGoroutines = 0.5
	// idleVariation is the share by which use is taken to vary under one load, however close a few samples are.
	idleVariation = 0.02
)

// Cost is what a shard's largest rise in load added, and what is left of that after deletes.
type Cost struct {
	// Added is that rise, and Removed the fall since.
	Added, Removed Load
	// Memory is the live heap, in bytes.
	Memory, Goroutines ResourceCost
}

// ResourceCost is the cost in one resource.
type ResourceCost struct {
	PerWorkspace, PerBinding Estimate
	// WithBindings says that PerWorkspace includes the bindings that came with each workspace, as the two rose together.
	WithBindings bool
	// Retained is the use now, less the use under the same load on the way up.
	Retained Estimate
}

// Estimate is a value with a margin: a fit's 95% confidence interval, or how much repeated samples differ. Both are unknown if there is a Doubt.
type Estimate struct {
	Value, Margin Sum
	Doubt         Doubt
}

// Doubt is why there is no estimate.
type Doubt int

// The reasons for which there is no estimate.
const (
	NoDoubt Doubt = iota
	TooFewChanged
	TooFewSamples
	TooNoisy
	// Inseparable is for bindings that rose in step with workspaces.
	Inseparable
	// NoBaseline is for a load that is unlike any on the way up.
	NoBaseline
	// NotSampledSince is for memory that no garbage collection has measured under the present load.
	NotSampledSince
)

func costOf(scrapes, collections loadHistory) Cost {
	first, last := largestRise(scrapes)
	low, peak, now := scrapes[first].Load, scrapes[last].Load, scrapes[len(scrapes)-1].Load
	c := Cost{Added: peak.minus(low).orZero(), Removed: peak.minus(now).orZero()}
	estimate := func(h loadHistory, negligible float64) ResourceCost {
		// A pause keeps its last samples only, so it is by their load that collections belong to the rise's start.
		onTheWayUp := slices.DeleteFunc(slices.Clone(h), func(s loadSample) bool {
			return s.at.After(scrapes[last].at) || s.at.Before(scrapes[first].at) && (s.Load != low || first > 0 && !s.at.After(scrapes[first-1].at))
		})
		m := fitModel(onTheWayUp, c.Added, negligible)
		cost := m.ResourceCost
		cost.Retained = Estimate{Doubt: TooFewChanged}
		if max(c.Removed.Workspaces, c.Removed.Bindings) >= FewestChanged {
			cost.Retained = m.retained(h, onTheWayUp, now, low, scrapes[last].at)
		}
		return cost
	}
	c.Memory, c.Goroutines = estimate(collections, negligibleBytes), estimate(scrapes, negligibleGoroutines)
	return c
}

func (l Load) orZero() Load { return Load{max(0, l.Workspaces), max(0, l.Bindings)} }

// largestRise returns the first and last sample of the largest rise in load, with the pauses at its ends. Of equal ones it takes the first.
func largestRise(h loadHistory) (first, last int) {
	lowest := 0
	for i, s := range h {
		if s.size() <= h[lowest].size() {
			lowest = i
		}
		if s.size()-h[lowest].size() > h[last].size()-h[first].size() {
			first, last = lowest, i
		}
	}
	for last+1 < len(h) && h[last+1].Load == h[last].Load {
		last++
	}
	return h.firstWithLoadOf(first), last
}

// model is use as a linear function of load. It has up to two terms that do not correlate, so each is fitted on its own:
// the workspaces, and the bindings beyond those that come with so many workspaces.
type model struct {
	ResourceCost
	// doubt is set if the model predicts nothing.
	doubt Doubt

	samples, meanUsed float64
	mean              Load
	// bindingsEach is how many bindings came with a workspace.
	bindingsEach         float64
	workspaces, bindings term
	// noise is the margin of one sample.
	noise float64
}

// term is a slope, and the sum of squares of what it multiplies. That is 0 if the term is left out.
type term struct{ slope, squares float64 }

// variance returns how much the term adds to a prediction's variance at x, as a multiple of one sample's.
func (t term) variance(x float64) float64 {
	if t.squares == 0 {
		return 0
	}
	return x * x / t.squares
}

func (m *model) workspacesOf(l Load) float64 { return l.Workspaces - m.mean.Workspaces }

func (m *model) extraBindingsOf(l Load) float64 {
	return l.Bindings - m.mean.Bindings - m.bindingsEach*m.workspacesOf(l)
}

func (m *model) predict(l Load) float64 {
	return m.meanUsed + m.workspaces.slope*m.workspacesOf(l) + m.bindings.slope*m.extraBindingsOf(l)
}

// fitModel fits samples by least squares.
func fitModel(h loadHistory, added Load, negligible float64) *model {
	h = slices.DeleteFunc(slices.Clone(h), func(s loadSample) bool { return s.used == 0 }) // the family is missing
	m := &model{samples: float64(len(h))}
	for _, s := range h {
		m.mean = Load{m.mean.Workspaces + s.Workspaces/m.samples, m.mean.Bindings + s.Bindings/m.samples}
		m.meanUsed += s.used / m.samples
	}
	used := func(s loadSample) float64 { return s.used - m.meanUsed }
	spare := m.samples - 1
	m.PerWorkspace.Doubt, m.PerBinding.Doubt = doubtUnlessSampled(added.Workspaces), doubtUnlessSampled(added.Bindings)
	if added.Workspaces > 0 && h.spread(m.workspacesOf) > 0 { // even a few must not be put down to the bindings
		m.workspaces = h.regress(m.workspacesOf, used)
		m.bindingsEach = h.regress(m.workspacesOf, func(s loadSample) float64 { return s.Bindings - m.mean.Bindings }).slope
		spare--
	}
	if added.Bindings >= FewestChanged && h.spread(m.extraBindingsOf) >= FewestChanged {
		m.bindings = h.regress(m.extraBindingsOf, used)
		spare--
	}
	if spare >= fewestSpareSamples {
		squares := 0.0
		for _, s := range h {
			squares += math.Pow(s.used-m.predict(s.Load), 2)
		}
		m.noise = studentT(spare) * math.Sqrt(squares/spare)
		m.estimateSlopes(h.spread(m.workspacesOf) >= FewestChanged, negligible)
	}
	m.doubt = m.PerWorkspace.Doubt
	if m.doubt == TooFewChanged {
		m.doubt = m.PerBinding.Doubt
	}
	return m
}

// doubtUnlessSampled returns the doubt that stands until enough samples of a rise are found.
func doubtUnlessSampled(added float64) Doubt {
	if added < FewestChanged {
		return TooFewChanged
	}
	return TooFewSamples
}

func (m *model) estimateSlopes(workspacesRose bool, negligible float64) {
	slope := func(value, variance float64) Estimate {
		margin := m.noise * math.Sqrt(variance)
		if margin > max(value/2, negligible) || value < -negligible {
			return Estimate{Doubt: TooNoisy}
		}
		return Estimate{Value: Known(max(0, value)), Margin: Known(margin)}
	}
	if m.bindings.squares > 0 {
		m.PerBinding = slope(m.bindings.slope, m.bindings.variance(1))
	}
	if !workspacesRose || m.PerWorkspace.Doubt == TooFewChanged {
		return
	}
	alone := slope(m.workspaces.slope-m.bindingsEach*m.bindings.slope, m.workspaces.variance(1)+m.bindings.variance(m.bindingsEach))
	if m.PerBinding.Doubt == NoDoubt && alone.Doubt == NoDoubt {
		m.PerWorkspace = alone
		return
	}
	m.PerWorkspace, m.WithBindings = slope(m.workspaces.slope, m.workspaces.variance(1)), m.bindingsEach > 0
	if m.PerBinding.Doubt == TooFewSamples {
		m.PerBinding.Doubt = Inseparable
	}
}

// retained compares the use now with that under the same load on the way up, which ended at peak.
// It prefers samples of that very load to the model, as samples taken during creates include work in flight.
func (m *model) retained(h, onTheWayUp loadHistory, now, low Load, peak time.Time) Estimate {
	after := h.under(now).since(peak)
	if before := onTheWayUp.under(now); len(before) > 0 && len(after) > 0 {
		margin := max(before.most()-before.least(), after.most()-after.least(), idleVariation*before.least())
		return Estimate{Value: Known(after.least() - before.least()), Margin: Known(margin)}
	}
	below := low.minus(now)
	switch {
	case len(after) == 0:
		return Estimate{Doubt: NotSampledSince}
	case m.doubt == TooFewChanged || max(below.Workspaces, below.Bindings) >= FewestChanged:
		return Estimate{Doubt: NoBaseline}
	case m.doubt != NoDoubt:
		return Estimate{Doubt: m.doubt}
	case m.bindings.squares == 0 && math.Abs(m.extraBindingsOf(now)) >= FewestChanged:
		return Estimate{Doubt: NoBaseline}
	}
	margin := m.noise * math.Sqrt(1+1/m.samples+m.workspaces.variance(m.workspacesOf(now))+m.bindings.variance(m.extraBindingsOf(now)))
	if toGiveBack := m.predict(onTheWayUp[len(onTheWayUp)-1].Load) - m.predict(now); margin > toGiveBack/2 {
		return Estimate{Doubt: TooNoisy}
	}
	return Estimate{Value: Known(after.least() - m.predict(now)), Margin: Known(margin)}
}

// under returns the last samples that have a load.
func (h loadHistory) under(l Load) loadHistory {
	h = slices.DeleteFunc(slices.Clone(h), func(s loadSample) bool { return s.Load != l || s.used == 0 })
	return h[max(0, len(h)-samplesPerLoad):]
}

func byUse(a, b loadSample) int { return cmp.Compare(a.used, b.used) }

func (h loadHistory) least() float64 { return slices.MinFunc(h, byUse).used }

func (h loadHistory) most() float64 { return slices.MaxFunc(h, byUse).used }

// regress fits y to x, both of which have a mean of 0.
func (h loadHistory) regress(x func(Load) float64, y func(loadSample) float64) (t term) {
	products := 0.0
	for _, s := range h {
		t.squares += x(s.Load) * x(s.Load)
		products += x(s.Load) * y(s)
	}
	t.slope = products / t.squares
	return t
}

// spread returns the distance between the least and the greatest x, rounded to whole objects.
func (h loadHistory) spread(x func(Load) float64) float64 {
	least, greatest := math.Inf(1), math.Inf(-1)
	for _, s := range h {
		least, greatest = min(least, x(s.Load)), max(greatest, x(s.Load))
	}
	return max(0, math.Round(greatest-least))
}

// studentT approximates the two-sided 95% point of Student's t distribution, within 2% from 3 degrees of freedom on.
func studentT(freedom float64) float64 { return 1.96 + 2.4/freedom + 3.6/(freedom*freedom) }
