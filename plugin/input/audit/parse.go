package audit

import (
	"hash/maphash"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// stage is what an event tells of its request.
type stage uint8

const (
	// other tells only the time and the workspace, as the start of a watch does.
	other stage = iota
	// received is the start of a request that the server's timeout applies to.
	received
	// unauthenticated is a 401, which an API server logs only at ResponseStarted.
	unauthenticated
	completed
)

// entry is one audit event. It shares no memory with the text that it came from.
type entry struct {
	// Request is filled in only for a completed one. Any other has only At and Cluster.
	event.Request
	path  string
	stage stage
	// requestID is the same at each stage of a request. The auditID alone would not do: a client can choose it, and repeat it.
	requestID uint64
	// workspaceID stands for Cluster and path together. Among many workspaces, it is faster to look up than they are.
	workspaceID uint64
}

// id is the same for each copy of an event.
func (e *entry) id() uint64 {
	return maphash.Comparable(seed, [2]uint64{e.requestID, uint64(e.At.UnixMicro())})
}

var seed = maphash.MakeSeed()

// block is what some whole lines of a log hold.
type block struct {
	entries []entry
	skipped skipped
}

// skipped counts the lines that gave no event.
type skipped struct {
	// foreign lines are something else, such as the server's own log. The others may hide a request.
	foreign, damaged, tooLong int
}

// parser parses one block at a time.
type parser struct {
	// text holds the block that is being parsed.
	text []byte
	// names holds one copy of each name.
	names map[string]string
}

const (
	// mostNames bounds the names that a parser remembers, as clients can make them up.
	mostNames = 10_000
	// longestName is where a name is cut, in bytes.
	longestName = 1024
)

func (p *parser) parse(lines []string) block {
	b := block{entries: make([]entry, 0, len(lines))}
	for _, line := range lines {
		p.parseLine(&b, line)
	}
	return b
}

func (p *parser) parseLine(b *block, line string) {
	object := line
	if start := strings.Index(line, `{"`); start > 0 && line[0] != '{' && !strings.HasPrefix(line, "[{") {
		object = line[start:] // after a time, or the name of a pod or a file
	}
	var f fields
	var whole bool
	if strings.HasPrefix(object, "[{") { // as jq -cs writes
		f.items, whole = object, gjson.Valid(object)
	} else if object[0] == '{' {
		f, whole = fieldsOf(object)
	}
	switch {
	case whole && f.stage != "":
		p.parseEvent(b, &f)
	case whole && f.items != "":
		gjson.Parse(f.items).ForEach(func(_, item gjson.Result) bool {
			f, _ := fieldsOf(item.Raw)
			p.parseEvent(b, &f)
			return true
		})
	case Mentions(line), !whole && (line[0] == '{' || strings.HasSuffix(line, `"}}`)): // the latter has lost its end or its start
		b.skipped.damaged++
	default:
		b.skipped.foreign++
	}
}

// The times that an event may have, which are those that a recording can hold.
var earliest, latest = time.Unix(0, 0), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func parseTime(text string) (at time.Time, ok bool) {
	at, err := time.Parse(time.RFC3339Nano, text)
	return time.UnixMicro(at.UnixMicro()), err == nil && at.After(earliest) && at.Before(latest)
}

func (p *parser) parseEvent(b *block, f *fields) {
	at, isDated := parseTime(f.staged)
	if !isDated {
		b.skipped.damaged++
		return
	}
	start, hasStart := parseTime(f.received)
	cluster, path := f.workspace()
	requestPath, _, _ := strings.Cut(f.requestURI, "?") // tools differ in how they escape the & of a query
	e := entry{
		Request: event.Request{At: at, Cluster: copyName(cluster)}, path: copyName(path), stage: other,
		workspaceID: maphash.Comparable(seed, [2]string{cluster, path}),
		requestID:   maphash.Comparable(seed, [4]string{f.auditID, f.received, f.verb, requestPath}),
	}
	code := int(gjson.Parse(member(f.responseStatus, "code")).Int())
	switch f.stage {
	case "RequestReceived":
		if !f.isLongRunning() {
			e.stage = received
		}
	case "ResponseStarted":
		if code == http.StatusUnauthorized {
			e.stage = unauthenticated
		}
	case "ResponseComplete", "Panic":
		program, controller := splitUserAgent(f.userAgent)
		user, origin := f.client(program, controller, cluster != "")
		e.stage, e.Code, e.Origin = completed, code, origin
		e.User, e.Agent, e.Verb, e.Resource = p.name(user, "", ""), p.name(program, "", controller), p.name(f.verb, "", ""), p.name(f.resource())
		if f.verb != "watch" && hasStart && !at.Before(start) {
			e.Timed, e.Latency = true, at.Sub(start)
		}
	default:
		b.skipped.damaged++
		return
	}
	b.entries = append(b.entries, e)
}

// name returns BASE[.GROUP][/SUB] as copyName would, for the fields that have few values. Equal names share a copy.
func (p *parser) name(base, group, sub string) string {
	text := append(make([]byte, 0, 128), base...)
	if group != "" {
		text = append(append(text, '.'), group...)
	}
	if sub != "" {
		text = append(append(text, '/'), sub...)
	}
	if name, known := p.names[string(text)]; known {
		return name
	}
	if p.names == nil || len(p.names) == mostNames {
		p.names = map[string]string{}
	}
	name := copyName(string(text))
	p.names[name] = name
	return name
}

// copyName returns a part of the text as a string of its own, which a recording can hold.
func copyName(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), longestName)], "\ufffd"))
}
