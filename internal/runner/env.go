package runner

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/text"
)

// newEnv returns all that a worker's probe may use of the host and the Node.
func (r *Runner) newEnv(w *worker) check.Env {
	return check.Env{
		Name:     w.spec.Name,
		Root:     r.root,
		Log:      r.log,
		Settings: r.settings.Load,
		Now:      r.now,
		Volumes: func() []volumes.Volume {
			return r.volumes.Volumes(r.isFaulty)
		},
		ReadFile: r.volumes.ReadFile,
		Memo: func(subject string) string {
			return r.latestMemo(w, subject)
		},
		Held: func(subject string) string {
			_, held := r.recall(w.spec.Name, subject)
			return held
		},
		Label: func(key string) string {
			return r.nodeInfo.Load().Labels[key]
		},
		Conditions: func() (map[string]check.Condition, error) {
			info := r.nodeInfo.Load()
			return info.Conditions, info.NodeErr
		},
		Wake: w.wakeUp,
	}
}

// recall returns what the agent has stored for a check and a subject. It is stored
// under the subject as findings have it, which is after sanitize.
func (r *Runner) recall(checkName, subject string) (memo, held string) {
	return r.nodeInfo.Load().Recall(checkName, text.Plain(subject))
}

// latestMemo returns the memo of a worker's latest finding about a subject, or else the
// stored one. A probe may be called again before the agent has taken in its findings.
func (r *Runner) latestMemo(w *worker, subject string) string {
	stored, _ := r.recall(w.spec.Name, subject)
	subject = text.Plain(subject)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, finding := range w.findings {
		if finding.Subject == subject && !isUnknown(finding) {
			return finding.Memo
		}
	}
	return stored
}

// isFaulty reports whether any check holds a fault against a subject.
func (r *Runner) isFaulty(subject string) bool {
	for _, w := range r.allWorkers() {
		_, held := r.recall(w.spec.Name, subject)
		if held != "" {
			return true
		}
	}
	return false
}
