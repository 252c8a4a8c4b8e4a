// Package syncer says what the rest of the plugin needs to know of a syncer: a program that copies objects
// between kcp and service clusters. An object in kcp is an origin, and its twin in a service cluster a copy.
//
// Each syncer has a folder below this one that fills in a [Syncer], and a line in package known.
package syncer

import (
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
	// Logs is set if its changes are timed from its pods' logs. The source tells found of each logical cluster that it meets.
	Logs func(env source.Env, services []*kube.Cluster, found func(cluster string)) source.Source
	// Metrics is set if its pods serve /metrics.
	Metrics *Metrics
	// NamespaceOwner returns the logical cluster for which it made a service cluster's namespace, or "".
	NamespaceOwner func(namespace kube.Meta) string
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
