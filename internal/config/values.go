package config

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const (
	maxPathLength = 1024
	// maxWindow is the longest time over which events can be counted.
	maxWindow = 24 * time.Hour
	// maxCountOverAnHour is the greatest count for a window of more than an hour.
	// The kernel log's history forgets lines older than an hour once it has many.
	maxCountOverAnHour = 100
)

// never is the word for a duration that does not end.
const never = "never"

// The spellings of true and false, in lower case.
var (
	trueWords  = []string{"true", "yes", "on"}
	falseWords = []string{"false", "no", "off"}
)

// decodeString returns a single value, without the spaces around it. Like the
// other methods here, it records a mistake and returns false if it cannot.
func (f field) decodeString() (string, bool) {
	typed, ok := f.decodeExactString()
	return strings.TrimSpace(typed), ok
}

// decodeExactString returns a single value as it was typed.
func (f field) decodeExactString() (string, bool) {
	if f.node.Kind != yaml.ScalarNode {
		f.fail("expected a single value, not a list or a section")
		return "", false
	}
	return f.node.Value, true
}

// decodeSelectorText is decodeString for a label selector. YAML takes a "!" at its
// start for a tag, and what is left would select the opposite.
func (f field) decodeSelectorText(advice string) (string, bool) {
	if f.node.Kind != yaml.ScalarNode {
		f.fail("expected a single value, not a list or a section; %s", advice)
		return "", false
	}
	if f.hasStrayTag() {
		f.fail("YAML reads %s as a tag; put the selector in quotes", f.node.Tag)
		return "", false
	}
	return f.decodeString()
}

// decodeChoice returns the choice that was typed, in upper or lower case.
func (f field) decodeChoice(choices ...string) (string, bool) {
	typed, ok := f.decodeString()
	if !ok {
		return "", false
	}
	for _, choice := range choices {
		if strings.EqualFold(choice, typed) {
			return choice, true
		}
	}
	f.fail("%q is not a choice; %s", typed, suggestChoice(typed, choices))
	return "", false
}

// decodeValue returns a share, a size, a count or a duration.
func (f field) decodeValue(kind units.Kind) (units.Value, bool) {
	typed, ok := f.decodeString()
	if !ok {
		return units.Value{}, false
	}
	value, err := units.Parse(kind, typed)
	if err != nil {
		f.fail("%v", err)
		return units.Value{}, false
	}
	return value, true
}

// decodeDurationOrNever returns a duration, or endless for the word "never".
func (f field) decodeDurationOrNever(endless time.Duration) (time.Duration, bool) {
	typed, ok := f.decodeString()
	if !ok {
		return 0, false
	}
	if strings.EqualFold(typed, never) {
		return endless, true
	}
	value, err := units.Parse(units.Duration, typed)
	if err != nil {
		f.fail("%v, or never", err)
		return 0, false
	}
	return value.Duration, true
}

// decodeName returns a name that the Node's state can store.
func (f field) decodeName() (string, bool) {
	name, ok := f.decodeString()
	if len(validation.IsValidLabelValue(name)) > 0 {
		f.fail("%q cannot be a name; write up to 63 letters and digits, with - or _ between them", name)
		return name, false
	}
	return name, ok
}

// validWindow reports whether events can be counted over a window of this length.
func validWindow(window time.Duration) bool {
	return window > 0 && window <= maxWindow
}

// checkCountFitsWindow records a mistake and returns false if the kernel log's
// history cannot hold count lines for the whole window.
func (f field) checkCountFitsWindow(count int64, window time.Duration) bool {
	if count > maxCountOverAnHour && window > time.Hour {
		f.fail("a count over %d needs a window of at most 1h", maxCountOverAnHour)
		return false
	}
	return true
}

// The functions below return the type of one key's value, for use in keySpecs.
// Each stores the value in target.

func intoBool(target *bool) valueType {
	decode := func(f field) {
		typed, ok := f.decodeString()
		if !ok {
			return
		}
		word := strings.ToLower(typed)
		switch {
		case slices.Contains(trueWords, word):
			*target = true
		case slices.Contains(falseWords, word):
			*target = false
		default:
			f.fail("%q is neither true nor false", typed)
		}
	}
	return valueType{decode, boolSchema}
}

// intoChoice takes one of the choices, in upper or lower case.
func intoChoice[T ~string](target *T, choices ...T) valueType {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return oneOf(names, func(choice string) { *target = T(choice) })
}

// oneOf takes one of the choices, in upper or lower case, and hands it to store.
// After a mistake it hands over "".
func oneOf(choices []string, store func(choice string)) valueType {
	return valueType{
		decode: func(f field) {
			choice, _ := f.decodeChoice(choices...)
			store(choice)
		},
		schema: func() *schema { return choiceSchema(choices...) },
	}
}

func intoMode(target *Mode) valueType {
	return intoChoice(target, Enforce, Observe)
}

// intoFaultStatus takes warning, critical or fatal.
func intoFaultStatus(target *probes.Status) valueType {
	return oneOf([]string{"warning", "critical", "fatal"}, func(choice string) {
		if choice != "" {
			_ = target.UnmarshalText([]byte(choice)) // Each choice is the name of a status.
		}
	})
}

func intoDuration(target *time.Duration) valueType {
	decode := func(f field) {
		value, _ := f.decodeValue(units.Duration)
		*target = value.Duration
	}
	return valueType{decode, durationSchema}
}

// intoDurationOrNever stores endless for the word "never".
func intoDurationOrNever(target *time.Duration, endless time.Duration) valueType {
	decode := func(f field) { *target, _ = f.decodeDurationOrNever(endless) }
	return valueType{decode, durationOrNeverSchema}
}

// intoDurationBetween takes a duration in a range. The shortest must be more than 0.
func intoDurationBetween(target *time.Duration, shortest, longest time.Duration) valueType {
	decode := func(f field) {
		value, ok := f.decodeValue(units.Duration)
		if !ok {
			return
		}
		*target = value.Duration
		if value.Duration < shortest || value.Duration > longest {
			f.fail("%s is not between %s and %s", value, units.FormatDuration(shortest), units.FormatDuration(longest))
		}
	}
	return valueType{decode, positiveDurationSchema}
}

func intoCount(target *int) valueType {
	decode := func(f field) {
		value, _ := f.decodeValue(units.Count)
		*target = int(value.Count)
	}
	return valueType{decode, countSchema}
}

// intoPositiveCount refuses 0, and gives the advice in its message.
func intoPositiveCount(target *int64, advice string) valueType {
	decode := func(f field) {
		value, ok := f.decodeValue(units.Count)
		if !ok {
			return
		}
		*target = value.Count
		if value.Count < 1 {
			f.fail("a count is at least 1; %s", advice)
		}
	}
	return valueType{decode, positiveCountSchema}
}

// intoPath takes an absolute path, and stores it in its shortest form.
func intoPath(target *string) valueType {
	decode := func(f field) {
		path, ok := f.decodeString()
		*target = filepath.Clean(path)
		if !ok {
			return
		}
		if !filepath.IsAbs(path) {
			f.fail("%q is not an absolute path; write it as the host has it, such as /data", path)
			return
		}
		if len(path) > maxPathLength || strings.ContainsRune(path, 0) {
			f.fail("a path has at most %d bytes, and no NUL", maxPathLength)
		}
	}
	return valueType{decode, pathSchema}
}
