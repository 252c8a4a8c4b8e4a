package event

import dto "github.com/prometheus/client_model/go"

// Kind is the program behind a /metrics endpoint.
type Kind string

// The programs that are told apart. An unknown one has the empty kind.
const (
	Shard             Kind = "kcp"
	FrontProxy        Kind = "front-proxy"
	Cache             Kind = "cache-server"
	Etcd              Kind = "etcd"
	VirtualWorkspaces Kind = "virtual-workspaces"
	APISyncAgent      Kind = "api-syncagent"
	Kubelet           Kind = "kubelet"
	Karpenter         Kind = "karpenter"
	Karmada           Kind = "karmada"
	// ServiceAPIServer is the API server behind a service cluster's context. A scrape alone does not tell that.
	ServiceAPIServer Kind = "apiserver"
)

// Target is a /metrics endpoint. Its name is also that of its Health.
type Target struct {
	Area Area   `json:"area"`
	Name string `json:"name"`
	Kind Kind   `json:"kind,omitempty"`
	// Group is shared by the replicas of one component.
	Group string `json:"group,omitempty"`
	// Service is the context of the cluster that it runs in.
	Service string `json:"service,omitempty"`
}

// Scrape is one whole answer of a target.
type Scrape struct {
	Target   Target              `json:"target"`
	Families []*dto.MetricFamily `json:"-"`
	// Saved scrapes come from a file and carry no time.
	Saved bool `json:"saved,omitempty"`
	// Widened scrapes hold every family, where earlier ones of the run held a selection.
	Widened bool `json:"widened,omitempty"`
	// Fresh scrapes are not subtracted from earlier ones, as the time between them is unknown.
	Fresh bool `json:"fresh,omitempty"`
}

// Histogram names a family that holds sync latency, and its label for the workspace.
type Histogram struct {
	Family         string `json:"family"`
	WorkspaceLabel string `json:"workspace_label"`
}

// VolumeStats starts the names of the kubelet's families for volumes.
const VolumeStats = "kubelet_volume_stats_"

// The families that `serve` exports and that the metrics source reads back.
const (
	ExportedDuration = "kcpmetrics_sync_duration_seconds"
	ExportedPending  = "kcpmetrics_sync_pending"
	ExportedOldest   = "kcpmetrics_sync_oldest_pending_seconds"
	ExportedDropped  = "kcpmetrics_sync_dropped_total"
	ExportedUntimed  = "kcpmetrics_sync_untimed_total"
	ExportedObjects  = "kcpmetrics_sync_objects"
)

func (Scrape) event()    {}
func (Histogram) event() {}
