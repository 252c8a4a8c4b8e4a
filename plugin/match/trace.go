package match

// trace logs a step of a change with its cause, if the configuration asks for that.
func (p pair) trace(step string, c *change, why string) {
	if p.m.Trace == nil {
		return
	}
	p.m.Trace("change "+step, "why", why, "op", c.op, "resource", p.m.Resource, "cluster", p.o.cluster, "name", p.o.name,
		"service", p.service().Name, "start", c.start.latest.time().UTC())
}
