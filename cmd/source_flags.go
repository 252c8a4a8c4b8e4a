package cmd

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/agent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
)

// sourceFlags say where the data comes from: clusters, or files.
type sourceFlags struct {
	*globals
	clusters         live.Config
	exports, targets []string
	from             []string
	demo             bool
	slicing          input.Slicing
	ignoresSaved     bool
	// savedInUse is a sentence that names the saved flags which are used, or empty if none is.
	savedInUse string
	// opened holds the files from when usualViews opens them until openFiles hands them over.
	opened input.Files
}

func (s *sourceFlags) addClusterFlags(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.StringArrayVar(&s.clusters.ServiceContexts, "service-context", nil, "the context `NAME` of a service cluster; repeatable")
	f.StringArrayVar(&s.exports, "export", nil, "the APIExport to follow, as `PATH:NAME`; repeatable; searched for if not given")
	f.StringArrayVar(&s.targets, "target", nil, "one more /metrics, as [NAME=]`TARGET`: a URL, pod/NS/NAME:PORT or svc/NS/NAME:PORT; repeatable")
	f.StringVar(&s.clusters.AgentLog, "agent-log", "", "the `FILE` with api-syncagent's log, where it does not run in a pod")
	f.StringVar(&s.clusters.HostContext, "host-context", "", "the context `NAME` of the cluster that runs kcp's pods")
	f.StringToStringVar(&s.clusters.ShardContexts, "shard-context", nil, "a shard's own context, as `SHARD=NAME`; repeatable")
	f.StringArrayVar(&s.clusters.TrustedHosts, "trust-host", nil, "one more `HOST` that may get kcp's credentials; repeatable")
	f.DurationVar(&s.clusters.Interval, "interval", 5*time.Second, "the time between scrapes")
	f.BoolVar(&s.ignoresSaved, "no-saved", false, "leave out the flags that doctor --save has kept")
	f.Lookup("shard-context").DefValue = ""
	s.completePath(c, "export")
	complete(c, "service-context", s.contexts)
	complete(c, "host-context", s.contexts)
}

func (s *sourceFlags) addFileFlags(c *cobra.Command) {
	c.Flags().StringArrayVar(&s.from, "from", nil, "read a recording, saved /metrics, a syncer log or an audit log from `FILE`, or - for stdin; repeatable")
	c.Flags().BoolVar(&s.demo, "demo", false, "replay the built-in recording of a real run")
}

func (s *sourceFlags) offline() bool { return s.demo || len(s.from) > 0 }

// complete checks the flags, so that every mistake is found before a run starts.
func (s *sourceFlags) complete(c *cobra.Command) error {
	if s.offline() {
		return s.completeFiles(c)
	}
	if err := s.applySaved(c); err != nil {
		return err
	}
	switch {
	case s.slicing.Since.IsSet() || s.slicing.Until.IsSet():
		return errLiveSlice
	case s.clusters.Interval < 100*time.Millisecond:
		return errors.New("--interval is below 100ms, and each scrape costs kcp about that much CPU; raise it")
	case len(s.clusters.ServiceContexts) > match.MostServices:
		return fmt.Errorf("one run watches up to %d service clusters; split them over several runs", match.MostServices)
	}
	if s.clusters.AgentLog != "" {
		if err := agent.CheckLogFile(s.clusters.AgentLog); err != nil {
			return fmt.Errorf("--agent-log: %w", err)
		}
	}
	s.clusters.Flags, s.clusters.Trace = s.kubectl, s.tracer()
	for _, text := range s.exports {
		ref, err := kcp.ParseRef(text)
		if err != nil {
			return err
		}
		s.clusters.Exports = append(s.clusters.Exports, ref)
	}
	for _, text := range s.targets {
		spec, err := scrape.ParseSpec(text)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(s.clusters.Targets, func(other scrape.Spec) bool { return other.Name == spec.Name }) {
			return fmt.Errorf("two targets are called %q; name each with --target NAME=TARGET", spec.Name)
		}
		s.clusters.Targets = append(s.clusters.Targets, spec)
	}
	return nil
}

func (s *sourceFlags) completeFiles(c *cobra.Command) error {
	for _, name := range append([]string{"no-saved"}, clusterFlags...) {
		if c.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a cluster, and --from and --demo read none; leave one out", name)
		}
	}
	if s.demo && len(s.from) > 0 {
		return errors.New("--demo and --from are two different runs; leave one out")
	}
	s.noteUnusedKubectlFlags("namespace")
	return nil
}

// noteUnused names the flags that a run of some areas has no use for. They are not refused, as people keep one set for all commands.
func (s *sourceFlags) noteUnused(c *cobra.Command, areas []event.Area, scrapesOnce bool) {
	watches := slices.Contains(areas, event.AreaSync)
	scrapes := len(s.targets) > 0 || slices.ContainsFunc(areas, func(a event.Area) bool { return !a.Watched() && a != event.AreaPods })
	if c.Flags().Changed("export") && !slices.ContainsFunc(areas, event.Area.Watched) {
		s.note("--export has no effect, as no view of sync is asked for")
	}
	if c.Flags().Changed("agent-log") && !watches {
		s.note("--agent-log has no effect, as no view of sync is asked for")
	}
	if c.Flags().Changed("interval") && (scrapesOnce || !scrapes) {
		s.note("--interval has no effect, as nothing is scraped twice")
	}
}
