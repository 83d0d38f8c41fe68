package runner

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

// Nothing stores the memos here, as when the agent's loop has not taken its next step yet.
func TestAProbeGetsBackAMemoThatIsNotStoredYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bare(t)
		r.SetNodeInfo(NodeInfo{Recall: func(string, string) (string, string) { return "stored", "" }})
		w := r.newWorker(check.Spec{Name: "a.remembers", Every: time.Hour, New: func(env check.Env) probes.Probe {
			return check.Func(func(context.Context) []probes.Finding {
				return []probes.Finding{{Subject: "a", Status: probes.OK, Memo: env.Memo("a") + "+"}}
			})
		}})
		r.workers.Store(&[]*worker{w})
		want := func(memo string) {
			t.Helper()
			r.probeOnce(t.Context(), w)
			if got := r.Findings()[0].Memo; got != memo {
				t.Errorf("the memo is %q, want %q", got, memo)
			}
			select {
			case <-r.Changed():
			default:
				t.Errorf("the agent is not woken to store %q", memo)
			}
		}

		want("stored+")
		want("stored++")
		r.Invalidate("a.remembers")
		want("stored+")
	})
}
