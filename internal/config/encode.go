package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/units"
)

// encode writes a tree of nodes as YAML, indented by two spaces.
func encode(root *yaml.Node) string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(root)
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		// No value can cause this: the encoder takes any text in a node with no
		// tag, and a write to a strings.Builder does not fail.
		panic(fmt.Sprintf("encode the configuration: %v", err))
	}
	return out.String()
}

// A mapping is a YAML node that keeps its keys in the order in which they were added.
type mapping struct {
	*yaml.Node
}

func newMapping() mapping {
	return mapping{Node: &yaml.Node{Kind: yaml.MappingNode}}
}

// newOneLineMapping returns a mapping that is printed as {key: value, key: value}.
func newOneLineMapping() mapping {
	m := newMapping()
	m.Style = yaml.FlowStyle
	return m
}

func (m mapping) add(key string, value *yaml.Node) {
	m.Content = append(m.Content, plainNode(key), value)
}

// plainNode returns a value that is printed with no quotes, where YAML's syntax allows.
func plainNode(value string) *yaml.Node {
	return &yaml.Node{
		Kind:  yaml.ScalarNode,
		Value: value,
	}
}

// quotedNode returns a value that is printed in double quotes. It is for text
// that the operator chose, which could otherwise be read back as null.
func quotedNode(value string) *yaml.Node {
	node := plainNode(value)
	node.Style = yaml.DoubleQuotedStyle
	return node
}

// quotedListNode returns a list that is printed as ["a", "b"].
func quotedListNode(values []string) *yaml.Node {
	list := &yaml.Node{
		Kind:  yaml.SequenceNode,
		Style: yaml.FlowStyle,
	}
	for _, value := range values {
		list.Content = append(list.Content, quotedNode(value))
	}
	return list
}

func boolNode(value bool) *yaml.Node {
	return plainNode(strconv.FormatBool(value))
}

func countNode(value int64) *yaml.Node {
	return plainNode(strconv.FormatInt(value, 10))
}

func durationNode(value time.Duration) *yaml.Node {
	return plainNode(units.FormatDuration(value))
}

// durationOrNeverNode prints endless as "never".
func durationOrNeverNode(value, endless time.Duration) *yaml.Node {
	if value == endless {
		return plainNode(never)
	}
	return durationNode(value)
}

// daysNode returns a duration that is printed as 7d and not as 168h, if it is whole days.
func daysNode(value time.Duration) *yaml.Node {
	const day = 24 * time.Hour
	if value%day != 0 {
		return durationNode(value)
	}
	return plainNode(strconv.FormatInt(int64(value/day), 10) + "d")
}
