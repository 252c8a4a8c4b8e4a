package watch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// subjects holds what each note of a plan is about.
type subjects struct {
	// unbound and kcpOnly are exports: those without a binding, and those that no service cluster publishes.
	unbound, kcpOnly []string
	// elsewhere are exports that are not followed, as a syncer seems to copy their objects to other service clusters.
	elsewhere []string
	// disabled and related are as in syncer.Resource.
	disabled, related []string
	// unexported are service clusters that publish something, while no syncer's export has been found.
	unexported []string
	// secrets and tooManyFilters are resources.
	secrets, tooManyFilters []string
}

// emitNotes tells what a plan leaves unmeasured.
func (w *Watcher) emitNotes(s subjects) {
	var kinds []string
	for _, watched := range w.syncers {
		kinds = append(kinds, watched.PublicationKind())
	}
	publication := strings.Join(kinds, " or ")
	w.note(event.Note{Key: "unbound"}, s.unbound, "no workspace is bound to %s yet")
	w.note(event.Note{Key: "unexported", Gap: true}, s.unexported, "no export was found for the "+publication+"s in %s; name it with --export PATH:NAME")
	w.note(event.Note{Key: "elsewhere"}, s.elsewhere, "%s is not followed: an object has a syncer's finalizer, and no service cluster given publishes it; name it with --export")
	w.note(event.Note{Key: "disabled"}, s.disabled, "synchronization is disabled in the "+publication+" %s, so changes wait")
	w.note(event.Note{Key: "related"}, s.related, "related resources are not timed, and may be stuck unseen: %s")
	w.note(event.Note{Key: "secrets"}, s.secrets, "%s are Secrets, which are never read, and so are not measured")
	w.note(event.Note{Key: "filters", Gap: true}, s.tooManyFilters,
		"%s has more than "+strconv.Itoa(syncer.MostFilters)+" filtered "+publication+"s, and only the first are applied; give fewer --service-context")
	kcpOnly := "only kcp's side of %s is seen, as no service cluster given publishes it; check --service-context"
	if len(w.Services) == 0 {
		kcpOnly = "only kcp's side of %s is seen; add --service-context NAME to get down and up"
	}
	w.note(event.Note{Key: "alone"}, s.kcpOnly, kcpOnly)
}

// note emits a note with some names in place of the %s in text, or takes it back if there are none.
func (w *Watcher) note(note event.Note, names []string, text string) {
	note.Area = event.AreaSync
	if len(names) > 0 {
		note.Text = fmt.Sprintf(text, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
	}
	if w.notes[note.Key] != note.Text {
		w.notes[note.Key] = note.Text
		w.Emit(note)
	}
}
