package config

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// reservedNames have a meaning of their own in a taint key or on the command line.
var reservedNames = []string{"unverified", "trial", "all"}

// IsReservedName reports whether taintd itself uses a name, so that a new custom check should not have it.
func IsReservedName(name string) bool {
	return containsFold(groups.Names(), name) || containsFold(reservedNames, name)
}

// intoCustomName takes a name that is not in use, and that can be part of a
// taint's key and of a condition's type.
func (c *Config) intoCustomName(target *string) valueType {
	decode := func(f field) {
		name, _ := f.decodeString()
		*target = name
		if name == "" {
			return
		}
		switch {
		case containsFold(groups.AlwaysOn(), name):
			f.fail("%q is a built-in group; choose another name, such as %s-extra", name, strings.ToLower(name))
		case c.hasCustom(name):
			f.fail("there is a custom check named %q already; give each its own name", name)
		default:
			c.checkEndsKey(f, name)
		}
	}
	return valueType{decode, customNameSchema}
}

// checkEndsKey records a mistake unless a name can end a taint's key, and be part of a condition's type.
func (c *Config) checkEndsKey(f field, name string) {
	maxLength := c.maxCustomNameLength()
	switch {
	case containsFold(reservedNames, name):
		f.fail("%q is a name that taintd uses itself; choose another", name)
	case len(name) > maxLength:
		f.fail("%d characters are too many for the key of a taint and the type of a condition; use at most %d", len(name), maxLength)
	case strings.Contains(name, ".") || len(validation.IsValidLabelValue(name)) > 0:
		f.fail("%q cannot end the key of a taint; use letters and digits, with - or _ between them", name)
	}
}

// maxCustomNameLength returns how long a name can be. Kubernetes limits the part
// after the slash, both in a taint's key and in a condition's type, and each of
// the two has text of its own there.
func (c *Config) maxCustomNameLength() int {
	_, usedInTaint, _ := strings.Cut(c.TaintPrefix, "/")
	_, usedInCondition, _ := strings.Cut(string(nodestate.ConditionType("")), "/")
	used := max(len(usedInTaint), len(usedInCondition))
	return validation.LabelValueMaxLength - used
}

// hasCustom reports whether a custom check has this name, in upper or lower case.
func (c *Config) hasCustom(name string) bool {
	for _, custom := range c.Custom {
		if strings.EqualFold(policy.ShortName(custom.Name), name) {
			return true
		}
	}
	return false
}

// containsFold reports whether names has name, in upper or lower case.
func containsFold(names []string, name string) bool {
	for _, other := range names {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}
