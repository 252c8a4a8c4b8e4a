package story

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// mostConditions bounds the conditions of a status that are shown.
const mostConditions = 10

// InPlace is the evidence on an object whose provider answers on the object itself.
type InPlace struct {
	*syncer.InPlace
	// Declared is what the kind's schema tells of its answers. Seen is what its objects tell, which counts for more.
	Declared, Seen match.Answers
}

// tellInPlace gives the object to a matcher as a list of one, so that the views' own rules judge it.
func tellInPlace(e *Evidence) Story {
	const shard = "kcp"
	snapshot := monitor.NewSnapshot(latency.Options{})
	m := match.NewInPlace(match.InPlaceConfig{Export: e.Export.Name, Resource: e.Resource, Sink: snapshot.Apply, NextID: new(source.IDs).Next})
	m.Arrange(match.Layout{Shards: []string{shard}}, e.At)
	m.Expect(e.InPlace.Declared)
	m.Know(e.InPlace.Seen)
	m.ListedOrigins(shard, match.List{Objects: listOf(e.Origin.Objects, e.InPlace.Digester(nil), e.HasStatus), At: e.At, Skew: e.Origin.Skew})

	c := &comparison{Evidence: e, standings: standingsOf(snapshot.Sync.Workspaces[e.Cluster], e.Ref, e.At)}
	s := Story{Subject: e.Ref, At: e.At.UTC(), Verdict: c.verdictInPlace(len(snapshot.Sync.Unanswered) > 0)}
	s.add("sides", "Where it is", c.sides())
	s.add("status", "Its status", conditionsOf(e.origin(), e.Origin.Skew))
	s.add("finalizers", "Finalizers", c.finalizers())
	s.add("events", "Recent Events", c.events())
	s.add("unseen", "Not seen", c.unseen())
	return s
}

func (c *comparison) verdictInPlace(lacksStatus bool) Verdict {
	generation := c.origin().Get("metadata.generation").Int()
	observed, reports := c.InPlace.ObservedGeneration(c.origin().Get("status"))
	switch {
	case c.origin().Get("metadata.deletionTimestamp").Exists():
		return c.beingDeleted()
	case len(c.standings) > 0:
		v := verdictOn(c.standings)
		v.Causes = []string{fmt.Sprintf("its generation is %d, and its status names none, although that of its kind does", generation)}
		if reports {
			v.Causes = []string{fmt.Sprintf("its generation is %d, and the newest that its status names is %d", generation, observed)}
		}
		return v
	case generation == 0 || !c.HasStatus:
		return Verdict{State: NotSynced, Summary: "it is in kcp, and no known syncer copies it anywhere", Causes: []string{
			"its kind lacks a generation or a status subresource, so nothing tells whether its provider has acted on it",
		}}
	case reports:
		return Verdict{State: InSync, Summary: fmt.Sprintf("its provider's controller has answered its present generation, %d", generation)}
	case lacksStatus:
		return Verdict{
			State: Unknown, Summary: "its provider's controller has written no status to it", Next: providerAdvice(c.Export.Name),
			Causes: []string{"no object of its kind is seen to report an observedGeneration, so it is not known to be owed an answer"},
		}
	}
	return Verdict{State: Unknown, Summary: "its kind reports no observedGeneration, so nothing tells whether its provider has acted on its present spec"}
}

func providerAdvice(export string) string {
	return "if it stays so, check that the controller of " + export + " runs, and read its log"
}

// conditionsOf tells of the conditions in an object's status.
func conditionsOf(object gjson.Result, skew time.Duration) (entries []Entry) {
	conditions := object.Get("status.conditions").Array()
	for _, condition := range conditions[:min(len(conditions), mostConditions)] {
		text := strings.TrimSpace(cmp.Or(condition.Get("status").String(), "no status") + " " + condition.Get("reason").Str)
		if generation := condition.Get("observedGeneration"); generation.Exists() {
			text += fmt.Sprintf(", at generation %d", generation.Int())
		}
		entries = append(entries, Entry{
			Name: condition.Get("type").Str, Text: strings.TrimSuffix(text+": "+condition.Get("message").Str, ": "), At: timeOf(condition.Get("lastTransitionTime"), skew),
		})
	}
	return entries
}

// isInPlace reports whether some standings are of an object that no agent has a part in.
func isInPlace(all []standing) bool { return len(all) > 0 && all[0].InPlace() }
