package kube

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// listBuffer is how much of a list is read at once. HTTP/2 answers each read with a write, so small ones are dear.
const listBuffer = 64 << 10

// Collection is the objects of one resource at one endpoint.
type Collection struct {
	Endpoint Endpoint
	// Path is as /apis/GROUP/VERSION/PLURAL.
	Path string
	// Labels and Fields are selectors.
	Labels, Fields string
	// Limit, if set, asks for no more objects than that. It is not for a collection that is watched.
	Limit int
}

func (c Collection) with(query url.Values) string {
	if c.Labels != "" {
		query.Set("labelSelector", c.Labels)
	}
	if c.Fields != "" {
		query.Set("fieldSelector", c.Fields)
	}
	if c.Limit > 0 {
		query.Set("limit", strconv.Itoa(c.Limit))
	}
	if len(query) == 0 {
		return c.Path
	}
	return c.Path + "?" + query.Encode()
}

// List returns a collection's objects.
func List[T any](ctx context.Context, c Collection) ([]T, error) {
	var items []T
	_, err := c.each(ctx, url.Values{}, func(*Body) {}, func(raw []byte) error { return appendDecoded(&items, raw) })
	return items, err
}

func appendDecoded[T any](items *[]T, raw []byte) error {
	var item T
	if err := json.Unmarshal(raw, &item); err != nil {
		return fmt.Errorf("unreadable object: %w", err)
	}
	*items = append(*items, item)
	return nil
}

// each streams a list, so that only one object is in memory at a time. It returns the list's resourceVersion.
func (c Collection) each(ctx context.Context, query url.Values, opened func(*Body), item func(raw []byte) error) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	in, err := c.Endpoint.Open(ctx, c.with(query), "application/json")
	if err != nil {
		return "", err
	}
	defer in.Close()
	opened(in)
	// A long list may take its time, as long as it keeps coming.
	stalled := time.AfterFunc(c.Endpoint.Timeout(), func() { cancel(context.DeadlineExceeded) })
	defer stalled.Stop()
	limited := &io.LimitedReader{R: bufio.NewReaderSize(in, listBuffer), N: LargestObject}
	version, err := readList(jsontext.NewDecoder(limited, jsontext.AllowDuplicateNames(true)), func(raw []byte) error {
		stalled.Reset(c.Endpoint.Timeout())
		limited.N = LargestObject
		return item(raw)
	})
	switch {
	case err == nil:
		return version, nil
	case limited.N <= 0:
		return "", errTooLarge
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return "", c.Endpoint.Failure(err)
}

var errTooLarge = source.Explain(fmt.Errorf("an object is larger than the limit of %d MiB; check that the server is a Kubernetes API", LargestObject>>20))

func readList(decoder *jsontext.Decoder, item func(raw []byte) error) (version string, err error) {
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return "", errors.Join(err, errors.New("not a list"))
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return "", err
		}
		name := token.String()
		if name == "items" && decoder.PeekKind() == '[' {
			if err := readItems(decoder, item); err != nil {
				return "", err
			}
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return "", err
		}
		if name == "metadata" {
			version = gjson.GetBytes(value, "resourceVersion").Str
		}
	}
	return version, nil
}

func readItems(decoder *jsontext.Decoder, item func(raw []byte) error) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		raw, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if err := item(raw); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}
