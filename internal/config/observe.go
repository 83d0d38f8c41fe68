package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/policy"
)

// Omission says what the file has left empty in place of a mode, or returns "".
// Such a file is valid, but must not end an observe mode.
func (c *Config) Omission() string {
	switch {
	case c.FromEmptyFile:
		return "the configuration file is empty"
	case c.BlankModeLine != 0:
		return fmt.Sprintf("mode has no value on line %d of the configuration file", c.BlankModeLine)
	default:
		return ""
	}
}

// Advice says how to make good an Omission.
func (c *Config) Advice() string {
	if c.FromEmptyFile {
		return "restore the file, or write {} in it for the defaults"
	}
	return "write enforce or observe there"
}

// EndsObserveMode reports whether c enforces a check that before has in observe mode.
func (c *Config) EndsObserveMode(before *Config) bool {
	rulesBefore := before.Policy().Checks
	for name, rule := range c.Policy().Checks {
		if rulesBefore[name].Observe && !rule.Observe {
			return true
		}
	}
	return false
}

// ObservedChecks returns the checks that add no taint although the general mode
// is enforce, sorted. They are in observe mode, or disabled. A check that is advisory
// and enabled is left out, since that is its default.
func (c *Config) ObservedChecks() []string {
	if c.Mode == Observe {
		return nil
	}
	var names []string
	for name, entry := range c.Checks {
		if entry.Mode == Observe || !entry.Enabled {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// WithObserveMode returns a copy whose general mode is observe.
func (c *Config) WithObserveMode() *Config {
	changed := *c
	changed.Mode = Observe
	return &changed
}

// WithObservedChecks returns a copy in which the named checks are in observe
// mode. It ignores a name that is no check's.
func (c *Config) WithObservedChecks(names []string) *Config {
	changed := *c
	changed.Checks = maps.Clone(c.Checks)
	for name, entry := range c.Checks {
		if slices.Contains(names, name) {
			changed.Checks[name] = entry.observed()
		}
	}
	return &changed
}

// EvictionOff reports whether evictAfter or the budget rules out NoExecute.
func (c *Config) EvictionOff() bool {
	return c.EvictAfter == policy.Never || c.Budget.NoExecute.Value == 0
}
