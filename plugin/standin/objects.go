package standin

import (
	"cmp"
	"fmt"
	"strings"
)

// PublishedResource returns the lab's PublishedResource, with more members of its spec, each after a comma.
func PublishedResource(more string) string {
	return `{"metadata":{"name":"widgets"},"spec":{"resource":{"apiGroup":"example.com","kind":"Widget","version":"v1"}` + more +
		`},"status":{"resourceSchemaName":"v0.widgets.example.com"}}`
}

// Binding returns a workspace's APIBinding.
func Binding(cluster, path string) string {
	return fmt.Sprintf(`{"metadata":{"name":"example.com","annotations":{"kcp.io/cluster":%q,"kcp.io/path":%q}}}`, cluster, path)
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
}

// managedFields makes an object about as large as a real one.
const managedFields = `"creationTimestamp":"2027-01-01T00:00:00Z","managedFields":[{"apiVersion":"example.com/v1","fieldsType":"FieldsV1","fieldsV1":` +
	`{"f:metadata":{"f:annotations":{".":{},"f:example.com/owner":{}},"f:finalizers":{".":{},"v:\"example.com/keep\"":{}}},"f:spec":{".":{},"f:color":{},"f:size":{}}},` +
	`"manager":"loader","operation":"Update","time":"2027-01-01T00:00:00Z"},{"apiVersion":"example.com/v1","fieldsType":"FieldsV1","fieldsV1":` +
	`{"f:status":{".":{},"f:phase":{},"f:readySize":{}}},"manager":"operator","operation":"Update","subresource":"status","time":"2027-01-01T00:00:00Z"}]`

func (w Widget) namespace() string { return strings.TrimPrefix(cmp.Or(w.Namespace, "default"), "-") }

// Original returns the object as kcp has it.
func (w Widget) Original() string {
	meta := fmt.Sprintf(`"annotations":{"kcp.io/cluster":%q},"labels":{%s},"name":%q,"namespace":%q`, w.Cluster, w.Labels, w.Name, w.namespace())
	if !w.Unpicked {
		meta += `,"finalizers":["syncagent.kcp.io/cleanup"]`
	}
	return w.object(meta, "kcp")
}

// Copy returns the object as api-syncagent puts it on a service cluster.
func (w Widget) Copy() string {
	labels := strings.TrimSuffix(fmt.Sprintf(`"syncagent.kcp.io/agent-name":"agent","syncagent.kcp.io/remote-object-cluster":%q,%s`, w.Cluster, w.Labels), ",")
	return w.object(fmt.Sprintf(
		`"annotations":{"syncagent.kcp.io/remote-object-name":%q,"syncagent.kcp.io/remote-object-namespace":%q},"labels":{%s},"name":%q,"namespace":%q`,
		w.Name, w.namespace(), labels, "copy-of-"+w.Name, w.Cluster), "service")
}

func (w Widget) object(meta, side string) string {
	if w.Deleting {
		meta += `,"deletionTimestamp":"2027-01-01T00:00:00Z"`
	}
	status := ""
	if w.Status != "" {
		status = `,"status":{` + w.Status + `}`
	}
	return fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{%s,"generation":%d,%s,"uid":"%s-%d"},"spec":{%s}%s}`,
		meta, w.Generation, managedFields, side, w.Life, w.Spec, status)
}
