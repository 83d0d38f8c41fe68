package npd

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strings"

	"github.com/taintd/taintd/internal/config"
)

// A pattern is that of a rule, taken apart.
type pattern struct {
	// body has no leading ".*" or "^", and no "$" at its end.
	body string
	tree *syntax.Regexp
	// isAnchored is true if it started with "^".
	isAnchored bool
}

func parsePattern(source string) (pattern, error) {
	if len(source) > config.MaxPatternLength {
		return pattern{}, fmt.Errorf("its pattern has more than %d bytes", config.MaxPatternLength)
	}
	whole, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return pattern{}, fmt.Errorf("its pattern is invalid: %w", err)
	}
	if spansLines(whole) {
		return pattern{}, errors.New("its pattern spans several lines, and a check sees one at a time; write a check for the line that tells most")
	}

	p := pattern{body: source}
	// With a "|", the ends of the text may belong to different branches.
	if !hasBareAlternation(source) {
		p.body, p.isAnchored = strings.CutPrefix(p.body, "^")
		if rest, found := strings.CutPrefix(p.body, anyStart); found {
			p.body = strings.TrimPrefix(rest, "?")
			p.isAnchored = false
		}
	}
	for _, anchor := range []string{`$`, `\z`} {
		// What is left of an escaped one does not parse.
		if rest, found := strings.CutSuffix(p.body, anchor); found && parses(rest) {
			p.body = rest
		}
	}

	p.tree, err = syntax.Parse(p.body, syntax.Perl)
	if err != nil {
		return pattern{}, fmt.Errorf("its pattern is invalid: %w", err)
	}
	if shortestMatch(p.tree) == 0 {
		return pattern{}, errors.New("its pattern is empty, or matches every line")
	}
	return p, nil
}

// after returns the pattern for kernelLog, with start before it. node-problem-detector
// trims each line, and appends an anchor to the pattern's text. So with a "|" only the
// last branch must reach the end of the line.
func (p pattern) after(start string) string {
	body := p.body
	if !strings.HasSuffix(body, ".*") || strings.HasSuffix(body, `\.*`) {
		body += ` *$`
	}
	if hasBareAlternation(p.body) {
		body = "(?:" + body + ")"
	}
	if p.isAnchored {
		return body
	}
	return start + body
}
