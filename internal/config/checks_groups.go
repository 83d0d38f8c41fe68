package config

import (
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/policy"
)

// addGroupKeys adds to the keys of the "checks" section one for each group of checks.
func (c *Config) addGroupKeys(known keySpecs) {
	members := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Checks)) {
		if group := policy.GroupOf(name); group != name {
			members[group] = append(members[group], name)
		}
	}

	// The checks' own keys are looked up once, and only in a file that sets keys of a group.
	var own map[string][]string
	for group, names := range members {
		// A custom check can have the name of a group. The keys are then its own as well.
		spec, isCheck := known[group]
		if !isCheck {
			spec = keySpec{"The settings of every check of the group " + group + ". A check's own key wins.", intoCheck(&Check{}, nil)}
		}
		known[group] = spec.withDecoder(func(f field) {
			mistakesBefore := len(f.mistakes)
			spec.value.decode(f)
			if len(f.mistakes) > mistakesBefore {
				return
			}
			if own == nil {
				own = ownKeysByCheck(f.fieldAt("", f.root))
			}
			for _, name := range names {
				c.Checks[name].inherit(f, own[name])
			}
		})
	}
}

// inherit decodes each key of a group's valid section that the check does not set itself.
func (c *Check) inherit(group field, own []string) {
	known := c.commonKeys()
	for _, e := range group.flatEntries() {
		spec, isKnown := known[e.name()]
		if isKnown && !isNull(e.value.node) && !slices.Contains(own, e.name()) {
			spec.value.decode(e.value)
		}
	}
}

// ownKeysByCheck returns the keys that each check sets, in the "checks" section and in the "custom" list.
func ownKeysByCheck(root field) map[string][]string {
	own := map[string][]string{}
	add := func(check string, section field) {
		for _, e := range section.flatEntries() {
			if !isNull(e.value.node) {
				own[check] = append(own[check], e.name())
			}
		}
	}
	for _, e := range root.lookUp("checks").flatEntries() {
		add(e.name(), e.value)
	}
	for _, item := range root.lookUp("custom").items() {
		add(fullCustomName(item), item)
	}
	return own
}
