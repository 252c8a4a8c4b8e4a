package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/load"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const (
	// searchStep is the default of --for in a search, which takes seven or eight steps.
	searchStep = 20 * time.Second
	// mostObjects and mostWeight bound --objects and --weight.
	mostObjects, mostWeight = 10_000, 1000
)

type benchSyncOptions struct {
	benchOptions
	file, field, limit string
	rates              []float64
	length             time.Duration
	objects            load.Objects
}

func newBenchSync(g *globals) *cobra.Command {
	o := &benchSyncOptions{benchOptions: newBenchOptions(g)}
	c := &cobra.Command{
		Use:   "sync -f FILE --workspace PATH",
		Short: "Change objects at each of some rates, or find the highest rate that sync can take.",
		Long: "It makes objects from the manifest in each bound workspace, waits until they have arrived, and changes them on a fixed\n" +
			"schedule. A rate is for all workspaces together. Several documents of one kind in FILE are used in turn.",
		Example: `  # Does sync work right now?
  kubectl kcp-metrics bench sync -f widget.yaml --workspace root:test --service-context prod --objects 1 --for 5s
  # How much can it take?
  kubectl kcp-metrics bench sync -f widget.yaml --workspace root:test --service-context prod --find-limit 'down_p99<1s'
  kubectl kcp-metrics bench sync -f widget.yaml --workspace root:test --service-context prod --rate 1,2,4 --record run.kcpm`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := o.complete(c); err != nil {
				return err
			}
			return o.bench(c.Context(), o, o.length+time.Minute, event.AreaSync, event.AreaMetrics)
		},
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringVarP(&o.file, "filename", "f", "", "the `FILE` with the manifest to make objects from, or - for stdin")
	f.Float64SliceVar(&o.rates, "rate", []float64{1}, "the writes a second of each step, as `RATES` with commas; with --find-limit, the first to try")
	f.DurationVar(&o.length, "for", 30*time.Second, "how long each step sends; with --find-limit, the default is 20s")
	f.StringVar(&o.limit, "find-limit", "", "find the highest rate at which a `CONDITION` such as '"+view.DefaultCondition+"' holds")
	f.IntVar(&o.objects.Count, "objects", 10, "the objects to make in each workspace")
	f.StringVar(&o.field, "field", "", "change the field at `PATH`, not an annotation; it counts up, or PATH=A,B,C gives its values")
	f.BoolVar(&o.objects.Change.Churn, "churn", false, "create and delete objects in turn, and change none")
	f.StringToIntVar(&o.objects.Weights, "weight", nil, "give a workspace N times the writes of the others, as `PATH=N`; repeatable")
	f.Lookup("rate").DefValue, f.Lookup("weight").DefValue = "1", ""
	g.completePath(c, "weight")
	complete(c, "find-limit", func([]string) []string { return []string{view.DefaultCondition} })
	o.addFlags(c, "make objects in each bound workspace at or below `PATH`")
	return c
}

func (o *benchSyncOptions) complete(c *cobra.Command) (err error) {
	if o.limit != "" && !c.Flags().Changed("for") {
		o.length = searchStep
	}
	if !c.Flags().Changed("interval") { // half a step needs two scrapes for its findings
		o.sources.clusters.Interval = min(max(o.length/4, time.Second), o.sources.clusters.Interval)
	}
	// -n is for the objects alone. The agent's pods are looked for everywhere.
	o.objects.Namespace, _, _ = o.kubectl.ToRawKubeConfigLoader().Namespace() // a bad kubeconfig is told of when the run starts
	*o.kubectl.Namespace = ""
	if err := o.validate(); err != nil {
		return err
	}
	if o.field != "" {
		o.objects.Change, err = load.ParseField(o.field)
	}
	if err := cmp.Or(err, o.benchOptions.complete(c, view.Steps)); err != nil {
		return err
	}
	return o.readManifests()
}

func (o *benchSyncOptions) validate() error {
	for _, rate := range o.rates {
		if err := checkRate(rate); err != nil {
			return err
		}
		if rate*o.length.Seconds() > load.MostWrites {
			return fmt.Errorf("a step takes up to %d writes; lower --rate or --for", load.MostWrites)
		}
	}
	for path, weight := range o.objects.Weights {
		if weight < 1 || weight > mostWeight {
			return fmt.Errorf("--weight %s=%d: give a number from 1 to %d", path, weight, mostWeight)
		}
	}
	switch {
	case o.file == "":
		return errors.New("give -f FILE, with the manifest of an object that is synced")
	case o.length < time.Second:
		return errors.New("--for is below a second; give a time such as 30s")
	case o.objects.Count < 1 || o.objects.Count > mostObjects:
		return fmt.Errorf("--objects %d: give a number from 1 to %d", o.objects.Count, mostObjects)
	case o.field != "" && o.objects.Change.Churn:
		return errors.New("--churn changes no field; leave it or --field out")
	case o.limit == "":
		return nil
	case len(o.rates) > 1:
		return errors.New("--find-limit chooses the rates; give --rate only the first to try")
	}
	if err := view.CheckCondition(o.limit); err != nil {
		return fmt.Errorf("--find-limit: %w", err)
	}
	return nil
}

func checkRate(rate float64) error {
	if rate >= load.LowestRate && rate <= load.HighestRate {
		return nil
	}
	return fmt.Errorf("--rate %g: give writes a second, from %g to %g", rate, load.LowestRate, load.HighestRate)
}

func (o *benchSyncOptions) readManifests() (err error) {
	in := io.NopCloser(o.In)
	if o.file != input.Stdin {
		in, err = os.Open(o.file)
		if err != nil {
			return fmt.Errorf("cannot read the manifest: %w", err)
		}
	}
	defer in.Close()
	o.objects.Manifests, err = load.ReadManifests(in)
	if err != nil {
		return fmt.Errorf("-f %s: %w", o.file, err)
	}
	return nil
}

func (o *benchSyncOptions) collections() []load.Collection { return o.objects.Collections() }

func (o *benchSyncOptions) prepare(b *bench) (plan []string, err error) {
	o.objects.Client, o.objects.ID = b.client, b.id
	var bound []string
	var unseen error
	b.monitor.Read(func(s *monitor.Snapshot) {
		for _, w := range s.Sync.Workspaces {
			if !w.Gone {
				bound = append(bound, w.Name())
			}
		}
		if _, gaps := s.Notes(time.Time{}, view.Sync.Areas, nil); len(gaps) > 0 {
			unseen = errors.New("not all is in sight: " + gaps[0].Text)
		}
	})
	if err := o.objects.Find(b.ctx, bound); err != nil {
		return nil, errors.Join(err, unseen)
	}
	if err := o.checkMeasured(b.Follows(o.objects.Resource.Name())); err != nil {
		return nil, errors.Join(err, unseen)
	}
	if err := o.objects.Check(b.ctx); err != nil {
		return nil, err
	}
	return o.plan(b.id), nil
}

// checkMeasured returns why the writes would give no latency, or nil.
func (o *benchSyncOptions) checkMeasured(sides kcp.Sides, followed bool) error {
	resource, change := o.objects.Resource.Name(), o.objects.Change
	switch {
	case !followed:
		return fmt.Errorf("%s are of no export that is followed, so nothing would be measured; check the manifest and --export", resource)
	case sides == kcp.KCPOnly:
		return fmt.Errorf("the copies of %s are not in sight; give the cluster that publishes them with --service-context", resource)
	case sides == kcp.InPlace && change.Field == nil:
		return fmt.Errorf("the provider of %s answers in kcp, and only a change of spec asks it to; give a field, as in --field spec.size", resource)
	}
	return nil
}

func (o *benchSyncOptions) plan(id load.ID) []string {
	workspaces := o.objects.Workspaces()
	var rates []string
	for _, rate := range o.rates {
		rates = append(rates, format.PerSecond.Format(rate))
	}
	pace := fmt.Sprintf("at a rate of %s a second in all, in steps of %s", strings.Join(rates, ", then "), o.length)
	if o.limit != "" {
		pace = fmt.Sprintf("at a rate of %s a second, doubling every %s until %s breaks, which slows other tenants too", rates[0], o.length, o.limit)
	}
	plan := []string{
		fmt.Sprintf("make %d %s, named %sN and labelled %s=%s, in each of %d workspaces: %s",
			o.objects.Count, o.objects.Resource.Name(), id.Prefix(), load.Label, id, len(workspaces), someOf(workspaces)),
		o.objects.Change.String() + " " + pace,
	}
	for _, path := range workspaces {
		if weight, given := o.objects.Weights[path]; given {
			plan = append(plan, fmt.Sprintf("give %s %d times the writes of the others", path, weight))
		}
	}
	return plan
}

// syncBacklog counts the writes that have not been seen yet, and the changes to the bench's objects that are pending, statuses too.
func syncBacklog(s *monitor.Snapshot, accepted int) int {
	step := s.Steps[len(s.Steps)-1]
	backlog := max(0, accepted-step.Seen(s.Now))
	for c := range s.Sync.Open {
		if step.Owns(c.Scope, c.Name) {
			backlog += c.Count()
		}
	}
	return backlog
}

func (o *benchSyncOptions) send(b *bench) error {
	if err := o.makeObjects(b); err != nil {
		return err
	}
	steps := 0
	try := func(rate float64) (outcome view.StepOutcome, drained bool) {
		if !letCatchUp(b) {
			return outcome, false
		}
		steps++
		began := event.StepBegan{Step: strconv.Itoa(steps), Rate: rate, Prefix: b.id.Prefix(), Condition: cmp.Or(o.limit, view.DefaultCondition), Searches: o.limit != ""}
		drained = b.step(began, load.For(o.length, rate), o.objects.Next, syncBacklog)
		b.monitor.Read(func(s *monitor.Snapshot) { outcome = view.LastStep(s) })
		if isTerminal(o.ErrOut) {
			b.say(strings.TrimSuffix(fmt.Sprintf("step %d, %s a second: %s: %s", steps, format.PerSecond.Format(rate), outcome.State, outcome.Why), ": "))
		}
		return outcome, drained
	}
	if o.limit != "" {
		findLimit(o.rates[0], try)
		return nil
	}
	for _, rate := range o.rates {
		if _, drained := try(rate); !drained {
			break
		}
	}
	return nil
}

// letCatchUp gives a syncer that has fallen behind the time for work that no watch shows, lest that slow the next step.
// api-syncagent makes further passes after a change has landed, the last of them 5 s later. It reports whether the run goes on.
func letCatchUp(b *bench) bool {
	const laterPasses, longestRest = 6 * time.Second, time.Minute
	var slowest time.Duration
	b.monitor.Read(func(s *monitor.Snapshot) {
		slowest = time.Duration(s.Steps[len(s.Steps)-1].Activity().Slowest * float64(time.Second))
	})
	b.activity.set(func(*monitor.Snapshot) string { return "letting the syncer catch up" })
	return slowest < underWay || clock.Sleep(b.ctx, min(laterPasses+slowest, longestRest))
}

func (o *benchSyncOptions) makeObjects(b *bench) (err error) {
	const title = "making the objects"
	count := o.objects.Count * len(o.objects.Workspaces())
	b.Emit(event.StepBegan{Step: "0", Prefix: b.id.Prefix()})
	b.activity.set(func(*monitor.Snapshot) string { return title })
	if err := o.objects.Make(b.ctx); err != nil {
		return err
	}
	if b.awaitBacklog(title, func(s *monitor.Snapshot) int { return syncBacklog(s, count) }) == 0 {
		return b.ctx.Err()
	}
	b.monitor.Read(func(s *monitor.Snapshot) {
		cause := cmp.Or(view.CauseOfOverload(s, o.drain), "`kubectl kcp-metrics why` may tell why, and --keep leaves the objects to look at")
		err = fmt.Errorf("sync does not work now: of %d new objects, some made no progress for %s; %s", count, o.drain, cause)
	})
	return err
}

// findLimit tries rates until the highest that holds is known, or a step does not drain.
func findLimit(rate float64, try func(rate float64) (outcome view.StepOutcome, drained bool)) {
	var search load.Search
	var outcome view.StepOutcome
	highestTried := 0.0
	var drained bool
	for more := true; more; rate, more = search.Next(rate, outcome.Held()) {
		outcome, drained = try(rate)
		if drained && outcome.Unknown() { // as after a gap in a watch
			outcome, drained = try(rate)
		}
		if !drained || outcome.Unknown() {
			return
		}
		highestTried = max(highestTried, rate)
	}
	// Just past the limit, nothing may be far enough from its norm for a finding.
	if clearlyOver := min(2*search.Held, load.HighestRate); search.Broke > 0 && !outcome.Explained && highestTried < 0.9*clearlyOver {
		try(clearlyOver)
	}
}
