package scrape

import "testing"

func TestParseSpec(t *testing.T) {
	for text, want := range map[string]Spec{
		"http://a.example:80":       {Name: "a.example:80", URL: "http://a.example:80/metrics"},
		"n=https://a.example/x?k=v": {Name: "n", URL: "https://a.example/x?k=v"},
		"http://a.example/federate": {Name: "a.example/federate", URL: "http://a.example/federate?match%5B%5D=%7Bjob%21%3D%22%22%7D"},
		"pod/ns/web-0:8080":         {Name: "web-0", Kind: "pod", Namespace: "ns", Object: "web-0", Port: "8080"},
		"n=svc/ns/web:metrics":      {Name: "n", Kind: "svc", Namespace: "ns", Object: "web", Port: "metrics"},
	} {
		got, err := ParseSpec(text)
		if err != nil || got != want {
			t.Errorf("%s gives %+v and %v, want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "a.example:80", "ftp://a.example", "pod/web:80", "pod/ns/web", "pod/ns/a/b:80"} {
		if got, err := ParseSpec(text); err == nil {
			t.Errorf("%q gives %+v, want an error", text, got)
		}
	}
}
