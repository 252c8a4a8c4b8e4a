//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

// usable checks that real kubectl finds the plugin in some folders on PATH, runs it and completes for it.
func usable(t *testing.T, folders string) {
	t.Helper()
	kubectl := harness.Program(t, "kubectl")
	kubectlPath, _ := exec.LookPath("kubectl")
	kubectl = kubectl.With("PATH=" + folders + ":" + filepath.Dir(kubectlPath) + ":/usr/bin:/bin")
	kubectl.Dir = t.TempDir()
	for line, want := range map[string]string{"kcp-metrics dump --demo": "root:acme:web", "kcp-metrics version": "kcp-metrics v", "__complete kcp-metrics dump vol": "volumes\n"} {
		if got := kubectl.Run(strings.Fields(line)...).Exits(0).Stdout; !strings.Contains(got, want) {
			t.Errorf("kubectl %s printed %q", line, got)
		}
	}
}

func TestKrewInstall(t *testing.T) {
	harness.Need(t, "goreleaser", "kubectl", "kubectl-krew")
	root := t.TempDir()
	// krew wants an index even for a local manifest. An empty one will do.
	index := filepath.Join(root, "index", "default")
	harness.Program(t, "git").Run("init", index).Exits(0)
	harness.Program(t, "git").Run("-C", index, "remote", "add", "origin", index).Exits(0)
	install := func(version string) {
		harness.Program(t, "make").With("KREW_ROOT="+root, "KREW_NO_UPGRADE_CHECK=1").Run("-C", "../../..", "krew-install", "VERSION="+version).Exits(0, "Installed plugin: kcp-metrics")
	}
	install("v0.0.1")
	// This is the step in the manifest's caveats. It must outlast an upgrade, which removes the old version's folder.
	step := regexp.MustCompile(`(?m)^ *(\w.*/store/kcp-metrics/.* )\S+$`).FindStringSubmatch(harness.ReadFile(t, "../../../dist/krew/kcp-metrics.yaml"))[1]
	ownFolder := t.TempDir()
	harness.Program(t, "sh").With("KREW_ROOT="+root).Run("-c", step+ownFolder).Exits(0)
	install("v0.0.2")
	usable(t, root+"/bin:"+ownFolder)
	if licences, _ := filepath.Glob(root + "/store/kcp-metrics/*/LICENSE"); len(licences) != 1 {
		t.Error("the LICENSE is not installed")
	}
}

func TestMakeInstall(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "my bin")
	harness.Program(t, "make").Run("-C", "../../..", "install", "BINDIR="+folder).Exits(0)
	usable(t, folder)
}

// Every line of a shell block in the manual that names --demo needs no cluster, and must work as written.
func TestTheManualsExamples(t *testing.T) {
	harness.Need(t, "kubectl", "jq")
	pages, _ := filepath.Glob("../../../docs/*.md")
	shell := harness.Program(t, "bash").With("PATH=" + filepath.Dir(harness.Built(t).Path) + ":" + os.Getenv("PATH"))
	shell.Dir = t.TempDir()
	ran := 0
	for _, page := range append(pages, "../../../README.md") {
		for _, example := range regexp.MustCompile(`(?m)^(?:\$ )?(kubectl kcp-metrics dump .*--demo.*)\n((?:[^$\x60].*\n|\n)*)`).FindAllStringSubmatch(harness.ReadFile(t, page), -1) {
			ran++
			got := shell.Run("-o", "pipefail", "-c", example[1]).Exits(0).Stdout
			if strings.HasPrefix(example[0], "$ ") && strings.TrimSpace(got) != strings.TrimSpace(example[2]) {
				t.Errorf("%s: %s now prints\n%s", page, example[1], got)
			}
		}
	}
	if ran < 4 {
		t.Errorf("only %d examples were found", ran)
	}
}
