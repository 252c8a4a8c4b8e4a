package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// BindingsPath is the collection of APIBindings.
const BindingsPath = "/apis/apis.kcp.io/v1alpha1/apibindings"

// longestMessage bounds what is kept of a condition's message, in characters.
const longestMessage = 500

// State is where a Workspace or an APIBinding stands.
type State int

// The states.
const (
	// Usable objects are Ready or Bound, or were made Inactive on purpose.
	Usable State = iota
	Creating
	Deleting
	// Failing objects are Workspaces that are Unavailable, and APIBindings that were Bound and have become invalid.
	Failing
)

// Op returns the operation that an object in this state waits for, or "".
func (s State) Op() event.Op {
	switch s {
	case Creating:
		return event.Create
	case Deleting:
		return event.Delete
	default:
		return ""
	}
}

// Object is what is read of a Workspace or an APIBinding.
type Object struct {
	// LifecycleScope has what the object itself tells: Parent may be a cluster id, and an APIBinding has no Shard.
	event.LifecycleScope
	Name, UID string
	// ParentCluster is the id of the logical cluster that it is in, and Cluster that of a Workspace's own.
	ParentCluster, Cluster string
	State                  State
	// Hold has only the phase if the object is usable.
	Hold event.Hold
	// Created is its creationTimestamp, and Since is when it entered its state. Both are by the server's clock,
	// in whole seconds, and zero if the object does not tell.
	Created, Since time.Time
}

// workspace returns what a kcp.Tree needs of a Workspace. A tree ignores the result for an APIBinding.
func (o Object) workspace() (w kcp.Workspace) {
	if o.Cluster != "" {
		w.Metadata.Name, w.Metadata.Annotations, w.Spec.Cluster = o.Name, map[string]string{kube.ClusterAnnotation: o.ParentCluster}, o.Cluster
	}
	return w
}

// manifest is a Workspace or an APIBinding, which has its metadata, phase and conditions in the same places.
type manifest struct{ kcp.Workspace }

// Decode reads the JSON of a Workspace or an APIBinding, and tells what holds it up.
func Decode(kind event.LifecycleKind, raw []byte) (Object, error) {
	var m manifest
	if err := json.Unmarshal(raw, &m.Workspace, jsontext.AllowInvalidUTF8(true)); err != nil {
		return Object{}, err
	}
	meta := m.Metadata
	o := Object{Name: meta.Name, UID: meta.UID, ParentCluster: m.Parent(), Created: meta.Created}
	o.Kind, o.Parent = kind, o.ParentCluster
	if kind == event.WorkspaceKind {
		o.Cluster, o.Type, o.Shard = m.Spec.Cluster, m.Type(), m.Shard()
	} else {
		o.Parent = cmp.Or(meta.Annotations[kcp.PathAnnotation], o.Parent) // kcp's admission sets it on APIBindings, and not on Workspaces
		export := gjson.GetBytes(raw, "spec.reference.export")
		o.Export = kcp.Ref{Workspace: cmp.Or(export.Get("path").Str, o.Parent), Name: export.Get("name").Str}.String()
	}
	o.State, o.Hold.Phase = m.state(kind), m.Status.Phase
	if o.State == Usable {
		return o, nil
	}
	cause := m.cause(o.State)
	o.Hold.Condition, o.Hold.Reason, o.Hold.Message = cause.Type, cause.Reason, shortened(cause.Message)
	switch o.State {
	case Creating:
		o.Since, o.Hold.Initializers = meta.Created, strings.Join(m.Status.Initializers, ",")
	case Deleting:
		o.Since, o.Hold.Terminators, o.Hold.Finalizers = meta.Deleted, strings.Join(m.Status.Terminators, ","), strings.Join(meta.Finalizers, ",")
	default:
		o.Since = cause.Since
	}
	return o, nil
}

func (m *manifest) state(kind event.LifecycleKind) State {
	phase, conditions := m.Status.Phase, m.Status.Conditions
	wasBound := slices.ContainsFunc(conditions, func(c kcp.Condition) bool { return c.Type == "InitialBindingCompleted" && c.Status == "True" })
	switch isBinding := kind == event.BindingKind; {
	case !m.Metadata.Deleted.IsZero():
		return Deleting
	case phase == "Unavailable", isBinding && (wasBound || phase == "Bound") && slices.ContainsFunc(conditions, invalidatesBinding):
		return Failing
	case phase == kcp.WorkspaceReady, phase == "Inactive", phase == "Bound":
		return Usable
	}
	return Creating
}

// invalidatesBinding leaves out the conditions that are false for a moment whenever an export gains a resource or a claim.
func invalidatesBinding(c kcp.Condition) bool {
	return c.Status == "False" && (c.Type == "APIExportValid" || c.Type == "BindingUpToDate" && c.Reason == "NamingConflicts")
}

// deleteConditions tell what a delete waits for.
var deleteConditions = []string{"WorkspaceContentDeleted", "BindingResourceDeleteSuccess"}

// cause returns the most telling of the conditions that are not true, or the zero condition.
func (m *manifest) cause(state State) (cause kcp.Condition) {
	best := 0
	for _, c := range m.Status.Conditions {
		rank := 0
		switch {
		case c.Status == "True", slices.Contains(deleteConditions, c.Type) != (state == Deleting):
		case invalidatesBinding(c):
			rank = 3
		case c.Type == "Ready": // it only sums up the others
			rank = 1
		default:
			rank = 2
		}
		if rank > best {
			cause, best = c, rank
		}
	}
	return cause
}

func shortened(message string) string {
	if letters := []rune(message); len(letters) > longestMessage {
		return string(letters[:longestMessage]) + "…"
	}
	return message
}
