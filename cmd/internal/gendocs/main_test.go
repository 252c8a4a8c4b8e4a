package main

import (
	"os"
	"testing"
)

func TestTheReferencesHaveNotDrifted(t *testing.T) {
	for name, want := range pages() {
		if got, err := os.ReadFile("../../../docs/" + name); err != nil || string(got) != want {
			t.Errorf("docs/%s is out of date; run `make docs`", name)
		}
	}
}
