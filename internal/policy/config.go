package policy

import (
	"time"

	"github.com/taintd/taintd/probes"
)

// Never is the EvictAfter that turns eviction off.
const Never time.Duration = -1

// Config is the operator's part of the policy.
type Config struct {
	// Default applies to a check that has no entry in Checks.
	Default Rule
	// Checks has the rules by the name of the check.
	Checks map[string]Rule
	// CustomNames has the name of each custom check, by its ShortName.
	CustomNames map[string]string
	// Remedies has the remedies of the reasons, by the name of the check.
	Remedies map[string]Remedies
	// EvictAfter is how long the eviction clock runs before NoExecute is added, or Never.
	EvictAfter time.Duration
	// EvictControlPlane allows NoExecute on a control-plane Node.
	EvictControlPlane bool
	// TaintOnWarning gives PreferNoSchedule to a group whose worst status is warning.
	TaintOnWarning bool
}

// A Rule says how one check's findings count.
type Rule struct {
	// Observe keeps the check's faults out of Verdict.Taints. They still show in Verdict.Wanted.
	Observe bool
	// Advisory goes further than Observe, which is set with it: nothing waits for the
	// check to report, and its findings are marked so that they count for nothing.
	Advisory bool
	// For is how long a worse status must last before it counts.
	For time.Duration
	// ClearAfter is how long a better status must last before it counts.
	ClearAfter time.Duration
	// MaxStatus caps the status. The zero value sets no cap.
	MaxStatus probes.Status
	// Evict treats critical as fatal.
	Evict bool
	// Remedy replaces the remedy of each of the check's faults, unless it is empty.
	Remedy probes.Remedy
	// Latch is the status at which the check's faults are latched, whether they are
	// measured or counted. With the zero value only evidence with no window latches.
	Latch probes.Status
}

// withEvict returns the status once Evict has been applied.
func (r Rule) withEvict(status probes.Status) probes.Status {
	if r.Evict && status == probes.Critical {
		return probes.Fatal
	}
	return status
}

// Observes reports whether a check is in observe mode. For the name of a group,
// it reports the general mode.
func (c Config) Observes(check string) bool {
	return c.rule(check).Observe
}

// rule returns the rule of the named check.
func (c Config) rule(check string) Rule {
	if rule, ok := c.Checks[check]; ok {
		return rule
	}
	return c.Default
}

// ruleOf returns a track's rule. One that waits to follow its check to another group has that check's.
func (c Config) ruleOf(track Track) Rule {
	if track.inherited() {
		return c.rule(track.Check)
	}
	return c.rule(c.CurrentName(track.Check))
}
