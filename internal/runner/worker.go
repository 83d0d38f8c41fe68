package runner

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

// probeTimeout is how long a probe may run before its last findings are stale.
// A custom check gets its own time-out on top of this.
const probeTimeout = 30 * time.Second

// A worker is one check's probe and its latest findings.
type worker struct {
	spec  check.Spec
	probe probes.Probe
	// wake asks for a call of the probe before its period is over.
	wake chan struct{}
	// wakeUps counts the calls of wakeUp.
	wakeUps atomic.Uint64
	// definition is what the operator wrote. It is empty for a built-in check.
	definition check.Definition
	// stop ends a custom check. It is nil for a built-in check.
	stop context.CancelFunc

	// The Runner's mutex guards the fields below.

	findings []probes.Finding
	lastRun  Run
	// callStarted is when the call in progress began. It is zero between calls.
	callStarted time.Time
	// callOutdated says that the result of the call in progress must be dropped.
	callOutdated bool
	// servedWakeUps is what wakeUps was at the start of the latest call that has ended.
	servedWakeUps uint64
}

func (r *Runner) newWorker(spec check.Spec) *worker {
	w := &worker{
		spec:    spec,
		wake:    make(chan struct{}, 1),
		lastRun: Run{Check: spec.Name},
	}
	w.probe = spec.New(r.newEnv(w))
	w.dropFindings()
	return w
}

// wakeUp has the worker call its probe without waiting for its period.
func (w *worker) wakeUp() {
	w.wakeUps.Add(1)
	change.Signal(w.wake)
}

func (w *worker) isBuiltIn() bool {
	return w.stop == nil
}

// isEager reports whether the probe runs on every change in the kernel log or the Node.
func (w *worker) isEager() bool {
	return w.spec.Eager
}

// isEagerForVolumes reports whether the probe runs on every change in a watched directory.
func (w *worker) isEagerForVolumes() bool {
	return w.spec.Eager && w.spec.Looks
}

// dropFindings puts the check back to not having reported.
func (w *worker) dropFindings() {
	w.findings = w.sanitize([]probes.Finding{check.Waiting()})
	w.callOutdated = true
}

// currentFindings returns the latest findings, or an unknown one while the probe hangs.
func (w *worker) currentFindings() []probes.Finding {
	if w.callStarted.IsZero() {
		return w.findings
	}
	waited := time.Since(w.callStarted)
	if waited < probeTimeout+w.definition.Timeout {
		return w.findings
	}
	hung := check.Finding(probes.Unknown, "NoAnswer", "the probe has not returned for %s", waited.Truncate(time.Second))
	return w.sanitize([]probes.Finding{hung})
}

// callProbe calls the probe, and turns a panic into an unknown finding. A
// library's parser may panic on a kernel file that is cut short.
func (w *worker) callProbe(ctx context.Context) (findings []probes.Finding) {
	defer func() {
		if cause := recover(); cause != nil {
			failed := check.Finding(probes.Unknown, "ProbeFailed", "the probe failed on what it read: %v", cause)
			findings = []probes.Finding{failed}
		}
	}()
	return w.probe.Probe(ctx)
}

// probeOnce calls the probe of an enabled check, and stores its findings. It
// reports whether the probe is still waiting for its first measurement.
func (r *Runner) probeOnce(ctx context.Context, w *worker) (stillWaiting bool) {
	r.mu.Lock()
	if r.isDisabled(w) {
		w.dropFindings()
		r.mu.Unlock()
		return false
	}
	w.callStarted = time.Now()
	w.callOutdated = false
	wakeUps := w.wakeUps.Load()
	r.mu.Unlock()

	// The lock is not held here, since the probe may hang.
	findings := w.sanitize(w.callProbe(ctx))

	r.mu.Lock()
	defer r.mu.Unlock()
	w.lastRun.Took = time.Since(w.callStarted)
	w.callStarted = time.Time{}
	w.servedWakeUps = wakeUps
	if w.callOutdated {
		// Whatever dropped the findings also wakes the worker, so another call follows.
		return false
	}
	if !slices.ContainsFunc(findings, isUnknown) {
		w.lastRun.Succeeded = time.Now()
	}
	if !slices.EqualFunc(w.findings, findings, sameOutcome) {
		change.Signal(r.changed)
	}
	w.findings = findings
	return slices.ContainsFunc(findings, isWaiting)
}

func isUnknown(finding probes.Finding) bool {
	return finding.Status == probes.Unknown
}

// isWaiting reports whether a finding only says that there is no measurement yet.
func isWaiting(finding probes.Finding) bool {
	return isUnknown(finding) && finding.Reason == probes.NotReported
}

// sameOutcome reports whether two findings have the same subject, status, reason,
// remedy, memo, parts, notice and evidence. A new message alone is not worth waking the agent for.
func sameOutcome(a, b probes.Finding) bool {
	if a.Subject != b.Subject || a.Status != b.Status || a.Reason != b.Reason || a.Remedy != b.Remedy || a.Memo != b.Memo {
		return false
	}
	return slices.Equal(a.Parts, b.Parts) && sameNotice(a.Notice, b.Notice) && slices.EqualFunc(a.Evidence, b.Evidence, sameEvidence)
}

func sameEvidence(a, b probes.Evidence) bool {
	if a.Repaired != b.Repaired || len(a.Events) != len(b.Events) {
		return false
	}
	if len(a.Events) == 0 {
		return true
	}
	// A full list keeps its length when it gains an event, so the last events are compared too.
	last := len(a.Events) - 1
	return a.Events[last] == b.Events[last]
}
