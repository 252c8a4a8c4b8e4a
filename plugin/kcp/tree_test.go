package kcp

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func readyWorkspace(parent, name, cluster string) (w Workspace) {
	w.Metadata.Name, w.Metadata.Annotations = name, map[string]string{"kcp.io/cluster": parent}
	w.Spec.Cluster, w.Status.Phase = cluster, "Ready"
	return w
}

func TestPathsDoNotDependOnTheOrderOfWorkspaces(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		clusters, want := []string{"root", "home", "unnamed"}, map[string]string{"root": "root", "home": "user:alice", "unnamed": "unnamed"}
		var all []Workspace
		for i := range 40 {
			parent, name, cluster := clusters[random.IntN(len(clusters))], fmt.Sprint("w", i), fmt.Sprint("c", i)
			all, clusters, want[cluster] = append(all, readyWorkspace(parent, name, cluster)), append(clusters, cluster), want[parent]+":"+name
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		var tree Tree
		for _, w := range all {
			tree.Add(w)
		}
		tree.NameTop("home", "user:alice")
		for cluster, path := range want {
			if got, whole := tree.Path(cluster); got != path || whole == strings.HasPrefix(path, "unnamed") {
				t.Fatalf("seed %d: %s is %q, whole %v; want %q", seed, cluster, got, whole, path)
			}
		}
	}
}

func TestParentsInACircleGiveNoWholePath(t *testing.T) {
	var tree Tree
	tree.Add(readyWorkspace("b", "one", "a"))
	tree.Add(readyWorkspace("a", "other", "b"))
	if path, whole := tree.Path("a"); whole {
		t.Errorf("got %q", path)
	}
}

func TestALoneWorkspaceIsSearchedBeforeMostTenants(t *testing.T) {
	var all []Workspace
	for i := range 3000 {
		all = append(all, readyWorkspace("tenants", fmt.Sprint("t", i), fmt.Sprint("c", i)))
	}
	all = append(all, readyWorkspace("root", "tenants", "tenants"), readyWorkspace("root", "db", "lone"), readyWorkspace("tenants", "db-provider", "named"))
	order := likeliestFirst(all)
	if len(order) != len(all) || order[0] != "named" || !slices.Contains(order[:4], "lone") {
		t.Errorf("%d workspaces, beginning with %q", len(order), order[:4])
	}
}
