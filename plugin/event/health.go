package event

import "strings"

// Area is the kind of data that a source gives. Each view reads one.
type Area string

// The areas.
const (
	AreaSync    Area = "sync"
	AreaMetrics Area = "metrics"
	AreaPods    Area = "pods"
	AreaVolumes Area = "volumes"
	AreaNodes   Area = "nodes"
	AreaKarmada Area = "karmada"
	// AreaLifecycle is for kcp's own Workspaces and APIBindings.
	AreaLifecycle Area = "lifecycle"
	// AreaAll is for what bears on every view, such as a recording that was cut short.
	AreaAll Area = "all"
)

// Areas returns the areas that have sources.
func Areas() []Area {
	return []Area{AreaSync, AreaLifecycle, AreaMetrics, AreaPods, AreaVolumes, AreaNodes, AreaKarmada}
}

// Watched reports whether the area's sources time changes by watching, and list again after a gap.
func (a Area) Watched() bool { return a == AreaSync || a == AreaLifecycle }

// State is how a source is doing.
type State string

// The states of a source.
const (
	Starting    State = "starting"
	OK          State = "ok"
	Absent      State = "absent"
	Forbidden   State = "forbidden"
	Unreachable State = "unreachable"
	// Unusable targets answer, but with an error or with something other than a whole scrape.
	Unusable State = "unusable"
	// Gone sources are no longer expected to answer, as a deleted pod.
	Gone State = "gone"
)

// Failing reports whether data that should be there is missing.
func (s State) Failing() bool { return s == Forbidden || s == Unreachable || s == Unusable }

// Health gives the state of one source. A gap is the time between its failing and its next OK.
type Health struct {
	Area  Area   `json:"area"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Detail is the cause and the next step, or progress while starting.
	Detail string `json:"detail,omitempty"`
	// URL is where the source was read.
	URL string `json:"url,omitempty"`
	// Shard is set if the source tells only of the workspaces on that shard.
	Shard string `json:"shard,omitempty"`
	// Helper sources only serve other sources, as a list of pods does. A run in which only they answer has no data.
	Helper bool `json:"helper,omitempty"`
	// Configuration sources time nothing: they tell what to watch. Once one has answered, a gap in it leaves no number short.
	Configuration bool `json:"configuration,omitempty"`
	// Optional sources are done without: their failure leaves no number short.
	Optional bool `json:"optional,omitempty"`
	// Warnings says that it reads the Events that tell which objects on its shard are failing.
	Warnings bool `json:"warnings,omitempty"`
	// FindsExports says that it is a part of the search for exports, which tells the lifecycle area whose bindings to watch.
	FindsExports bool `json:"finds_exports,omitzero"`
	// OnlyExplains says that it does nothing but help to tell why changes wait, as an agent's log does. No view but findings remarks on its health.
	OnlyExplains bool `json:"only_explains,omitempty"`
	// InPlace says that it watches objects that are answered in place.
	InPlace bool `json:"in_place,omitempty"`
	// Denied is the right that was missing.
	Denied *Denial `json:"denied,omitempty"`

	// Role and Program are for doctor, which reads only live runs, so recordings leave them out.
	// Program is what answered at URL.
	Role    Role `json:"-"`
	Program Kind `json:"-"`
}

// Role marks the sources that need other rights in kcp than the rest of their area.
type Role int

// The roles. Most sources have none.
const (
	// ExportSearch walks the workspaces to find APIExports.
	ExportSearch Role = iota + 1
	// SliceSearch reads an export's endpoint slices outside the export's workspace.
	SliceSearch
	// WorkspaceWatch reads Workspaces through root's export of them.
	WorkspaceWatch
)

// Explained returns the source's name, and its detail if it has one.
func (h Health) Explained() string { return strings.TrimSuffix(h.Name+": "+h.Detail, ": ") }

// Delay gives the round trip to the server of a source, in seconds. Half of it is taken off the times of its events.
type Delay struct {
	Area      Area    `json:"area"`
	Name      string  `json:"name"`
	RoundTrip float64 `json:"round_trip"`
	// Jitter is the most by which four round trips in five differ from that.
	Jitter float64 `json:"jitter"`
}

// Denial is a request that RBAC refused.
type Denial struct {
	Context string `json:"context"`
	// Workspace is where to grant the right in kcp. It is empty on plain Kubernetes.
	Workspace string `json:"workspace,omitempty"`
	// Others are more workspaces that refused the same.
	Others []string `json:"others,omitempty"`
	User   string   `json:"user,omitempty"`
	Right  Right    `json:"right"`

	// Problem and Alternatives are the parts of the source's detail before and after the way to get the right.
	// Recordings hold only the whole detail.
	Problem      string `json:"-"`
	Alternatives string `json:"-"`
}

// Detail tells of the denial in one line, with a way to get the right.
func (d *Denial) Detail(remedy string) string { return d.Problem + "; " + remedy + d.Alternatives }

// Right is an RBAC rule for one resource or one non-resource URL.
type Right struct {
	Verbs    []string `json:"verbs"`
	Group    string   `json:"group,omitempty"`
	Resource string   `json:"resource,omitempty"`
	URL      string   `json:"url,omitempty"`
	// Name limits the rule to one object. Only doctor sets it.
	Name string `json:"-"`
}

// Note is a remark for the views of an area. A later one with the same key replaces it; empty text removes it.
type Note struct {
	Area Area   `json:"area"`
	Key  string `json:"key"`
	Text string `json:"text,omitempty"`
	// Gap says that data is missing, which fails gates.
	Gap bool `json:"gap,omitempty"`
	// Passing notes tell of the moment at which they are emitted, and so leave a window as samples do.
	Passing bool `json:"passing,omitempty"`
	// FindsExports is as in Health.
	FindsExports bool `json:"finds_exports,omitzero"`
}

func (Health) event() {}
func (Note) event()   {}
func (Delay) event()  {}
