package exporter

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// A bucket factor of 1.1 gives schema 3. Room for exemplars would cost memory in every workspace's histogram.
func TestDurationsAreNativeHistogramsWithoutExemplars(t *testing.T) {
	histogram := newDurations().WithLabelValues("down", "east", "a")
	histogram.(prometheus.ExemplarObserver).ObserveWithExemplar(1, prometheus.Labels{"id": "1"})
	var m dto.Metric
	if err := histogram.(prometheus.Metric).Write(&m); err != nil {
		t.Fatal(err)
	}
	if h := m.GetHistogram(); h.GetSchema() != 3 || len(h.GetExemplars()) != 0 {
		t.Errorf("got schema %d and %d exemplars, want 3 and none", h.GetSchema(), len(h.GetExemplars()))
	}
}
