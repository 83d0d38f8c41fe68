package kmsg

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/taintd/taintd/probes"
)

// A Rule picks out one kind of kernel line. The first rule that matches wins.
type Rule struct {
	// Kind is the name under which a check asks for the matching lines.
	Kind string
	// Pattern must match from the start of the record, because workloads choose
	// the process and file names that the kernel prints further on. It may have
	// these named groups:
	//
	//   - "device" says what the line is about.
	//   - "code", after "device", splits a device's lines into a series for each code.
	//   - "count" says how many events the line tells of.
	Pattern string
	// Mutes names another kind. Its lines after a match are part of the same kernel
	// report, and are dropped until none has come for muteDuration.
	Mutes string
	// Unmutes names a kind whose mute is ended early by a match.
	Unmutes string
	// NewDecoder, if set, builds the Decoder that is given the matching lines. Its
	// reports then say which series they belong to, and only Pattern is used.
	NewDecoder func() Decoder
}

// muteDuration is how long a mute lasts after its latest line, since the kernel's rate
// limiting may drop the line that ends it. It is the interval of that rate limiting.
const muteDuration = 5 * time.Second

// A matcher is a Rule with its pattern compiled.
type matcher struct {
	Rule
	compiled pattern
	// decoder is nil unless the rule has NewDecoder.
	decoder Decoder
	// lastKey and lastEvent are what became of the decoder's latest report.
	lastKey   seriesKey
	lastEvent probes.Event
}

func compileRules(rules []Rule) ([]matcher, error) {
	matchers := make([]matcher, len(rules))
	for i, rule := range rules {
		compiled, err := compileOnce(rule.Pattern)
		if err != nil {
			return nil, fmt.Errorf("kernel log rule %s: %w", rule.Kind, err)
		}
		matchers[i] = matcher{Rule: rule, compiled: compiled}
		if rule.NewDecoder != nil {
			matchers[i].decoder = rule.NewDecoder()
		}
	}
	return matchers, nil
}

// compiledRules has the pattern of each rule, by its source. A capture and its replay
// make several Logs with the same rules, and compiling them is most of that work.
var compiledRules struct {
	sync.Mutex
	bySource map[string]pattern
}

// compileOnce returns a pattern that Logs share. A pattern is never changed.
func compileOnce(source string) (pattern, error) {
	compiledRules.Lock()
	defer compiledRules.Unlock()
	if compiled, found := compiledRules.bySource[source]; found {
		return compiled, nil
	}
	compiled, err := compilePattern(source)
	if err != nil {
		return pattern{}, err
	}
	if compiledRules.bySource == nil {
		compiledRules.bySource = map[string]pattern{}
	}
	compiledRules.bySource[source] = compiled
	return compiled, nil
}

// match returns what the named groups of the rule's pattern find in a record's text.
func (m *matcher) match(text []byte) (device string, count int64, ok bool) {
	if !m.compiled.mayMatch(text) {
		return "", 0, false
	}
	groups := m.compiled.re().FindSubmatch(text)
	if groups == nil {
		return "", 0, false
	}
	count = 1
	for i, name := range m.compiled.re().SubexpNames() {
		value := groups[i]
		if len(value) == 0 {
			continue
		}
		switch name {
		case "device":
			device = string(value)
		case "code":
			device += " " + string(value)
		case "count":
			// For a number that is too large, ParseInt returns the largest that fits.
			count, _ = strconv.ParseInt(string(value), 10, 32)
		}
	}
	return device, count, true
}
