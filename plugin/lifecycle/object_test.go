package lifecycle

import (
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func TestDecodeTellsWhatHoldsAnObjectUp(t *testing.T) {
	for name, c := range map[string]struct {
		kind  event.LifecycleKind
		raw   string
		state State
		hold  event.Hold
	}{
		"an initializer": {event.WorkspaceKind, `{"status":{"phase":"Initializing","initializers":["root:slow"],"conditions":[
			{"type":"WorkspaceScheduled","status":"True"},{"type":"WorkspaceInitialized","status":"False","reason":"InitializerExists","message":"m"}]}}`,
			Creating, event.Hold{Phase: "Initializing", Condition: "WorkspaceInitialized", Reason: "InitializerExists", Message: "m", Initializers: "root:slow"}},
		"a delete, and not the create before it": {event.WorkspaceKind, `{"metadata":{"deletionTimestamp":"2026-08-01T12:00:00Z","finalizers":["a","b"]},"status":{"phase":"Deleting",
			"conditions":[{"type":"WorkspaceInitialized","status":"False"},{"type":"WorkspaceContentDeleted","status":"False","reason":"SomeResourcesRemain"}]}}`,
			Deleting, event.Hold{Phase: "Deleting", Condition: "WorkspaceContentDeleted", Reason: "SomeResourcesRemain", Finalizers: "a,b"}},
		"a deleted export": {event.BindingKind, `{"status":{"phase":"Bound","conditions":[
			{"type":"Ready","status":"False"},{"type":"APIExportValid","status":"False","reason":"APIExportNotFound"}]}}`,
			Failing, event.Hold{Phase: "Bound", Condition: "APIExportValid", Reason: "APIExportNotFound"}},
		"a binding that takes up a new resource": {event.BindingKind, `{"status":{"phase":"Bound","conditions":[
			{"type":"BindingUpToDate","status":"False","reason":"WaitingForEstablished"}]}}`, Usable, event.Hold{Phase: "Bound"}},
		"a new binding":         {event.BindingKind, `{}`, Creating, event.Hold{}},
		"an inactive workspace": {event.WorkspaceKind, `{"status":{"phase":"Inactive"}}`, Usable, event.Hold{Phase: "Inactive"}},
	} {
		if o, err := Decode(c.kind, []byte(c.raw)); err != nil || o.State != c.state || o.Hold != c.hold {
			t.Errorf("%s: got state %v, %+v, %v; want state %v, %+v", name, o.State, o.Hold, err, c.state, c.hold)
		}
	}
}
