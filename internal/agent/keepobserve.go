package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/policy"
)

// keptObserve is what an agent knows that has started with an empty configuration
// file, or with a mode that has no value. Such a file is valid. But it is also what
// a failed "render > config.yaml" leaves behind, so it does not end an observe mode
// that the Node records. Nor does an empty file end any other restraint.
//
// The agent stores the mode that it keeps, like any other. So that mode outlasts
// every restart and reboot, until the file is mended.
type keptObserve struct {
	// config is the file's, with each observe mode that has been kept so far. It is
	// nil unless such a file has been in force since the start.
	config *config.Config
	// notice says what is kept and why, for the log and /status. It is empty if nothing is.
	notice string
}

// observeUntilNodeIsRead is for a file with an omission. Only the Node can tell
// whether the default mode is meant.
func (a *Agent) observeUntilNodeIsRead() {
	a.Log.Warn(a.Config.Omission() + ", so the defaults apply, but for any observe mode that the Node's state records")
	a.keptObserve.config = a.Config
	a.setConfig(a.Config.WithObserveMode())
}

// refuseOmission returns an error if a reloaded file would end an observe mode
// with a mode that has no value. The watch refuses a file that has become empty.
func (a *Agent) refuseOmission(c *config.Config) error {
	if c.BlankModeLine != 0 && c.EndsObserveMode(a.Config) {
		return fmt.Errorf("%s, and observe mode would end; %s", c.Omission(), c.Advice())
	}
	return nil
}

// keepObserveMode takes over the observe modes of the stored state, if the file has an omission.
func (a *Agent) keepObserveMode() {
	before := a.keptObserve.config
	if before == nil {
		return
	}
	kept, reason := a.withStoredObserveMode(before)
	a.keep(before, kept, reason)
}

// keepObserveModeOf follows a change of profiles. If the file has an omission, it
// keeps the observe modes of the configuration before, just as a restart would.
func (a *Agent) keepObserveModeOf(previous *config.Config) {
	a.keptObserve = keptObserve{}
	if a.Config.Omission() == "" {
		return
	}
	if previous.AwaitsLabels() {
		a.keptObserve.config = a.Config
		return
	}
	kept := a.Config.WithObservedChecks(previous.ObservedChecks())
	if previous.Mode == config.Observe {
		kept = a.Config.WithObserveMode()
	}
	a.keep(a.Config, kept, "the Node's earlier profiles had observe mode")
}

// keep puts kept in force, which is before with more observe modes, and tells of those.
func (a *Agent) keep(before, kept *config.Config, reason string) {
	a.keptObserve.config = kept
	a.setConfig(kept)

	if kept.Mode == before.Mode && slices.Equal(kept.ObservedChecks(), before.ObservedChecks()) {
		return
	}
	observing := "every check"
	if kept.Mode != config.Observe {
		observing = strings.Join(kept.ObservedChecks(), ", ")
	}
	a.keptObserve.notice = fmt.Sprintf("%s, and %s, so observe mode stays on for %s; to end that, %s",
		kept.Omission(), reason, observing, kept.Advice())
	a.Log.Warn(a.keptObserve.notice)
}

// keepMilderSettings keeps an empty file from doing more than the last agent did in
// ways other than its modes, such as evictions or a larger budget.
func (a *Agent) keepMilderSettings() {
	summary := a.stored.state.Summary
	if !a.Config.FromEmptyFile || summary == nil {
		return
	}
	kept, what := a.Config.NoBolderThan(*summary)
	if len(what) == 0 {
		return
	}
	a.keptObserve.config = kept
	a.setConfig(kept)

	notice := fmt.Sprintf("%s, and the Node's state records other settings than the defaults, so %s; to end that, %s",
		kept.Omission(), strings.Join(what, ", and "), kept.Advice())
	a.Log.Warn(notice)
	a.keptObserve.notice = cmp.Or(a.keptObserve.notice, notice)
}

// withStoredObserveMode returns c with the checks in observe mode that the Node
// does not show as enforced, and the reason for that.
func (a *Agent) withStoredObserveMode(c *config.Config) (*config.Config, string) {
	if a.stored.err != nil {
		return withOnlyTaintedGroupsEnforced(c, a.appliedTaints()), "the Node's state cannot be read"
	}
	summary := a.stored.state.Summary
	switch {
	case summary == nil:
		return c, ""
	case summary.Mode == string(config.Observe):
		return c.WithObserveMode(), "the Node's state records observe mode"
	case c.FromEmptyFile && len(summary.Milder.Checks) > 0:
		names := slices.Concat(summary.Observed, summary.Milder.Checks)
		return c.WithObservedChecks(names), "the Node's state records checks that were not enforced with their default settings"
	default:
		return c.WithObservedChecks(summary.Observed), "the Node's state records checks that were observed or disabled"
	}
}

// withOnlyTaintedGroupsEnforced is for a Node whose state is of no use. Its
// taints are then the only sign that any check was enforced.
func withOnlyTaintedGroupsEnforced(c *config.Config, applied []policy.Taint) *config.Config {
	if len(applied) == 0 {
		return c.WithObserveMode()
	}
	var untainted []string
	for name := range c.Checks {
		ofGroup := func(taint policy.Taint) bool { return taint.Group == policy.GroupOf(name) }
		if !slices.ContainsFunc(applied, ofGroup) {
			untainted = append(untainted, name)
		}
	}
	return c.WithObservedChecks(untainted)
}
