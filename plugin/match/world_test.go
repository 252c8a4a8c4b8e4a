package match_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	openapi "k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// This file plays both API servers and api-syncagent for one object. Kubernetes' own library keeps its managedFields.

const agentFinalizer = agenttest.Finalizer

// widgetSchema takes any spec and status, and spec.ports is a list whose items are owned one by one.
const widgetSchema = `{"type":"object","x-kubernetes-preserve-unknown-fields":true,
"x-kubernetes-group-version-kind":[{"group":"example.com","version":"v1","kind":"Widget"}],"properties":{
"metadata":{"type":"object","x-kubernetes-preserve-unknown-fields":true,"properties":{"finalizers":{"type":"array","items":{"type":"string"},"x-kubernetes-list-type":"set"}}},
"spec":{"type":"object","x-kubernetes-preserve-unknown-fields":true,"properties":{
  "selector":{"type":"object","x-kubernetes-map-type":"atomic","additionalProperties":{"type":"string"}},
  "ports":{"type":"array","x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["name"],"items":{"type":"object","properties":{"name":{"type":"string"},"port":{"type":"integer"}}}}}}}}`

type sameVersion struct{ runtime.ObjectConvertor }

func (sameVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

// fieldManagers returns one for each subresource.
var fieldManagers = sync.OnceValue(func() map[string]*managedfields.FieldManager {
	var widget openapi.Schema
	must(0, json.Unmarshal([]byte(widgetSchema), &widget))
	converter := must(managedfields.NewTypeConverter(map[string]*openapi.Schema{"widget": &widget}, true))
	kind, all := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, map[string]*managedfields.FieldManager{}
	for _, subresource := range []string{"", "status"} {
		all[subresource] = must(managedfields.NewDefaultCRDFieldManager(converter, sameVersion{}, unstructuredscheme.NewUnstructuredDefaulter(),
			unstructuredscheme.NewUnstructuredCreator(), kind, kind.GroupVersion(), subresource, nil))
	}
	return all
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type object = unstructured.Unstructured

func text(o *object) string { return string(must(json.Marshal(o.Object))) }

// world is one origin, its copy, and an agent that makes a pass when it is told to.
type world struct {
	*rig
	objects map[int]*object
	writes  int
	// webhook changes each spec that is written on the service cluster.
	webhook func(spec map[string]any)
	// synced is what the agent last wrote on the copy.
	synced string
	// deliver shows the matcher an event. It is nil until the run starts.
	deliver func(side int, object string, deleted bool)
}

func newWorld(tb testing.TB, published string) *world {
	tb.Helper()
	w := &world{rig: newRig(tb, agenttest.PublishedResource(published)), objects: map[int]*object{}}
	w.bound["a"] = testShard
	return w
}

// start lists both sides, and watches them from then on.
func (w *world) start() {
	w.listKCP(w.list(inKCP)...)
	w.listService(0, w.list(0)...)
	w.deliver = w.see
}

func (w *world) list(side int) []string {
	if w.objects[side] == nil {
		return nil
	}
	return []string{text(w.objects[side])}
}

func (w *world) clock(side int) metav1.Time {
	if side == inKCP {
		return metav1.NewTime(w.now)
	}
	return metav1.NewTime(w.now.Add(w.skew))
}

// write applies a merge patch, to the status if it begins with that. It makes the object if there is none.
func (w *world) write(side int, manager, patch string) {
	old := w.objects[side]
	if old == nil {
		old = &object{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
	}
	next, subresource := &object{}, ""
	must(0, next.UnmarshalJSON(must(jsonpatch.MergePatch([]byte(text(old)), []byte(patch)))))
	if strings.HasPrefix(patch, `{"status"`) {
		subresource = "status"
	}
	if w.objects[side] == nil {
		next.SetUID(types.UID(fmt.Sprint("uid", w.writes)))
		next.SetCreationTimestamp(w.clock(side))
		old.SetUID("")
	}
	next = must(fieldManagers()[subresource].Update(old, next, manager)).(*object)
	entries := next.GetManagedFields()
	for i, entry := range entries {
		if entry.Time.Year() > w.now.Year() { // the library has stamped it with the real time
			entries[i].Time = new(w.clock(side))
		}
	}
	next.SetManagedFields(entries)
	if spec, ok := next.Object["spec"].(map[string]any); ok && side != inKCP && w.webhook != nil && subresource == "" {
		w.webhook(spec)
	}
	if !reflect.DeepEqual(old.Object["spec"], next.Object["spec"]) {
		next.SetGeneration(old.GetGeneration() + 1)
	}
	w.store(side, next)
}

func (w *world) store(side int, next *object) {
	w.writes++
	next.SetResourceVersion(fmt.Sprint(w.writes))
	gone := next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0
	w.objects[side] = next
	if gone {
		delete(w.objects, side)
	}
	if w.deliver != nil {
		w.deliver(side, text(next), gone)
	}
}

func (w *world) delete(side int) {
	if o := w.objects[side]; o != nil && o.GetDeletionTimestamp() == nil {
		o = o.DeepCopy()
		o.SetDeletionTimestamp(new(w.clock(side)))
		w.store(side, o)
	}
}

// create makes the origin with the members of a spec.
func (w *world) create(spec string) {
	w.write(inKCP, "tenant", `{"metadata":{"name":"w","namespace":"default","annotations":{"kcp.io/cluster":"a"}},"spec":{`+spec+`}}`)
}

func (w *world) update(spec string) { w.write(inKCP, "tenant", `{"spec":{`+spec+`}}`) }

func (w *world) editCopy(manager, spec string) { w.write(0, manager, `{"spec":{`+spec+`}}`) }

func (w *world) report(status string) { w.write(0, "operator", `{"status":{`+status+`}}`) }

// forceDelete deletes the origin, and takes the agent's finalizer off.
func (w *world) forceDelete() {
	w.delete(inKCP)
	if w.objects[inKCP] != nil {
		w.write(inKCP, "tenant", `{"metadata":{"finalizers":null}}`)
	}
}

// pass is one pass of the agent. It reports whether it wrote anything.
func (w *world) pass() bool {
	origin, copied, before := w.objects[inKCP], w.objects[0], w.writes
	if origin == nil {
		return false
	}
	labels := map[string]string{agenttest.ClusterKey: "a", agenttest.AgentName: "agent"}
	maps.Copy(labels, origin.GetLabels())
	wanted := text(&object{Object: map[string]any{"spec": origin.Object["spec"], "metadata": map[string]any{
		"name": "copy", "namespace": "a", "labels": labels,
		"annotations": map[string]string{agenttest.NameKey: "w", agenttest.NamespaceKey: "default"},
	}}})
	switch {
	case origin.GetDeletionTimestamp() != nil && copied != nil:
		w.delete(0)
	case origin.GetDeletionTimestamp() != nil:
		w.write(inKCP, "kcp", `{"metadata":{"finalizers":null}}`)
	case !slices.Contains(origin.GetFinalizers(), agentFinalizer):
		w.write(inKCP, "kcp", `{"metadata":{"finalizers":["`+agentFinalizer+`"]}}`)
	case copied == nil:
		w.synced = wanted
		w.write(0, "any-name", wanted)
	case copied.GetDeletionTimestamp() != nil:
	case wanted != w.synced:
		patch := must(jsonpatch.CreateMergePatch([]byte(w.synced), []byte(wanted)))
		w.synced = wanted
		w.write(0, "any-name", string(patch))
	case !reflect.DeepEqual(origin.Object["status"], copied.Object["status"]):
		status := func(o *object) []byte { return must(json.Marshal(map[string]any{"status": o.Object["status"]})) }
		w.write(inKCP, "kcp", string(must(jsonpatch.CreateMergePatch(status(origin), status(copied)))))
	}
	return w.writes > before
}

// sync lets the agent make a pass every 10 ms until it has nothing left to do.
func (w *world) sync() {
	w.after(10)
	for w.pass() {
		w.after(10)
	}
}

// settled starts with an object that has been in sync for ten seconds, at a whole second.
func (w *world) settled(spec string) {
	w.create(spec)
	w.sync()
	w.after(10_000 - w.now.Nanosecond()/int(time.Millisecond))
}
