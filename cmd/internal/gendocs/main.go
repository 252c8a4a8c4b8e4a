// Command gen writes the manual's references of commands and columns, from the code. Run it with `make docs`.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd"
	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/compare"
)

const notice = "<!-- Made by `make docs`. Change the code, not this page. -->\n\n"

func main() {
	for name, text := range pages() {
		if err := os.WriteFile("docs/"+name, []byte(text), 0o644); err != nil { //nolint:gosec // a page of the manual
			log.Fatal(err)
		}
	}
}

func pages() map[string]string {
	return map[string]string{"commands.md": notice + commands(), "views.md": notice + views()}
}

func cell(text string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;").Replace(text)
}

func commands() string {
	var page strings.Builder
	page.WriteString(`# Commands

Every command takes kubectl's flags, such as ` + "`--kubeconfig`, `--context` and `--as`; they name kcp. `-n` narrows searches for pods to one namespace." + `

| Exit code | Meaning |
|---|---|
| 0 | success, also when only some sources answered; the notes name the rest |
| 1 | an error, or no source answered |
| 3 | a gate failed |
| 129, 143 | a hang-up or SIGTERM came before the end that ` + "`--for`" + ` or the command had set; what there is was printed |
| other | ` + "`record`" + ` passes on the code of its command |

A run that is cut short by any signal, Ctrl-C too, says so and passes no gate. Under ` + "`nohup`" + `, a hang-up is ignored.
A filter that no view asked for applies is refused. Any other flag that has no effect gets a note.
`)
	var describe func(*cobra.Command)
	describe = func(parent *cobra.Command) {
		for _, c := range parent.Commands() {
			fmt.Fprintf(&page, "\n## %s\n\n%s\n\n```\n%s\n```\n", strings.TrimPrefix(c.CommandPath(), "kubectl kcp-metrics "), c.Short, c.UseLine())
			header := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
			c.Flags().VisitAll(func(f *pflag.Flag) {
				if f.Hidden {
					return
				}
				value, usage := pflag.UnquoteUsage(f)
				name := strings.TrimSpace("--" + f.Name + " " + value)
				if f.Shorthand != "" {
					name = "-" + f.Shorthand + ", " + name
				}
				fmt.Fprintf(&page, "%s| `%s` | %s | %s |\n", header, name, strings.NewReplacer("[]", "", "false", "").Replace(f.DefValue), cell(usage))
				header = ""
			})
			describe(c)
		}
	}
	describe(cmd.New(genericiooptions.IOStreams{}))
	return page.String()
}

func views() string {
	var page strings.Builder
	page.WriteString("# Views and their columns\n\nThe key is the column's name in JSON, YAML and CSV. `--sort-by` and `--fail-if` take it with or without its unit. " +
		"[output.md](output.md) tells how values are written.\n")
	table := func(columns []format.Column) {
		page.WriteString("\n| Key | Header | Meaning |\n|---|---|---|\n")
		for _, c := range columns {
			key, header := "`"+c.Key()+"`", c.Header()
			switch c.Show {
			case format.Wide:
				header += " (wide)"
			case format.OnScreen:
				key = ""
			}
			fmt.Fprintf(&page, "| %s | %s | %s |\n", key, header, cell(c.Help))
		}
	}
	for _, v := range view.WithVariants(view.All()...) {
		title := v.Name
		if v.IsAudit() {
			title += ", from an audit log"
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s. `--by` takes %s; the default is %s.\n", title, strings.ToUpper(v.Help[:1])+v.Help[1:], strings.Join(v.Groupings, ", "), strings.Join(v.By, ","))
		table(v.Columns)
	}
	page.WriteString("\n## compare\n\nA comparison has the view's naming columns, and then these.\n")
	table(compare.Columns())
	return page.String()
}
