//go:build e2e

package e2e

import (
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

func TestBenchOnRealKCP(t *testing.T) {
	l := newRealLab(t)
	plugin := harness.Built(t).With("KUBECONFIG=" + l.kubeconfig)
	const doodad = `{apiVersion: shop.example.com/v1, kind: Doodad, metadata: {name: mine}, spec: {size: 1}}`
	l.kcp.Create(doodads, doodad)
	l.awaitCopy(1)
	held := func() string {
		return l.kcp.Get(doodads).Get("items.#.metadata.[name,generation]").Raw + l.service.Get("/apis/example.com/v1alpha1/gizmos").Get("items.#.metadata.name").Raw +
			l.kcp.Get("/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces").Get("items.#.metadata.name").Raw
	}
	before := held()

	sync := []string{"bench", "sync", "-f", harness.WriteFile(t, "doodad.yaml", doodad), "--workspace=root:tenant", "--service-context=service", "--objects=2", "--for=4s", "--yes", "-o=json"}
	for _, change := range []string{"--rate=1", "--field=spec.size", "--churn"} {
		plugin.Run(append(sync, change)...).Exits(0).Shows("steps", "writes failed pending state", "4 0 0 held")
	}
	plugin.Run(append(sync, "--context=nobody", "--export=root:provider:shop")...).Exits(1, "403")
	plugin.Run(append(sync, "--keep")...).Exits(0)
	if held() == before {
		t.Error("--keep kept nothing")
	}
	plugin.Run("bench", "clean", "--workspace=root", "--yes").Exits(0, "delete 2 doodads.shop.example.com")
	plugin.Run("bench", "workspaces", "--workspace=root", "--count=3", "--fan-out=2", "--bind=root:provider:shop", "--yes", "-o=json").Exits(0).
		Shows("steps", "step writes failed", "bind 3 0", "create 3 0", "delete 3 0")
	if after := held(); after != before {
		t.Errorf("both sides hold %s, and held %s", after, before)
	}
}
