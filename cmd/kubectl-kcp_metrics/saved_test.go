//go:build unix

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

// savedWorld is a world in which doctor has saved --service-context, and the path of that file.
func savedWorld(t *testing.T) (w world, path string) {
	t.Helper()
	w, home := newWorld(t, 1, 2), t.TempDir()
	w.Plugin = w.WithHome(home)
	w.kcp.Put(standin.Originals, widget("a").Original())
	w.service.Put(standin.Copies, widget("a").Copy())
	w.Services[1].Put(standin.Copies, widget("a").Copy())
	w.Run("doctor", service1, "--save").Exits(0, "saved --service-context for "+w.kcp.URL+" in "+home)
	_ = filepath.WalkDir(home, func(each string, _ fs.DirEntry, _ error) error {
		path = each
		return nil
	})
	return w, path
}

func TestSavedFlagsAreTheDefaultsOfOneKCP(t *testing.T) {
	w, path := savedWorld(t)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(harness.ReadFile(t, path), w.kcp.URL+":\n  service-context: service1\n") {
		t.Errorf("the file is %v: %s", info.Mode(), harness.ReadFile(t, path))
	}
	w.look("sync", "--by=service").Exits(0).Shows("sync", "service objects", "service1 1")
	asked := len(w.service.Requests())
	w.look("sync", "--by=service", "--service-context=service2").Exits(0).Shows("sync", "service objects", "service2 1")
	if len(w.service.Requests()) > asked {
		t.Error("the saved service cluster was read, although the flag names another")
	}
	w.look("sync", "--no-saved").Exits(0, "only kcp's side")
	w.Run("doctor").Exits(0, "using the saved --service-context from "+path)
	w.Run("dump", "--demo").Exits(0)

	s := screen{w.Terminal(80, 24, "top"), t}
	s.press("", "flags saved", "DOWN-P99", "UP-P99")
	s.Type("q")
	s.ends(0)

	// kubectl ws gives the context another name and another workspace.
	w.Context("workspace.kcp.io/current", w.kcp, "/clusters/root:provider", standin.Token)
	other := standin.NewLab(t, 1, 0)
	other.Shards[0].Put(standin.Bindings, standin.Binding("web", "root:web"))
	w.Context("other", other.Shards[0], "/clusters/root", standin.Token)
	w.Save()
	w.look("sync", "--by=service", "--context=workspace.kcp.io/current").Exits(0).Shows("sync", "service objects", "service1 1")
	w.look("sync", "--context=other").Exits(0, "only kcp's side")
}

func TestSavingAddsToWhatIsSaved(t *testing.T) {
	w, path := savedWorld(t)
	if err := os.WriteFile(path, []byte("# mine\nhttps://elsewhere:\n  interval: 9s\n"+w.kcp.URL+"/:\n  service-context: service1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	w.Run("doctor", "--save", "--export", standin.Export).Exits(0, "saved --service-context, --export for")
	w.Run("doctor", "--save", "--service-context=misspelt").Exits(1, "nothing was saved")
	harness.Await(t, func() string { return harness.ReadFile(t, path) }, "# mine", "interval: 9s", "service-context: service1", "export: "+standin.Export)
	if stderr := w.look("components").Exits(0).Stderr; strings.Contains(stderr, "no effect") {
		t.Errorf("a saved flag is remarked on: %s", stderr)
	}
	w.Run("doctor", "--save", "--no-saved").Exits(0, "no flags are saved")
	if text := harness.ReadFile(t, path); strings.Contains(text, "service1") || !strings.Contains(text, "interval: 9s") {
		t.Errorf("the file is %s", text)
	}
}

func TestTheSavedFileAsPeopleEditIt(t *testing.T) {
	w, path := savedWorld(t)
	for text, want := range map[string]string{
		"\ufeffSERVER:\r\n\r\n  service-context: [service2]":    "",
		"SERVER:\n  interval: 5s\n  service-contxt: service1\n": `line 3: there is no key "service-contxt"`,
		"service-context: service1\n":                           `line 1: "service-context" is not the URL of a server`,
		"SERVER:\n  interval: soon\n":                           "line 2: interval: ",
		"SERVER:\n  host-context: [a, b]\n":                     "line 2: host-context takes one value",
		"SERVER:\n  export: a:b\n  export: c:d\n":               "line 3: export is there twice",
		"SERVER:\n  shard-context: {a: b}\n":                    "line 2: shard-context takes a value",
		"SERVER: service1\n":                                    "line 1: write a flag's name",
		"SERVER:\n\tinterval: 5s\n":                             "line 2: ",
		"SERVER:\n---\nSERVER:\n":                               "more than one YAML document",
		"SERVER:\n  service-context: renamed\n":                 "note: using the saved --service-context from " + path,
	} {
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "SERVER", w.kcp.URL)), 0o600); err != nil {
			t.Fatal(err)
		}
		if result := w.look("sync", "--by=service"); want == "" {
			result.Exits(0).Shows("sync", "service", "service2")
		} else {
			result.Exits(1, path, want)
		}
	}
}
