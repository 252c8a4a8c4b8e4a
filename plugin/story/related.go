package story

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// This file tells of related resources. They are mostly Secrets, so it goes by the origin's annotations, and none is read.

func (c *comparison) relatedResources() (all []syncer.Related) {
	for _, p := range c.Synced.Publications {
		for _, r := range p.Related {
			if !slices.Contains(all, r) {
				all = append(all, r)
			}
		}
	}
	return all
}

func (c *comparison) arrived() map[string][]string {
	annotations := map[string]string{}
	for key, value := range c.origin().Get("metadata.annotations").Map() {
		annotations[key] = value.Str
	}
	return c.Syncer.Objects.Arrived(annotations)
}

// blockedRelated tells of each related resource whose permission claim is not accepted.
func (c *comparison) blockedRelated() (causes []string) {
	for _, r := range c.relatedResources() {
		if slices.Contains(c.Export.UnacceptedClaims, r.Resource) {
			causes = append(causes, fmt.Sprintf("the APIBinding %s has not accepted the claim of %s, which the related resource %s needs", c.Export.Binding, r.Resource, r.Identifier))
		}
	}
	return causes
}

func (c *comparison) claimAdvice() string {
	return fmt.Sprintf("accept the export's claims in spec.permissionClaims of that APIBinding; not accepted: %s", strings.Join(c.Export.UnacceptedClaims, ", "))
}

func (c *comparison) related() (entries []Entry) {
	if !c.origin().Exists() {
		return nil
	}
	arrived := c.arrived()
	for _, r := range c.relatedResources() {
		text := r.Resource + " go to the service cluster, which leaves no sign on this object"
		switch {
		case len(arrived[r.Identifier]) > 0:
			text = "arrived: " + r.Resource + " " + strings.Join(arrived[r.Identifier], ", ")
		case r.FromService:
			text = "not arrived: no " + r.Resource + " have come from the service cluster"
		}
		if slices.Contains(c.Export.UnacceptedClaims, r.Resource) {
			text += "; their claim is not accepted"
		}
		entries = append(entries, Entry{Name: r.Identifier, Text: text})
		delete(arrived, r.Identifier)
	}
	for _, identifier := range slices.Sorted(maps.Keys(arrived)) { // their publication is not in sight
		entries = append(entries, Entry{Name: identifier, Text: "arrived: " + strings.Join(arrived[identifier], ", ")})
	}
	return entries
}
