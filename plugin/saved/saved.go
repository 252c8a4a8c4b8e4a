// Package saved reads and writes the file in which `doctor --save` keeps flags for each kcp.
package saved

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const heading = "The default flags of `kubectl kcp-metrics`, for each kcp's server. Edit them here, or with `doctor --save`."

// Flag is a flag's name without the dashes, and its values.
type Flag struct {
	Name   string
	Values []string
	// Line is where the file has it.
	Line int
}

// File is the file, with its comments.
type File struct {
	Path     string
	document yaml.Node
}

// Read reads the file at a path, which need not exist. names are the flags that it may hold.
func Read(path string, names []string) (*File, error) {
	f := &File{Path: path}
	text, err := os.ReadFile(path) //nolint:gosec // it is the user's own
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the saved flags: %w", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&f.document); {
	case errors.Is(err, io.EOF), err == nil && f.servers().Tag == "!!null":
		f.document = yaml.Node{Kind: yaml.DocumentNode, HeadComment: heading, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		return f, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if second := (yaml.Node{}); !errors.Is(decoder.Decode(&second), io.EOF) {
		return nil, fmt.Errorf("%s holds more than one YAML document; remove the ---", path)
	}
	return f, f.check(names)
}

func (f *File) servers() *yaml.Node { return f.document.Content[0] }

// Errorf returns an error about a line of the file.
func (f *File) Errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %s", f.Path, line, fmt.Sprintf(format, args...))
}

func (f *File) check(names []string) error {
	return f.eachEntry(f.servers(), "a server's URL and a colon", func(server, flags *yaml.Node) error {
		if !strings.Contains(server.Value, "://") {
			return f.Errorf(server.Line, "%q is not the URL of a server; indent flags below one", server.Value)
		}
		return f.eachEntry(flags, "a flag's name, a colon and its values", func(name, value *yaml.Node) error {
			if !slices.Contains(names, name.Value) {
				return f.Errorf(name.Line, "there is no key %q; use one of %s", name.Value, strings.Join(names, ", "))
			}
			if slices.ContainsFunc(valuesOf(value), func(v *yaml.Node) bool { return v.Kind != yaml.ScalarNode || v.Value == "" }) {
				return f.Errorf(name.Line, "%s takes a value as the flag does, or a list of them", name.Value)
			}
			return nil
		})
	})
}

// eachEntry checks that a node is a mapping without repeated keys, and then each of its entries.
func (f *File) eachEntry(mapping *yaml.Node, wanted string, check func(key, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode && mapping.Tag != "!!null" {
		return f.Errorf(mapping.Line, "write %s", wanted)
	}
	seen := map[string]bool{}
	for entry := range slices.Chunk(mapping.Content, 2) {
		key := strings.TrimSuffix(entry[0].Value, "/")
		if seen[key] {
			return f.Errorf(entry[0].Line, "%s is there twice", key)
		}
		seen[key] = true
		if err := check(entry[0], entry[1]); err != nil {
			return err
		}
	}
	return nil
}

func valuesOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// find returns the index of a key in a mapping's content, or -1. Its value is the next.
func find(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if strings.TrimSuffix(mapping.Content[i].Value, "/") == key {
			return i
		}
	}
	return -1
}

// Flags returns those that are saved for a server.
func (f *File) Flags(server string) (flags []Flag) {
	i := find(f.servers(), server)
	if i < 0 {
		return nil
	}
	for entry := range slices.Chunk(f.servers().Content[i+1].Content, 2) {
		flag := Flag{Name: entry[0].Value, Line: entry[0].Line}
		for _, value := range valuesOf(entry[1]) {
			flag.Values = append(flag.Values, value.Value)
		}
		flags = append(flags, flag)
	}
	return flags
}

// Forget removes a server's flags.
func (f *File) Forget(server string) {
	if i := find(f.servers(), server); i >= 0 {
		f.servers().Content = slices.Delete(f.servers().Content, i, i+2)
	}
}

// Set gives a server a flag, in place of one of that name.
func (f *File) Set(server string, flag Flag) {
	flags := valueAt(f.servers(), server)
	flags.Kind, flags.Tag = yaml.MappingNode, ""
	value := valueAt(flags, flag.Name)
	*value = yaml.Node{Kind: yaml.SequenceNode}
	for _, text := range flag.Values {
		value.Content = append(value.Content, scalar(text))
	}
	if len(value.Content) == 1 {
		*value = *value.Content[0]
	}
}

// valueAt returns the value of a key in a mapping, which gets the key if it lacks it.
func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	mapping.Style = 0 // an empty one is written in braces, and should not stay so
	if find(mapping, key) < 0 {
		mapping.Content = append(mapping.Content, scalar(key), &yaml.Node{})
	}
	return mapping.Content[find(mapping, key)+1]
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// Write saves the file. Only its owner may read it, as a target's URL may hold a password.
func (f *File) Write() error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&f.document), os.MkdirAll(filepath.Dir(f.Path), 0o700))
	if err == nil {
		err = os.WriteFile(f.Path, text.Bytes(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot save the flags: %w", err)
	}
	return nil
}
