package audit

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"testing"
)

func randomString(random *rand.Rand) (text string) {
	for range random.IntN(5) {
		text += []string{`"`, `\`, "{", "}", "[", "]", ",", ":", " ", "é", "\n", "&", "a"}[random.IntN(13)]
	}
	return text
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(5); {
	case kind == 0 && depth > 0:
		return map[string]any{randomString(random): randomValue(random, depth-1), "b": randomValue(random, depth-1)}
	case kind == 1 && depth > 0:
		return []any{randomValue(random, depth-1), map[string]any{}, randomValue(random, depth-1)}
	case kind == 2:
		return []any{nil, true, -1.5}[random.IntN(3)]
	}
	return randomString(random)
}

func TestMembersAreThoseThatWereEncoded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := randomString(random)
		want := map[string]string{"text": quoted(text)}
		values := map[string]any{"text": text}
		for _, key := range []string{"a", "z"} {
			values[key] = randomValue(random, 3)
			want[key] = string(must(json.Marshal(values[key])))
		}
		object, got := string(must(json.Marshal(values))), map[string]string{}
		take := func(key, value string) bool {
			got[key] = value
			stringOf(value)
			return true
		}
		if !eachMember(object, take) || !maps.Equal(got, want) || stringOf(member(object, "text")) != text {
			t.Fatalf("got %q of %s", got, object)
		}
		for cut := range object {
			if eachMember(object[:cut], take) {
				t.Fatalf("%s passes for whole", object[:cut])
			}
		}
	}
}
