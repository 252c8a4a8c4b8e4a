package match

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"unique"
)

func randomVersion(random *rand.Rand, kinds int) version {
	v := version{
		uid: random.Uint32(), generation: random.Uint32(), resourceVersion: random.Uint32(), created: timestamp(random.Uint32()),
		exists: random.IntN(2) == 0, pickedUp: random.IntN(2) == 0, managers: []manager{},
	}
	for _, into := range []*fields{&v.down, &v.up} {
		for range 1 + random.IntN(200) {
			*into = append(*into, field{path(random.Uint32()), path(random.Uint32()), digest(random.Uint32())})
		}
	}
	for range random.IntN(5) {
		v.managers = append(v.managers, manager{unique.Make(entry{name: strconv.Itoa(random.IntN(kinds))}), timestamp(random.Uint32())})
	}
	return v
}

func TestAnObjectIsTheSameAfterItWasPutAway(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for kinds, allArePacked := range map[int]bool{mostEntries: true, 10 * mostEntries: false} {
		m, packed := New(Config{}), 0
		m.services = make([]*service, 3)
		w := m.workspace("a")
		for i := range 300 {
			o := &object{workspace: w, name: strconv.Itoa(i), origin: randomVersion(random, kinds), refusedBy: random.Uint64(), countedFor: uint8(random.IntN(4))}
			for range m.services {
				l := link{copy: randomVersion(random, kinds), copyName: string(make([]byte, random.IntN(300))), selected: random.IntN(2) == 0}
				if random.IntN(2) == 0 {
					l.copy.down = slices.Clone(o.origin.down)
				}
				o.links = append(o.links, l)
			}
			want := *o
			want.links = slices.Clone(o.links)
			w.objects[o.name] = stored{object: o}
			m.putAway(o)
			if w.objects[o.name].object == nil {
				packed++
			}
			if got := m.open(w, want.name); !reflect.DeepEqual(*got, want) {
				t.Fatalf("got %+v, want %+v", *got, want)
			}
		}
		if (packed == 300) != allArePacked {
			t.Errorf("with %d kinds of entry, %d objects were packed", kinds, packed)
		}
	}
}

// A field that packed.go does not know of would be lost.
func TestPackingKnowsEveryField(t *testing.T) {
	for kind, count := range map[reflect.Type]int{reflect.TypeFor[object](): 8, reflect.TypeFor[link](): 8, reflect.TypeFor[version](): 10, reflect.TypeFor[flow](): 2} {
		if kind.NumField() != count {
			t.Errorf("%s has %d fields, and not %d; have isAtRest check the new one, or putAway pack it", kind, kind.NumField(), count)
		}
	}
}
