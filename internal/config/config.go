// Package config reads the configuration file, prints it, and watches it for changes.
//
// Reading is strict about keys and lenient about spelling: an unknown key is a
// mistake, while "5 min" and "20 GiB" are fine. The file is decoded from YAML
// nodes and not into tagged structs, so that each mistake is reported with its
// line, its key and a way to correct it. Each key is declared once, in a keySpecs,
// from which both the parser and the JSON Schema are made.
//
// A file with profiles means something else for each Node. Load returns the keys at
// the top of the file, and Config.ForLabels puts a Node's profiles over them.
//
// The package imports no probe. Its callers hand it the built-in checks, which
// give the names, thresholds and defaults of the "checks" section.
package config

import (
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// APIVersion names the file's format.
const APIVersion = "taintd.io/v1"

// Mode says whether findings lead to taints.
type Mode string

// The modes.
const (
	// Enforce taints the Node.
	Enforce Mode = "enforce"
	// Observe only reports the taints that Enforce would add.
	Observe Mode = "observe"
)

// Config is a whole configuration. It is not changed once read.
type Config struct {
	// Mode applies to each check that has none of its own.
	Mode Mode
	// TaintPrefix starts the key of each of the agent's taints.
	TaintPrefix string
	// StartupTaint is the key of the startup gate. It is empty if that follows TaintPrefix.
	StartupTaint string
	// FormerStartupTaints are earlier keys of the gate, which Nodes may still have.
	FormerStartupTaints []string

	// ClearAfter is how long health must last, for each check that has no such time of its own.
	ClearAfter time.Duration
	// EvictAfter is the time from NoSchedule to NoExecute for a fatal fault, or policy.Never.
	EvictAfter time.Duration
	// EvictControlPlane allows NoExecute on a control-plane Node.
	EvictControlPlane bool
	// TaintOnWarning gives PreferNoSchedule for a warning.
	TaintOnWarning bool

	// Discover has the agent find and watch the directories of the kubelet, the
	// container runtime, the pod logs and etcd.
	Discover bool
	// Paths are the directories that the operator named.
	Paths []check.Path

	// Budget limits how many nodes carry each effect at one time.
	Budget budget.Config
	// Repair is the repair section.
	Repair repair.Config
	// GPU is the gpu section.
	GPU check.GPUSettings
	// Network is the network section.
	Network check.NetworkSettings

	// Custom has the operator's own checks, enabled or not, in the file's order.
	Custom []check.Definition
	// Checks has an entry for every check, built-in or custom.
	Checks map[string]*Check

	// Profiles names the profiles that have been applied, in their order.
	Profiles []string

	// FromEmptyFile is true if these are the defaults because the file has nothing
	// in it. A file with {} asks for the defaults, and is not empty.
	FromEmptyFile bool
	// BlankModeLine is the line of a key "mode" that has no value, as when a template
	// lacked a variable, or 0. Such a key keeps its default, like any other.
	BlankModeLine int
	// Warnings tell where the file, valid as it is, does not mean what was typed. Each names its line.
	Warnings []string

	// builtIn has the checks that the configuration was read for, in their order.
	builtIn []builtInCheck
	// displaced names the built-in checks whose group has given its place to a custom check.
	// They are in neither builtIn nor Checks.
	displaced []string
	// profileSet is nil if the file has no profiles.
	profileSet *profileSet
	// awaitsLabels is true in what BeforeLabels returns.
	awaitsLabels bool
}

// A builtInCheck is what the file's format takes from a check's Spec.
type builtInCheck struct {
	name       string
	thresholds []check.Threshold
	remedies   policy.Remedies
	defaults   *Check
}

// Check is one check's configuration.
type Check struct {
	// Enabled is false for a check that does not run.
	Enabled bool
	// Mode is empty if the check inherits the general one, or is advisory.
	Mode Mode
	// ClearAfter is nil if the check inherits the general one.
	ClearAfter *time.Duration
	// For is how long a finding must last before it counts.
	For time.Duration
	// MaxStatus caps the status. The zero value sets no cap.
	MaxStatus probes.Status
	// Evict treats critical as fatal.
	Evict bool
	// Remedy replaces the remedies of the check's faults. It is empty if the file does not set it.
	Remedy probes.Remedy
	// Limits has the check's thresholds.
	Limits check.Limits

	// optIn is true for a built-in check of an opt-in group.
	optIn bool
}

// Default returns the configuration of an agent that is given no file.
func Default(checks []check.Spec) *Config {
	c := &Config{
		Mode:           Enforce,
		TaintPrefix:    nodestate.OwnDomain,
		ClearAfter:     time.Minute,
		EvictAfter:     defaultEvictAfter,
		TaintOnWarning: true,
		Discover:       true,
		Budget:         budget.Default(),
		Repair:         repair.Default(),
		Checks:         map[string]*Check{},
	}
	for _, spec := range checks {
		c.builtIn = append(c.builtIn, builtInCheck{
			name:       spec.Name,
			thresholds: spec.Thresholds,
			remedies:   spec.Remedies(),
			defaults:   defaultCheck(spec),
		})
		c.Checks[spec.Name] = defaultCheck(spec)
	}
	return c
}

func defaultCheck(spec check.Spec) *Check {
	entry := &Check{
		Enabled: true,
		For:     spec.For,
		Limits:  check.Limits{},
		optIn:   groups.IsOptIn(policy.GroupOf(spec.Name)),
	}
	if spec.Kind != check.Measured {
		// Such a fault ends with its window or with a repair, and needs no further delay.
		entry.ClearAfter = new(time.Duration)
	}
	for _, threshold := range spec.Thresholds {
		// A test makes sure that every default parses.
		entry.Limits[threshold.Key], _ = units.Parse(threshold.Kind, threshold.Default)
	}
	return entry
}

// Settings returns the part of the configuration that probes read.
func (c *Config) Settings() *check.Settings {
	settings := &check.Settings{
		Limits:   map[string]check.Limits{},
		Disabled: map[string]bool{},
		Discover: c.Discover,
		Paths:    c.Paths,
		GPU:      c.GPU,
		Network:  c.Network,
	}
	for name, entry := range c.Checks {
		settings.Limits[name] = entry.Limits
		settings.Disabled[name] = !entry.Enabled
	}
	for _, name := range c.displaced {
		settings.Disabled[name] = true
	}
	for _, custom := range c.Custom {
		if c.Checks[custom.Name].Enabled {
			settings.Custom = append(settings.Custom, custom)
		}
	}
	return settings
}
