package watch

// listedInKCP takes all of a shard's objects.
func (m *matcher) listedInKCP(url string, all []sighting, at instant) {
	shard := m.shards[url]
	if shard == nil {
		return
	}
	m.relist(shard, all, at, func(o *object) bool { return o.shard == shard && o.exists },
		func(s sighting) { m.sawInKCP(url, s, moment{at, true}) })
}

// listedCopies takes all of a service cluster's copies.
func (m *matcher) listedCopies(index int, resource string, all []sighting, at instant) {
	if !m.watches(index) {
		return
	}
	m.services[index].resource = resource
	m.relist(&m.services[index].side, all, at, func(o *object) bool { return o.links[index].copy.exists },
		func(s sighting) { m.sawCopy(index, s, moment{at, true}) })
}

func (m *matcher) relist(where *side, all []sighting, at instant, wasThere func(*object) bool, saw func(sighting)) {
	where.live = false // nothing is judged by half a list
	missing := map[key]bool{}
	for k, o := range m.objects {
		if wasThere(o) {
			missing[k] = true
		}
	}
	for _, s := range all {
		delete(missing, s.key)
		saw(s)
	}
	for k := range missing {
		saw(sighting{key: k})
	}
	where.listed, where.live = true, true
	for _, o := range m.objects {
		for p := range m.pairings(o) {
			// What seemed unable to land may have done so unseen.
			p.down.doomed.late, p.up.doomed.late = p.down.doomed.at != 0, p.up.doomed.at != 0
			if !m.alone {
				p.judge(at)
			}
		}
		m.review(o, at)
	}
	m.flushCounts(at)
}

// lostShard and lostService say that nothing is seen there until it is listed again.
func (m *matcher) lostShard(url string, at instant) {
	if shard := m.shards[url]; shard != nil && shard.live {
		shard.live = false
		m.reviewAll(at)
	}
}

func (m *matcher) lostService(index int) {
	if m.watches(index) {
		m.services[index].live = false
	}
}
