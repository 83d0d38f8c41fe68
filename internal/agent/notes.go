package agent

import (
	"time"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// crashRecord is what this agent knows of the crashes before it.
type crashRecord struct {
	crashes nodestate.Crashes
	// countedAt is on the boot clock.
	countedAt time.Duration
}

// countCrash looks at how the agent ended that left the stored state.
func (a *Agent) countCrash(now moment) {
	if a.writerStatus.HasWritten {
		return
	}
	a.crashRecord = crashRecord{countedAt: now.sinceBoot}
	stored := a.stored.state
	if stored.Boot == a.BootID && stored.Agent != a.Self && !a.IsRunning(stored.Agent) {
		a.crashRecord.crashes = stored.CrashesAfter(now.wall)
	}
}

// crashesToStore leaves out a loop that this agent has outlived. A single crash is
// shown to nobody, so it is not worth a write to remove.
func (a *Agent) crashesToStore(now moment) nodestate.Crashes {
	record := a.crashRecord
	if record.crashes.IsLoop() && now.sinceBoot-record.countedAt >= nodestate.SteadyAfter {
		return nodestate.Crashes{}
	}
	return record.crashes
}

// notes returns what is stored for the operator's commands and the next agent.
func (a *Agent) notes(now moment) nodestate.Notes {
	notes := nodestate.Notes{
		ConfigError:   nodestate.ShortNote(a.configProblem()),
		Crashes:       a.crashesToStore(now),
		PodNamespace:  a.PodNamespace,
		WouldTaint:    a.observedTaints(),
		LastingEvents: a.lastingEvents(),
		Milder:        a.Config.Milder(),
	}
	if a.Config.Repair.Drain.Enabled {
		notes.DrainWaitFor = a.Config.Repair.Drain.WaitFor
	}
	return notes
}

// configProblem says why the file's present content is not in force, or returns "".
func (a *Agent) configProblem() string {
	if a.configErr != nil {
		return a.configErr.Error()
	}
	if a.selection.err != nil {
		return a.selection.err.Error()
	}
	return a.keptObserve.notice
}

// observedTaints returns the taints that only observe mode keeps off the Node. It
// leaves out NoExecute, which would cost a later write.
func (a *Agent) observedTaints() []nodestate.ObservedTaint {
	var observed []nodestate.ObservedTaint
	for _, taint := range a.verdict.Wanted {
		isEnforced := policy.Has(a.verdict.Taints, taint.Group, taint.Effect) || policy.Has(a.verdict.Taints, taint.Group, policy.NoSchedule)
		if taint.Effect != policy.NoExecute && !isEnforced {
			observed = append(observed, nodestate.ObservedTaint{Group: taint.Group, Reason: taint.Reason, Effect: taint.Effect})
		}
	}
	return observed
}
