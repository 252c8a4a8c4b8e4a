package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// underWay is how long a change may wait before anything is said to be wrong, as for the state stalled.
const underWay = 5 * time.Second

// Tell returns the story of a synced object.
func Tell(e *Evidence, agent Agent) Story {
	if e.InPlace != nil {
		return tellInPlace(e)
	}
	c := compare(e, agent)
	c.agent = agent.during(c.standings, e.At)
	s := Story{Subject: e.Ref, At: e.At.UTC(), Verdict: c.verdict()}
	if !e.Export.Unserved {
		s.add("also", "Also", others(c.standings))
	}
	s.add("sides", "Where it is", c.sides())
	s.add("fields", "Fields that differ", c.fields())
	s.add("finalizers", "Finalizers", c.finalizers())
	s.add("related", "Related resources", c.related())
	s.add("events", "Recent Events", c.events())
	if !e.Export.Unserved && e.Exists() {
		s.add("agent", "The agent", c.agent.entries(c.copyNames(), s.Verdict, e.At))
	}
	s.add("unseen", "Not seen", c.unseen())
	return s
}

func (c *comparison) verdict() Verdict {
	isDeleted := c.origin().Get("metadata.deletionTimestamp").Exists()
	switch {
	case !c.Exists():
		return c.missing()
	case c.Export.Unserved && !isDeleted:
		return c.unserved()
	case len(c.standings) > 0 && !c.Export.Unserved && (c.Synced.Services != nil || c.isFailing() || c.awaitsPickup()):
		return c.amiss()
	case isDeleted:
		return c.beingDeleted()
	case len(c.unreadServices()) > 0:
		return Verdict{State: Unknown, Summary: "it is in kcp, and a service cluster could not be read", Causes: c.unreadServices()}
	case c.Synced.Services == nil:
		return c.withoutCopies()
	case !c.origin().Exists():
		return Verdict{State: Unknown, Summary: "it is not in kcp, and its copy may be that of another resource or agent"}
	case !c.selected:
		return c.filteredOut()
	case c.NamespaceErr != nil:
		return Verdict{State: Unknown, Summary: "a filter goes by its namespace's labels, which could not be read", Causes: []string{problem(c.NamespaceErr)}}
	case len(c.gaps) > 0 || len(c.holders()) == 0:
		return Verdict{State: Unknown, Summary: "it could not be compared with a copy", Causes: c.gaps}
	}
	return c.inSync()
}

func (c *comparison) isFailing() bool { return c.standings[0].is(failing) }

// awaitsPickup reports whether, with only kcp in sight, the object can be said to wait for an agent.
// A missing finalizer says so only if the export is known to have one, and no service cluster was found not to publish it.
func (c *comparison) awaitsPickup() bool {
	return c.Export.Agent != "" && (len(c.Services) == 0 || len(c.unreadServices()) > 0)
}

func (c *comparison) missing() Verdict {
	v := Verdict{State: Missing, Summary: "there is no such object in kcp", Next: "check its name, -n and --workspace"}
	if c.Synced.Services != nil && len(c.unreadServices()) == 0 {
		v.Summary += ", and no copy of one"
	}
	return v
}

func (c *comparison) unserved() Verdict {
	return Verdict{State: NotSynced, Summary: "it is in kcp, and no known syncer copies it anywhere", Causes: []string{"no APIBinding of the workspace brings " + c.Resource}}
}

// amiss adds to the views' verdict what only the objects themselves tell.
func (c *comparison) amiss() Verdict {
	v, worst := verdictOn(c.standings), c.standings[0]
	held := c.heldCopies()
	switch {
	case worst.is(failing):
		if blocked := c.blockedRelated(); len(blocked) > 0 && !slices.ContainsFunc(c.standings, func(s standing) bool { return s.is(Pending) }) {
			v.Causes, v.Next = append(blocked, v.Causes...), c.claimAdvice()
		}
		c.agent.explainFailure(&v, c.copyNames())
	case worst.is(terminating) && len(held) > 0:
		v.Summary, v.Causes = "the delete has reached its copy, which is still there", held
	case worst.is(terminating):
		return c.beingDeleted()
	case worst.op == event.Create && len(held) > 0:
		v.Causes, v.Next = slices.Concat(held, []string{"a new copy can be made only once that one has gone"}), finalizerAdvice
	case worst.is(Pending):
		c.explainWait(&v, worst.age < underWay && !worst.LowerBound)
	}
	if worst.op == event.Pickup {
		v.Causes = append(v.Causes, "or else a filter skips it, which only the service cluster tells")
		v.Next = cmp.Or(c.serviceContextAdvice(), v.Next)
	}
	return v
}

// explainWait says why the agent has not acted, where none of its passes is known to fail.
func (c *comparison) explainWait(v *Verdict, isRecent bool) {
	for _, p := range c.Synced.Publications {
		if p.Disabled {
			v.Causes, v.Next = append(v.Causes, c.describe(p)+" is switched off"), "switch it on again"
		}
	}
	if len(v.Causes) == 0 {
		c.agent.explainWait(v, isRecent, c.seesWarnings(), c.copyNames())
	}
}

// seesWarnings reports whether the agent's failed passes would show as Events.
func (c *comparison) seesWarnings() bool {
	return c.EventsErr == nil && c.Export.WritesEvents
}

// heldCopies tells of each copy that is being deleted.
func (c *comparison) heldCopies() (causes []string) {
	for _, s := range c.Services {
		if finalizers := finalizersOf(s.copy()); s.copy().Get("metadata.deletionTimestamp").Exists() && len(finalizers) > 0 {
			causes = append(causes, heldBy(finalizers, "its copy in "+s.Name))
		}
	}
	return causes
}

// beingDeleted is for an origin that is being deleted, and that no copy is seen to hold up.
func (c *comparison) beingDeleted() Verdict {
	age := c.At.Sub(timeOf(c.origin().Get("metadata.deletionTimestamp"), c.Origin.Skew))
	v := Verdict{State: terminating, Summary: "its delete has not finished"}.aged(age.Truncate(time.Second), false)
	all := finalizersOf(c.origin())
	foreign := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == c.marks().Finalizer })
	switch {
	case len(foreign) == len(all):
	case c.Synced.Services == nil || len(c.unreadServices()) > 0:
		v.Causes, v.Next = []string{"the agent keeps its finalizer until the copy has gone, and the copy is not in sight"}, c.serviceContextAdvice()
	case len(c.heldCopies()) > 0:
		v.Causes, v.Next = c.heldCopies(), finalizerAdvice
	default:
		v.Summary = "the agent has yet to take its finalizer off"
		c.explainWait(&v, age < underWay)
	}
	if len(foreign) > 0 {
		v.Causes, v.Next = append(v.Causes, heldBy(foreign, "it in kcp")), cmp.Or(v.Next, finalizerAdvice)
	}
	return v
}

func (c *comparison) serviceContextAdvice() string {
	if len(c.Services) > 0 {
		return ""
	}
	return "add --service-context NAME, to compare it with its copy"
}

// withoutCopies is for a resource that no service cluster in sight publishes.
func (c *comparison) withoutCopies() Verdict {
	pickedUp := slices.Contains(finalizersOf(c.origin()), c.marks().Finalizer)
	if len(c.Services) > 0 {
		v := Verdict{
			State: NotPublished, Summary: fmt.Sprintf("no service cluster given has a %s for %s", c.Syncer.Objects.PublicationKind(), c.Resource),
			Next: "name the cluster that has one with --service-context, or publish the resource",
		}
		if pickedUp {
			v.Causes = []string{"an agent has picked it up, so likely another cluster syncs it, or one did before"}
		}
		return v
	}
	v := Verdict{State: Unknown, Summary: "the agent has picked it up; its copy is not in sight, so whether that is up to date cannot be told", Next: c.serviceContextAdvice()}
	if !pickedUp {
		v.Summary = "no agent has picked it up, and whether one should cannot be told"
	}
	return v
}

func (c *comparison) filteredOut() Verdict {
	v := Verdict{State: FilteredOut, Summary: "the agent skips it on purpose", Next: "if it should be synced, give it or its namespace those labels"}
	if holders := c.holders(); len(holders) > 0 {
		v.Summary += ", and no longer updates its copy in " + strings.Join(holders, ", ")
	}
	for _, p := range c.Synced.Publications {
		v.Causes = append(v.Causes, c.describe(p)+" takes only objects "+p.Filter)
	}
	return v
}

func (c *comparison) describe(p syncer.Publication) string {
	return fmt.Sprintf("the %s %s in %s", c.Syncer.Objects.PublicationKind(), p.Name, c.Services[p.Service].Name)
}

// inSync is for an object in which the views find nothing amiss.
func (c *comparison) inSync() Verdict {
	v := Verdict{State: InSync, Summary: "its copy in " + strings.Join(c.holders(), ", ") + " is up to date"}
	differences := slices.Concat(c.differences...)
	for _, d := range differences {
		if d.Rewritten && d.AfterSync {
			v = Verdict{State: Unknown, Summary: "an update is likely pending: " + d.Field + " was written after the agent last wrote the copy, but is rewritten on its way, and so cannot be compared"}
			c.explainWait(&v, c.At.Sub(d.Origin.At) < underWay)
			return v
		}
	}
	if blocked := c.blockedRelated(); len(blocked) > 0 {
		v.State, v.Summary, v.Causes, v.Next = Incomplete, v.Summary+", but a related resource cannot be synced", blocked, c.claimAdvice()
	} else if len(differences) > 0 {
		v.Summary += "; the fields that differ were rewritten on their way, or set on the copy alone"
	}
	if len(c.agent.Troubles) > 0 && v.State == InSync {
		v.Summary += "; but see the agent, below"
	}
	return v
}

// holders names the service clusters that have a copy.
func (c *comparison) holders() (names []string) {
	for _, s := range c.Services {
		if s.copy().Exists() {
			names = append(names, s.Name)
		}
	}
	return names
}

func (c *comparison) unreadServices() (problems []string) {
	for _, s := range c.Services {
		if s.Err != nil {
			problems = append(problems, problem(s.Err))
		}
	}
	return problems
}

// problem words an error. A refusal loses its hint at doctor, which knows only the rights that the views need.
func problem(err error) string {
	if denial := source.Explain(err).Denied; denial != nil {
		return denial.Problem
	}
	return err.Error()
}
