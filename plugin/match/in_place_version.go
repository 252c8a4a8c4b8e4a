package match

import (
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

// This file reads an object whose controller answers on the object itself.

// InPlace is what the matcher must know of such controllers.
type InPlace struct {
	// ObservedGeneration returns the newest generation that a status says was acted on, and whether it names any.
	ObservedGeneration func(status gjson.Result) (generation int64, reported bool)
	// SyncerFinalizers are those that known syncers add. An object that has one is not answered in place.
	SyncerFinalizers []string
}

// inPlaceVersion is what is kept of an object that is answered in place.
type inPlaceVersion struct {
	uid, status          uint64
	generation, observed int64
	// reports says that the status names an observed generation.
	reports bool
	// answerable says that the kind has a generation and a status subresource. Without that subresource,
	// each write of the status makes a new generation.
	answerable bool
	// hasStatus says that someone has written a status. The defaults of a schema do not count.
	hasStatus bool
	// specWritten and statusWritten are the last writes that managedFields tell of.
	created, specWritten, statusWritten timestamp
	// deleted is the deletionTimestamp, and finalizers are set along with it.
	deleted    timestamp
	finalizers string
	// syncerFinalizer is the one of InPlace.SyncerFinalizers that it has, or "".
	syncerFinalizer string
}

func (in *InPlace) digest(object gjson.Result, hasStatusSubresource bool) (Observation, bool) {
	metadata, status := object.Get("metadata"), object.Get("status")
	p := &inPlaceVersion{
		uid: xxhash.Sum64String(metadata.Get("uid").Str), status: xxhash.Sum64String(status.Raw), generation: metadata.Get("generation").Int(),
		created: timestampOf(metadata.Get("creationTimestamp")), deleted: timestampOf(metadata.Get("deletionTimestamp")),
	}
	p.answerable = hasStatusSubresource && p.generation > 0
	p.observed, p.reports = in.ObservedGeneration(status)

	managers := metadata.Get("managedFields").Array()
	for _, m := range managers {
		switch at := timestampOf(m.Get("time")); {
		case m.Get("subresource").Str == "status":
			p.statusWritten = max(p.statusWritten, at)
		case ownsSpec(m.Get("fieldsV1")):
			p.specWritten = max(p.specWritten, at)
		}
	}
	p.hasStatus = len(status.Map()) > 0 && (p.statusWritten != 0 || len(managers) == 0)

	var finalizers []string
	for _, finalizer := range metadata.Get("finalizers").Array() {
		finalizers = append(finalizers, finalizer.Str)
		for _, known := range in.SyncerFinalizers {
			if finalizer.Str == known {
				p.syncerFinalizer = known
			}
		}
	}
	if p.deleted != 0 {
		p.finalizers = shared(strings.Join(finalizers, ","))
	}

	o := Observation{
		cluster: shared(metadata.Get("annotations." + gjson.Escape(clusterAnnotation)).Str),
		name:    joinName(metadata.Get("namespace").Str, metadata.Get("name").Str), inPlace: p,
	}
	o.exists = true
	return o, o.cluster != "" && o.name != ""
}

// ownsSpec reports whether an entry of managedFields owns a field whose change makes a new generation.
func ownsSpec(fieldsV1 gjson.Result) bool {
	for key := range fieldsV1.ForEach {
		if key.Str != "f:metadata" && key.Str != "f:status" {
			return true
		}
	}
	return false
}
