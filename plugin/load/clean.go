package load

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// Collection is the objects of one resource in one workspace.
type Collection struct {
	Workspace string
	Resource  kube.Resource
	// Namespace is empty for all.
	Namespace string
}

func (c Collection) place() place { return place{c.Workspace, c.Resource.PathIn(c.Namespace)} }

// Made is an object that a bench has made.
type Made struct {
	Collection
	ID         ID
	Name       string
	Finalizers []string

	uid      string
	deleting bool
}

func (m Made) String() string {
	return fmt.Sprintf("%s %s in %s", m.Resource.Name(), strings.TrimPrefix(m.Namespace+"/"+m.Name, "/"), m.Workspace)
}

type listedObject struct {
	Metadata struct {
		kube.Meta
		UID        string    `json:"uid"`
		Finalizers []string  `json:"finalizers"`
		Deleted    time.Time `json:"deletionTimestamp"`
	} `json:"metadata"`
}

// List returns what one bench has made in some collections, or with an empty id what any has.
func (c *Client) List(ctx context.Context, collections []Collection, id ID) ([]Made, error) {
	selector := strings.TrimSuffix(Label+"="+string(id), "=")
	found := make([][]Made, len(collections))
	err := forEach(ctx, collections, func(i int, in Collection) error {
		objects, err := kube.List[listedObject](ctx, kube.Collection{Endpoint: c.kcp.Workspace(in.Workspace), Path: in.place().path, Labels: selector})
		for _, o := range objects {
			meta := o.Metadata
			made := Made{Collection: in, ID: ID(meta.Labels[Label]), Name: meta.Name, Finalizers: meta.Finalizers, uid: meta.UID, deleting: !meta.Deleted.IsZero()}
			made.Namespace = meta.Namespace
			if made.ID.made(made.Name) && (id == "" || made.ID == id) {
				found[i] = append(found[i], made)
			}
		}
		if source.Is(err, event.Absent) {
			return nil
		}
		return err
	})
	return slices.Concat(found...), err
}

// Clean deletes what a bench has made in some collections, and waits until it has gone. A syncer lets an origin go only
// after its copy. Clean gives up once nothing has gone for as long as patience, and returns what is left. It never removes a finalizer.
func (c *Client) Clean(ctx context.Context, collections []Collection, id ID, patience time.Duration, progress func(left int)) (left []Made, err error) {
	lastGone, fewest := time.Now(), -1
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		listed, listErr := c.List(ctx, collections, id)
		if listErr == nil {
			left, collections = listed, CollectionsOf(listed)
			progress(len(left))
		}
		if listErr == nil && len(left) == 0 {
			return nil, nil
		}
		err = errors.Join(listErr, c.deleteAll(ctx, listed))
		if listErr == nil && (fewest < 0 || len(left) < fewest) {
			lastGone, fewest = time.Now(), len(left)
		}
		if time.Since(lastGone) > patience || !clock.Sleep(ctx, pause) {
			return left, err
		}
	}
}

// CollectionsOf returns the collections that some objects are in, each once.
func CollectionsOf(all []Made) (collections []Collection) {
	seen := map[Collection]bool{}
	for _, m := range all {
		if !seen[m.Collection] {
			seen[m.Collection], collections = true, append(collections, m.Collection)
		}
	}
	return collections
}

// deleteAll tries each object, and returns the first failure.
func (c *Client) deleteAll(ctx context.Context, all []Made) error {
	var first error
	var once sync.Once
	_ = forEach(ctx, all, func(_ int, m Made) error { // the caller sees whether ctx has ended
		if m.deleting {
			return nil
		}
		err := c.delete(m.place(), m.Name, m.uid)
		if refusal, ok := errors.AsType[*Refusal](err); err != nil && (!ok || refusal.Code != http.StatusNotFound) {
			once.Do(func() { first = fmt.Errorf("cannot delete %s: %w", m, err) })
		}
		return nil
	})
	return first
}

// Survey returns every collection at or below the client's workspace in which a bench may have made something:
// the workspaces, and each resource that is bound. It leaves out the inside of a workspace that a bench has made.
func (c *Client) Survey(ctx context.Context) (all []Collection, err error) {
	for level := []string{c.root}; len(level) > 0; {
		collections, children := make([][]Collection, len(level)), make([][]string, len(level))
		err := forEach(ctx, level, func(i int, path string) (err error) {
			collections[i], children[i], err = c.survey(ctx, path)
			return err
		})
		if err != nil {
			return nil, err
		}
		all, level = append(all, slices.Concat(collections...)...), slices.Concat(children...)
	}
	return all, nil
}

func (c *Client) survey(ctx context.Context, path string) (collections []Collection, children []string, err error) {
	in := c.kcp.Workspace(path)
	bindings, err := kcp.ListBindings(ctx, in)
	if err != nil {
		return nil, nil, err
	}
	for _, b := range bindings {
		for _, bound := range b.Status.BoundResources {
			if strings.HasSuffix(bound.Group, ".kcp.io") && b.Export().Workspace == kcp.RootWorkspace || bound.Group == "" && bound.Resource == "secrets" {
				continue // kcp's own, and what is never read
			}
			resource, err := kube.Resolve(ctx, in, kube.Kind{Group: bound.Group, Plural: bound.Resource})
			if err == nil {
				collections = append(collections, Collection{Workspace: path, Resource: resource})
			} else if !source.Is(err, event.Absent) {
				return nil, nil, err
			}
		}
	}
	workspaces, err := kube.List[kcp.Workspace](ctx, kube.Collection{Endpoint: in, Path: kcp.WorkspacesPath})
	if source.Is(err, event.Absent) { // not every type of workspace can have children
		return collections, nil, nil
	}
	for _, w := range workspaces {
		if name := w.Metadata.Name; w.Status.Phase == kcp.WorkspaceReady && w.Spec.Mount == nil && !ID(w.Metadata.Labels[Label]).made(name) {
			children = append(children, path+":"+name)
		}
	}
	return append(collections, Collection{Workspace: path, Resource: workspacesResource}), children, err
}
