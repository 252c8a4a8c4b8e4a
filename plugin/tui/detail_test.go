package tui

import "testing"

func TestANameThatStartsWithADashStaysAName(t *testing.T) {
	for name, want := range map[string]string{
		"web":             "kubectl get widgets web -n default",
		"--server=https:": "kubectl get -n default -- widgets '--server=https:'",
	} {
		if got := (detail{width: 200}).get("widgets", name, "-n", "default", "--context", ""); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
