package view

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Volumes is how full the claims are.
var Volumes = define(spec[volumeRecord, volumeRow]{
	View: View{
		Name: "volumes", Help: "how full each PersistentVolumeClaim is", Areas: []event.Area{event.AreaVolumes},
		Reads: func(family string) bool { return strings.HasPrefix(family, event.VolumeStats) }, State: true, By: []string{"claim"},
	},
	records: volumeRecords,
	names: []nameColumn[volumeRecord]{
		serviceName(func(rec volumeRecord) string { return rec.service }),
		{Column: textColumn("workspace", format.Minor, "the kcp workspace of the namespace; empty where that is not certain"), of: func(rec volumeRecord) string { return rec.workspace }, impliedBy: []string{"namespace", "claim"}},
		{Column: textColumn("namespace", format.Always, "the namespace on the service cluster"), of: func(rec volumeRecord) string { return rec.namespace }, impliedBy: []string{"claim"}},
		{Column: textColumn("claim", format.Always, "the claim's name"), of: func(rec volumeRecord) string { return rec.claim }},
	},
	add: func(_ *selection, r *volumeRow, rec volumeRecord) {
		if rec.target.Kind == event.Kubelet {
			r.node.add(rec.target.Group)
		}
		// A figure that the driver leaves out is reported as 0.
		figure := func(name, ifKnown string) series.Sum {
			value, reported := rec.stats[name]
			return series.Sum{Value: value, Known: reported && rec.stats[ifKnown] > 0}
		}
		r.capacity.Add(figure("capacity_bytes", "capacity_bytes"))
		r.used.Add(series.Sum{Value: rec.stats["used_bytes"], Known: figure("used_bytes", "capacity_bytes").Known || rec.stats["used_bytes"] > 0})
		r.usedOfKnown.Add(figure("used_bytes", "capacity_bytes"))
		r.available.Add(figure("available_bytes", "capacity_bytes"))
		r.inodes.Add(figure("inodes", "inodes"))
		r.inodesUsed.Add(figure("inodes_used", "inodes"))
		r.inodesFree.Add(figure("inodes_free", "inodes"))
	},
	columns: []column[volumeRow]{
		col("capacity", format.Bytes, format.Always, "the volume's size; empty where the driver does not tell", func(r *volumeRow) format.Value { return known(r.capacity) }),
		col("used", format.Bytes, format.Always, "the space used", func(r *volumeRow) format.Value { return known(r.used) }),
		col("available", format.Bytes, format.Minor, "the space left", func(r *volumeRow) format.Value { return known(r.available) }),
		col("used", format.Percent, format.Always, "used as a share of capacity", func(r *volumeRow) format.Value { return percent(r.usedOfKnown, r.capacity) }).header("USED%"),
		col("inodes", format.Count, format.Wide, "the volume's inodes", func(r *volumeRow) format.Value { return known(r.inodes) }),
		col("inodes_used", format.Count, format.Wide, "those used", func(r *volumeRow) format.Value { return known(r.inodesUsed) }),
		col("inodes_free", format.Count, format.Wide, "those left", func(r *volumeRow) format.Value { return known(r.inodesFree) }),
		col("inodes_used", format.Percent, format.Minor, "the share of inodes used", func(r *volumeRow) format.Value { return percent(r.inodesUsed, r.inodes) }).header("INODES%"),
		col("node", format.Text, format.Wide, "the node whose figures these are", func(r *volumeRow) format.Value { return r.node.value() }),
	},
	sortBy: []string{"used_percent"},
	postProcess: func(s *selection, table *format.Table) {
		if len(table.Rows) == 0 {
			s.explainEmpty(event.AreaVolumes, "no pod mounts a claim whose driver reports its use"+lookedFor(event.VolumeStats+"*"), notRecorded("volumes", "volumes"))
		}
	},
})

type volumeRecord struct {
	place
	claim  string
	target *series.Target
	stats  map[string]float64
}

type volumeRow struct {
	capacity, used, usedOfKnown, available, inodes, inodesUsed, inodesFree series.Sum
	node                                                                   commonText
}

// mount is a claim on a node, or with the node left empty, the claim itself.
type mount struct{ service, namespace, claim, node string }

// volumeRecords gives each claim once, with the whole sample of the node that was heard from last.
func volumeRecords(s *selection, yield func(volumeRecord)) {
	mounted := map[mount]bool{}
	for service, cluster := range s.Clusters {
		for _, pod := range cluster.Pods {
			for _, claim := range pod.Claims {
				mounted[mount{service, pod.Namespace, claim, pod.Node}] = true
			}
		}
	}
	claims := map[mount]volumeRecord{}
	newestFirst := slices.SortedStableFunc(slices.Values(s.targets), func(a, b *series.Target) int { return b.At.Compare(a.At) })
	for _, t := range newestFirst {
		for family := range t.Families {
			stat, isVolume := strings.CutPrefix(family, event.VolumeStats)
			if !isVolume {
				continue
			}
			for r := range t.Read(family, s.since) {
				m := mount{t.Service, r.Labels.Get("namespace"), r.Labels.Get("persistentvolumeclaim"), t.Group}
				p, selected := s.locate(m.service, m.namespace)
				// A kubelet may report a claim for a while after its pod has left.
				if !selected || t.Kind == event.Kubelet && !mounted[m] {
					continue
				}
				m.node = ""
				if claims[m].target == nil {
					claims[m] = volumeRecord{p, m.claim, t, map[string]float64{}}
				}
				if claims[m].target == t {
					claims[m].stats[stat] = r.Value.Value
				}
			}
		}
	}
	for _, rec := range claims {
		yield(rec)
	}
}
