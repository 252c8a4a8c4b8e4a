package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

type rawOptions struct {
	sourceFlags
	match string
	// families selects those to print, and is nil for all.
	families func(string) bool
	output   string
	raw      exposition.Raw
}

func newRaw(g *globals) *cobra.Command {
	o := &rawOptions{sourceFlags: sourceFlags{globals: g}}
	c := &cobra.Command{
		Use:   "raw",
		Short: "Print the scrape itself, as text or in prom2json's shape.",
		Example: `  kubectl kcp-metrics dump raw > kcp.prom
  kubectl kcp-metrics dump raw --match '^kcp_' -o json`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := o.complete(c); err != nil {
				return err
			}
			return o.run(c.Context())
		},
	}
	o.addClusterFlags(c)
	o.addFileFlags(c)
	c.Flags().StringVar(&o.match, "match", "", "keep the families whose name matches `REGEX`")
	c.Flags().StringVarP(&o.output, "output", "o", "prom", "the `FORMAT`: prom or json")
	complete(c, "output", func([]string) []string { return []string{"prom", "json"} })
	return c
}

func (o *rawOptions) complete(c *cobra.Command) error {
	o.raw.JSON = o.output == "json"
	if !o.raw.JSON && o.output != "prom" {
		return fmt.Errorf("-o %s: use prom or json", o.output)
	}
	if o.match != "" {
		match, err := compileMatch(o.match)
		if err != nil {
			return err
		}
		o.families = match.MatchString
	}
	if o.offline() && *o.kubectl.Namespace != "" {
		return errors.New("-n has no effect on a saved scrape; select families with --match")
	}
	err := o.sourceFlags.complete(c)
	o.noteUnused(c, view.Metrics.Areas, true)
	return err
}

func (o *rawOptions) run(ctx context.Context) error {
	read := o.scrape
	if o.offline() {
		read = o.read
	}
	families, err := read(ctx)
	if err != nil {
		return err
	}
	return written(o.raw.Print(o.Out, families))
}

// lastScrapes keeps each target's last scrape.
type lastScrapes map[string][]*dto.MetricFamily

func (l lastScrapes) take(_ time.Time, e event.Event) {
	if scraped, ok := e.(event.Scrape); ok {
		l[scraped.Target.Name] = scraped.Families
	}
}

func (l lastScrapes) encode(raw exposition.Raw, labelled bool) (encoded []exposition.Encoded) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		for _, family := range l[name] {
			encoded = append(encoded, raw.Encode(family, targetLabel(name, labelled)))
		}
	}
	return encoded
}

func targetLabel(name string, labelled bool) string {
	if labelled {
		return name
	}
	return ""
}

func (o *rawOptions) scrape(ctx context.Context) ([]exposition.Encoded, error) {
	scrapes := lastScrapes{}
	m := monitor.New(latency.Options{}, scrapes.take)
	o.clusters.Demand, o.clusters.Raw = scrape.NewDemand(o.families), true
	r, err := startRun(ctx, runConfig{clusters: o.clusters, areas: view.Metrics.Areas, monitor: m})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.awaitReady(r.ctx, longestLook), r.cutShort(), r.stop(false)); err != nil {
		return nil, err
	}
	var notes []string
	var gaps []monitor.Gap
	m.Read(func(s *monitor.Snapshot) { notes, gaps = s.Notes(time.Time{}, view.Metrics.Areas, nil) })
	for _, note := range notes {
		o.note("%s", note)
	}
	// A target that fails this time must not change the labels of the others.
	return scrapes.encode(o.raw, len(scrapes)+len(gaps) > 1), nil
}

func (o *rawOptions) read(ctx context.Context) (encoded []exposition.Encoded, err error) {
	files, err := o.openFiles()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	for _, f := range files {
		more, err := o.readFile(ctx, f, len(files) > 1)
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, more...)
	}
	return encoded, nil
}

func (o *rawOptions) readFile(ctx context.Context, f *input.File, labelled bool) ([]exposition.Encoded, error) {
	switch f.Kind {
	case input.Log:
		return nil, fmt.Errorf("%s is a log, not /metrics; read it with `kubectl kcp-metrics dump --from`", f.Path)
	case input.Audit:
		return nil, fmt.Errorf("%s is an audit log, not /metrics; read it with `kubectl kcp-metrics dump api --from`", f.Path)
	case input.Recording:
		if f.HasRequests {
			return nil, fmt.Errorf("%s is a recording of an audit log, and holds no /metrics; read it with `kubectl kcp-metrics dump api --from`", f.Path)
		}
		scrapes := lastScrapes{}
		err := input.Files{f}.Read(ctx, o.families, scrapes.take)
		return scrapes.encode(o.raw, labelled || len(scrapes) > 1), err
	default:
		text, err := f.Text()
		if exposition.EndsMidLine(text) {
			o.note("%s: its last line has no newline, so it may be cut, and its value wrong", f.Name)
		}
		var encoded []exposition.Encoded
		if err == nil {
			encoded, err = exposition.Map(text, exposition.Options{Keep: o.families}, func(family *dto.MetricFamily) exposition.Encoded {
				return o.raw.Encode(family, targetLabel(f.Name, labelled))
			})
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
		return encoded, nil
	}
}
