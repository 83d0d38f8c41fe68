package config

import (
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// YAML takes an unquoted word that starts with "!" for a tag, and leaves it out of the value.
// What is left of "! gpu" or of [test, !, -e, /bad] means the opposite of what was typed.

// bareTag is a "!" that is a word by itself.
const bareTag = "!"

// standardTags are those that YAML gives to single values.
var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!binary", "!!merge"}

// hasStrayTag reports whether YAML has taken the start of a single value for a tag, as it does with "!gpu".
func (f field) hasStrayTag() bool {
	return f.node.Kind == yaml.ScalarNode && !slices.Contains(standardTags, f.node.Tag)
}

// findStrayTag returns the first item of a list, or the single value, that has a stray tag.
func (f field) findStrayTag() (field, bool) {
	for _, node := range f.listNodes() {
		if item := f.fieldAt(f.key, node); item.hasStrayTag() {
			return item, true
		}
	}
	return field{}, false
}

// refusingTags refuses a command that has an argument with a stray tag.
func refusingTags(command valueType) valueType {
	decode := func(f field) {
		if arg, found := f.findStrayTag(); found {
			arg.fail("YAML reads %s as a tag; put the argument in quotes", arg.node.Tag)
			return
		}
		command.decode(f)
	}
	return valueType{decode, command.schema}
}

// strayTagWarnings warns of the stray tags in the commands and patterns of custom checks, also
// in profiles. Such a file must open, since an earlier release took it. It also keeps its meaning:
// with the "!" put back, an upgrade could turn a check that passes into one that taints.
func strayTagWarnings(top field) []string {
	// The warning does not quote the tag, since an argument may be secret.
	const warning = `YAML drops an unquoted word that starts with "!", so the check runs without it; put the value in quotes`
	var warnings []string
	for _, section := range append([]field{top}, top.lookUp("profiles").items()...) {
		for _, custom := range section.lookUp("custom").items() {
			for _, key := range []string{"exec", "kernelLog"} {
				value, found := custom.lookUp(key).findStrayTag()
				if found && len(warnings) < maxMistakes {
					warnings = append(warnings, value.withPlace(warning))
				}
			}
		}
	}
	return warnings
}

// restoreBareTags gives bareTag to each value that was typed as in "! gpu".
// The YAML library keeps any longer tag, and no trace of this one.
func restoreBareTags(node *yaml.Node, lines [][]rune) {
	for _, child := range node.Content {
		restoreBareTags(child, lines)
	}
	hasTag := node.Style&yaml.TaggedStyle != 0
	// A word such as "~" is null only by its tag, so it has to keep that.
	isNullWord := isNull(node) && node.Value != ""
	if node.Kind == yaml.ScalarNode && !hasTag && !isNullWord && startsWithTag(node, lines) {
		node.Tag = bareTag
	}
}

// startsWithTag reports whether the file has a "!" at the start of a node, or right after its anchor.
func startsWithTag(node *yaml.Node, lines [][]rune) bool {
	if node.Line > len(lines) || node.Column > len(lines[node.Line-1]) {
		return false
	}
	typed := lines[node.Line-1][node.Column-1:]
	if typed[0] != '&' {
		return typed[0] == '!'
	}
	afterAnchor := typed[min(len("&"+node.Anchor), len(typed)):]
	return nextCharacter(afterAnchor, lines[node.Line:]) == '!'
}

// nextCharacter returns the first character that is no space and in no comment, or 0 if there is none.
func nextCharacter(line []rune, laterLines [][]rune) rune {
	for {
		i := slices.IndexFunc(line, func(r rune) bool { return !unicode.IsSpace(r) })
		if i >= 0 && line[i] != '#' {
			return line[i]
		}
		if len(laterLines) == 0 {
			return 0
		}
		line = laterLines[0]
		laterLines = laterLines[1:]
	}
}

// splitLines returns the characters of each line, as the YAML library counts them.
func splitLines(data []byte) [][]rune {
	lineBreaks := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
	var lines [][]rune
	for line := range strings.Lines(lineBreaks.Replace(string(data))) {
		lines = append(lines, []rune(line))
	}
	return lines
}
