package runner

import (
	"context"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

const (
	// patience is how long a probe may run before its last findings are stale.
	patience   = 30 * time.Second
	maxMessage = 400
)

// A slot is one check and its latest findings.
type slot struct {
	spec  check.Spec
	probe probes.Probe
	wake  chan struct{}
	// custom is what the operator wrote, and stop ends that check. A built-in one has neither.
	custom check.Definition
	stop   context.CancelFunc

	findings []probes.Finding
	run      Run
	// started is set while the probe runs. wanted is false once its result is outdated.
	started time.Time
	wanted  bool
}

func (r *Runner) newSlot(spec check.Spec) *slot {
	s := &slot{spec: spec, wake: make(chan struct{}, 1), run: Run{Check: spec.Name}}
	s.probe = spec.New(check.Env{
		Name: spec.Name, Root: r.root, Log: r.log, Settings: r.settings.Load, Now: boot.Now,
		Volumes: func() []volumes.Volume { return r.volumes.Volumes(r.faulty) },
		Memo:    func(subject string) string { memo, _ := r.recall(spec.Name, subject); return memo },
		Held:    func(subject string) string { _, held := r.recall(spec.Name, subject); return held },
		Label:   func(key string) string { return r.facts.Load().Labels[key] },
		Conditions: func() (map[string]check.Condition, error) {
			facts := r.facts.Load()
			return facts.Conditions, facts.NodeErr
		},
		Wake: func() { signal(s.wake) },
	})
	s.reset()
	return s
}

func (s *slot) reset() { s.findings, s.wanted = s.finish([]probes.Finding{check.Waiting()}), false }

func (s *slot) current() []probes.Finding {
	if waited := time.Since(s.started); !s.started.IsZero() && waited >= patience+s.custom.Timeout {
		return s.finish([]probes.Finding{check.Finding(probes.Unknown, "NoAnswer", "the probe has not returned for %s", waited.Truncate(time.Second))})
	}
	return s.findings
}

// finish names the check, and makes text from the host safe to show anywhere.
func (s *slot) finish(findings []probes.Finding) []probes.Finding {
	safe := func(message string) string { return text.Cut(text.Plain(message), maxMessage) }
	for i := range findings {
		f := &findings[i]
		f.Check, f.Subject, f.Message = s.spec.Name, text.Plain(f.Subject), safe(f.Message)
		for j := range f.Evidence {
			f.Evidence[j].Message = safe(f.Evidence[j].Message)
		}
	}
	return findings
}

func (s *slot) call(ctx context.Context) (findings []probes.Finding) {
	defer func() {
		// A library's parser may panic on a kernel file that is cut short.
		if cause := recover(); cause != nil {
			findings = []probes.Finding{check.Finding(probes.Unknown, "ProbeFailed", "the probe failed on what it read: %v", cause)}
		}
	}()
	return s.probe.Probe(ctx)
}

// probe reports whether a first measurement is still under way.
func (r *Runner) probe(ctx context.Context, s *slot) (again bool) {
	r.mu.Lock()
	if r.settings.Load().Disabled[s.spec.Name] {
		s.reset()
		r.mu.Unlock()
		return false
	}
	s.started, s.wanted = time.Now(), true
	r.mu.Unlock()

	findings := s.finish(s.call(ctx))

	r.mu.Lock()
	defer r.mu.Unlock()
	s.run.Took, s.started = time.Since(s.started), time.Time{}
	if !s.wanted {
		return false // whatever outdated it has also woken it
	}
	if !slices.ContainsFunc(findings, func(f probes.Finding) bool { return f.Status == probes.Unknown }) {
		s.run.Succeeded = time.Now()
	}
	if !slices.EqualFunc(s.findings, findings, sameVerdict) {
		signal(r.changed)
	}
	s.findings = findings
	return slices.ContainsFunc(findings, waiting)
}

func waiting(f probes.Finding) bool {
	return f.Status == probes.Unknown && f.Reason == probes.NotReported
}

func sameVerdict(a, b probes.Finding) bool {
	return a.Subject == b.Subject && a.Status == b.Status && a.Reason == b.Reason &&
		slices.EqualFunc(a.Evidence, b.Evidence, func(a, b probes.Evidence) bool {
			// A full list of events keeps its length.
			n := len(a.Events)
			return a.Repaired == b.Repaired && n == len(b.Events) && (n == 0 || a.Events[n-1] == b.Events[n-1])
		})
}
