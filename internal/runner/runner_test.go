package runner

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

func TestAHungProbeHoldsUpOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, calls := make(chan struct{}), make(chan string, 1000)
		var specs []check.Spec
		for _, name := range []string{"a.hangs", "a.works"} {
			specs = append(specs, check.Spec{Name: name, Every: time.Second, New: func(check.Env) probes.Probe {
				return check.Func(func(context.Context) []probes.Finding {
					if name == "a.hangs" {
						calls <- name
						<-release
					}
					return []probes.Finding{check.Healthy("said \x1b[2J")}
				})
			}})
		}
		r := bare(t, specs...)
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			if f := r.Findings(); f[0].Reason != want || f[1].Message != `said \x1b[2J` {
				t.Errorf("got %+v, want %s", f, want)
			}
		}
		expect(29*time.Second, probes.NotReported)
		expect(time.Hour, "NoAnswer")
		if runs := r.Runs(); len(calls) != 1 || !runs[0].Succeeded.IsZero() || time.Since(runs[1].Succeeded) > time.Second {
			t.Errorf("%d calls, %+v", len(calls), runs)
		}
		close(release)
		expect(time.Second, "Healthy")
	})
}
