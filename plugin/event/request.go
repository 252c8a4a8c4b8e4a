package event

import "time"

// Requests is a batch of finished requests from an audit log. Its time is the latest completion so far in the run.
//
// A run that reads an audit log begins with an empty one.
//
// Requests are only roughly in order of time, within a batch and between batches.
// A receiver may keep the batch and its strings, but must not change it.
// The Path of a logical cluster comes before the first batch whose lines tell it, which may be after its first requests.
type Requests []Request

// Request is one request that an API server has finished.
type Request struct {
	// At is when it completed.
	At time.Time
	// Cluster is the logical cluster. It is empty for wildcard and health requests, and on plain Kubernetes.
	Cluster string
	// User is who authenticated or, for a request that a virtual workspace forwards, on whose behalf it does.
	User string
	// Agent is the program in the User-Agent header, as "kubectl", with the controller if it names one, as "kcp/kcp-apibinding".
	Agent string
	// Verb is Kubernetes' verb or, for a path that is no resource, the HTTP method in lower case.
	Verb string
	// Resource is PLURAL[.GROUP][/SUBRESOURCE]. For a path that is no resource it starts with a slash, and is one of a few, as "/readyz" or "/apis/*".
	Resource string
	// Code is the HTTP status, or 0 if the log does not tell.
	Code int
	// Latency is how long the server took. It is 0 unless Timed.
	Latency time.Duration
	// Timed is false for a watch, which lasts as long as its client likes, and where the log does not tell when the request came.
	Timed  bool
	Origin Origin
}

// Origin is the kind of client that made a request, as far as an audit log tells.
type Origin string

// The origins.
const (
	// OriginSystem is the control plane itself: kcp's own controllers, or those of Kubernetes.
	OriginSystem Origin = "system"
	// OriginProvider is a client of a virtual workspace, and what an APIExport's virtual workspace does for it: access reviews, and the requests that it forwards.
	OriginProvider Origin = "provider"
	// OriginTenant is any other client, which includes a provider that calls a workspace directly.
	OriginTenant Origin = "tenant"
)

func (Requests) event() {}
