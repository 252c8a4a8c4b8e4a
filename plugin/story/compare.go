package story

import (
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// comparison is what the matcher makes of the evidence.
type comparison struct {
	*Evidence
	agent     Agent
	standings []standing
	// selected says that some service cluster's filters let the origin through.
	selected bool
	// differences has an entry for each service cluster.
	differences [][]match.Difference
	// gaps tell of what the matcher could not compare.
	gaps []string
}

// compare gives the object and its copies to a matcher as lists of one, so that the views' own rules judge them.
func compare(e *Evidence, agent Agent) *comparison {
	const shard = "kcp"
	c := &comparison{Evidence: e, agent: agent, differences: make([][]match.Difference, len(e.Services))}
	snapshot, errors := monitor.NewSnapshot(latency.Options{}), &match.ErrorLog{}
	for _, line := range agent.Errors {
		errors.Add(line.At, line.AgentError)
	}
	m := match.New(match.Config{
		Resource: e.Resource, Marks: e.marks(), NextID: new(source.IDs).Next, Errors: errors,
		Sink: snapshot.Apply, ShardOf: func(string) string { return shard },
	})
	m.Arrange(match.Layout{Agent: e.Export.Agent, Shards: []string{shard}, Services: e.Synced.Services}, e.At)
	if refusals := e.Synced.Origins.NamespaceRefusals; refusals != nil && e.Namespace != "" && e.NamespaceErr == nil {
		m.SawNamespaces([]match.Namespace{{Cluster: e.Cluster, Name: e.Namespace, RefusedBy: refusals(e.NamespaceLabels)}}, nil, e.At)
	}
	origins := listOf(e.Origin.Objects, e.Synced.Origins.Digester, e.HasStatus)
	m.ListedOrigins(shard, match.List{Objects: origins, At: e.At, Skew: e.Origin.Skew})
	for _, copies := range e.Synced.Copies {
		if s := e.Services[copies.Service]; s.Err == nil {
			copies.Digester.Copies = true
			m.ListedCopies(copies.Service, match.List{
				Objects: listOf(s.Copies.Objects, copies.Digester, s.Resource.HasStatus),
				At:      e.At, Skew: s.Copies.Skew, Resource: s.Resource.Name(), Schema: s.Schema,
			})
		}
	}
	m.SawWarnings(shard, true, e.warnings(), nil, e.At)

	c.standings = standingsOf(snapshot.Sync.Workspaces[e.Cluster], e.Ref, e.At)
	_, gaps := snapshot.Notes(time.Time{}, []event.Area{event.AreaSync}, nil)
	for _, gap := range gaps {
		c.gaps = append(c.gaps, gap.Text)
	}
	for _, origin := range origins {
		for i, s := range e.Services {
			c.selected = c.selected || m.Selects(origin, i)
			c.differences[i] = m.Differences(origin, i, e.origin(), s.copy())
		}
	}
	return c
}

func listOf(objects []gjson.Result, d match.Digester, hasStatus bool) (list []match.Observation) {
	d.StatusGoesDown = !hasStatus
	for _, object := range objects {
		if seen, ok := d.Digest(object); ok {
			list = append(list, seen)
		}
	}
	return list
}

func (e *Evidence) marks() match.Marks { return e.Syncer.Objects.Marks() }

// warnings returns the Events by which the syncer says that its passes fail.
func (e *Evidence) warnings() (all []match.Warning) {
	for _, each := range e.Events {
		if each.Reason == e.marks().FailureReason {
			all = append(all, each.Warning())
		}
	}
	return all
}
