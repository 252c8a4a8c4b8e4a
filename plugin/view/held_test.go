package view_test

import (
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func TestStuckWorkspacesAndBindings(t *testing.T) {
	r := newRun(t)
	r.Apply(second(100), event.Health{Area: event.AreaLifecycle, Name: "workspaces", State: event.OK})
	r.Apply(second(100), event.LifecycleSight{Workspaces: true})
	id := uint64(0)
	wait := func(since float64, kind event.LifecycleKind, name string, op event.Op, hold event.Hold) {
		id++
		r.Apply(second(since), event.Unsettled{ID: id, LifecycleScope: event.LifecycleScope{Kind: kind, Parent: "root:org"}, Name: name, Op: op, Hold: hold})
	}
	wait(98, event.WorkspaceKind, "new", event.Create, event.Hold{Initializers: "system:apibindings"})
	wait(97, event.WorkspaceKind, "old", event.Delete, event.Hold{Finalizers: "core.kcp.io/logicalcluster"})
	expectRows(t, view.Objects.Table(r.Snapshot, view.Query{}), "name")
	expectRows(t, view.Findings.Table(r.Snapshot, view.Query{}), "code")
	if v := view.Verdict(r.Snapshot, view.Query{}); v.Level != "ok" || !strings.HasPrefix(v.Text, "no workspace is stuck") {
		t.Errorf("the verdict on routine work is %+v", v)
	}

	wait(80, event.WorkspaceKind, "gated", event.Create, event.Hold{Initializers: "abc:gate"})
	wait(60, event.WorkspaceKind, "held", event.Delete, event.Hold{Finalizers: "core.kcp.io/logicalcluster,example.com/backup"})
	wait(50, event.BindingKind, "db", "", event.Hold{Condition: "APIExportValid", Message: "not found"})
	expectRows(t, view.Objects.Table(r.Snapshot, view.Query{}), "name state age cause",
		"gated pending 20s held by the initializer abc:gate", "db failing 50s APIExportValid is not true: not found", "held terminating 40s held by the finalizer example.com/backup")
	expectRows(t, view.Findings.Table(r.Snapshot, view.Query{}), "severity code", "fail workspace-stuck", "fail binding-failing", "warn workspace-terminating")
	expectRows(t, view.Objects.Table(r.Snapshot, view.Query{Workspace: "root:org:held"}), "name", "held")

	r.scrape("kcp", 100, `kcp_apibinding_condition_status{shard="root",condition="APIExportValid",status="False"} 3`+"\n")
	expectRows(t, view.Findings.Table(r.Snapshot, view.Query{Only: map[string]string{"code": "bindings-invalid"}}), "finding",
		"kcp counts 2 bindings whose export is missing or invalid, beside any that are named")
}
