package config

import (
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

// Policy returns the part of the configuration that turns findings into taints.
func (c *Config) Policy() policy.Config {
	general := policy.Rule{
		Observe:    c.Mode == Observe,
		ClearAfter: c.ClearAfter,
	}

	rules := map[string]policy.Rule{}
	// A taint whose state was lost is tracked under the name of its group.
	for _, name := range slices.Concat(groups.Names(), c.displaced) {
		rules[name] = advisoryRule
	}
	for _, group := range slices.Concat(groups.AlwaysOn(), c.optedInGroups(), groupsOf(c.Custom)) {
		rules[group] = general
	}
	for name, entry := range c.Checks {
		rules[name] = entry.rule(general)
	}
	customNames := map[string]string{}
	for _, custom := range c.Custom {
		rules[custom.Name] = customRule(custom, rules[custom.Name])
		customNames[policy.ShortName(custom.Name)] = custom.Name
	}

	remedies := map[string]policy.Remedies{}
	for _, builtIn := range c.builtIn {
		remedies[builtIn.name] = builtIn.remedies
	}

	return policy.Config{
		// A check with no rule has been removed from the file, and its fault clears
		// at once. With any ClearAfter, a check that only observed would start to taint.
		Default:           policy.Rule{Observe: general.Observe},
		Checks:            rules,
		CustomNames:       customNames,
		Remedies:          remedies,
		EvictAfter:        c.EvictAfter,
		EvictControlPlane: c.EvictControlPlane,
		TaintOnWarning:    c.TaintOnWarning,
	}
}

// rule returns the check's policy rule. What the check does not set comes from general.
func (c *Check) rule(general policy.Rule) policy.Rule {
	rule := general
	rule.For = c.For
	rule.MaxStatus = c.MaxStatus
	rule.Evict = c.Evict
	rule.Remedy = c.Remedy
	if c.Mode != "" {
		rule.Observe = c.Mode == Observe
	}
	if c.isAdvisory() {
		rule.Observe = true
		rule.Advisory = true
	}
	if c.ClearAfter != nil {
		rule.ClearAfter = *c.ClearAfter
	}
	return rule
}

// customRule adds to a custom check's rule what follows from its definition.
func customRule(definition check.Definition, rule policy.Rule) policy.Rule {
	// Counted kernel log lines get no further than critical by themselves, so a
	// custom check reaches fatal through Evict.
	if definition.Status == probes.Fatal {
		rule.Evict = true
	}
	if definition.Latch {
		rule.Latch = definition.Status
	}
	if definition.Event {
		// A fault from before the check became one that never taints ends at once.
		rule.MaxStatus = probes.OK
	}
	return rule
}
