package config

import (
	"maps"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// The keys of the thresholds that mean the same in every check that has them.
const (
	warningKey  = "warning"
	criticalKey = "critical"
	windowKey   = "window"
)

// checksKeys returns the keys of the "checks" section: one for each built-in
// check, for each custom check that has been decoded, and for each of their groups.
func (c *Config) checksKeys() keySpecs {
	known := keySpecs{}
	for _, builtIn := range c.builtIn {
		known[builtIn.name] = keySpec{"The settings of the check " + builtIn.name + ".", intoCheck(c.Checks[builtIn.name], builtIn.thresholds)}
	}
	for _, custom := range c.Custom {
		spec := keySpec{"The settings of a custom check.", intoCheck(c.Checks[custom.Name], nil)}
		known[custom.Name] = spec.withDecoder(func(f field) { spec.value.decode(f.withoutOverruled()) })
	}
	c.addGroupKeys(known)
	return known
}

func (c *Config) decodeChecks(f field) {
	known := c.checksKeys()
	c.refuseDisplacedChecks(f, known)
	f.decodeSectionOf("check", known)
}

// checksSchema also takes any key that could be the name of a custom check, with or
// without its group. checkNamesRule narrows that down.
func (c *Config) checksSchema() *schema {
	checks := sectionSchema(c.checksKeys())
	checks.PropertyNames = &schema{Pattern: "^" + customNamePattern + optional(`\.`+customNamePattern) + "$"}
	checks.AdditionalProperties.value = intoCheck(&Check{}, nil).schema()
	return checks.named("checks")
}

// intoCheck takes the keys that every check has, and the given thresholds.
func intoCheck(target *Check, thresholds []check.Threshold) valueType {
	keys := func() keySpecs {
		known := thresholdKeys(thresholds, target.Limits)
		maps.Copy(known, target.commonKeys())
		return known
	}
	return valueType{
		decode: func(f field) { f.decodeSectionWithLimits(keys(), target.Limits) },
		schema: func() *schema { return sectionSchema(keys()) },
	}
}

// commonKeys returns the keys that every check takes.
func (c *Check) commonKeys() keySpecs {
	return keySpecs{
		"enabled":    {"With false, the check does not run.", intoBool(&c.Enabled)},
		"evict":      {"Treats critical as fatal.", intoBool(&c.Evict)},
		"mode":       {"Replaces the general mode for this check.", intoMode(&c.Mode)},
		"for":        {"How long a finding must last before it counts.", intoDuration(&c.For)},
		"maxStatus":  {"The worst status that the check may have.", intoFaultStatus(&c.MaxStatus)},
		"clearAfter": {"How long health must last before the fault clears.", valueType{c.decodeClearAfter, durationSchema}},
		"remedy":     {"What would mend the check's faults.", intoRemedy(&c.Remedy)},
	}
}

func (c *Check) decodeClearAfter(f field) {
	value, _ := f.decodeValue(units.Duration)
	c.ClearAfter = &value.Duration
}

func intoRemedy(target *probes.Remedy) valueType {
	return intoChoice(target, probes.RemedyNone, probes.RemedyReset, probes.RemedyReboot, probes.RemedyReplace)
}

// thresholdKeys returns a key for each threshold, which stores its value in limits.
func thresholdKeys(thresholds []check.Threshold, limits check.Limits) keySpecs {
	known := keySpecs{}
	for _, threshold := range thresholds {
		known[threshold.Key] = keySpec{threshold.Meaning, intoThreshold(threshold, limits)}
	}
	return known
}

func intoThreshold(threshold check.Threshold, limits check.Limits) valueType {
	decode := func(f field) {
		value, ok := f.decodeValue(threshold.Kind)
		if !ok {
			return
		}
		if threshold.Key == windowKey && !validWindow(value.Duration) {
			f.fail("a window is longer than 0s and at most 24h; to turn the check off, set enabled: false")
			return
		}
		limits[threshold.Key] = value
	}
	if threshold.Key == windowKey {
		return valueType{decode, positiveDurationSchema}
	}
	return valueType{decode, func() *schema { return unitsSchema(threshold.Kind) }}
}

// decodeSectionWithLimits decodes a section whose decoders fill in limits. If the
// section changes both warning and critical, they must be the right way round.
func (f field) decodeSectionWithLimits(known keySpecs, limits check.Limits) {
	warningBefore := limits[warningKey]
	criticalBefore := limits[criticalKey]
	f.decodeSection(known)

	warning := limits[warningKey]
	critical := limits[criticalKey]
	bothChanged := warning != warningBefore && critical != criticalBefore
	if bothChanged && criticalComesFirst(warning, critical) {
		f.fail("critical (%s) would be reached before warning (%s); swap them", critical, warning)
	}
}

// criticalComesFirst reports whether a growing fault would reach the critical
// threshold before the warning one. A threshold of zero is never reached.
func criticalComesFirst(warning, critical units.Value) bool {
	// A share and a size cannot be compared without the total.
	if warning.HasBytes != critical.HasBytes || warning.HasPercent != critical.HasPercent {
		return false
	}

	// A count grows, so its warning has to be the smaller number.
	if critical.Count > 0 && warning.Count > critical.Count {
		return true
	}

	// So does a share that is in use.
	if warning.Kind == units.Used {
		return critical.Percent > 0 && warning.Percent > critical.Percent
	}

	// What is free shrinks, so its warning has to be the greater amount.
	warningIsOn := warning.Percent > 0 || warning.Bytes > 0
	warningIsNoGreater := warning.Percent <= critical.Percent && warning.Bytes <= critical.Bytes
	return warningIsOn && warningIsNoGreater && warning != critical
}
