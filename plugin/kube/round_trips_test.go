package kube

import (
	"testing"
	"time"
)

const ms = time.Millisecond

// probed returns a link that has answered a probe every 100 ms, each in one of some times in turn, and when the last was sent.
func probed(count int, trips ...time.Duration) (*roundTrips, time.Time) {
	r, sent := &roundTrips{}, time.Unix(1e9, 0)
	for i := range count {
		sent = sent.Add(100 * ms)
		r.add(sent, sent.Add(trips[i%len(trips)]))
	}
	return r, sent
}

func TestTheUsualRoundTripAndItsJitter(t *testing.T) {
	r, sent := probed(60, 170*ms, 190*ms, 230*ms)
	if got, want := r.status(sent.Add(300*ms)), (linkStatus{roundTrip: 190 * ms, jitter: 40 * ms}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAFirstProbeBehindAListIsNotUsual(t *testing.T) {
	if r, _ := probed(3, 900*ms, 800*ms, 10*ms); r.usual != 10*ms {
		t.Errorf("usual is %s", r.usual)
	}
}

func TestNoEventPassesAsTimelyThatIsOver250msLate(t *testing.T) {
	r, clearAt := probed(20, 200*ms)
	// An event that left just after the last probe was answered is due a round trip after that probe was sent.
	due := clearAt.Add(200 * ms)
	if held := r.status(due.Add(200 * ms)).heldSince; !held.IsZero() {
		t.Errorf("held since %s between two probes", held)
	}
	if held := r.status(due.Add(250 * ms)).heldSince; !held.Equal(clearAt) {
		t.Errorf("held since %s, want %s", held, clearAt)
	}
	// The link opens again after 10 s, and what it held is still being read when a timely answer comes.
	back := clearAt.Add(10 * time.Second)
	r.add(clearAt.Add(100*ms), back)
	r.add(back, back.Add(200*ms))
	if held := r.status(back.Add(250 * ms)).heldSince; !held.Equal(clearAt) || r.usual != 200*ms {
		t.Errorf("just after: held since %s, usual %s", held, r.usual)
	}
	if held := r.status(back.Add(310 * ms)).heldSince; !held.IsZero() {
		t.Errorf("later: held since %s", held)
	}
}

func TestASlowerRouteBecomesUsual(t *testing.T) {
	r, sent := probed(20, 10*ms)
	for i := range 620 {
		sent = sent.Add(100 * ms)
		r.add(sent, sent.Add(400*ms))
		if i == 500 && r.usual != 10*ms {
			t.Fatalf("after 50 s, usual is %s", r.usual)
		}
	}
	if got := r.status(sent.Add(400 * ms)); got != (linkStatus{roundTrip: 400 * ms}) {
		t.Errorf("after a minute: %+v", got)
	}
}
