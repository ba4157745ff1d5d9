package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v3"
)

// The parsers here keep each scalar as typed and each key with its case and
// line, which viper's own readers do not. Their errors never quote the file,
// since the faulty line may hold a password.

// maxDepth is deeper than any valid file, and ends a YAML alias that contains itself.
const maxDepth = 6

func parseYAML(data []byte) (*node, error) {
	var doc, second yaml.Node
	dec := yaml.NewDecoder(bytes.NewReader(data))
	err := dec.Decode(&doc)
	if errors.Is(err, io.EOF) {
		return &node{shape: empty}, nil
	}
	if err == nil {
		if err = dec.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("line %d: a second YAML document: remove the --- before it", second.Line)
		}
	}
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return fromYAML(doc.Content[0], 0)
	case strings.Contains(err.Error(), "unknown anchor"):
		return nil, errors.New("a value that starts with * must be in quotes")
	}
	return nil, fmt.Errorf("not valid YAML: %s; indent with spaces, not tabs, and put a value with signs such as * or : in quotes",
		strings.TrimPrefix(err.Error(), "yaml: "))
}

func fromYAML(y *yaml.Node, depth int) (*node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("line %d: nested too deeply", y.Line)
	}
	switch y.Kind {
	case yaml.AliasNode:
		return fromYAML(y.Alias, depth+1)
	case yaml.SequenceNode:
		n := &node{shape: list}
		for _, child := range y.Content {
			item, err := fromYAML(child, depth+1)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
		return n, nil
	case yaml.MappingNode:
		return fromYAMLMap(y, depth)
	}
	if y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str" {
		return nil, fmt.Errorf("line %d: a value that starts with ! must be in quotes", y.Line)
	}
	if y.Value == "" && y.Style == 0 {
		return &node{shape: empty}, nil
	}
	if y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return &node{text: strings.TrimRight(y.Value, "\n")}, nil
	}
	return &node{text: y.Value, null: y.Tag == "!!null"}, nil
}

func fromYAMLMap(y *yaml.Node, depth int) (*node, error) {
	n := &node{shape: table}
	var merged []field
	for pair := range slices.Chunk(y.Content, 2) {
		value, err := fromYAML(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		if pair[0].Tag != "!!merge" {
			n.fields = append(n.fields, field{pair[0].Value, pair[0].Line, value})
			continue
		}
		for _, from := range append(value.items, value) {
			merged = append(merged, from.fields...)
		}
	}
	for _, f := range merged {
		if n.find(f.key) == nil {
			n.fields = append(n.fields, f)
		}
	}
	return n, nil
}

func (n *node) find(key string) *node {
	for _, f := range n.fields {
		if f.key == key {
			return f.value
		}
	}
	return nil
}

func lineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n"))
}

func parseJSON(data []byte) (*node, error) {
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, new(json.RawMessage)); errors.As(err, &syntax) {
		return nil, fmt.Errorf("line %d: not valid JSON; put text in double quotes, commas only between values, and no comments", lineAt(data, syntax.Offset))
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return fromJSON(dec, data)
}

func fromJSON(dec *json.Decoder, data []byte) (*node, error) {
	token, err := dec.Token()
	if err != nil {
		return nil, err
	}
	n := new(node)
	switch token {
	case nil:
		return &node{shape: empty}, nil
	case json.Delim('{'):
		n.shape = table
	case json.Delim('['):
		n.shape = list
	default:
		return &node{text: fmt.Sprint(token)}, nil
	}
	for dec.More() {
		item, err := fromJSON(dec, data)
		if err != nil {
			return nil, err
		}
		if n.shape == list {
			n.items = append(n.items, item)
			continue
		}
		f := field{key: item.text, line: lineAt(data, dec.InputOffset())}
		if f.value, err = fromJSON(dec, data); err != nil {
			return nil, err
		}
		n.fields = append(n.fields, f)
	}
	_, err = dec.Token()
	return n, err
}

func parseTOML(data []byte) (*node, error) {
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		var syntax *toml.DecodeError
		if !errors.As(err, &syntax) { // a key or table that is defined twice
			return nil, fmt.Errorf("not valid TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
		}
		line, _ := syntax.Position()
		return nil, fmt.Errorf(`line %d: not valid TOML; write key = "value", with quotes around text and durations`, line)
	}
	var p unstable.Parser
	p.Reset(data)
	root := &node{shape: table}
	current := root
	for p.NextExpression() {
		switch e := p.Expression(); e.Kind {
		case unstable.KeyValue:
			setTOML(descend(current, e, data), e.Value(), data)
		case unstable.Table:
			current = descend(root, e, data)
		case unstable.ArrayTable:
			return nil, errors.New("name each feed as [feeds.NAME], with single brackets")
		}
	}
	return root, p.Error()
}

// descend follows the dotted key of e from n, and makes what is missing.
func descend(n *node, e *unstable.Node, data []byte) *node {
	for keys := e.Key(); keys.Next(); {
		key := keys.Node()
		child := n.find(string(key.Data))
		if child == nil {
			child = &node{shape: table}
			n.fields = append(n.fields, field{string(key.Data), lineAt(data, int64(key.Raw.Offset)), child})
		}
		n = child
	}
	return n
}

func setTOML(n *node, value *unstable.Node, data []byte) {
	switch value.Kind {
	case unstable.Array:
		n.shape = list
		for items := value.Children(); items.Next(); {
			item := &node{shape: table}
			setTOML(item, items.Node(), data)
			n.items = append(n.items, item)
		}
	case unstable.InlineTable:
		for pairs := value.Children(); pairs.Next(); {
			setTOML(descend(n, pairs.Node(), data), pairs.Node().Value(), data)
		}
	default:
		n.shape, n.text = scalar, string(value.Data)
	}
}
