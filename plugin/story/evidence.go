package story

import (
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
)

// Evidence is all that was read about one object.
type Evidence struct {
	Ref
	// Cluster is the id of the workspace's logical cluster.
	Cluster string
	At      time.Time
	// Context and Server are how kubectl reaches the workspace.
	Context, Server string

	// Origin has the object in kcp, if there is one. HasStatus says that its kind has that subresource.
	Origin    kube.Answer
	HasStatus bool
	// NamespaceLabels is read only if a filter needs it.
	NamespaceLabels map[string]string
	NamespaceErr    error
	Events          []watch.Event
	EventsErr       error

	Export Export
	// Syncer is the one that serves the export, or the likeliest if that is not known.
	Syncer syncer.Syncer
	Synced syncer.Resource
	// InPlace is set if the object exists, and its provider answers on the object itself.
	InPlace *InPlace
	// Services has an entry for each service cluster given.
	Services []Service
}

// Export is where a resource comes from.
type Export struct {
	// Name is PATH:NAME, and Binding the workspace's APIBinding to it. Both are empty if no binding is seen to bring the resource.
	Name, Binding string
	// Schema names the APIResourceSchema of the resource.
	Schema string
	// Agent is the name of the syncer's instance, if the export tells.
	Agent string
	// Unserved says that no known syncer serves the resource. It is false if Err hides that.
	Unserved bool
	// UnacceptedClaims holds the resources that the export claims and the binding has not accepted, as PLURAL.GROUP.
	UnacceptedClaims []string
	// WritesEvents says that the binding has accepted the claim through which the syncer writes Events.
	WritesEvents bool
	// Err is why the binding or the export could not be read.
	Err error
}

// Service is what a service cluster has of an object.
type Service struct {
	Name string
	// Err is why its publications or its copies could not be read.
	Err error
	// The rest is set if it publishes the resource. Copies has at most one.
	Resource kube.Resource
	Schema   match.Schema
	Copies   kube.Answer
}

// Exists reports whether the object or a copy of it was found.
func (e *Evidence) Exists() bool {
	found := e.origin().Exists()
	for _, s := range e.Services {
		found = found || s.copy().Exists()
	}
	return found
}

func (e *Evidence) origin() gjson.Result { return only(e.Origin) }

func (s Service) copy() gjson.Result { return only(s.Copies) }

func only(a kube.Answer) gjson.Result {
	if len(a.Objects) == 0 {
		return gjson.Result{}
	}
	return a.Objects[0]
}

// timeOf returns one of an object's timestamps on our clock, or the zero time.
func timeOf(stamp gjson.Result, skew time.Duration) time.Time {
	if at := stamp.Time(); !at.IsZero() {
		return at.Add(-skew).UTC()
	}
	return time.Time{}
}

func finalizersOf(object gjson.Result) (names []string) {
	for _, name := range object.Get("metadata.finalizers").Array() {
		names = append(names, name.Str)
	}
	return names
}
