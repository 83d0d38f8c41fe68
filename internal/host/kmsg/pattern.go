package kmsg

import (
	"bytes"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A pattern is a regular expression that is anchored at the record's start.
type pattern struct {
	re *regexp.Regexp
	// needs is what every match contains. Looking for that is far cheaper than
	// running the expression, and rules out nearly every line.
	needs []oneOf
}

// oneOf is words of which a text must contain at least one.
type oneOf [][]byte

// CheckPattern says what keeps an operator's pattern from being searched for.
func CheckPattern(source string) error {
	p, err := compilePattern(source)
	if err == nil && p.re.MatchString("") && p.re.MatchString("\x00") {
		return errors.New("it matches every line")
	}
	return err
}

func compilePattern(source string) (pattern, error) {
	// By itself first, or "a)|(b" would get out of the anchor.
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return pattern{}, err
	}
	re, err := regexp.Compile(`^(?:` + source + `)`)
	if err != nil {
		return pattern{}, err
	}
	needs := needed(tree)
	slices.SortStableFunc(needs, func(a, b oneOf) int { return b.rarity() - a.rarity() })
	return pattern{re, needs}, nil
}

// possible is false only for a text that does not match.
func (p *pattern) possible(text []byte) bool {
	for _, words := range p.needs {
		if !slices.ContainsFunc(words, func(word []byte) bool { return bytes.Contains(text, word) }) {
			return false
		}
	}
	return true
}

func needed(re *syntax.Regexp) []oneOf {
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any byte that is not UTF-8.
		if word := []byte(string(re.Rune)); re.Flags&syntax.FoldCase == 0 && !bytes.ContainsRune(word, utf8.RuneError) {
			return []oneOf{{word}}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return needed(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return needed(re.Sub[0])
		}
	case syntax.OpConcat:
		var all []oneOf
		for _, part := range re.Sub {
			all = append(all, needed(part)...)
		}
		return all
	case syntax.OpAlternate:
		var either oneOf
		for _, branch := range re.Sub {
			needs := needed(branch)
			if len(needs) == 0 {
				return nil
			}
			either = append(either, slices.MaxFunc(needs, func(a, b oneOf) int { return a.rarity() - b.rarity() })...)
		}
		return []oneOf{either}
	}
	return nil
}

// rarity guesses how well the words rule a line out for the time that they take.
func (words oneOf) rarity() int {
	shortest := slices.MinFunc(words, func(a, b []byte) int { return len(a) - len(b) })
	return 100 * min(len(shortest), 6) / len(words)
}
