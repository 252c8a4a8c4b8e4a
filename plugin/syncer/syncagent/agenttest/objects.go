// Package agenttest makes objects as api-syncagent does, for tests.
package agenttest

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// The agent's API, labels and annotations. They are spelt out again here, so that tests do not take them from the code under test.
const (
	Group         = "syncagent.kcp.io"
	PublishedPath = "/apis/" + Group + "/v1alpha1/publishedresources"
	Finalizer     = Group + "/cleanup"
	AgentName     = Group + "/agent-name"
	ClusterKey    = Group + "/remote-object-cluster"
	NamespaceKey  = Group + "/remote-object-namespace"
	NameKey       = Group + "/remote-object-name"
	PathKey       = Group + "/remote-object-workspace-path"
)

// PublishedResource returns the widgets' PublishedResource, with more members of its spec, each after a comma.
func PublishedResource(more string) string {
	return `{"metadata":{"name":"widgets"},"spec":{"resource":{"apiGroup":"example.com","kind":"Widget","version":"v1"}` + more +
		`},"status":{"resourceSchemaName":"v0.widgets.example.com"}}`
}

// Widget is a synced object.
type Widget struct {
	Cluster, Name string
	// Namespace is "default" if it is empty, and none if it is "-".
	Namespace string
	// Spec, Status and Labels are members of JSON objects. Status is left out if it is empty.
	Spec, Status, Labels string
	// Life tells objects of one name apart.
	Life, Generation   int
	Deleting, Unpicked bool
	// At is the time of its creation and of each write. If it is zero, the object tells no times.
	At time.Time
}

// The members of managedFields' entries, as on real objects.
const (
	specFields      = `"f:spec":{".":{},"f:color":{},"f:size":{}}`
	statusFields    = `"f:status":{".":{},"f:phase":{},"f:readySize":{}}`
	finalizerFields = `"f:metadata":{"f:finalizers":{".":{},"v:\"syncagent.kcp.io/cleanup\"":{}}}`
	pairingFields   = `"f:metadata":{"f:labels":{".":{},"f:syncagent.kcp.io/agent-name":{},"f:syncagent.kcp.io/remote-object-cluster":{}}}`
)

func (w Widget) namespace() string { return strings.TrimPrefix(cmp.Or(w.Namespace, "default"), "-") }

// Original returns the object as kcp has it.
func (w Widget) Original() string {
	meta := fmt.Sprintf(`"annotations":{"kcp.io/cluster":%q},"labels":{%s},"name":%q,"namespace":%q`, w.Cluster, w.Labels, w.Name, w.namespace())
	if !w.Unpicked {
		meta += `,"finalizers":["syncagent.kcp.io/cleanup"]`
	}
	return w.object(meta, "kcp", w.manager("loader", "", specFields), w.manager("kcp", "", finalizerFields))
}

// Copy returns the object as api-syncagent puts it on a service cluster.
func (w Widget) Copy() string {
	labels := strings.TrimSuffix(fmt.Sprintf(`"syncagent.kcp.io/agent-name":"agent","syncagent.kcp.io/remote-object-cluster":%q,%s`, w.Cluster, w.Labels), ",")
	return w.object(fmt.Sprintf(
		`"annotations":{"syncagent.kcp.io/remote-object-name":%q,"syncagent.kcp.io/remote-object-namespace":%q},"labels":{%s},"name":%q,"namespace":%q`,
		w.Name, w.namespace(), labels, "copy-of-"+w.Name, w.Cluster), "service", w.manager("api-syncagent", "", pairingFields+","+specFields))
}

func (w Widget) time() string {
	if w.At.IsZero() {
		return `"never"`
	}
	return w.At.UTC().Format(`"` + time.RFC3339 + `"`)
}

func (w Widget) manager(name, subresource, fields string) string {
	return fmt.Sprintf(`{"apiVersion":"example.com/v1","fieldsType":"FieldsV1","fieldsV1":{%s},"manager":%q,"operation":"Update","subresource":%q,"time":%s}`,
		fields, name, subresource, w.time())
}

func (w Widget) object(meta, side string, managers ...string) string {
	if w.Deleting {
		meta += `,"deletionTimestamp":` + w.time()
	}
	status := ""
	if w.Status != "" {
		status = `,"status":{` + w.Status + `}`
		managers = append(managers, w.manager(map[string]string{"kcp": "kcp", "service": "operator"}[side], "status", statusFields))
	}
	return fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{%s,"creationTimestamp":%s,"generation":%d,"managedFields":[%s],"uid":"%s-%d"},"spec":{%s}%s}`,
		meta, w.time(), w.Generation, strings.Join(managers, ","), side, w.Life, w.Spec, status)
}
