package load

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// changeAnnotation is what a write changes unless it is told otherwise. Any kind has annotations, and no provider acts on this one.
const changeAnnotation = "kcp-metrics/change"

// Change is what each write does. The zero Change sets an annotation.
type Change struct {
	// Field, if set, is the path of a field to change in its place. It takes Values in turn, or else counts up from the manifest's value.
	Field, Values []string
	// Churn has the writes create and delete objects in turn.
	Churn bool
}

// ParseField reads PATH or PATH=VALUE,VALUE,…
func ParseField(text string) (Change, error) {
	path, values, hasValues := strings.Cut(text, "=")
	c := Change{Field: strings.Split(strings.TrimPrefix(path, "."), ".")}
	if hasValues {
		c.Values = strings.Split(values, ",")
	}
	switch top := c.Field[0]; {
	case top == "metadata" || top == "status" || top == "kind" || top == "apiVersion" || top == "":
		return c, fmt.Errorf("--field %s: name a field that the tenant sets, such as spec.size", text)
	case hasValues && len(c.Values) < 2:
		return c, fmt.Errorf("--field %s: one value changes nothing the second time; give two or more, with commas", text)
	}
	for i, value := range c.Values {
		if value == c.Values[(i+1)%len(c.Values)] {
			return c, fmt.Errorf("--field %s: %q follows itself, which changes nothing", text, value)
		}
	}
	return c, nil
}

func (c Change) String() string {
	switch {
	case c.Churn:
		return "create and delete them in turn"
	case c.Field != nil:
		return "change " + strings.Join(c.Field, ".")
	}
	return "change the annotation " + changeAnnotation
}

// valueAfter returns the JSON of the field's value after some changes to an object that was made from a manifest.
func (c Change) valueAfter(changes int, manifest *unstructured.Unstructured) ([]byte, error) {
	path := strings.Join(c.Field, ".")
	first, found, _ := unstructured.NestedFieldNoCopy(manifest.Object, c.Field...) // the error tells only that it is not found
	if !found {
		return nil, fmt.Errorf("--field %s: the manifest has no such field; give it a value there", path)
	}
	text, isText := first.(string)
	if c.Values != nil {
		// The turn starts after the manifest's own value, so that the first write is a change too.
		turn := changes - 1
		for i, value := range c.Values {
			if value == fmt.Sprint(first) {
				turn = i + changes
			}
		}
		value := c.Values[turn%len(c.Values)]
		if isText {
			return json.Marshal(value)
		}
		if _, err := strconv.ParseFloat(value, 64); err != nil && value != "true" && value != "false" {
			return nil, fmt.Errorf("--field %s: the manifest's value is no string, and %q is no number or boolean", path, value)
		}
		return []byte(value), nil
	}
	switch number := first.(type) {
	case string:
		return json.Marshal(text + "-" + strconv.Itoa(changes))
	case int64:
		return json.Marshal(number + int64(changes))
	case float64:
		return json.Marshal(number + float64(changes))
	}
	return nil, fmt.Errorf("--field %s: only a number or a string can count up; give its values, as in %[1]s=true,false", path)
}

// patch returns the merge patch for an object's nth change. The UID in it makes the server refuse it for any other object of that name.
func (c Change) patch(n int, manifest *unstructured.Unstructured, uid string) ([]byte, error) {
	if c.Field == nil {
		return fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:"%d"}}}`, uid, changeAnnotation, n), nil
	}
	value, err := c.valueAfter(n, manifest)
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},`, uid)
	for i, name := range c.Field {
		key, _ := json.Marshal(name) // the manifest has this key, so it is valid text
		if i > 0 {
			patch = append(patch, '{')
		}
		patch = append(append(patch, key...), ':')
	}
	return append(append(patch, value...), strings.Repeat("}", len(c.Field))...), err
}
