package cmd

import (
	"fmt"
	"io"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const helpTemplate = `{{.Short}}
{{if .HasExample}}
Examples:
{{.Example}}
{{end}}{{with .Long}}
{{.}}
{{end}}{{if .Runnable}}
Usage:
  {{.UseLine}}
{{end}}{{if .HasAvailableSubCommands}}
Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name 9}} {{.Short}}{{end}}{{end}}
{{end}}{{if and .HasParent .HasAvailableLocalFlags}}
Flags:
{{.LocalFlags.FlagUsagesWrapped 100 | trimTrailingWhitespaces}}
{{end}}
--kubeconfig, --context and kubectl's other flags name kcp; "kubectl kcp-metrics options" lists them.
`

// helpWriter keeps cobra from complaining when a reader of the help leaves early.
type helpWriter struct{ io.Writer }

func (w helpWriter) Write(p []byte) (int, error) {
	_, err := w.Writer.Write(p)
	return len(p), written(err)
}

func viewList() string {
	text := "Views:"
	for _, v := range view.All() {
		text += fmt.Sprintf("\n  %-12s %s", v.Name, v.Help)
	}
	return text
}
