//go:build unix

package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

const (
	tenantID = "tenant0000000000"
	inTenant = "--workspace=root:tenant"
)

// storyWorld has the workspace root:tenant, whose widget blue was synced ten minutes ago.
type storyWorld struct {
	world
	tenant standin.Workspace
	blue   agenttest.Widget
}

func newStoryWorld(t *testing.T) storyWorld {
	t.Helper()
	w := storyWorld{world: newWorld(t, 1, 1), blue: agenttest.Widget{Cluster: tenantID, Name: "blue", Spec: `"size":1`, At: time.Now().Add(-10 * time.Minute)}}
	w.tenant = w.Workspace(tenantID, "root:tenant")
	w.kcp.Put(standin.Bindings, standin.Binding(tenantID, "root:tenant"))
	w.tenant.Widget("blue", w.blue.Original())
	w.service.Put(standin.Copies, w.blue.Copy())
	return w
}

// resize changes the widget in kcp, two minutes ago.
func (w storyWorld) resize() {
	w.blue.Spec, w.blue.At, w.blue.Generation = `"size":666`, time.Now().Add(-2*time.Minute), 1
	created := `"creationTimestamp":"` + time.Now().Add(-10*time.Minute).UTC().Format(time.RFC3339) + `"`
	w.tenant.Widget("blue", regexp.MustCompile(`"creationTimestamp":"[^"]*"`).ReplaceAllString(w.blue.Original(), created))
}

// fail plays an agent whose last attempt failed just now, and returns its log, in which the error names a copy.
func (w storyWorld) fail(t *testing.T, copyName string) string {
	now := time.Now().UTC().Truncate(time.Second)
	w.tenant.Event(fmt.Sprintf(`{"metadata":{"name":"e","annotations":{"kcp.io/cluster":%q}},"involvedObject":{"kind":"Widget","namespace":"default","name":"blue","uid":"kcp-0"},`+
		`"type":"Warning","reason":"ReconcilingError","message":"a provider-side issue","count":15,"firstTimestamp":%q,"lastTimestamp":%q}`,
		tenantID, now.Add(-2*time.Minute).Format(time.RFC3339), now.Format(time.RFC3339)))
	return "--agent-log=" + harness.WriteFile(t, "agent.log", fmt.Sprintf(
		`{"level":"error","time":%q,"logger":"syncagent-sync","msg":"Reconciler error","controller":"syncagent-sync","error":"widgets.example.com \"%s\" is forbidden: too large"}`+"\n",
		now.Add(500*time.Millisecond).Format("2006-01-02T15:04:05.000Z"), copyName))
}

func (w storyWorld) publish(more string) {
	w.service.Put(standin.Published, agenttest.PublishedResource(more))
}

// why returns a story as JSON, after checking that no Secret was asked for, and no collection of objects listed whole.
func (w storyWorld) why(t *testing.T, code int, args ...string) gjson.Result {
	t.Helper()
	result := w.Run(append([]string{"why", "-o=json"}, args...)...).Exits(code)
	for _, r := range append(w.kcp.Requests(), w.service.Requests()...) {
		if regexp.MustCompile(`/secrets|/(widgets|events|namespaces)$`).MatchString(r.URI) {
			t.Errorf("it asked for %s", r.URI)
		}
	}
	return gjson.Parse(result.Stdout)
}

func hasAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %s", part, text)
		}
	}
}

func TestWhyGivesTheVerdictOnOneObject(t *testing.T) {
	t.Parallel()
	const related = `,"related":[{"identifier":"creds","origin":"service","kind":"Secret"}]`
	for name, c := range map[string]struct {
		arrange func(storyWorld)
		state   string
		// minutes is the age, or 0 for none.
		minutes float64
		parts   []string
	}{
		"fine":       {func(storyWorld) {}, "in_sync", 0, []string{"kubectl get widgets.example.com copy-of-blue -n " + tenantID + " --context service1"}},
		"dead agent": {storyWorld.resize, "pending", 2, []string{"likely down", "spec.size", "kcp: 666 (by loader", "service1: 1 (by api-syncagent"}},
		"no copy":    {func(w storyWorld) { w.service.Delete(standin.Copies, w.blue.Copy()) }, "pending", 10, []string{"no copy in service1"}},
		"provider's finalizer": {func(w storyWorld) {
			w.blue.Deleting = true
			w.tenant.Widget("blue", w.blue.Original())
			w.service.Put(standin.Copies, strings.Replace(w.blue.Copy(), `"metadata":{`, `"metadata":{"finalizers":["example.com/backup"],`, 1))
		}, "terminating", 10, []string{"the finalizer example.com/backup holds its copy in service1"}},
		"edited copy": {func(w storyWorld) {
			w.blue.Spec = `"size":4`
			w.service.Put(standin.Copies, strings.NewReplacer(`,"f:size":{}`, "", `"managedFields":[`, `"managedFields":[{"manager":"autoscaler","fieldsV1":{"f:spec":{"f:size":{}}},"time":"`+
				time.Now().Add(-3*time.Minute).UTC().Format(time.RFC3339)+`"},`).Replace(w.blue.Copy()))
		}, "drifted", 3, []string{"autoscaler changed spec.size", "service1: 4 (by autoscaler"}},
		"rewritten field": {func(w storyWorld) {
			w.publish(`,"mutation":{"spec":[{"regex":{"path":"spec.size"}}]}`)
			w.resize()
		}, "unknown", 0, []string{"an update is likely pending"}},
		"switched off": {func(w storyWorld) {
			w.publish(`,"synchronization":{"enabled":false}`)
			w.resize()
		}, "pending", 2, []string{"the PublishedResource widgets in service1 is switched off"}},
		"filtered out": {func(w storyWorld) { w.publish(`,"filter":{"resource":{"matchLabels":{"tier":"gold"}}}`) }, "filtered_out", 0, []string{"tier=gold"}},
		"namespace filtered out": {func(w storyWorld) {
			w.publish(`,"filter":{"namespace":{"matchLabels":{"tier":"gold"}}}`)
			w.tenant.Document("/api/v1/namespaces/default", `{"metadata":{"name":"default"}}`)
		}, "filtered_out", 0, []string{"in namespaces with the labels tier=gold"}},
		"namespace unread": {func(w storyWorld) { w.publish(`,"filter":{"namespace":{"matchLabels":{"tier":"gold"}}}`) }, "unknown", 0, []string{"its namespace"}},
		"not published":    {func(w storyWorld) { w.service.Delete(standin.Published, agenttest.PublishedResource("")) }, "not_published", 0, nil},
		"unmarked export":  {func(w storyWorld) { w.kcp.Document(standin.Exports+"/example.com", `{"metadata":{}}`) }, "in_sync", 0, []string{standin.Export}},
		"copies refused":   {func(w storyWorld) { w.service.Refuse("/widgets", http.StatusForbidden) }, "unknown", 0, []string{"may not list"}},
		"events refused": {func(w storyWorld) {
			w.kcp.Refuse("/events", http.StatusForbidden)
			w.resize()
		}, "pending", 2, []string{"or its attempts fail", "may not list and watch events"}},
		"claim not accepted": {func(w storyWorld) {
			w.publish(related)
			w.tenant.Bind(`{"resource":"events"},{"resource":"secrets"}`)
		}, "incomplete", 0, []string{"has not accepted the claim of secrets", "not arrived"}},
		"related arrived": {func(w storyWorld) {
			w.publish(related)
			w.tenant.Widget("blue", strings.Replace(w.blue.Original(), `"annotations":{`,
				`"annotations":{"related-resources.syncagent.kcp.io/creds.0":"{\"namespace\":\"default\",\"name\":\"login\"}",`, 1))
		}, "in_sync", 0, []string{"arrived: secrets default/login"}},
		"a provider's rights": {func(w storyWorld) {
			w.resize()
			w.kcp.Refuse("/clusters/root:tenant/", http.StatusForbidden)
		}, "pending", 2, []string{`"workspace": "root:tenant"`, standin.Endpoint}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newStoryWorld(t)
			c.arrange(w)
			told := w.why(t, 0, "widget/blue", inTenant, service1)
			hasAll(t, told.Raw, append(c.parts, `"state": "`+c.state+`"`)...)
			if age := told.Get("verdict.age_seconds"); c.minutes > 0 {
				between(t, age, 60*c.minutes-2, 60*c.minutes+55)
			} else if age.Raw != "null" {
				t.Errorf("the age is %s", age.Raw)
			}
		})
	}
}

func TestWhyTiesAnErrorToAnObjectOnlyByItsCopy(t *testing.T) {
	w := newStoryWorld(t)
	w.resize()
	own := w.why(t, 0, "widget/blue", inTenant, service1, w.fail(t, "copy-of-blue"))
	hasAll(t, own.Get("verdict").Raw, "failing", "too large")
	other := w.why(t, 0, "widget/blue", inTenant, service1, w.fail(t, "copy-of-red"))
	hasAll(t, other.Get(`sections.#(code=="agent")`).Raw, "not tied to this object", "too large")
	if strings.Contains(other.Get("verdict").Raw, "too large") {
		t.Errorf("another copy's error is the cause: %s", other.Get("verdict"))
	}
}

func TestWhyTakesNamesAsKubectlDoes(t *testing.T) {
	w := newStoryWorld(t)
	w.Context("tenant", w.kcp, "/clusters/root:tenant", standin.Token)
	w.Save()
	for _, args := range []string{
		"wd/blue " + inTenant, "Widget blue " + inTenant, "widgets.example.com/blue " + inTenant, "widgets.v1.example.com/blue --workspace=" + tenantID,
		"widgets/blue --context=tenant", "widget/copy-of-blue", "wd/copy-of-blue -n=" + tenantID, "widget/copy-of-blue " + inTenant,
	} {
		got := w.why(t, 0, append(strings.Fields(args), service1)...).Get("[subject.workspace,subject.resource,subject.namespace,subject.name,verdict.state]").Raw
		if want := `["root:tenant","widgets.example.com","default","blue","in_sync"]`; got != want {
			t.Errorf("why %s: got %s, want %s", args, got, want)
		}
	}
	hasAll(t, w.why(t, 1, "widget/red", inTenant, service1).Raw, `"state": "missing"`)
	hasAll(t, w.why(t, 1, "widget/blue", "-n=other", inTenant, service1).Raw, `"state": "missing"`)
	hasAll(t, w.why(t, 0, "widget/blue", inTenant).Raw, `"state": "unknown"`, "--service-context")
	hasAll(t, w.Run("why", "widget/blue", inTenant, service1, "-o=yaml").Exits(0).Stdout, "state: in_sync")
	w.Run("why", "gadget/blue", inTenant).Exits(1, `has no resource "gadget"`)
	w.Run("why", "widget/../x").Exits(1, "is not RESOURCE/NAME")
	w.Run("why", "widget").Exits(1, "is not RESOURCE/NAME")
}

func TestWhyReadsNoSecret(t *testing.T) {
	w := newStoryWorld(t)
	w.service.Put(standin.Published, strings.Replace(agenttest.PublishedResource(""), `"apiGroup":"example.com","kind":"Widget"`, `"apiGroup":"","kind":"Secret"`, 1))
	for _, object := range []string{"secret/x", "Secrets.v1./x", "widget/blue"} {
		w.Run("why", object, inTenant, service1).Exits(1, "no Secret is ever read")
	}
	w.Run("why", "widgets/copy-of-blue", service1).Exits(1, "no Secret is ever read")
	if asked := requestsSeen(w.kcp) + requestsSeen(w.service); strings.Contains(asked, "/secrets") || strings.Contains(asked, "/widgets") {
		t.Errorf("it asked for\n%s", asked)
	}
}

func TestEnterOnAnObjectTellsItsStory(t *testing.T) {
	w := newStoryWorld(t)
	w.Dir = t.TempDir()
	w.resize()
	s := screen{w.Terminal(80, 40, "top", "objects", service1, "--record=run.kcpm"), t}
	s.press("", "blue", "pending")
	s.press("\r", "PENDING for 2m", "Fields that differ", "kcp: 666")
	s.Type("\x03")
	s.ends(0)

	replayed := w.Run("why", "widget/blue", "--from=run.kcpm").Exits(0).Stdout
	hasAll(t, replayed, "PENDING for 2m", "copy-of-blue")
	if strings.Contains(replayed, ": 666") {
		t.Errorf("a recording tells a field's value:\n%s", replayed)
	}
	s = screen{w.Terminal(80, 40, "top", "objects", "--from=run.kcpm"), t}
	s.press("]", "blue", "pending")
	s.press("\r", "PENDING for 2m", "kubectl get widgets.example.com copy-of-blue")
}
