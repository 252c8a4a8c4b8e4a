package series

import (
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
)

// Label is one name and value of a series.
type Label struct{ Name, Value string }

// Labels are sorted by name.
type Labels []Label

// Get returns the value of the first of the names that is present and not empty.
func (l Labels) Get(names ...string) string {
	for _, name := range names {
		for _, label := range l {
			if label.Name == name && label.Value != "" {
				return label.Value
			}
		}
	}
	return ""
}

// String spells the labels as PromQL does, without the braces.
func (l Labels) String() string {
	parts := make([]string, len(l))
	for i, label := range l {
		parts[i] = label.Name + "=" + strconv.Quote(label.Value)
	}
	return strings.Join(parts, ",")
}

// labelKey holds a series' labels in one string, which is small and can be a map's key.
// They are sorted by name, and each name and value ends in labelEnd.
type labelKey string

// labelEnd is a byte that UTF-8 never has.
const labelEnd = "\xff"

// appendKey appends the pairs in the form of a labelKey.
func appendKey(key []byte, pairs []*dto.LabelPair) []byte {
	byName := func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) }
	if !slices.IsSortedFunc(pairs, byName) {
		pairs = slices.SortedFunc(slices.Values(pairs), byName)
	}
	for _, pair := range pairs {
		key = append(append(key, pair.GetName()...), labelEnd...)
		key = append(append(key, pair.GetValue()...), labelEnd...)
	}
	return key
}

func (k labelKey) labels() Labels {
	rest := string(k)
	labels := make(Labels, strings.Count(rest, labelEnd)/2)
	for i := range labels {
		labels[i].Name, rest, _ = strings.Cut(rest, labelEnd)
		labels[i].Value, rest, _ = strings.Cut(rest, labelEnd)
	}
	return labels
}
