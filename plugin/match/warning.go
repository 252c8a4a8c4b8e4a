package match

import "time"

// Warning is an Event by which the syncer says that passes over an origin have failed.
type Warning struct {
	// Key tells the Event from the origin's others.
	Key string
	// Cluster, Name and UID are the origin's. Name is "namespace/name" or "name".
	Cluster, Name, UID string
	// First and Last are when the first and the last of Count passes failed, in whole seconds on the syncer's clock.
	First, Last time.Time
	Count       int
}
