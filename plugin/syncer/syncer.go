// Package syncer says what the rest of the plugin needs to know of a syncer: a program that copies objects
// between kcp and service clusters. An object in kcp is an origin, and its twin in a service cluster a copy.
//
// Each syncer has a folder below this one that fills in a [Syncer], and a line in package known.
package syncer

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Syncer describes one syncer. Every part but Name is nil if the syncer has nothing of the sort.
type Syncer struct {
	// Name is what messages call it.
	Name string
	// Objects is set if its changes are timed by watching origins and copies.
	Objects Objects
	// InPlace is set if it copies nothing. It takes the exports that no syncer with Objects claims.
	InPlace *InPlace
	// Logs is set if its changes are timed from its pods' logs. The source tells found of each logical cluster that it meets.
	Logs func(env source.Env, services []*kube.Cluster, found func(cluster string)) source.Source
	// Metrics is set if its pods serve /metrics.
	Metrics *Metrics
	// Process is set if its pods, Lease and log tell whether it runs and why it fails. It needs Objects, which names its instances.
	Process *Process
	// NamespaceOwner returns the logical cluster for which it made a service cluster's namespace, or "".
	NamespaceOwner func(namespace kube.Meta) string
}

// Process tells how a syncer runs. An agent is one instance of it, with a name and any number of replicas.
type Process struct {
	// PodNames are the values of kube.NameLabel on its pods.
	PodNames []string
	// Replica reads a pod's command line.
	Replica func(kube.Pod) Replica
	// LeaseName returns the name of the Lease that an agent's leader holds.
	LeaseName func(agent string) string
	// ParseLine reads a line of its log. ok is false for a line in another format.
	ParseLine func(text string) (line LogLine, ok bool)
}

// Replica is what a pod's command line tells.
type Replica struct {
	// Agent is empty if the command line does not give it away.
	Agent        string
	Container    string
	ElectsLeader bool
}

// LogLine is a line in the format of a syncer's log.
type LogLine struct {
	At time.Time
	// Own says that no other program would write it.
	Own bool
	// Started says that it tells of the start of a controller, which a standby does not run.
	Started bool
	// Failure is set if it tells of a failed pass. Its text may be long, and hold field values.
	Failure *event.AgentError
}

// Metrics tells how a syncer's pods and their scrapes are recognised.
type Metrics struct {
	// Kind is the kind of its scrape targets.
	Kind event.Kind
	// PodNames are the values of kube.NameLabel on its pods.
	PodNames []string
	// Ports returns the ports on which a pod may serve /metrics over plain HTTP, likeliest first.
	Ports func(kube.Pod) []int
	// Marker is text that only its scrapes have, and MarkerFamily a family that has it. Both are required.
	Marker, MarkerFamily string
	// PodIPAdvice says what it takes to scrape a pod at its IP, if that does not work as it is.
	PodIPAdvice string
}
