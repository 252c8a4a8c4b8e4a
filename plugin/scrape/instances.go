package scrape

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file splits an answer of Prometheus's /federate into the scrapes that Prometheus made.

// up is the family in which Prometheus says whether its last scrape of an instance worked.
const up = "up"

// ErrInstanceDown is why an instance with Down has no figures.
var ErrInstanceDown = errors.New("the last scrape of it by Prometheus failed (up is 0); Prometheus's /targets page has the cause")

var (
	sampleLine    = regexp.MustCompile(`(?m)^[ \t]*[\w:]+(\{.*\})?[ \t]+[-+.\dNI].*$`)
	federatedLine = regexp.MustCompile(`[{,]\s*instance=".*\}\s+\S+\s+\d+\s*$`)
)

// IsFederated reports whether a scrape comes from /federate, which gives each sample an instance label and a timestamp.
func IsFederated(text []byte) bool { return federatedLine.Match(sampleLine.Find(text)) }

// KeepForInstances adds the families that Instances needs to a selection. Nil keeps all.
func KeepForInstances(keep func(family string) bool) func(family string) bool {
	return func(family string) bool { return keep == nil || keep(family) || family == up || tellsKind(family) }
}

// Instance is one of a Prometheus's targets, with its last scrape.
type Instance struct {
	event.Target
	// Families lack the labels job and instance, which are in the name.
	Families []*dto.MetricFamily
	// HasUp says that the answer tells whether that scrape worked, and Down that it did not.
	HasUp, Down bool
}

// Instances splits the families of a /federate by job and instance, and leaves each those that keep selects.
func Instances(prometheus event.Target, families []*dto.MetricFamily, keep func(family string) bool) []Instance {
	byName := map[string]*Instance{}
	for _, family := range families {
		for _, m := range family.Metric {
			name := prometheus.Name + "/" + instanceName(m)
			if byName[name] == nil {
				byName[name] = &Instance{Target: event.Target{Area: prometheus.Area, Name: name, Group: name, Service: prometheus.Service}}
			}
			byName[name].add(family, m)
		}
	}
	var instances []Instance
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		instance := *byName[name]
		instance.Kind = kindOfFamilies(instance.Families)
		instance.Families = slices.DeleteFunc(instance.Families, func(f *dto.MetricFamily) bool { return keep != nil && !keep(f.GetName()) })
		instances = append(instances, instance)
	}
	return instances
}

// instanceName returns JOB/INSTANCE. The result of a recording rule may have neither.
func instanceName(m *dto.Metric) string {
	var job, instance string
	for _, label := range m.Label {
		switch label.GetName() {
		case "job":
			job = label.GetValue()
		case "instance":
			instance = label.GetValue()
		}
	}
	return strings.TrimPrefix(job+"/"+cmp.Or(instance, "no-instance"), "/")
}

func (i *Instance) add(family *dto.MetricFamily, m *dto.Metric) {
	if family.GetName() == up {
		i.HasUp = true
		i.Down = i.Down || m.GetUntyped().GetValue()+m.GetGauge().GetValue() == 0
	}
	if len(i.Families) == 0 || i.Families[len(i.Families)-1].GetName() != family.GetName() {
		i.Families = append(i.Families, &dto.MetricFamily{Name: family.Name, Help: family.Help, Type: family.Type})
	}
	m.Label = slices.DeleteFunc(m.Label, func(label *dto.LabelPair) bool { return label.GetName() == "job" || label.GetName() == "instance" })
	own := i.Families[len(i.Families)-1]
	own.Metric = append(own.Metric, m)
}

// scrapedAt returns when Prometheus scraped the instance, by its own clock: the timestamp that most counters have,
// or without counters most gauges. mixed says that some counters have another, as when a target stamps its samples itself.
func (i *Instance) scrapedAt() (at time.Time, mixed bool) {
	counters, gauges := map[int64]int{}, map[int64]int{} // samples, by timestamp
	for _, family := range i.Families {
		for _, m := range family.Metric {
			if m.Counter != nil || m.Histogram != nil || m.Summary != nil {
				counters[m.GetTimestampMs()]++
			} else {
				gauges[m.GetTimestampMs()]++
			}
		}
	}
	samples := counters
	if len(counters) == 0 {
		samples = gauges
	}
	var commonest int64
	for timestamp, count := range samples {
		if cmp.Or(cmp.Compare(count, samples[commonest]), cmp.Compare(timestamp, commonest)) > 0 {
			commonest = timestamp
		}
	}
	return time.UnixMilli(commonest), len(counters) > 1
}
