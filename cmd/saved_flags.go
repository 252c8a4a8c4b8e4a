package cmd

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/saved"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// This file holds the source flags that doctor --save keeps for each kcp.

// clusterFlags are those that say how to read a kcp and its service clusters.
var clusterFlags = []string{"service-context", "export", "target", "agent-log", "host-context", "shard-context", "trust-host", "interval"}

// savedAnnotation is set on a command that uses saved flags, to the sentence that says so.
const savedAnnotation = "saved flags"

func readSaved() (*saved.File, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("there is no folder for saved flags: %w", err)
	}
	return saved.Read(filepath.Join(folder, "kubectl-kcp-metrics", "flags.yaml"), clusterFlags)
}

// server returns the address of the current context's kcp, or "" if there is none. `kubectl ws` changes the context's name and workspace, but not this.
func (g *globals) server() (address string) {
	_, _ = kube.Current(g.kubectl, func(_ string, config *rest.Config, _ string) (*kube.Cluster, error) { // the run tells what is wrong with the kubeconfig
		server, _, err := rest.DefaultServerUrlFor(config)
		if err == nil {
			address = kcp.WithoutWorkspace(source.WithoutLogin(strings.TrimSuffix(server.String(), "/")))
		}
		return nil, err
	})
	return address
}

// applySaved gives the flags that the command line lacks their saved values. They do not count as changed, so none is refused or noted.
func (s *sourceFlags) applySaved(c *cobra.Command) error {
	if _, err := os.UserConfigDir(); err != nil || s.ignoresSaved {
		return nil //nolint:nilerr // without a home, as in a container, nothing is saved
	}
	file, err := readSaved()
	if err != nil {
		return err
	}
	var used []string
	for _, kept := range file.Flags(s.server()) {
		flag := c.Flags().Lookup(kept.Name)
		if flag.Changed || flag.Hidden {
			continue
		}
		if len(kept.Values) > 1 && !strings.Contains(flag.Usage, "repeatable") {
			return file.Errorf(kept.Line, "%s takes one value", kept.Name)
		}
		for _, value := range kept.Values {
			if err := flag.Value.Set(value); err != nil {
				return file.Errorf(kept.Line, "%s: %v", kept.Name, err)
			}
		}
		used = append(used, "--"+kept.Name)
	}
	if len(used) > 0 {
		s.savedInUse = fmt.Sprintf("using the saved %s from %s; --no-saved leaves them out", strings.Join(used, ", "), file.Path)
		c.Annotations = map[string]string{savedAnnotation: s.savedInUse}
	}
	return nil
}

// save adds the command line's flags to the saved ones, or with --no-saved replaces them. It returns a sentence that says so.
func (s *sourceFlags) save(c *cobra.Command) (string, error) {
	file, err := readSaved()
	if err != nil {
		return "", err
	}
	server := s.server()
	if s.ignoresSaved {
		file.Forget(server)
	}
	for _, name := range clusterFlags {
		if c.Flags().Changed(name) {
			file.Set(server, saved.Flag{Name: name, Values: s.valuesToSave(name)})
		}
	}
	var names []string
	for _, flag := range file.Flags(server) {
		names = append(names, "--"+flag.Name)
	}
	if len(names) == 0 {
		return "no flags are saved for " + server, file.Write()
	}
	return fmt.Sprintf("saved %s for %s in %s", strings.Join(names, ", "), server, file.Path), file.Write()
}

// valuesToSave returns a flag's values, in a form that means the same in any folder and workspace.
func (s *sourceFlags) valuesToSave(name string) (values []string) {
	switch name {
	case "service-context":
		return s.clusters.ServiceContexts
	case "export":
		for _, export := range s.clusters.Exports {
			values = append(values, export.String())
		}
	case "target":
		return s.targets
	case "agent-log":
		path, _ := filepath.Abs(s.clusters.AgentLog) // it has been opened
		return []string{path}
	case "host-context":
		return []string{s.clusters.HostContext}
	case "shard-context":
		for _, shard := range slices.Sorted(maps.Keys(s.clusters.ShardContexts)) {
			values = append(values, shard+"="+s.clusters.ShardContexts[shard])
		}
	case "trust-host":
		return s.clusters.TrustedHosts
	case "interval":
		return []string{s.clusters.Interval.String()}
	}
	return values
}
