//go:build unix

package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

func (w world) exports(schemas string) {
	w.kcp.Put(standin.Exports, `{"metadata":{"name":"example.com","annotations":{"`+agenttest.AgentName+`":"agent"}},"spec":{"latestResourceSchemas":[`+schemas+`]}}`)
}

func TestBothSidesAreWatchedAtTheVersionThatIsSynced(t *testing.T) {
	w := newWorld(t, 1, 1)
	stored := sha256.Sum256([]byte("example.com/v1/Widget"))
	resources := fmt.Sprintf(`{"resources":[{"name":"widgets","kind":"Widget","storageVersionHash":%q},{"name":"widgets/status"}]}`, base64.StdEncoding.EncodeToString(stored[:8]))
	w.service.Document("/apis/example.com", `{"versions":[{"version":"v2"},{"version":"v1"}]}`)
	w.service.Document("/apis/example.com/v1", resources)
	w.service.Document("/apis/example.com/v2", resources)
	w.kcp.Document(standin.Endpoint+"/clusters/*/apis/example.com", `{"versions":[{"version":"v2"},{"version":"v1"}]}`)
	w.kcp.Document(standin.Endpoint+"/clusters/*/apis/example.com/v2", `{"resources":[{"name":"widgets","kind":"Widget"},{"name":"widgets/status"}]}`)
	w.service.Put(standin.Published, strings.Replace(agenttest.PublishedResource(""), `"version":"v1"`, `"versions":["v1","v2"]`, 1))
	w.kcp.Put(standin.Originals, widget("a").Original())
	w.kcp.Put(strings.Replace(standin.Originals, "/v1/", "/v2/", 1), agenttest.Widget{Cluster: "web", Name: "a"}.Original()) // v2 has no size
	w.service.Put(standin.Copies, widget("a").Copy())
	w.look("sync", service1, "--workspace=root:web").Exits(0).Shows("sync", "state objects pending", "idle 1 0")
}

func TestConfigMapsAreMeasuredAndSecretsAreNeverRead(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.exports(`"v0.settings.example.com","v0.keys.example.com","v0.secrets.core"`)
	w.kcp.Document(standin.Endpoint+"/clusters/*/apis/example.com/v1", `{"resources":[{"name":"settings","kind":"Setting"},{"name":"keys","kind":"Key"}]}`)
	w.service.Document("/api/v1", `{"resources":[{"name":"configmaps","kind":"ConfigMap"},{"name":"secrets","kind":"Secret"}]}`)
	w.service.Collection("/api/v1/configmaps")
	w.service.Delete(standin.Published, agenttest.PublishedResource(""))
	for plural, kind := range map[string]string{"settings": "ConfigMap", "keys": "Secret"} {
		w.service.Put(standin.Published, strings.NewReplacer(`"apiGroup":"example.com"`, `"apiGroup":""`, "Widget", kind, "widgets", plural).Replace(agenttest.PublishedResource("")))
	}
	w.kcp.Put(strings.Replace(standin.Originals, "widgets", "settings", 1), widget("a").Original())
	w.look("objects", "pods", service1).Exits(0, "keys.example.com, secrets are Secrets, which are never read").
		Shows("objects", "resource name state copy_resource", "settings.example.com a pending configmaps")
	if asked := fmt.Sprint(w.kcp.Requests(), w.service.Requests()); strings.Contains(asked, "/secrets") || strings.Contains(asked, "/keys") {
		t.Errorf("Secrets were asked for: %s", asked)
	}
}

func TestEveryPublishedResourceOfAKindCounts(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.service.Delete(standin.Published, agenttest.PublishedResource(""))
	for _, tier := range []string{"gold", "iron", "none"} {
		w.kcp.Put(standin.Originals, agenttest.Widget{Cluster: "web", Name: tier, Labels: `"tier":"` + tier + `"`}.Original())
		if tier != "none" {
			w.service.Put(standin.Published, strings.Replace(agenttest.PublishedResource(`,"filter":{"resource":{"matchLabels":{"tier":"`+tier+`"}}}`), `"widgets"`, `"`+tier+`"`, 1))
		}
	}
	w.look("objects", service1).Exits(0).Shows("objects", "name state", "gold pending", "iron pending")
}

func TestAClusterWhoseCRDDiffersALittleStillPublishesIt(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.exports(`"vother.widgets.example.com"`)
	w.service.Put(standin.Published, agenttest.PublishedResource(`,"related":[{"identifier":"credentials"}]`))
	w.kcp.Put(standin.Originals, widget("a").Original())
	w.look("objects", service1).Exits(0, "related resources are not timed", "credentials of widgets.example.com").Shows("objects", "op service", "create service1")
}
