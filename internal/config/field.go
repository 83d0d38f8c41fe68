package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/text"
)

const (
	// maxMistakes is how many mistakes are reported for one file.
	maxMistakes = 20
	// A message can quote the file, so it and its key are cut to these lengths.
	maxMessageLength = 500
	maxKeyLength     = 100
)

// A decoder has what all the fields of one file share.
type decoder struct {
	// file is the name that starts each message.
	file string
	// builtIn has the checks whose names a suggestion may use.
	builtIn []builtInCheck
	// mistakes are in the order in which they were found.
	mistakes []error
	// blankModeLine is the line of a key "mode" that has no value, or 0.
	blankModeLine int
	// blankKeys are the other keys that have no value.
	blankKeys []field
	// root is the file's top section.
	root *yaml.Node
	// keyByPlace has the full key of each value that comes from a profile.
	keyByPlace map[place]string
	// overruledValues are values in "checks" that a profile has set again in a custom check's entry.
	overruledValues map[*yaml.Node]bool
	// goodPatterns has the kernel log patterns that have been found valid, which is costly.
	goodPatterns map[string]bool
}

// hasEnoughMistakes reports whether no further mistake would be reported. The
// rest of the file is then not worth decoding.
func (d *decoder) hasEnoughMistakes() bool {
	return len(d.mistakes) >= maxMistakes
}

// A field is one value in the file. Its methods record a mistake and carry on,
// so that one reading reports all the mistakes.
type field struct {
	*decoder
	// key leads to the value, as in "disk.paths[0].maxStatus". The root has none.
	key string
	// node is the value.
	node *yaml.Node
}

// isNull reports whether a node has no value. A "!" with nothing after it has none either.
func isNull(node *yaml.Node) bool {
	isOnlyTag := node.Tag == bareTag && node.Value == "" && node.Style == 0
	return node.Kind == yaml.ScalarNode && (node.Tag == "!!null" || isOnlyTag)
}

// isEmpty reports whether the value is an empty string, list or section.
func (f field) isEmpty() bool {
	return f.node.Value == "" && len(f.node.Content) == 0
}

// fail records a mistake at the field's line and key.
func (f field) fail(format string, args ...any) {
	if f.hasEnoughMistakes() {
		return
	}
	f.mistakes = append(f.mistakes, errors.New(f.withPlace(fmt.Sprintf(format, args...))))
}

// withPlace puts the file's name, and the field's line and key, before a message.
func (f field) withPlace(message string) string {
	message = text.Cut(message, maxMessageLength)
	if key := cmp.Or(f.keyByPlace[placeOf(f.node)], f.key); key != "" {
		message = text.Cut(key, maxKeyLength) + ": " + message
	}
	return fmt.Sprintf("%s:%d: %s", f.file, f.node.Line, text.Plain(message))
}

// fieldAt returns the field for another node of the same file. It follows an alias.
func (f field) fieldAt(key string, node *yaml.Node) field {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return field{
		decoder: f.decoder,
		key:     strings.TrimPrefix(key, "."),
		node:    node,
	}
}

// An entry is one "key: value" of a mapping.
type entry struct {
	// keyNode is the key as it was typed.
	keyNode *yaml.Node
	// key is where a mistake in the key is reported.
	key field
	// value is the key's value.
	value field
}

// entries returns the entries of a mapping, in the file's order.
func (f field) entries() []entry {
	var entries []entry
	for pair := range slices.Chunk(f.node.Content, 2) {
		dottedKey := f.key + "." + pair[0].Value
		entries = append(entries, entry{
			keyNode: pair[0],
			key:     f.fieldAt(dottedKey, pair[0]),
			value:   f.fieldAt(dottedKey, pair[1]),
		})
	}
	return entries
}

// decodeSection calls the decoder of each key in a mapping. A key with no value
// keeps its default.
func (f field) decodeSection(known keySpecs) {
	f.decodeSectionOf("key", known)
}

// decodeSectionOf is decodeSection with the noun that its messages use for a
// key, such as "check".
func (f field) decodeSectionOf(noun string, known keySpecs) {
	if f.node.Kind != yaml.MappingNode {
		choices := strings.Join(known.names(), ", ")
		f.fail("expected a section with %ss such as %s; put each on its own line as \"key: value\"", noun, choices)
		return
	}

	lineByKey := map[string]int{}
	var merged []*yaml.Node
	for _, e := range f.entries() {
		if f.hasEnoughMistakes() {
			return
		}
		name := e.keyNode.Value
		if firstLine, duplicate := lineByKey[name]; duplicate {
			e.key.fail("duplicate key, first set on line %d; keep one of the two", firstLine)
			continue
		}
		lineByKey[name] = e.keyNode.Line
		spec, isKnown := known[name]
		switch {
		case e.keyNode.Tag == "!!merge":
			merged = e.value.listNodes()
		case !isKnown:
			e.key.fail("unknown %s; %s", noun, f.suggest(name, known.names()))
		case !isNull(e.value.node):
			spec.value.decode(e.value)
		case name == "mode":
			f.blankModeLine = e.keyNode.Line
		default:
			f.blankKeys = append(f.blankKeys, e.key)
		}
	}
	if len(merged) > 0 {
		f.decodeMerged(noun, known, merged, lineByKey)
	}
}

// decodeMerged decodes the sections that a "<<" key brings in. It skips each key
// that the section itself, or an earlier merged one, has set in lineByKey.
func (f field) decodeMerged(noun string, known keySpecs, merged []*yaml.Node, lineByKey map[string]int) {
	unlessSet := keySpecs{}
	for name, spec := range known {
		unlessSet[name] = spec.withDecoder(func(value field) {
			if _, set := lineByKey[name]; set {
				return
			}
			lineByKey[name] = value.node.Line
			spec.value.decode(value)
		})
	}
	for _, node := range merged {
		if f.hasEnoughMistakes() {
			return
		}
		f.fieldAt(f.key, node).decodeSectionOf(noun, unlessSet)
	}
}

// listNodes returns the items of a list. A single value stands for a list of one.
func (f field) listNodes() []*yaml.Node {
	if f.node.Kind == yaml.SequenceNode {
		return f.node.Content
	}
	return []*yaml.Node{f.node}
}

// decodeList calls decode for each item of a list that has a value. A single
// value stands for a list of one.
func (f field) decodeList(decode func(field)) {
	if f.node.Kind != yaml.SequenceNode {
		decode(f)
		return
	}
	for i, node := range f.node.Content {
		if f.hasEnoughMistakes() {
			return
		}
		item := f.fieldAt(fmt.Sprintf("%s[%d]", f.key, i), node)
		if !isNull(item.node) {
			decode(item)
		}
	}
}
