package syncer

import (
	"context"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// MostFilters is the number of filters that one resource can have over all service clusters. The matcher has a bit for each.
const MostFilters = 64

// Objects tells which objects a syncer pairs, and how. The origins must be served through an APIExport.
//
// A publication is the object in a service cluster that has the syncer sync a resource, such as a PublishedResource.
type Objects interface {
	// PublicationKind is what messages call a publication.
	PublicationKind() string
	// AgentOf returns the name of the syncer's instance that serves an APIExport, or "" if the export is not this syncer's.
	AgentOf(export kube.Meta) string
	// Marks returns the finalizer and labels by which the syncer's writes are recognised, whatever the resource.
	Marks() match.Marks
	// NewCatalog returns a catalog of some service clusters that is still empty.
	NewCatalog(services []*kube.Cluster) Catalog
	// ListCopies asks a service cluster once which kinds hold copies. It leaves out Secrets, and fails with
	// source.Absent if the syncer is not installed.
	ListCopies(ctx context.Context, service *kube.Cluster) ([]CopyKind, error)
	// CopySelectors returns label selectors that together find an origin's copies, and few others.
	CopySelectors(origin match.Reference) []string
	// Arrived tells from an origin's annotations which related objects have come from the service cluster,
	// as "namespace/name" or "name" by their Related.Identifier.
	Arrived(annotations map[string]string) map[string][]string
}

// Publication is what a service cluster says of one resource that it has the syncer sync.
type Publication struct {
	CopyKind
	Name string
	// Service is the cluster's index.
	Service int
	// Resource and KindInKCP are PLURAL.GROUP and the kind, as kcp names them.
	Resource, KindInKCP string
	IsSecret, Disabled  bool
	// Filter says in words which origins it selects. It is empty if it takes all.
	Filter  string
	Related []Related
}

// Related is a resource that is synced along with each object.
type Related struct {
	Identifier string
	// Resource is PLURAL.GROUP in kcp.
	Resource string
	// FromService says that it goes from the service cluster to kcp.
	FromService bool
}

// CopyKind is a kind in a service cluster that holds copies. Marks selects them, and reads their origins.
type CopyKind struct {
	Kind  kube.Kind
	Marks match.Marks
}

// Catalog holds the publications of a run's service clusters. It has no lock: the caller runs each
// change, and each call of Resource, under its own.
type Catalog interface {
	// Follow watches the publications of the service cluster with an index, until ctx ends. It hands each change
	// to update, and tells report how the watch goes: source.Absent means that the syncer is not installed.
	Follow(ctx context.Context, env source.Env, service int, report func(error), update func(change func()))
	// Read lists the publications of a service cluster once. Calls for different clusters may overlap.
	Read(ctx context.Context, service int) error
	// Publications returns all that the catalog holds.
	Publications() []Publication
	// Resource tells how the resource of an APIResourceSchema is synced. followed holds the schemas that the followed
	// exports use: a publication that names one of them is for that schema, and for no other of the same resource.
	Resource(schema string, followed map[string]bool) Resource
}

// Resource tells how one resource of an export is synced.
type Resource struct {
	// Services has an entry for each service cluster. It is nil if none publishes the resource, and only kcp is then watched.
	Services []match.Service
	Origins  Origins
	// Copies has an entry for each service cluster that publishes the resource.
	Copies []Copies
	// Publications are those that the rest follows from.
	Publications []Publication
	// IsSecret says that the copies are Secrets, so that neither side may be read.
	IsSecret bool

	// The rest is for notes. Disabled names the publications that are switched off, and Related the
	// resources that are synced along with this one and are not timed.
	Disabled, Related []string
	// TooManyFilters says that there are more than MostFilters.
	TooManyFilters bool
}

// Origins tells how to watch a resource in kcp.
type Origins struct {
	// Kind finds the kind, at the version that is synced. It may ask a server, and is called without the catalog's lock.
	Kind func(context.Context) (kube.Kind, error)
	// Digester knows which fields go which way, and which filters refuse an origin.
	Digester match.Digester
	// NamespaceRefusals returns a bit for each filter that a namespace's labels fail. It is needed if a service has FiltersNamespaces.
	NamespaceRefusals func(labels map[string]string) uint64
	Settings          Settings
}

// Copies tells how to watch a resource in one service cluster.
type Copies struct {
	// Service is the cluster's index.
	Service int
	Kind    kube.Kind
	// Digester knows which fields go which way, and how a copy names its origin.
	Digester match.Digester
	Settings Settings
}

// Settings is the plain data that the functions beside it were made from, since functions cannot be compared.
// A watch starts again when its settings change, as reflect.DeepEqual sees them.
type Settings any
