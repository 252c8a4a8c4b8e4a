package load

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

var (
	workspacesResource = kube.Resource{Group: "tenancy.kcp.io", Version: "v1alpha1", Kind: "Workspace", Path: kcp.WorkspacesPath}
	bindingsResource   = kube.Resource{Group: "apis.kcp.io", Version: "v1alpha1", Kind: "APIBinding", Path: "/apis/apis.kcp.io/v1alpha1/apibindings"}
)

// parentPatience is how long a create waits for its parent to be ready.
const parentPatience = time.Minute

// Workspaces is the load of a bench of kcp itself: workspaces that are made below the client's, bound, and deleted.
type Workspaces struct {
	*Client
	ID    ID
	Count int
	// FanOut, if not 0, makes a tree in which no workspace has more children than that.
	FanOut int
	// Type is a WorkspaceType as PATH:NAME, or empty for the parent's default.
	Type kcp.Ref
	// Bind holds the exports that each workspace binds.
	Bind []kcp.Ref

	// all holds them level by level.
	all []*workspace
}

type workspace struct {
	// parent is nil for a child of the client's workspace.
	parent         *workspace
	in, name, path string
	// uid is set once created is closed, unless the create failed.
	uid     string
	created chan struct{}
	// awaitReady returns once it can have children.
	awaitReady func() error
}

// Collections returns where the workspaces at the top are made. All else is inside those.
func (w *Workspaces) Collections() []Collection {
	return []Collection{{Workspace: w.root, Resource: workspacesResource}}
}

// Check has the parent say whether it would take a workspace and each binding. It writes nothing.
func (w *Workspaces) Check(context.Context) error {
	if err := w.checkRights(w.root, "", workspacesResource.Group, "workspaces", "create", "get", "list", "delete"); err != nil {
		return err
	}
	if _, err := w.createWorkspace(w.root, w.ID.name(0), true); err != nil {
		return fmt.Errorf("%s would refuse a workspace: %w", w.root, err)
	}
	for _, export := range w.Bind {
		if err := w.bind(w.root, 0, export, true); err != nil {
			return fmt.Errorf("--bind %s: kcp would refuse the binding: %w", export, err)
		}
	}
	return nil
}

func (w *Workspaces) createOf(resource kube.Resource, in, name string, spec map[string]any, dryRun bool) (uid string, err error) {
	manifest := &unstructured.Unstructured{Object: map[string]any{"apiVersion": resource.Group + "/" + resource.Version, "kind": resource.Kind, "spec": spec}}
	text, err := labelled(manifest, w.ID, name)
	if err != nil {
		return "", err
	}
	return w.create(place{in, resource.Path}, text, dryRun)
}

func reference(ref kcp.Ref) map[string]any {
	return map[string]any{"path": ref.Workspace, "name": ref.Name}
}

func (w *Workspaces) createWorkspace(in, name string, dryRun bool) (uid string, err error) {
	spec := map[string]any{}
	if w.Type.Name != "" {
		spec["type"] = reference(w.Type)
	}
	return w.createOf(workspacesResource, in, name, spec, dryRun)
}

func (w *Workspaces) bind(in string, number int, export kcp.Ref, dryRun bool) error {
	_, err := w.createOf(bindingsResource, in, w.ID.name(number), map[string]any{"reference": map[string]any{"export": reference(export)}}, dryRun)
	return err
}

// Creates returns the writes that make the workspaces. One whose parent is not ready waits for that, and so is late.
func (w *Workspaces) Creates(ctx context.Context) (creates []Write) {
	for i := range w.Count {
		made := &workspace{in: w.root, name: w.ID.name(i + 1), created: make(chan struct{})}
		if w.FanOut > 0 && i >= w.FanOut {
			made.parent = w.all[i/w.FanOut-1]
			made.in = made.parent.path
		}
		made.path = made.in + ":" + made.name
		made.awaitReady = sync.OnceValue(func() error { return w.awaitReady(ctx, made) })
		w.all = append(w.all, made)
		creates = append(creates, func() (err error) {
			defer close(made.created)
			if made.parent != nil {
				err = made.parent.awaitReady()
			}
			if err == nil {
				made.uid, err = w.createWorkspace(made.in, made.name, false)
			}
			return err
		})
	}
	return creates
}

func (w *Workspaces) awaitReady(ctx context.Context, parent *workspace) error {
	ctx, cancel := context.WithTimeout(ctx, parentPatience)
	defer cancel()
	select {
	case <-parent.created:
	case <-ctx.Done():
	}
	for ctx.Err() == nil && parent.uid != "" {
		found, err := kube.Get[kcp.Workspace](ctx, w.kcp.Workspace(parent.in), kcp.WorkspacesPath+"/"+parent.name)
		if err == nil && found.Status.Phase == kcp.WorkspaceReady {
			return nil
		}
		clock.Sleep(ctx, 100*time.Millisecond)
	}
	return fmt.Errorf("a workspace was not made, as its parent %s is not ready", parent.path)
}

// Binds returns the writes that bind each workspace that was made. It is called once they are ready.
func (w *Workspaces) Binds() (binds []Write) {
	for i, export := range w.Bind {
		for _, made := range w.all {
			if made.uid != "" {
				binds = append(binds, func() error { return w.bind(made.path, i+1, export, false) })
			}
		}
	}
	return binds
}

// Deletes returns the writes that delete each workspace that was made, children before their parents.
func (w *Workspaces) Deletes() (deletes []Write) {
	for _, made := range slices.Backward(w.all) {
		if made.uid != "" {
			deletes = append(deletes, func() error { return w.delete(place{made.in, kcp.WorkspacesPath}, made.name, made.uid) })
		}
	}
	return deletes
}

// InOrder returns a function that returns each of some writes in turn.
func InOrder(writes []Write) func() Write {
	return func() Write {
		next := writes[0]
		writes = writes[1:]
		return next
	}
}
