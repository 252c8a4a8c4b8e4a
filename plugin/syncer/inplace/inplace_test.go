package inplace

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

func TestOnlyTheSystemExportsInRootAreLeftOut(t *testing.T) {
	for export, want := range map[[2]string]bool{
		{"root", "tenancy.kcp.io"}:             false,
		{"root", "shards.core.kcp.io"}:         false,
		{"root", "store.contrib.kcp.io"}:       true,
		{"tenant0000000000", "tenancy.kcp.io"}: true,
	} {
		if got := serves(kube.Meta{Name: export[1], Annotations: map[string]string{"kcp.io/cluster": export[0]}}); got != want {
			t.Errorf("%v: got %v, want %v", export, got, want)
		}
	}
}

func TestWhatASchemaTells(t *testing.T) {
	for schema, want := range map[string]match.Answers{
		``: match.AnswersUnknown,
		`{"x-kubernetes-preserve-unknown-fields":true}`:                                                              match.AnswersUnknown,
		`{"properties":{"status":{"x-kubernetes-preserve-unknown-fields":true}}}`:                                    match.AnswersUnknown,
		`{"properties":{"status":{"properties":{"conditions":{"items":{"properties":{"observedGeneration":{}}}}}}}}`: match.AnswersUnknown,
		`{"properties":{"status":{"properties":{"observedGeneration":{"type":"integer"}}}}}`:                         match.AnswersByGeneration,
		`{"properties":{"status":{"type":"object"}}}`:                                                                match.AnswersNever,
	} {
		if got := answers(gjson.Parse(schema)); got != want {
			t.Errorf("%s: got %v, want %v", schema, got, want)
		}
	}
}
