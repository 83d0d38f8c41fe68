package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/units"
)

const (
	maxMistakes = 20
	// maxMerges stops merge keys that expand without end.
	maxMerges = 10000
)

type decoder struct {
	file     string
	mistakes []error
	merges   int
}

// A field is a value in the file, and the dotted key that leads to it.
type field struct {
	*decoder
	key  string
	node *yaml.Node
}

// keys says what to do with each key that a section may have.
type keys map[string]func(field)

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func (f field) fail(format string, args ...any) {
	if len(f.mistakes) >= maxMistakes {
		return
	}
	what := text.Cut(fmt.Sprintf(format, args...), 500)
	if f.key != "" {
		what = text.Cut(f.key, 100) + ": " + what
	}
	f.mistakes = append(f.mistakes, fmt.Errorf("%s:%d: %s", f.file, f.node.Line, text.Plain(what)))
}

func (f field) at(key string, node *yaml.Node) field {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return field{f.decoder, strings.TrimPrefix(key, "."), node}
}

// section decodes a mapping. A key with no value keeps its default.
func (f field) section(noun string, known keys) {
	if f.node.Kind != yaml.MappingNode {
		f.fail("expected a section with %ss such as %s; put each on its own line as \"key: value\"", noun, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		return
	}
	seen := map[string]int{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(f.node.Content, 2) {
		name := pair[0].Value
		key, value := f.at(f.key+"."+name, pair[0]), f.at(f.key+"."+name, pair[1])
		line, duplicate := seen[name]
		switch {
		case duplicate:
			key.fail("duplicate key, first set on line %d; keep one of the two", line)
		case pair[0].Tag == "!!merge" && value.node.Kind == yaml.SequenceNode:
			merged = value.node.Content
		case pair[0].Tag == "!!merge":
			merged = []*yaml.Node{value.node}
		case known[name] == nil:
			key.fail("unknown %s; %s", noun, suggest(name, slices.Sorted(maps.Keys(known))))
		case !isNull(value.node):
			known[name](value)
		}
		seen[name] = pair[0].Line
	}

	if len(merged) == 0 {
		return
	}
	// What "<<" brings in yields to the section's own keys and to earlier merges.
	rest := keys{}
	for name, decode := range known {
		rest[name] = func(value field) {
			if _, set := seen[name]; !set {
				seen[name] = value.node.Line
				decode(value)
			}
		}
	}
	for _, node := range merged {
		if f.merges++; f.merges > maxMerges {
			f.fail("too many merges; does an anchor refer to itself?")
			return
		}
		f.at(f.key, node).section(noun, rest)
	}
}

// items decodes a list. One value stands for a list of one.
func (f field) items(decode func(field)) {
	if f.node.Kind != yaml.SequenceNode {
		decode(f)
		return
	}
	for i, node := range f.node.Content {
		if item := f.at(fmt.Sprintf("%s[%d]", f.key, i), node); !isNull(item.node) {
			decode(item)
		}
	}
}

func (f field) scalar() (string, bool) {
	if f.node.Kind != yaml.ScalarNode {
		f.fail("expected a single value, not a list or a section")
		return "", false
	}
	return strings.TrimSpace(f.node.Value), true
}

func (f field) oneOf(choices ...string) (string, bool) {
	typed, ok := f.scalar()
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, typed) }); i >= 0 {
		return choices[i], true
	}
	if ok {
		f.fail("%q is not a choice; %s", typed, suggest(typed, choices))
	}
	return "", false
}

func (f field) value(kind units.Kind) (units.Value, bool) {
	typed, ok := f.scalar()
	if !ok {
		return units.Value{}, false
	}
	v, err := units.Parse(kind, typed)
	if err != nil {
		f.fail("%v", err)
	}
	return v, err == nil
}

func boolean(into *bool) func(field) {
	return func(f field) {
		switch typed, ok := f.scalar(); strings.ToLower(typed) {
		case "true", "yes", "on":
			*into = true
		case "false", "no", "off":
			*into = false
		default:
			if ok {
				f.fail("%q is neither true nor false", typed)
			}
		}
	}
}

// suggest names the closest choice, or else all of them.
func suggest(typed string, choices []string) string {
	if home, ok := homes()[typed]; ok && !slices.Contains(choices, typed) {
		return "it belongs under " + home
	}
	typed = strings.ToLower(text.Cut(typed, 100))
	best, closest := "", 2+len(typed)/5
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(typed, strings.ToLower(choice)); distance <= closest {
			best, closest = choice, distance-1
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "choose from " + strings.Join(choices, ", ")
}
