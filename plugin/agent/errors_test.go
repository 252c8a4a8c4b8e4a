package agent

import (
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Kubernetes' own code words the errors here.
func TestNoValueOfAValidationErrorIsKept(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		parts := []string{`"`, `\`, ": ", ", ", "]", "}", "{", "\n", "é", "Invalid value: "}
		return parts[random.IntN(len(parts))] + "planted" + parts[random.IntN(len(parts))] + "planted"
	}
	path := field.NewPath("spec", "size")
	for range 500 {
		value := []any{text(), 31337, []string{text(), text()}, map[string]any{text(): []any{text(), 31337}}}[random.IntN(4)]
		all := field.ErrorList{field.Invalid(path, value, "is too odd"), field.NotSupported(path, value, []string{"small"}), field.Duplicate(path, value), field.NotFound(path, value)}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		message := all.ToAggregate().Error()
		got := clean(message, false)
		if strings.Contains(got, "planted") || strings.Contains(got, "31337") || !strings.Contains(got, "is too odd") || !strings.Contains(got, `"small"`) {
			t.Fatalf("%s\nbecomes %s", message, got)
		}
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		`Invalid value: "x": spec.day in body must be of type date: "x"`:      `Invalid value: (masked): spec.day in body must be of type date: (masked)`,
		`Invalid value: "cut in the mid`:                                      `Invalid value: (masked)`,
		"Forbidden: may not change\n  core.PodSpec{\n- Image: \"a\"\n}":       `Forbidden: may not change (masked)`,
		`Post "https://me:pw@host/x?token=abc": Bearer abcdefghij eyJa.bb.cc`: `Post "https://(masked)@host/x?token=(masked)": Bearer (masked) (masked)`,
		"denied the request:\n\nsize is too large":                            "denied the request: size is too large",
	} {
		if got := clean(text, false); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := clean(`Invalid value: 7: token=abc`, true); got != `Invalid value: 7: token=(masked)` {
		t.Errorf("with values: got %q", got)
	}
}
