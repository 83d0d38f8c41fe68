package kmsg

import (
	"bytes"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode/utf8"
)

// A pattern is a regular expression that is anchored at the record's start.
type pattern struct {
	// re compiles the expression at its first call. On a healthy host few rules ever see
	// a line that passes their filter, and all of them compiled would take a megabyte.
	re func() *regexp.Regexp
	filter
}

// A filter rules out most of the texts that a pattern does not match.
type filter struct {
	// first has the bytes with which a match can start.
	first *byteSet
	// required has the words that every match contains: at least one from each
	// set. Searching for them is far cheaper than running the expression, and rules
	// out nearly every line. For `(read|write) error on \w+` the sets are
	// {" error on "} and {"read", "write"}.
	required []wordSet
}

// A wordSet is words of which a text must contain at least one.
type wordSet [][]byte

// CheckPattern says why an operator's pattern cannot be searched for, or returns nil.
func CheckPattern(source string) error {
	p, err := compilePattern(source)
	if err != nil {
		return err
	}
	// A pattern that matches an empty line, and also one that holds nothing it
	// could be meant for, matches without reading anything.
	if p.re().MatchString("") && p.re().MatchString("\x00") {
		return errors.New("it matches every line")
	}
	return nil
}

func compilePattern(source string) (pattern, error) {
	// The source is parsed by itself first, or "a)|(b" would get out of the anchor.
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return pattern{}, err
	}
	// An expression that can be parsed can also be compiled.
	anchored := `^(?:` + source + `)`
	if _, err := syntax.Parse(anchored, syntax.Perl); err != nil {
		return pattern{}, err
	}
	first, err := firstBytes(tree)
	if err != nil {
		return pattern{}, err
	}
	required := requiredWords(tree)
	// The most selective set is tried first.
	slices.SortStableFunc(required, func(a, b wordSet) int {
		return b.selectivity() - a.selectivity()
	})
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(anchored) })
	return pattern{re: re, filter: filter{first: first, required: required}}, nil
}

// mayMatch is false only for a text that does not match.
func (f *filter) mayMatch(text []byte) bool {
	if len(text) > 0 && !f.first[text[0]] {
		return false
	}
	for _, words := range f.required {
		if !words.anyIn(text) {
			return false
		}
	}
	return true
}

// shortened returns a filter that is quick whatever the pattern is, since it looks
// for a few words at most. It may rule out fewer texts.
func (f *filter) shortened() filter {
	const maxWords = 8
	short := filter{first: f.first}
	room := maxWords
	for _, words := range f.required {
		if len(words) <= room {
			short.required = append(short.required, words)
			room -= len(words)
		}
	}
	return short
}

// requiredWords returns sets of which every match of re contains a word each. It
// returns none for an expression of which nothing is certain.
func requiredWords(re *syntax.Regexp) []wordSet {
	switch re.Op {
	case syntax.OpLiteral:
		return requiredByLiteral(re)
	case syntax.OpCapture, syntax.OpPlus:
		return requiredWords(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min == 0 {
			return nil
		}
		return requiredWords(re.Sub[0])
	case syntax.OpConcat:
		var required []wordSet
		for _, part := range re.Sub {
			required = append(required, requiredWords(part)...)
		}
		return required
	case syntax.OpAlternate:
		return requiredByAlternatives(re.Sub)
	default:
		return nil
	}
}

func requiredByLiteral(literal *syntax.Regexp) []wordSet {
	word := []byte(string(literal.Rune))
	ignoresCase := literal.Flags&syntax.FoldCase != 0
	// U+FFFD also matches any byte that is not UTF-8.
	matchesOtherBytes := bytes.ContainsRune(word, utf8.RuneError)
	if ignoresCase || matchesOtherBytes {
		return nil
	}
	return []wordSet{{word}}
}

// requiredByAlternatives joins the most selective set of each branch into one set.
// If any branch requires no word, then neither does the whole.
func requiredByAlternatives(branches []*syntax.Regexp) []wordSet {
	var joined wordSet
	for _, branch := range branches {
		required := requiredWords(branch)
		if len(required) == 0 {
			return nil
		}
		best := slices.MaxFunc(required, func(a, b wordSet) int {
			return a.selectivity() - b.selectivity()
		})
		joined = append(joined, best...)
	}
	return []wordSet{joined}
}

// anyIn reports whether text contains one of the words.
func (words wordSet) anyIn(text []byte) bool {
	for _, word := range words {
		if bytes.Contains(text, word) {
			return true
		}
	}
	return false
}

// selectivity guesses how many lines the set rules out for the time that it takes.
// A long word is rare, and each word in the set costs one search.
func (words wordSet) selectivity() int {
	const (
		// A word of this length is taken to be as rare as any longer one.
		rareLength = 6
		// scale keeps the division from rounding the differences away.
		scale = 100
	)
	shortest := rareLength
	for _, word := range words {
		if len(word) < shortest {
			shortest = len(word)
		}
	}
	return scale * shortest / len(words)
}
