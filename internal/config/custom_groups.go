package config

import (
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/policy"
)

// CustomGroups returns the groups in use beside those that are always on, sorted: those
// of the enabled custom checks, and the opt-in groups that have been given a mode.
func (c *Config) CustomGroups() []string {
	enabled := slices.DeleteFunc(slices.Clone(c.Custom), func(custom check.Definition) bool {
		return !c.Checks[custom.Name].Enabled
	})
	names := slices.Concat(groupsOf(enabled), c.optedInGroups())
	slices.Sort(names)
	return slices.Compact(names)
}

// groupsOf returns the groups that custom checks add to those that are always on, sorted.
// A check with the status "event" has none.
func groupsOf(definitions []check.Definition) []string {
	var names []string
	for _, custom := range definitions {
		group := policy.GroupOf(custom.Name)
		if !custom.Event && !slices.Contains(groups.AlwaysOn(), group) {
			names = append(names, group)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// GroupedChecks returns the enabled custom checks that are named "<group>.<name>", sorted.
func (c *Config) GroupedChecks() []string {
	var names []string
	for _, custom := range c.Custom {
		if c.Checks[custom.Name].Enabled && custom.Name != policy.GroupOf(custom.Name) {
			names = append(names, custom.Name)
		}
	}
	slices.Sort(names)
	return names
}

// nameInGroup returns the full name of a custom check. One with no group, or with its group's name, has no dot.
func nameInGroup(group, name string) string {
	if group == "" || group == name {
		return name
	}
	return group + "." + name
}

// findCustom returns the custom check that the file gives this name, or the zero value.
func (c *Config) findCustom(name string) check.Definition {
	for _, custom := range c.Custom {
		if policy.ShortName(custom.Name) == name {
			return custom
		}
	}
	return check.Definition{}
}

// intoCustomGroup takes a built-in group, or a name that can end a taint's key.
func (c *Config) intoCustomGroup(target *string) valueType {
	decode := func(f field) {
		group, _ := f.decodeString()
		*target = group
		switch {
		case group == "" || slices.Contains(groups.Names(), group):
		case c.findCustom(group).Name == group:
		case containsFold(groups.Names(), group):
			f.fail("%q differs from a built-in group only in case; write %s to join that", group, strings.ToLower(group))
		case slices.Contains(groups.CheckNames(), group):
			f.fail("%q is a check; name its group, %s", group, policy.GroupOf(group))
		default:
			c.checkEndsKey(f, group)
		}
	}
	return valueType{decode, optionalNameSchema}.orEmpty()
}

// checkGroupOf records a mistake and returns false if the name or the group of a new
// check could be taken for something else.
func (c *Config) checkGroupOf(f field, definition check.Definition) bool {
	if c.Checks[definition.Name] != nil {
		f.fail("%s is a built-in check; choose another name", definition.Name)
		return false
	}
	group := policy.GroupOf(definition.Name)
	for _, other := range c.Custom {
		otherGroup := policy.GroupOf(other.Name)
		if group != otherGroup && strings.EqualFold(group, otherGroup) {
			f.fail("the groups %s and %s differ only in case; spell them alike", otherGroup, group)
			return false
		}
		if !checkNamesakeIsMember(f, group, other) || !checkNamesakeIsMember(f, otherGroup, definition) {
			return false
		}
	}
	return true
}

// checkNamesakeIsMember records a mistake and returns false if a group has the name
// of a check that is not in it.
func checkNamesakeIsMember(f field, group string, other check.Definition) bool {
	otherGroup := policy.GroupOf(other.Name)
	switch {
	case group != policy.ShortName(other.Name):
		return true
	case other.Event:
		f.fail("%s names both a group and a check with status: event, which is in no group; rename one of them", group)
	case otherGroup != group:
		f.fail("%s names both a group and a check in the group %s; rename one of them, or write group: %[2]s for both", group, otherGroup)
	default:
		return true
	}
	return false
}
