package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Objects is the load of a bench of sync: some objects in each of some workspaces, which are changed in turn.
type Objects struct {
	*Client
	ID        ID
	Manifests Manifests
	// Namespace is for the manifests that name none.
	Namespace string
	// Count is the number of objects in each workspace.
	Count  int
	Change Change
	// Weights holds how many turns some workspaces get for each one of the others.
	Weights map[string]int

	// Resource is the manifests' resource, once Find has returned.
	Resource   kube.Resource
	workspaces []*workspaceObjects
	// turns holds the workspaces in the order in which they are written, and turn counts the writes.
	turns []*workspaceObjects
	turn  int
}

type workspaceObjects struct {
	path string
	// objects holds those that exist or are being made, oldest first.
	objects      []*object
	made, writes int
}

type object struct {
	place
	name     string
	manifest *unstructured.Unstructured
	changes  int
	// uid is set once created is closed, unless the create failed.
	uid     string
	created chan struct{}
}

// Find keeps those of some workspaces that serve the manifests' kind.
func (o *Objects) Find(ctx context.Context, candidates []string) error {
	candidates = slices.DeleteFunc(slices.Sorted(slices.Values(candidates)), func(path string) bool { return !o.Covers(path) })
	served := make([]kube.Resource, len(candidates))
	if err := forEach(ctx, candidates, func(i int, workspace string) (err error) {
		served[i], err = kube.Resolve(ctx, o.kcp.Workspace(workspace), o.Manifests.kind())
		if source.Is(err, event.Absent) {
			return nil
		}
		return err
	}); err != nil {
		return err
	}
	for i, resource := range served {
		if resource.Path != "" {
			o.Resource, o.workspaces = resource, append(o.workspaces, &workspaceObjects{path: candidates[i]})
		}
	}
	if len(o.workspaces) == 0 {
		return fmt.Errorf("no workspace at or below %s is bound to an export of the kind %s in %s; check the manifest, --workspace and --export",
			o.root, o.Manifests[0].GetKind(), o.Manifests[0].GetAPIVersion())
	}
	for _, m := range o.Manifests {
		m.SetNamespace(cmp.Or(m.GetNamespace(), o.Namespace, "default"))
		if !o.Resource.Namespaced {
			m.SetNamespace("")
		}
	}
	return o.takeTurns()
}

// takeTurns spreads each workspace's turns evenly over a round.
func (o *Objects) takeTurns() error {
	for _, weighted := range slices.Sorted(maps.Keys(o.Weights)) {
		if !slices.Contains(o.Workspaces(), weighted) {
			return fmt.Errorf("--weight %s: that is none of the workspaces that get objects, such as %s", weighted, o.workspaces[0].path)
		}
	}
	type turn struct {
		*workspaceObjects
		at float64
	}
	var turns []turn
	for i, w := range o.workspaces {
		weight, offset := cmp.Or(o.Weights[w.path], 1), float64(i)/float64(len(o.workspaces))
		for n := range weight {
			turns = append(turns, turn{w, (float64(n) + offset) / float64(weight)})
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	for _, t := range turns {
		o.turns = append(o.turns, t.workspaceObjects)
	}
	return nil
}

// Workspaces returns the paths of those that get objects, in order.
func (o *Objects) Workspaces() (paths []string) {
	for _, w := range o.workspaces {
		paths = append(paths, w.path)
	}
	return paths
}

// Collections returns where the objects are made.
func (o *Objects) Collections() (all []Collection) {
	for _, w := range o.workspaces {
		for _, m := range o.Manifests {
			c := Collection{Workspace: w.path, Resource: o.Resource, Namespace: m.GetNamespace()}
			if !slices.Contains(all[max(0, len(all)-len(o.Manifests)):], c) {
				all = append(all, c)
			}
		}
	}
	return all
}

// Check has each workspace say whether it would take the objects, and all that is done to them. It writes nothing.
func (o *Objects) Check(ctx context.Context) error {
	for _, m := range o.Manifests {
		for n := range max(1, len(o.Change.Values)) {
			if _, err := o.Change.patch(n+1, m, ""); err != nil {
				return err
			}
		}
	}
	verbs := []string{"create", "patch", "list", "delete"}
	if o.Change.Churn {
		verbs = []string{"create", "list", "delete"}
	}
	return forEach(ctx, o.Collections(), func(_ int, c Collection) error {
		if err := o.checkRights(c.Workspace, c.Namespace, o.Resource.Group, path.Base(o.Resource.Path), verbs...); err != nil {
			return err
		}
		for _, m := range o.Manifests {
			if m.GetNamespace() != c.Namespace {
				continue
			}
			if _, err := o.createFrom(c.place(), m, o.ID.name(0), true); err != nil {
				return fmt.Errorf("%s would refuse the manifest: %w", c.Workspace, err)
			}
		}
		return nil
	})
}

func (o *Objects) createFrom(in place, manifest *unstructured.Unstructured, name string, dryRun bool) (uid string, err error) {
	text, err := labelled(manifest, o.ID, name)
	if err != nil {
		return "", err
	}
	return o.create(in, text, dryRun)
}

// Make creates each workspace's objects, as fast as kcp takes them.
func (o *Objects) Make(ctx context.Context) error {
	var creates []Write
	for range o.Count {
		for _, w := range o.workspaces {
			creates = append(creates, o.add(w))
		}
	}
	return forEach(ctx, creates, func(_ int, create Write) error { return create() })
}

// add gives a workspace one more object, and returns the write that creates it.
func (o *Objects) add(w *workspaceObjects) Write {
	manifest := o.Manifests[w.made%len(o.Manifests)]
	w.made++
	made := &object{place: place{w.path, o.Resource.PathIn(manifest.GetNamespace())}, name: o.ID.name(w.made), manifest: manifest, created: make(chan struct{})}
	w.objects = append(w.objects, made)
	return func() (err error) {
		defer close(made.created)
		made.uid, err = o.createFrom(made.place, manifest, made.name, false)
		if err != nil {
			return fmt.Errorf("cannot create %s in %s: %w", made.name, w.path, err)
		}
		return nil
	}
}

var errNeverMade = errors.New("an object could not be deleted, as its create had failed")

// Next returns the next write. It is not safe for concurrent use, but the writes are.
func (o *Objects) Next() Write {
	w := o.turns[o.turn%len(o.turns)]
	o.turn++
	w.writes++
	switch {
	case o.Change.Churn && w.writes%2 == 1:
		return o.add(w)
	case o.Change.Churn:
		oldest := w.objects[0]
		w.objects = w.objects[1:]
		return func() error {
			<-oldest.created
			if oldest.uid == "" {
				return errNeverMade
			}
			return o.delete(oldest.place, oldest.name, oldest.uid)
		}
	}
	changed := w.objects[(w.writes-1)%len(w.objects)]
	changed.changes++
	n := changed.changes
	return func() error {
		patch, err := o.Change.patch(n, changed.manifest, changed.uid)
		if err != nil {
			return err
		}
		return o.patch(changed.place, changed.name, patch)
	}
}
