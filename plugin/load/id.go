package load

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
)

// Label is on all that a bench makes. Its value is the run's ID.
const Label = "kcp-metrics/bench"

// ID tells one bench from another.
type ID string

// NewID returns a random ID.
func NewID() ID { return ID(rand.String(6)) }

// Prefix starts the name of all that the run makes.
func (id ID) Prefix() string { return "bench-" + string(id) + "-" }

func (id ID) name(number int) string { return id.Prefix() + strconv.Itoa(number) }

// made reports whether the run made the object of a name. Someone's copy of such an object has the label too, but not the name.
func (id ID) made(name string) bool {
	number, found := strings.CutPrefix(name, id.Prefix())
	_, err := strconv.ParseUint(number, 10, 64)
	return found && err == nil
}
