package kmsg

import (
	"fmt"
	"strconv"
	"time"
)

// A Rule picks out one kind of kernel line. The first rule that matches wins.
type Rule struct {
	// Kind is the name under which a check asks for the matching lines.
	Kind string
	// Pattern must match from the start of the record, because workloads choose
	// the process and file names that the kernel prints further on. The group
	// "device" says what the line is about, and "count" how many events it tells of.
	// "code", after "device", splits a device's lines into a series for each code.
	Pattern string
	// Mutes is a kind whose lines in the next second belong to this one, and
	// are dropped. Unmutes ends that early.
	Mutes, Unmutes string
}

// muteFor bounds a mute, since rate limiting may swallow the line that ends it.
const muteFor = time.Second

type matcher struct {
	Rule
	pattern
}

func compile(rules []Rule) ([]matcher, error) {
	matchers := make([]matcher, len(rules))
	for i, rule := range rules {
		p, err := compilePattern(rule.Pattern)
		if err != nil {
			return nil, fmt.Errorf("kernel log rule %s: %w", rule.Kind, err)
		}
		matchers[i] = matcher{rule, p}
	}
	return matchers, nil
}

func (m *matcher) match(text []byte) (device string, count int64, ok bool) {
	if !m.possible(text) {
		return "", 0, false
	}
	groups := m.re.FindSubmatch(text)
	if groups == nil {
		return "", 0, false
	}
	count = 1
	for i, name := range m.re.SubexpNames() {
		switch {
		case len(groups[i]) == 0:
		case name == "device":
			device = string(groups[i])
		case name == "code":
			device += " " + string(groups[i])
		case name == "count":
			count, _ = strconv.ParseInt(string(groups[i]), 10, 32) // too large gives the largest
		}
	}
	return device, count, true
}
