package kcp

import (
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

const (
	// WorkspacesPath is the collection of Workspace objects.
	WorkspacesPath = "/apis/tenancy.kcp.io/v1alpha1/workspaces"
	// WorkspaceReady is the phase of a workspace that can be used.
	WorkspaceReady = "Ready"

	shardAnnotation = "core.kcp.io/shard"
)

// TenancyExport is kcp's own export of workspaces. Each of its endpoints lists the Workspace objects of one shard.
var TenancyExport = Ref{RootWorkspace, "tenancy.kcp.io"}

// Workspace is a Workspace object. It lives in its parent's logical cluster, and stands for a logical cluster of its own.
type Workspace struct {
	Metadata struct {
		kube.Meta
		UID        string    `json:"uid"`
		Finalizers []string  `json:"finalizers"`
		Created    time.Time `json:"creationTimestamp"`
		// Deleted is zero until a delete is asked for.
		Deleted time.Time `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		// Cluster is the workspace's own id. It is empty until the workspace is scheduled, and for a mount.
		Cluster string `json:"cluster"`
		Type    struct {
			Name string `json:"name"`
			Path string `json:"path"`
		} `json:"type"`
		Mount *struct{} `json:"mount"`
	} `json:"spec"`
	Status struct {
		Phase        string      `json:"phase"`
		Conditions   []Condition `json:"conditions"`
		Initializers []string    `json:"initializers"`
		Terminators  []string    `json:"terminators"`
	} `json:"status"`
}

// Condition is an entry of status.conditions.
type Condition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"lastTransitionTime"`
}

// Key identifies the workspace in all of kcp.
func (w Workspace) Key() string { return w.Parent() + "|" + w.Metadata.Name }

// Parent returns the id of the logical cluster that holds the object.
func (w Workspace) Parent() string { return w.Metadata.Annotations[kube.ClusterAnnotation] }

// Shard returns the name of the shard that holds the workspace's content, or "" if kcp does not tell.
func (w Workspace) Shard() string { return w.Metadata.Annotations[shardAnnotation] }

// Type returns the workspace's type, as in root:universal.
func (w Workspace) Type() string {
	return strings.TrimPrefix(w.Spec.Type.Path+":"+w.Spec.Type.Name, ":")
}
