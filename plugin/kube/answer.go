package kube

import (
	"context"
	"io"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Answer is some objects of any kind, as a server sent them.
type Answer struct {
	Objects []gjson.Result
	// Skew is as Body.Skew returns it.
	Skew time.Duration
}

// Get reads the collection's object of a name.
func (c Collection) Get(ctx context.Context, name string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Endpoint.Timeout())
	defer cancel()
	in, err := c.Endpoint.Open(ctx, c.Path+"/"+url.PathEscape(name), "application/json")
	if err != nil {
		return Answer{}, err
	}
	defer in.Close()
	skew := in.Skew(time.Now())
	var raw jsontext.Value
	if err := json.UnmarshalRead(io.LimitReader(in, LargestObject), &raw); err != nil {
		return Answer{}, c.Endpoint.Failure(err)
	}
	return Answer{[]gjson.Result{gjson.ParseBytes(raw)}, skew}, nil
}

// Select lists the objects that the collection's selectors let through. It is for a few, as it keeps them whole.
func (c Collection) Select(ctx context.Context) (Answer, error) {
	var answer Answer
	_, err := c.each(ctx, url.Values{}, func(in *Body) { answer.Skew = in.Skew(time.Now()) }, func(raw []byte) error {
		answer.Objects = append(answer.Objects, gjson.ParseBytes(raw))
		return nil
	})
	return answer, err
}
