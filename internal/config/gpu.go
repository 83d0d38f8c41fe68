package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/units"
)

const (
	xidWindow = 10 * time.Minute
	// maxXid is the greatest code that the kernel log's rules read.
	maxXid = 999999
)

func (c *Config) decodeGPU(f field) {
	f.section("key", keys{
		"library": func(f field) {
			if f.node.Value != "" || len(f.node.Content) > 0 {
				c.GPU.Library = absolute(f)
			}
		},
		"expected": func(f field) {
			v, _ := f.value(units.Count)
			c.GPU.Expected = int(v.Count)
		},
		"xids":  xidRules(&c.GPU.Xids),
		"sxids": xidRules(&c.GPU.SXids),
	})
}

func xidRules(into *map[int]check.XidRule) func(field) {
	return func(f field) {
		if f.node.Kind != yaml.MappingNode {
			f.fail("expected a class for each code, such as {109: ignore, 94: {class: reset, count: 3, window: 1h}}")
			return
		}
		for pair := range slices.Chunk(f.node.Content, 2) {
			key, value := f.at(f.key+"."+pair[0].Value, pair[0]), f.at(f.key+"."+pair[0].Value, pair[1])
			code, err := strconv.Atoi(pair[0].Value)
			_, duplicate := (*into)[code]
			switch {
			case err != nil || code < 1 || code > maxXid:
				key.fail("not a code; write one number as the kernel log has it, such as 109")
			case duplicate:
				key.fail("duplicate code; keep one of the two")
			case isNull(value.node):
			case *into == nil:
				*into = map[int]check.XidRule{code: xidRule(value)}
			default:
				(*into)[code] = xidRule(value)
			}
		}
	}
}

func xidRule(f field) check.XidRule {
	rule, mistakes := check.XidRule{Count: 1}, len(f.mistakes)
	class := func(f field) {
		choice, _ := f.oneOf(string(check.XidIgnore), string(check.XidWarn), string(check.XidReset), string(check.XidReboot), string(check.XidReplace))
		rule.Class = check.XidClass(choice)
	}
	if f.node.Kind == yaml.ScalarNode {
		class(f)
	} else {
		f.section("key", keys{
			"class": class,
			"count": func(f field) {
				v, ok := f.value(units.Count)
				if rule.Count = v.Count; ok && v.Count < 1 {
					f.fail("a count is at least 1; to turn a code off, give it the class ignore")
				}
			},
			"window": func(f field) {
				v, ok := f.value(units.Duration)
				if rule.Window = v.Duration; ok && (v.Duration <= 0 || v.Duration > 24*time.Hour) {
					f.fail("a window is longer than 0s and at most 24h; for a latch, leave out count and window")
				}
			},
		})
	}
	switch {
	case len(f.mistakes) > mistakes:
	case rule.Class == "":
		f.fail("no class; add one, such as class: reset")
	case rule.Class == check.XidIgnore && (rule.Count > 1 || rule.Window != 0):
		f.fail("the class ignore takes no count and no window")
	case rule.Count > maxCountOverAnHour && rule.Window > time.Hour:
		f.fail("a count over %d needs a window of at most 1h", maxCountOverAnHour)
	case rule.Window == 0 && (rule.Count > 1 || rule.Class == check.XidWarn):
		rule.Window = xidWindow
	}
	return rule
}

func (c *Config) gpuYAML() string {
	return fmt.Sprintf("gpu:\n  library: %s\n  expected: %d\n", strconv.Quote(c.GPU.Library), c.GPU.Expected) +
		xidRulesYAML("xids", c.GPU.Xids) + xidRulesYAML("sxids", c.GPU.SXids)
}

func xidRulesYAML(key string, rules map[int]check.XidRule) string {
	if len(rules) == 0 {
		return "  " + key + ": {}\n"
	}
	lines := []byte("  " + key + ":\n")
	for _, code := range slices.Sorted(maps.Keys(rules)) {
		if rule := rules[code]; rule.Window == 0 {
			lines = fmt.Appendf(lines, "    %d: %s\n", code, rule.Class)
		} else {
			lines = fmt.Appendf(lines, "    %d: {class: %s, count: %d, window: %s}\n", code, rule.Class, rule.Count, units.FormatDuration(rule.Window))
		}
	}
	return string(lines)
}
