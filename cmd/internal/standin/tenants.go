package standin

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// Tenants serves widgets in a lab's workspaces, takes writes to them, and plays their agent. Each patch counts as a change of size.
type Tenants struct {
	lab *Lab

	mu sync.Mutex
	// clusters holds each workspace's id and shard by its path, and widgets their objects by PATH/NAME.
	clusters map[string]tenant
	widgets  map[string]*tenantWidget
	writes   []string
	agent    Agent
	// refuse returns the status with which a request fails, or 0.
	refuse   func(*http.Request) int
	busyTill time.Time
}

// Agent says how the stand-in for api-syncagent works. The zero Agent is instant.
type Agent struct {
	// Pass is how long its one worker takes for a change, and Delay how long that then takes to arrive.
	Pass, Delay time.Duration
	// Dead agents copy nothing, and let no object go.
	Dead bool
}

type tenant struct {
	cluster string
	shard   *Server
}

type tenantWidget struct {
	agenttest.Widget
	tenant
	// size counts its versions, and synced is the last of them that the agent has copied.
	size, synced int
}

// NewTenants makes the context's server answer for the workspaces that Bind adds.
func NewTenants(lab *Lab) *Tenants {
	t := &Tenants{lab: lab, clusters: map[string]tenant{}, widgets: map[string]*tenantWidget{}}
	lab.Shards[0].Intercept(t.serve)
	return t
}

// Bind adds a workspace on a shard that is bound to the export.
func (t *Tenants) Bind(shard *Server, cluster, path string) {
	t.with(func() { t.clusters[path] = tenant{cluster, shard} })
	shard.Put(Bindings, Binding(cluster, path))
	root := t.lab.Shards[0]
	root.discovery("/clusters/" + path)
	root.Document("/clusters/"+path+"/apis/example.com/v1", `{"resources":[{"name":"widgets","kind":"Widget","namespaced":true}]}`)
	root.Put("/clusters/"+path+"/apis/apis.kcp.io/v1alpha1/apibindings", `{"metadata":{"name":"example.com"},"status":{"boundResources":[{"group":"example.com","resource":"widgets"}]}}`)
}

func (t *Tenants) with(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

// SetAgent changes how the agent works.
func (t *Tenants) SetAgent(agent Agent) { t.with(func() { t.agent = agent }) }

// Refuse has the requests fail for which status returns one. A question about rights is then answered with no.
func (t *Tenants) Refuse(status func(*http.Request) int) { t.with(func() { t.refuse = status }) }

// Add makes a widget with some labels, as members of a JSON object.
func (t *Tenants) Add(path, name, labels string) { t.with(func() { t.add(path, name, labels) }) }

// Widgets returns each widget as PATH/NAME, in order.
func (t *Tenants) Widgets() (all []string) {
	t.with(func() { all = slices.Sorted(maps.Keys(t.widgets)) })
	return all
}

// Writes returns each write that was made, as METHOD PATH/NAME BODY.
func (t *Tenants) Writes() (all []string) {
	t.with(func() { all = slices.Clone(t.writes) })
	return all
}

func (t *Tenants) serve(w http.ResponseWriter, r *http.Request) bool {
	path, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/clusters/"), "/")
	_, name, isWidgets := strings.Cut(rest, "/widgets")
	isReview := strings.HasSuffix(rest, "/selfsubjectaccessreviews")
	if !strings.HasPrefix(r.URL.Path, "/clusters/") || !isWidgets && !isReview {
		return false
	}
	body, _ := io.ReadAll(r.Body) // a body that is cut fails the test by its content
	t.mu.Lock()
	defer t.mu.Unlock()
	status := 0
	if t.refuse != nil {
		status = t.refuse(r)
	}
	answer := "{}"
	switch {
	case isReview:
		answer, status = fmt.Sprintf(`{"status":{"allowed":%t}}`, status == 0), 0
	case status != 0:
		answer = `{"message":"the stand-in refuses"}`
	case r.Method == http.MethodGet:
		answer = t.list(path, r.URL.Query().Get("labelSelector"))
	case !r.URL.Query().Has("dryRun"):
		answer, status = t.write(r.Method, path, strings.TrimPrefix(name, "/"), gjson.ParseBytes(body))
	}
	w.WriteHeader(max(status, http.StatusOK))
	fmt.Fprint(w, answer)
	return true
}

func (t *Tenants) list(path, selector string) string {
	key, value, _ := strings.Cut(selector, "=")
	var items []string
	for name, widget := range t.widgets {
		if strings.HasPrefix(name, path+"/") && strings.Contains(widget.Labels, fmt.Sprintf(`%q:"%s`, key, value)) {
			items = append(items, widget.Original())
		}
	}
	return `{"items":[` + strings.Join(items, ",") + "]}"
}

func (t *Tenants) write(method, path, name string, body gjson.Result) (answer string, status int) {
	if method == http.MethodPost {
		name = body.Get("metadata.name").Str
	}
	t.writes = append(t.writes, method+" "+path+"/"+name+" "+body.Raw)
	widget := t.widgets[path+"/"+name]
	switch {
	case method == http.MethodPost:
		return t.add(path, name, strings.Trim(body.Get("metadata.labels").Raw, "{}")), 0
	case widget == nil:
		return "{}", http.StatusNotFound
	case body.Get("metadata.uid").Str+body.Get("preconditions.uid").Str != fmt.Sprint("kcp-", widget.Life):
		return `{"message":"the UID is missing or wrong"}`, http.StatusConflict
	case method == http.MethodDelete:
		widget.Deleting = true
	}
	return t.change(path, widget), 0
}

func (t *Tenants) add(path, name, labels string) string {
	in := t.clusters[path]
	widget := &tenantWidget{Widget: agenttest.Widget{Cluster: in.cluster, Name: name, Labels: labels, Life: len(t.writes), At: time.Now()}, tenant: in}
	t.widgets[path+"/"+name] = widget
	return t.change(path, widget)
}

// change shows a widget's next version in kcp, has the agent sync it, and returns it.
func (t *Tenants) change(path string, widget *tenantWidget) string {
	widget.size++
	widget.Spec = fmt.Sprint(`"size":`, widget.size)
	origin, size := widget.Original(), widget.size
	widget.shard.Put(Originals, origin)
	if t.agent.Dead {
		return origin
	}
	if now := time.Now(); t.busyTill.Before(now) {
		t.busyTill = now
	}
	t.busyTill = t.busyTill.Add(t.agent.Pass)
	version := widget.Widget
	time.AfterFunc(time.Until(t.busyTill)+t.agent.Delay, func() { t.with(func() { t.sync(path, widget, version, size) }) })
	return origin
}

func (t *Tenants) sync(path string, widget *tenantWidget, version agenttest.Widget, size int) {
	switch {
	case size <= widget.synced: // timers do not keep their order
	case version.Deleting:
		t.lab.Services[0].Delete(Copies, version.Copy())
		widget.shard.Delete(Originals, version.Original())
		delete(t.widgets, path+"/"+version.Name)
	default:
		t.lab.Services[0].Put(Copies, version.Copy())
	}
	widget.synced = max(widget.synced, size)
}
