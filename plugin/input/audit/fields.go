package audit

import "github.com/tidwall/gjson"

// fields are the top-level members of an Event or an EventList that are read. Bodies are skipped, and never searched.
type fields struct {
	auditID, stage, requestURI, verb, userAgent, received, staged string
	// These are JSON.
	user, impersonatedUser, objectRef, responseStatus, annotations, items string
}

// fieldsOf reads a JSON object in one pass. whole is false if it is cut or damaged.
func fieldsOf(object string) (f fields, whole bool) {
	// An API server writes nothing but a comma between members. Checking that saves a pass to validate the object.
	end, isCompact := 0, true
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		isCompact = isCompact && (end == 0 || end < len(object) && object[end] == ',')
		end += len(",") + len(key.Raw) + len(":") + len(value.Raw)
		switch key.Str {
		case "auditID":
			f.auditID = value.Str
		case "stage":
			f.stage = value.Str
		case "requestURI":
			f.requestURI = value.Str
		case "verb":
			f.verb = value.Str
		case "userAgent":
			f.userAgent = value.Str
		case "requestReceivedTimestamp":
			f.received = value.Str
		case "stageTimestamp":
			f.staged = value.Str
		case "user":
			f.user = value.Raw
		case "impersonatedUser":
			f.impersonatedUser = value.Raw
		case "objectRef":
			f.objectRef = value.Raw
		case "responseStatus":
			f.responseStatus = value.Raw
		case "annotations":
			f.annotations = value.Raw
		case "items":
			f.items = value.Raw
		}
		return true
	})
	return f, isCompact && end == len(object)-1 && object[end] == '}' || gjson.Valid(object)
}

// workspace returns the logical cluster and its path. Either may be empty.
func (f *fields) workspace() (cluster, path string) {
	gjson.Parse(f.annotations).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "kcp.io/cluster":
			cluster = value.Str
		case "kcp.io/path":
			path = value.Str
		}
		return cluster == "" || path == ""
	})
	return cluster, path
}
