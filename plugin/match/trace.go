package match

// trace logs a step of a change with its cause, if the configuration asks for that.
func (p pair) trace(step string, c *change, why string) {
	if p.m.Trace == nil {
		return
	}
	p.m.Trace("change "+step, "why", why, "op", c.op, "resource", p.m.Resource, "cluster", p.o.cluster, "name", p.o.name,
		"service", p.service().Name, "start", c.start.latest.time().UTC())
}

// open adds a change to the end of a flow.
func (p pair) open(f *flow, c *change, why string) {
	p.trace("opened", c, why)
	f.open = append(f.open, c)
}

// openFirst adds a change that is older than those which were seen.
func (p pair) openFirst(f *flow, c *change, why string) {
	p.trace("opened", c, why)
	f.open = append([]*change{c}, f.open...)
}

// moveTo gives a change another state.
func (p pair) moveTo(c *change, s state, since Moment, why string) {
	p.trace(s.String(), c, why)
	c.state, c.since = s, since
}
