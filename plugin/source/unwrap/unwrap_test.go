package unwrap

import (
	"strings"
	"testing"
)

func TestLines(t *testing.T) {
	const early, late = "2027-01-02T09:00:00Z ", "2027-01-02T09:00:01.5Z "
	for name, c := range map[string]struct {
		file, want string
		dropped    int
	}{
		"not wrapped":           {"a b\n{\"message\":\"c\"}\nd\te", "a b|{\"message\":\"c\"}|d\te", 0},
		"Docker, in parts":      {`{"log":"a ","stream":"stderr"}` + "\n" + `{"log":"\"b\"\n","stream":"stderr"}`, `a "b"`, 0},
		"stern":                 {`{"message":"a","podName":"p"}` + "\n" + `{"pod":"p","message":{"b":1}}`, `a|{"b":1}`, 0},
		"columns of time":       {"1700000000000\t2023-11-14 22:13:20\t\ta", "\ta", 0},
		"CRI's streams mixed":   {early + "stderr P a \n" + early + "stdout F b\n" + late + "stderr F c", "b|a c", 0},
		"CRI ends in a part":    {early + "stderr F a\n" + early + "stderr P b", "a", 1},
		"CRI is newest first":   {late + "stderr P a\n" + early + "stderr F b", "b", 1},
		"parts past the limit":  {strings.Repeat(early+"stderr P aaaaaaaa\n", 3) + early + "stderr F a\n" + late + "stderr F b", "b", 1},
		"indented":              {"{ \n  \"a\": {\n    \"b\": 1\n  }\n} ", `{"a": {"b": 1}}`, 0},
		"indented, and one cut": {"{\n  \"a\": 1,\n{\n  \"b\": 2\n}", `{"b": 2}`, 1},
	} {
		u := Unwrapper{Longest: 20}
		var got []string
		for line := range strings.SplitSeq(c.file, "\n") {
			inner, whole := u.Line(line)
			if whole {
				got = append(got, inner)
			}
		}
		dropped := u.Finish()
		if strings.Join(got, "|") != c.want || dropped != c.dropped {
			t.Errorf("%s: got %q and %d dropped, want %q and %d", name, got, dropped, c.want, c.dropped)
		}
	}
}
