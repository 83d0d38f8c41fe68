package config

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/taintd/taintd/internal/units"
)

// The patterns of the schema keep to what Go and ECMAScript read alike: they have
// no flags, no look-ahead, and no classes such as \s or \p.
const (
	// spaces takes every space of Unicode. To be short, it only leaves out two ranges that
	// have none: the visible characters of ASCII, and the alphabets from Latin to Cherokee.
	spaces = "[^!-~\u00a1-\u13f4]*"

	// A value with a unit may have spaces anywhere, so they follow each of its characters.
	digit         = `([0-9]` + spaces + `)`
	zero          = `(0` + spaces + `)`
	point         = `\.` + spaces
	numberPattern = `(` + digit + `+(` + point + digit + `*)?|` + point + digit + `+)`
	zeroPattern   = `(` + zero + `+(` + point + zero + `*)?|` + point + zero + `+)`
	countPattern  = `(\+` + spaces + `)?` + digit + `+`

	domainPattern     = `[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*`
	labelValuePattern = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	labelKeyPattern   = `(` + domainPattern + `/)?` + labelValuePattern
	customNamePattern = `[A-Za-z0-9]([-A-Za-z0-9_]{0,61}[A-Za-z0-9])?`
)

// whole matches a string that is the pattern, with any spaces around it.
func whole(pattern string) string {
	return "^" + spaces + "(" + pattern + ")" + spaces + "$"
}

func either(patterns ...string) string {
	return "(" + strings.Join(patterns, "|") + ")"
}

func optional(pattern string) string {
	return "(" + pattern + ")?"
}

// anyCase matches a word in upper or lower case, with gap after each character.
func anyCase(word, gap string) string {
	var pattern strings.Builder
	for _, char := range word {
		if unicode.IsLetter(char) {
			pattern.WriteString("[" + casesOf(char) + "]")
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(char)))
		}
		pattern.WriteString(gap)
	}
	return pattern.String()
}

// casesOf returns the letters that strings.EqualFold or strings.ToLower take for this one.
func casesOf(letter rune) string {
	cases := []rune{letter}
	for other := unicode.SimpleFold(letter); other != letter; other = unicode.SimpleFold(other) {
		cases = append(cases, other)
	}
	if letter == 'i' {
		// The Turkish capital has i as its lower case, but does not fold to it.
		cases = append(cases, 'İ')
	}
	return string(cases)
}

// unitPattern matches any one of some units.
func unitPattern(names []string) string {
	var patterns []string
	for _, name := range names {
		patterns = append(patterns, anyCase(name, spaces))
	}
	return either(patterns...)
}

func durationPattern() string {
	return "(" + numberPattern + unitPattern(units.TimeUnits()) + ")+"
}

func sizePattern() string {
	return numberPattern + unitPattern(units.SizeUnits())
}

// sharePattern matches a share that is under 101%.
func sharePattern() string {
	integer := zero + "*" + either(digit+"{1,2}", "1"+spaces+zero+"{2}")
	number := either(integer+optional(point+digit+"*"), point+digit+"+")
	return number + "%" + spaces
}
