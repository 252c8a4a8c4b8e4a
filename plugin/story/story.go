// Package story tells how one object stands, since when, and why. It is pure: package lookup gathers the evidence.
package story

import (
	"path"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// Story is a verdict on something, and the sections that back it.
type Story struct {
	Subject Ref `json:"subject"`
	// At is when the evidence was read. Ages run until then.
	At       time.Time `json:"time"`
	Verdict  Verdict   `json:"verdict"`
	Sections []Section `json:"sections"`
}

// Ref names an object in kcp.
type Ref struct {
	// Workspace is a path or a logical cluster's id.
	Workspace string `json:"workspace"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Key returns "namespace/name" or "name", as events have it.
func (r Ref) Key() string { return path.Join(r.Namespace, r.Name) }

func (r Ref) String() string { return r.Resource + " " + r.Key() + " in " + r.Workspace }

// State is a verdict in one word. Beside the constants, it can be any event.ObjectState.
type State string

// The states that the objects view lacks, and Pending.
const (
	InSync  State = "in_sync"
	Pending State = "pending"
	// Incomplete objects are in sync, but a related resource cannot follow them.
	Incomplete State = "incomplete"
	// FilteredOut objects are refused by every publication's filter.
	FilteredOut State = "filtered_out"
	// NotPublished resources have a syncer, but none of the service clusters given publishes them.
	NotPublished State = "not_published"
	// NotSynced resources come from no export that a known syncer serves.
	NotSynced State = "not_synced"
	Missing   State = "missing"
	// Unknown is for when the evidence that would tell is out of sight.
	Unknown State = "unknown"
)

// Verdict is what a reader needs first.
type Verdict struct {
	State State `json:"state"`
	// AgeSeconds is how long the state has lasted. It is nil if that is not known.
	AgeSeconds      *float64 `json:"age_seconds"`
	AgeIsLowerBound bool     `json:"age_is_lower_bound,omitzero"`
	// Summary says what is the case, Causes why, and Next what to do. None ends in a full stop.
	Summary string   `json:"summary"`
	Causes  []string `json:"causes"`
	Next    string   `json:"next,omitempty"`
}

// Section is one kind of evidence.
type Section struct {
	// Code names it for scripts.
	Code    string  `json:"code"`
	Title   string  `json:"title"`
	Entries []Entry `json:"entries"`
}

// Entry is one fact.
type Entry struct {
	// Name is what the fact is about, such as a side or a field.
	Name string `json:"name,omitempty"`
	Text string `json:"text"`
	// At is when it happened, if that is known.
	At time.Time `json:"time,omitzero"`
	// Command shows more.
	Command Command `json:"command,omitzero"`
}

// add appends a section unless it is empty.
func (s *Story) add(code, title string, entries []Entry) {
	if len(entries) > 0 {
		s.Sections = append(s.Sections, Section{code, title, entries})
	}
}

func (v Verdict) aged(age time.Duration, lowerBound bool) Verdict {
	if age = max(0, age).Round(time.Second); age > 0 || !lowerBound {
		v.AgeSeconds, v.AgeIsLowerBound = new(age.Seconds()), lowerBound
	}
	return v
}

// ago tells how long before now something happened. Servers' times have whole seconds.
func ago(at, now time.Time) string {
	return format.Seconds.Format(max(0, now.Sub(at)).Truncate(time.Second).Seconds()) + " ago"
}
