package agent

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/text"
)

// maxLoggedState is how many bytes of an unusable state are logged.
const maxLoggedState = 4096

// storedState is the state on the Node, decoded once for each version of it.
type storedState struct {
	annotation string
	// state is empty if the Node has none, or if err says why it cannot be used.
	state nodestate.State
	err   error
}

func (s *storedState) update(n *corev1.Node) {
	annotation := n.Annotations[nodestate.StateAnnotation]
	if annotation != s.annotation {
		s.annotation = annotation
		s.state, s.err = nodestate.ReadState(n)
	}
}

// handover is where this agent stands with others on the same host. Two can run
// at once, as during an upgrade, and the younger one then has the Node.
type handover struct {
	// yielded is true while a younger agent has the Node.
	yielded bool
	// loaded is true once this agent has taken over the stored state, and
	// loadedFrom is the annotation that it took.
	loaded     bool
	loadedFrom string
}

// yieldOrTakeOver yields to a younger agent that runs. It takes over the stored
// state at the start, and again when that younger agent has gone.
func (a *Agent) yieldOrTakeOver(now moment) {
	yield := a.youngerAgentRuns()
	if yield && !a.handover.yielded {
		a.Log.Warn("a younger agent has this Node, so this one yields and only reports", "pid", a.stored.state.Agent.PID)
	}
	if !yield && a.handover.yielded {
		a.Log.Info("the younger agent has gone, so this one takes the Node back")
		a.handover.loaded = false
	}
	a.handover.yielded = yield
	if !a.handover.loaded || a.olderAgentHasWritten() {
		a.loadStoredState(now)
	}
}

// youngerAgentRuns reports whether the stored state is of a younger agent that
// still runs. In a dry run there is nothing to yield.
func (a *Agent) youngerAgentRuns() bool {
	stored := a.stored.state
	return a.Writer != nil && stored.Boot == a.BootID && stored.Agent.Younger(a.Self) && a.IsRunning(stored.Agent)
}

// olderAgentHasWritten reports whether the stored state has moved on since it was
// loaded. An older agent stays in charge until this one's first write.
func (a *Agent) olderAgentHasWritten() bool {
	if !a.writes() || a.writerStatus.HasWritten {
		return false
	}
	return a.stored.state.Agent != a.Self && a.stored.annotation != a.handover.loadedFrom
}

func (a *Agent) loadStoredState(now moment) {
	if a.stored.err != nil {
		a.Log.Warn("the stored state cannot be used; the taints stay until their checks have been measured",
			"error", a.stored.err, "state", text.Cut(a.stored.annotation, maxLoggedState))
	}
	a.countCrash(now)
	a.keepObserveMode()
	a.keepMilderSettings()
	a.handover.loaded = true
	a.handover.loadedFrom = a.stored.annotation
	a.inheritDrill()
	unexplained := a.inheritRepair(now)
	a.replaceState(policy.Inherit(a.stored.state.State, unexplained))
}

// replaceState puts another state in force. It has the checks concerned measured
// again, since their findings may rest on what the old state remembered.
func (a *Agent) replaceState(next policy.State) {
	previous := a.state
	a.state = next
	a.informProbes()
	for _, track := range slices.Concat(previous.Tracks, next.Tracks) {
		a.Probes.Invalidate(track.Check)
	}
}
