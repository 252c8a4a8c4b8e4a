package input

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Slicing cuts a run by time. The zero Slicing leaves it whole.
type Slicing struct {
	Since, Until Moment
	// Every, if not 0, cuts what lies between them into slices of this length.
	Every time.Duration
	// Report is called when a slice other than the last has ended. An error ends the reading.
	Report func() error
}

// IsSet reports whether it cuts anything.
func (s *Slicing) IsSet() bool { return s.Since.IsSet() || s.Until.IsSet() || s.Every > 0 }

// Read is Files.Read, with an event.SliceBegan and an event.SliceEnded at the cuts.
// What comes before Since is emitted too, as it tells how things stand.
func (s *Slicing) Read(ctx context.Context, files Files, keep func(family string) bool, sink event.Sink) error {
	if !s.IsSet() {
		return files.Read(ctx, keep, sink)
	}
	if err := files.checkOneTimeline(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := &cutter{Slicing: s, sink: sink, stop: stop, isLog: files[0].Kind == Log || files[0].HasRequests}
	c.readsOn = c.isLog && !slices.ContainsFunc(files, (*File).MayFollow)
	if err := files.Read(ctx, keep, c.take); err != nil {
		return err
	}
	return c.finish()
}

// checkOneTimeline returns why the files' events would not come in order of time, or nil.
func (files Files) checkOneTimeline() error {
	for _, f := range files {
		switch {
		case f.Kind == Metrics:
			return fmt.Errorf("%s is saved /metrics, which carries no time to cut it by; leave out --since, --until and --every", f.Path)
		case len(files) > 1 && f.Kind != Audit:
			return errors.New("--since, --until and --every cut one recording, one syncer log, or any number of audit logs; give one of those")
		}
	}
	return nil
}

const (
	// usualDisorder is by how much the lines of a log may be out of order.
	usualDisorder = 5 * time.Second
	// mostEmptySlices bounds the slices between two events.
	mostEmptySlices = 100_000
)

// cutter passes events on, and puts the cuts between them. Events are only nearly in order of time. So a slice ends
// at the first one that lies beyond it, and holds what a live run would have known by then.
type cutter struct {
	*Slicing
	sink event.Sink
	stop context.CancelFunc
	// isLog says that the input's notes and paths are not about the time at which they come. readsOn says that it is read to its end for them.
	isLog, readsOn bool

	// start is the time of the run's first event, and now that of its latest.
	start, now time.Time
	// since and until are zero unless they were given.
	since, until time.Time
	// sliceStart is zero before since.
	sliceStart time.Time
	pastUntil  bool
	// misplaced counts the requests that came after their slice had ended.
	misplaced int
	err       error
}

func (c *cutter) take(at time.Time, e event.Event) {
	if c.start.IsZero() && !at.IsZero() {
		c.begin(at)
	}
	if batch, ok := e.(event.Requests); ok && len(batch) > 0 {
		c.takeRequests(batch)
		return
	}
	// An audit log's path comes ahead of a batch that may still hold earlier requests.
	if _, isPath := e.(event.Path); isPath && c.isLog {
		at = time.Time{}
	}
	c.advance(at)
	switch {
	case c.err != nil:
	case !c.pastUntil:
		c.sink(at, e)
	case c.isLog && isTimeless(e):
		c.sink(time.Time{}, e)
	}
}

func isTimeless(e event.Event) bool {
	note, isNote := e.(event.Note)
	_, isPath := e.(event.Path)
	return isPath || isNote && !note.Passing
}

func (c *cutter) begin(start time.Time) {
	c.start, c.now = start, start
	if c.Until.IsSet() {
		c.until = c.Until.in(start)
	}
	if c.Since.IsSet() {
		c.since = c.Since.in(start)
	} else {
		c.sliceStart = start
	}
	switch {
	case c.until.IsZero():
	case !c.until.After(start):
		c.fail(fmt.Errorf("--until %s is not after the run's start, at %s", &c.Until, start.UTC().Format(time.RFC3339)))
	case !c.until.After(c.since):
		c.fail(fmt.Errorf("--until %s is not after --since %s", &c.Until, &c.Since))
	}
}

func (c *cutter) fail(err error) {
	c.err = err
	c.stop()
}

// nextCut returns when the next slice begins, or the zero time if there is none.
func (c *cutter) nextCut() time.Time {
	switch next := c.sliceStart.Add(c.Every); {
	case c.sliceStart.IsZero():
		return slices.MaxFunc([]time.Time{c.since, c.start}, time.Time.Compare)
	case c.Every > 0 && (c.until.IsZero() || next.Before(c.until)):
		return next
	}
	return time.Time{}
}

// cutsBy reports whether a slice begins at a time or before it.
func (c *cutter) cutsBy(at time.Time) bool {
	cut := c.nextCut()
	return !cut.IsZero() && !at.Before(cut)
}

// advance makes the cuts up to a time.
func (c *cutter) advance(at time.Time) {
	if at.After(c.now) {
		c.now = at
	}
	for cuts := 0; c.err == nil && c.cutsBy(at); cuts++ {
		cut := c.nextCut()
		if cuts == 0 && c.Every > 0 && c.end().Sub(cut)/c.Every > mostEmptySlices {
			c.fail(fmt.Errorf("nothing happens from %s to %s, which is over %d slices; raise --every, or use --since and --until",
				cut.UTC().Format(time.RFC3339), at.UTC().Format(time.RFC3339), mostEmptySlices))
			return
		}
		if !c.sliceStart.IsZero() {
			c.sink(cut, event.SliceEnded{})
			if err := c.Report(); err != nil {
				c.fail(err)
			}
		}
		c.sliceStart = cut
		c.sink(cut, event.SliceBegan{})
	}
	c.pastUntil = !c.until.IsZero() && !c.now.Before(c.until)
	if c.pastUntil && !c.readsOn && (!c.isLog || c.now.Sub(c.until) > usualDisorder) {
		c.stop()
	}
}

// end returns the time of the latest event, or until if that is earlier.
func (c *cutter) end() time.Time {
	if !c.until.IsZero() && c.until.Before(c.now) {
		return c.until
	}
	return c.now
}

// takeRequests selects each request by its own time, and splits the batch at the cuts.
func (c *cutter) takeRequests(batch event.Requests) {
	kept := make(event.Requests, 0, len(batch))
	flush := func() {
		if len(kept) > 0 && c.err == nil {
			c.sink(c.end(), kept)
		}
		kept = kept[len(kept):]
	}
	for _, r := range batch {
		if c.cutsBy(r.At) {
			flush()
		}
		c.advance(r.At)
		switch {
		case c.sliceStart.IsZero(): // the monitor learns from these that it reads an audit log, and of what kind
		case r.At.Before(c.since), !c.until.IsZero() && !r.At.Before(c.until):
			continue
		case c.Every > 0 && c.sliceStart.After(c.start) && c.sliceStart.Sub(r.At) > usualDisorder:
			c.misplaced++
		}
		kept = append(kept, r)
	}
	flush()
}

func (c *cutter) finish() error {
	switch {
	case c.err != nil:
		return c.err
	case c.Since.IsSet() && c.sliceStart.IsZero():
		return fmt.Errorf("--since %s is after the run's end; it lasts from %s to %s", &c.Since, c.start.UTC().Format(time.RFC3339), c.now.UTC().Format(time.RFC3339))
	case c.misplaced > 0:
		c.sink(time.Time{}, event.Note{Area: event.AreaAll, Key: "misplaced", Gap: true, Text: fmt.Sprintf(
			"the audit log is out of order, so %d requests count in a later slice than their own; give each file with its own --from", c.misplaced)})
	}
	c.sink(c.end(), event.SliceEnded{})
	return nil
}
