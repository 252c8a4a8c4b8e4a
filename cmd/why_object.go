package cmd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story/lookup"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/known"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const (
	// agentPatience is how long a story that is otherwise ready waits for the agent's pods and log.
	agentPatience = 3 * time.Second
	// storyWidth is the longest line of a story.
	storyWidth = 120
)

// explain is why with an object.
func (o *whyOptions) explain(c *cobra.Command, args []string) error {
	query, err := o.completeObject(c, args)
	if err != nil {
		return err
	}
	storyOf := o.lookUp
	if o.sources.offline() {
		storyOf = o.recall
	}
	told, err := storyOf(c.Context(), query)
	if err == nil {
		err = o.printStory(told)
	}
	if err == nil && told.Verdict.State == story.Missing {
		return fmt.Errorf("%s not found", told.Subject)
	}
	return err
}

func (o *whyOptions) completeObject(c *cobra.Command, args []string) (q lookup.Query, err error) {
	for _, name := range []string{
		"for", "by", "sort-by", "match", "all-namespaces", "latency-metric", "workspace-label", "no-headers", "fail-if", "target", "interval", "since",
	} {
		if c.Flags().Changed(name) {
			return q, fmt.Errorf("--%s has no effect on one object; leave out the flag or the object", name)
		}
	}
	if output := o.output.printer.Output; !slices.Contains([]string{"table", "json", "yaml"}, output) {
		return q, fmt.Errorf("-o %s: for one object, use table, json or yaml", output)
	}
	q.Resource, q.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
	q.Workspace, q.Namespace = strings.TrimPrefix(o.query.Workspace, ":"), *o.kubectl.Namespace
	if ref, isKCPObject := q.AsKCPObject(); isKCPObject {
		if q.Namespace != "" {
			return q, fmt.Errorf("-n has no effect on %s, which have no namespace", ref.Resource)
		}
		q.Ref = ref
	}
	if err := cmp.Or(q.Validate(), o.sources.complete(c)); err != nil {
		return q, err
	}
	if !o.sources.offline() {
		q.DefaultNamespace, _, _ = o.kubectl.ToRawKubeConfigLoader().Namespace() // the run tells what is wrong with the kubeconfig
		*o.kubectl.Namespace = ""                                                // it is the object's, and not that of the agent's pods
	}
	return q, nil
}

// lookUp reads the object, and then what shows the agent.
func (o *whyOptions) lookUp(ctx context.Context, query lookup.Query) (told story.Story, err error) {
	log := &story.Log{}
	o.sources.clusters.UnmaskedErrors = true // nothing is recorded
	r, err := startRun(ctx, runConfig{clusters: o.sources.clusters, monitor: monitor.New(latency.Options{}, log.Take)})
	if err != nil {
		return told, err
	}
	if ref, isKCPObject := query.AsKCPObject(); isKCPObject {
		told, err = r.tellKCPObject(finderOf(r.Session), ref)
		return told, cmp.Or(r.cutShort(), err, r.stop(false))
	}
	evidence, err := finderOf(r.Session).Find(r.ctx, query)
	if err == nil {
		if evidence.Exists() && !evidence.Export.Unserved {
			r.FollowAgent(evidence.Syncer, evidence.Export.Agent)
		}
		limited, cancel := context.WithTimeout(r.ctx, agentPatience)
		defer cancel()
		r.monitor.Await(limited, func(s *monitor.Snapshot) bool { return !s.Starting() })
		told = tell(evidence, r.monitor, log)
	}
	return told, cmp.Or(r.cutShort(), err, r.stop(false))
}

// explainer returns the function that reads the story of an object which the run has seen.
func (r *run) explainer(log *story.Log) func(story.Ref) (story.Story, error) {
	finder := finderOf(r.Session)
	return func(ref story.Ref) (story.Story, error) {
		if ref, isKCPObject := ref.AsKCPObject(); isKCPObject {
			return r.tellKCPObject(finder, ref)
		}
		r.monitor.Read(func(s *monitor.Snapshot) {
			for _, w := range s.Sync.Workspaces {
				if w.Name() == ref.Workspace && !w.Gone && event.IsClusterID(w.Cluster) {
					ref.Workspace = w.Cluster // an export's virtual workspace takes no path
					return
				}
			}
		})
		evidence, err := finder.Find(r.ctx, lookup.Query{Ref: ref})
		if err != nil {
			return story.Story{}, err
		}
		return tell(evidence, r.monitor, log), nil
	}
}

// tellKCPObject reads the story of a Workspace or an APIBinding.
func (r *run) tellKCPObject(finder *lookup.Finder, ref story.Ref) (story.Story, error) {
	evidence, err := finder.FindKCPObject(r.ctx, ref)
	if err != nil {
		return story.Story{}, err
	}
	return story.TellKCPObject(evidence), nil
}

// tell joins an object's evidence with what a run has seen of the agent.
func tell(evidence *story.Evidence, m *monitor.Monitor, log *story.Log) story.Story {
	var agent story.Agent
	m.Read(func(s *monitor.Snapshot) { agent = story.AgentIn(s, evidence.Export.Agent) })
	agent.Errors = log.Lines()
	return story.Tell(evidence, agent)
}

func finderOf(s *live.Session) *lookup.Finder {
	return &lookup.Finder{KCP: s.KCP(), Services: s.Services(), Exports: s.Exports, Syncers: known.Syncers()}
}

// recall tells how the object stood at the end of the files.
func (o *whyOptions) recall(ctx context.Context, query lookup.Query) (story.Story, error) {
	files, err := o.sources.openFiles()
	if err != nil {
		return story.Story{}, err
	}
	snapshot := monitor.NewSnapshot(latency.Options{})
	if err := readFiles(ctx, files, &o.sources.slicing, o.families([]*view.View{view.Findings}), o.sources.events(), snapshot.Apply); err != nil {
		return story.Story{}, err
	}
	if ref, isKCPObject := query.AsKCPObject(); isKCPObject {
		return story.RecallKCPObject(snapshot, ref)
	}
	ref, err := story.Among(snapshot, query.Ref)
	return story.Recall(snapshot, ref), err
}

func (o *whyOptions) printStory(s story.Story) error {
	if !o.output.forPeople() {
		text, err := s.Marshal(o.output.printer.Output)
		if err == nil {
			_, err = o.Out.Write(text)
		}
		return written(err)
	}
	width := math.MaxInt32 // in a pipe, a fact stays on one line
	if columns := terminalWidth(o.Out); columns > 0 {
		width = min(columns, storyWidth)
	}
	_, err := fmt.Fprintln(o.Out, s.Text(width, func(title string) string { return title }))
	return written(err)
}
