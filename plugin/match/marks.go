package match

import "time"

// Marks is what the matcher must know of a syncer: the finalizer, labels and annotations that it leaves on objects.
// Those up to OriginOf are required.
type Marks struct {
	// Finalizer is the one that it adds to each origin. Whoever owns it there is the syncer's field manager.
	Finalizer string
	// PairingLabel is a label that it sets on each copy. Copies are selected by it, and whoever owns it is the syncer's field manager.
	PairingLabel string
	// SyncsLabel and SyncsAnnotation report whether a key goes from origin to copy as it is.
	SyncsLabel, SyncsAnnotation func(key string) bool
	// OriginOf tells which origin a copy is of.
	OriginOf func(CopyMeta) Reference
	// LosesLabelsFor is for a syncer that takes all labels off a copy when its origin loses its last one, as a merge
	// patch does. It is how long the syncer may take to put its own back. Until then the copy is missing from the watch.
	LosesLabelsFor time.Duration
	// CopyName returns the name, without a namespace, that it gives an origin's copy unless it is told otherwise.
	CopyName func(namespace, name string) string
	// FailureReason is the reason of the Warning Event that it writes on an origin when a pass fails.
	FailureReason string
	// WarnsAgainWithin returns how long the next such Event may take, after some number of them. It goes with FailureReason.
	WarnsAgainWithin func(failures int) time.Duration
}

// CopyMeta is the metadata of a copy that may name its origin.
type CopyMeta struct {
	Namespace, Name     string
	Labels, Annotations Entries
}

// Reference is what a copy says of its origin. Name is empty if the copy does not say it.
type Reference struct {
	Cluster, Namespace, Name string
	// Path is the workspace's path, if the syncer is known to set it.
	Path string
	// Agent is the name of the syncer's instance.
	Agent string
}

// Entries are an object's labels, or its annotations. They implement labels.Labels.
type Entries []Entry

// Entry is one label or annotation.
type Entry struct{ Key, Value string }

// EntriesOf returns the entries of a map.
func EntriesOf(m map[string]string) (entries Entries) {
	for key, value := range m {
		entries = append(entries, Entry{key, value})
	}
	return entries
}

// Lookup returns the value of a key, and whether it is there.
func (e Entries) Lookup(key string) (string, bool) {
	for _, entry := range e {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// Get returns the value of a key, or "".
func (e Entries) Get(key string) string {
	value, _ := e.Lookup(key)
	return value
}

// Has reports whether a key is there.
func (e Entries) Has(key string) bool {
	_, found := e.Lookup(key)
	return found
}
