package story

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
)

const (
	// mostFields and mostEvents bound their sections, and longestValue a field's value, in characters.
	mostFields   = 20
	mostEvents   = 8
	longestValue = 300
)

func (c *comparison) sides() []Entry {
	inKCP := c.side("kcp", c.origin(), c.Origin.Skew)
	inKCP.Command = Get(c.Resource, c.Name, "-n", c.Namespace, "--context", c.Context, "--server", c.Server)
	if c.Export.Name != "" {
		inKCP.Text += "; from the export " + c.Export.Name
	}
	entries := []Entry{inKCP}
	for _, copies := range c.Synced.Copies {
		s := c.Services[copies.Service]
		if s.Err != nil {
			continue
		}
		entry, meta := c.side(s.Name, s.copy(), s.Copies.Skew), s.copy().Get("metadata")
		if s.copy().Exists() {
			entry.Command = Get(s.Resource.Name(), meta.Get("name").Str, "-n", meta.Get("namespace").Str, "--context", s.Name)
		}
		entries = append(entries, entry)
	}
	return entries
}

func (c *comparison) side(name string, object gjson.Result, skew time.Duration) Entry {
	if !object.Exists() {
		return Entry{Name: name, Text: "not there"}
	}
	entry := Entry{Name: name, Text: "there", At: timeOf(object.Get("metadata.creationTimestamp"), skew)}
	if !entry.At.IsZero() {
		entry.Text = "created " + ago(entry.At, c.At)
	}
	if deleted := timeOf(object.Get("metadata.deletionTimestamp"), skew); !deleted.IsZero() {
		entry.Text += ", deleted " + ago(deleted, c.At)
	}
	return entry
}

// copyNames returns the names that the object's copies have, or would get, without their namespaces.
func (c *comparison) copyNames() (names []string) {
	for _, copies := range c.Synced.Copies {
		if name := c.Services[copies.Service].copy().Get("metadata.name").Str; name != "" {
			names = append(names, name)
		}
	}
	if defaultName := c.marks().CopyName; names == nil && defaultName != nil {
		names = append(names, defaultName(c.Namespace, c.Name))
	}
	return names
}

func (c *comparison) fields() (entries []Entry) {
	for i, differences := range c.differences {
		// Those that are rewritten always differ, so they come last.
		rewritten := func(d match.Difference) bool { return d.Rewritten }
		differences = slices.Concat(
			slices.DeleteFunc(slices.Clone(differences), rewritten),
			slices.DeleteFunc(slices.Clone(differences), func(d match.Difference) bool { return !rewritten(d) }))
		for _, d := range differences[:min(len(differences), mostFields)] {
			entries = append(entries, c.value(d.Field, "kcp", d.Origin), c.value(d.Field, c.Services[i].Name, d.Copy))
			if d.Rewritten {
				entries = append(entries, Entry{Name: d.Field, Text: "the " + c.Syncer.Objects.PublicationKind() + " rewrites it on purpose"})
			}
		}
		if rest := len(differences) - mostFields; rest > 0 {
			entries = append(entries, Entry{Text: fmt.Sprintf("and %d more", rest)})
		}
	}
	return entries
}

func (c *comparison) value(field, side string, w match.Written) Entry {
	text := side + ": " + cmp.Or(ansi.Truncate(format.Clean(w.Value), longestValue, "…"), "not set")
	switch {
	case !w.At.IsZero(): // the time is that of the manager's last write to any of its fields
		text += fmt.Sprintf(" (by %s, who last wrote %s)", w.Manager, ago(w.At, c.At))
	case w.Manager != "":
		text += " (by " + w.Manager + ")"
	}
	return Entry{Name: field, Text: text, At: w.At.UTC()}
}

func (c *comparison) finalizers() (entries []Entry) {
	add := func(side string, object gjson.Result) {
		for _, name := range finalizersOf(object) {
			if name == c.marks().Finalizer {
				name += " (the agent's)"
			}
			entries = append(entries, Entry{Name: side, Text: name})
		}
	}
	add("kcp", c.origin())
	for _, s := range c.Services {
		add(s.Name, s.copy())
	}
	return entries
}

// events returns the object's last Events, the newest last. Those about an earlier object of its name are left out.
func (c *comparison) events() (entries []Entry) {
	uid := c.origin().Get("metadata.uid").Str
	own := slices.DeleteFunc(slices.Clone(c.Events), func(e watch.Event) bool { return uid != "" && e.Involved.UID != "" && string(e.Involved.UID) != uid })
	slices.SortStableFunc(own, func(a, b watch.Event) int { return a.Last.Compare(b.Last) })
	for _, e := range own[max(0, len(own)-mostEvents):] {
		entry := Entry{Name: "undated", Text: e.Type + " " + e.Reason, At: e.Last.UTC()}
		if !e.Last.IsZero() {
			entry.Name = ago(e.Last.Add(-c.Origin.Skew), c.At)
		}
		if e.Count > 1 {
			entry.Text += fmt.Sprintf(" (%d times)", e.Count)
		}
		entry.Text += ": " + e.Message
		entries = append(entries, entry)
	}
	return entries
}

// unseen tells of the evidence that is missing.
func (c *comparison) unseen() (entries []Entry) {
	add := func(name string, err error) {
		if err != nil {
			entries = append(entries, Entry{Name: name, Text: problem(err)})
		}
	}
	add("its export", c.Export.Err)
	add("its namespace", c.NamespaceErr)
	add("Events", c.EventsErr)
	if c.Export.Binding != "" && !c.Export.Unserved && !c.Export.WritesEvents {
		entries = append(entries, Entry{Name: "Events", Text: "the agent can write none, as the APIBinding " + c.Export.Binding + " has accepted no claim of events"})
	}
	for _, s := range c.Services {
		add(s.Name, s.Err)
	}
	return entries
}
