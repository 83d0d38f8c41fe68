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
			memo, _ := r.recall(w.spec.Name, subject)
			return memo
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
