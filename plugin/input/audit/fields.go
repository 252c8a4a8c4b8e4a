package audit

import "github.com/go-json-experiment/json/jsontext"

// fields are the top-level members of an Event or an EventList that are read. Bodies are skipped, and never searched.
type fields struct {
	auditID, stage, verb, userAgent, received, staged string
	// These are JSON.
	requestURI, user, impersonatedUser, objectRef, responseStatus, annotations, items string
}

// fieldsOf reads a JSON object. whole is false if it is cut or damaged.
func fieldsOf(object string) (f fields, whole bool) {
	f, whole = fieldsOfCompact(object)
	if whole {
		return f, true
	}
	compact := jsontext.Value(object)
	if compact.Compact() != nil {
		return fields{}, false
	}
	f, _ = fieldsOfCompact(string(compact))
	return f, true
}

// fieldsOfCompact reads an object without blanks, as an API server writes it.
func fieldsOfCompact(object string) (f fields, whole bool) {
	whole = eachMember(object, func(key, value string) bool {
		switch key {
		case "auditID":
			f.auditID = stringOf(value)
		case "stage":
			f.stage = stringOf(value)
		case "requestURI":
			f.requestURI = value
		case "verb":
			f.verb = stringOf(value)
		case "userAgent":
			f.userAgent = stringOf(value)
		case "requestReceivedTimestamp":
			f.received = stringOf(value)
		case "stageTimestamp":
			f.staged = stringOf(value)
		case "user":
			f.user = value
		case "impersonatedUser":
			f.impersonatedUser = value
		case "objectRef":
			f.objectRef = value
		case "responseStatus":
			f.responseStatus = value
		case "annotations":
			f.annotations = value
		case "items":
			f.items = value
		}
		return true
	})
	return f, whole
}

// workspace returns the logical cluster and its path. Either may be empty.
func (f *fields) workspace() (cluster, path string) {
	eachMember(f.annotations, func(key, value string) bool {
		switch key {
		case "kcp.io/cluster":
			cluster = stringOf(value)
		case "kcp.io/path":
			path = stringOf(value)
		}
		return cluster == "" || path == ""
	})
	return cluster, path
}
