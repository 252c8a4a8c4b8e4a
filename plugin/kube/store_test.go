package kube

import (
	"fmt"
	"testing"
)

type letter string

func (l letter) Key() string { return string(l) }

func TestStoreApply(t *testing.T) {
	for name, test := range map[string]struct {
		update     Update[letter]
		held, gone string
	}{
		"nothing":          {Update[letter]{}, "[a b]", "[]"},
		"added":            {Update[letter]{Items: []letter{"c", "a"}}, "[a b c]", "[]"},
		"removed":          {Update[letter]{Removed: []letter{"a"}}, "[b]", "[a]"},
		"removed, unknown": {Update[letter]{Removed: []letter{"c"}}, "[a b]", "[]"},
		"listed again":     {Update[letter]{Whole: true, Items: []letter{"b", "c"}}, "[b c]", "[a]"},
		"listed empty":     {Update[letter]{Whole: true}, "[]", "[a b]"},
	} {
		store := Store[letter]{"a": "a", "b": "b"}
		gone := fmt.Sprint(store.Apply(test.update))
		if held := fmt.Sprint(store.Sorted()); held != test.held || gone != test.gone {
			t.Errorf("%s: it holds %s and %s are gone, want %s and %s", name, held, gone, test.held, test.gone)
		}
	}
}
