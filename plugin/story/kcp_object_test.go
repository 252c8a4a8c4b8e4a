package story_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
)

func TestAsKCPObject(t *testing.T) {
	for typed, want := range map[story.Ref]string{
		{Resource: "ws", Name: "root:acme:web", Workspace: "root:other"}: "workspaces.tenancy.kcp.io web in root:acme",
		{Resource: "Workspace", Name: "web", Workspace: "root:acme"}:     "workspaces.tenancy.kcp.io web in root:acme",
		{Resource: "workspaces", Name: "acme:web", Workspace: "root"}:    "workspaces.tenancy.kcp.io web in root:acme",
		{Resource: "apibinding", Name: "db", Workspace: "root"}:          "apibindings.apis.kcp.io db in root",
		{Resource: "workspaces.example.com", Name: "web"}:                "",
	} {
		if got, is := typed.AsKCPObject(); is != (want != "") || is && got.String() != want {
			t.Errorf("%v gives %v, %t; want %q", typed, got, is, want)
		}
	}
}

func TestAWorkspaceIsHeldByAFinalizerInside(t *testing.T) {
	answer := func(object string) kube.Answer { return kube.Answer{Objects: []gjson.Result{gjson.Parse(object)}} }
	e := &story.KCPEvidence{
		At: time.Unix(1000, 0), ServerOf: func(workspace string) string { return "https://kcp/clusters/" + workspace },
		Object: answer(`{"spec":{"cluster":"abc"}}`),
		Namespaces: answer(`{"metadata":{"name":"shop"},"status":{"conditions":[
			{"type":"NamespaceDeletionContentFailure","status":"False","message":"All content successfully deleted"},
			{"type":"NamespaceFinalizersRemaining","status":"True","message":"finalizers remaining: example.com/keep"}]}}`),
	}
	e.Standing.Kind, e.Standing.Op, e.Standing.Since = event.WorkspaceKind, event.Delete, time.Unix(900, 0)
	v := story.TellKCPObject(e).Verdict
	if causes := strings.Join(v.Causes, "|"); v.State != "terminating" || *v.AgeSeconds != 100 || causes != "in the namespace shop: finalizers remaining: example.com/keep" {
		t.Errorf("the verdict is %+v", v)
	}
}
