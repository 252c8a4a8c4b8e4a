package harness

import "testing"

// KCP starts kcp with the workspaces root:provider and root:tenant. It returns an admin's client; the token "nobody" has no rights.
func KCP(tb testing.TB) API {
	tb.Helper()
	kcp, port := Program(tb, "kcp"), FreePort(tb)
	api := API{TB: tb, URL: "https://127.0.0.1:" + port, Token: "admin"}
	kcp.Serve("start", "--root-directory", tb.TempDir(), "--bind-address=127.0.0.1", "--secure-port", port, "--shard-base-url", api.URL, "--shard-external-url", api.URL,
		"--embedded-etcd-client-port", FreePort(tb), "--embedded-etcd-peer-port", FreePort(tb),
		"--token-auth-file", WriteFile(tb, "tokens.csv", "admin,admin,1,system:kcp:admin\nnobody,nobody,2\n"))
	api.Get("/readyz")
	for _, name := range []string{"provider", "tenant"} {
		api.Create("/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces", `{apiVersion: tenancy.kcp.io/v1alpha1, kind: Workspace, metadata: {name: `+name+`}}`)
	}
	return api
}

// In returns the client of one of kcp's workspaces.
func (a API) In(workspace string) API {
	a.URL += "/clusters/" + workspace
	return a
}
