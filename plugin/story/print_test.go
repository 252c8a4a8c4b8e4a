package story

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

func TestANameThatStartsWithADashStaysAName(t *testing.T) {
	for name, want := range map[string]string{
		"web":             "kubectl get widgets web -n default",
		"--server=https:": "kubectl get -n default -- widgets '--server=https:'",
	} {
		if got := Get("widgets", name, "-n", "default", "--context", "").Wrapped(200); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnyTextFitsTheWidthAndStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"word", " ", " ", "a-b", "\x1b[2J", "\n", "\u202e", "\u009b", "日本", "--flag", strings.Repeat("x", 70)}
	text := func() (s string) {
		for range 1 + random.IntN(12) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	for range 300 {
		cause, width := text(), 60+random.IntN(60)
		s := Story{Subject: Ref{Name: text()}, Verdict: Verdict{State: Pending, Summary: text(), Causes: []string{cause}}}
		s.add("fields", "Fields", []Entry{{Name: text(), Text: text()}, {Name: text(), Text: text()}})
		shown := s.Text(width, func(title string) string { return title })
		for line := range strings.SplitSeq(shown, "\n") {
			if format.Width(line) > width {
				t.Fatalf("wider than %d: %q", width, line)
			}
		}
		asJSON, err := s.Marshal("json")
		if err != nil || gjson.GetBytes(asJSON, "verdict.causes.0").Str != cause {
			t.Fatalf("%q came out as %s: %v", cause, asJSON, err)
		}
		asYAML, err := s.Marshal("yaml")
		if all := shown + string(asJSON) + string(asYAML); err != nil || strings.ContainsAny(all, "\x1b\u202e\u009b") {
			t.Fatalf("a control character is left in %q: %v", all, err)
		}
	}
}
