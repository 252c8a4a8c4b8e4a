//go:build unix

package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

// serveBelow makes a server answer only below a path, as it does behind a proxy such as Rancher.
func serveBelow(server *standin.Server, prefix string) {
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		path, found := strings.CutPrefix(r.URL.Path, prefix)
		if !found {
			http.NotFound(w, r)
		}
		r.URL.Path = path
		return !found
	})
}

func TestPlainClusterBehindAPathPrefix(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"/k8s/clusters/c1", "/clusters/prod", "/clusters/productioneurope", "/api/clusters/c1/proxy"} {
		t.Run(prefix, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			serveBelow(w.service, prefix)
			w.service.Put("/api/v1/pods", `{"metadata":{"name":"web-0","namespace":"default"},"status":{"phase":"Pending"}}`)
			w.Context("proxied", w.service, prefix, "service-token")
			w.Save()
			w.look("pods", "--by=pod", "--context=proxied").Exits(0).Shows("pods", "namespace pod", "default web-0")
		})
	}
}

func TestKCPBehindAPathPrefix(t *testing.T) {
	t.Parallel()
	const prefix = "/k8s/clusters/c1"
	for _, workspace := range []string{"", "/clusters/root", "/clusters/root:provider/", "/clusters/acme"} {
		t.Run(workspace, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			serveBelow(w.kcp, prefix)
			w.kcp.Document("/clusters/acme/apis/core.kcp.io", `{"kind":"APIGroup","name":"core.kcp.io"}`)
			w.kcp.Put(standin.Slices, `{"metadata":{"name":"example.com"},"spec":{"export":{"name":"example.com"}},`+
				`"status":{"endpoints":[{"url":"`+w.kcp.URL+prefix+standin.Endpoint+`"}]}}`)
			w.kcp.Put(standin.Originals, widget("stuck-one").Original())
			w.Context("root", w.kcp, prefix+workspace, standin.Token)
			w.Save()
			w.look("objects", service1, "--export="+standin.Export).Exits(0).Shows("objects", "name state", "stuck-one pending")
		})
	}
}
