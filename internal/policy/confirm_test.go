package policy

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/taintd/taintd/probes"
)

func (w *world) reload() {
	w.state = Reconfigure(w.state)
}

// waysToReconfigure are the ways in which another configuration comes into force.
var waysToReconfigure = map[string]func(*world){
	"reload":  (*world).reload,
	"restart": (*world).restart,
	"reboot":  (*world).reboot,
}

func forEachWayToReconfigure(t *testing.T, test func(w *world, reconfigure func())) {
	for name, reconfigure := range waysToReconfigure {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			test(w, func() { reconfigure(w) })
		})
	}
}

// stays is like see, and checks the taints after every step.
func (w *world) stays(lasting time.Duration, want string, findings ...probes.Finding) {
	for range lasting / second {
		w.see(second, want, findings...)
	}
}

func (w *world) wantRank(want Rank) {
	if w.verdict.Rank != want {
		w.t.Fatalf("the rank is %d, want %d", w.verdict.Rank, want)
	}
}

// observe has the world hold faults in observe mode, and then sets it to enforce.
func (w *world) observe(findings ...probes.Finding) {
	w.cfg.Default.Observe = true
	w.see(10*minute, "", findings...)
	w.cfg.Default.Observe = false
}

func TestAFaultOfAnEarlierConfigurationAddsNoTaint(t *testing.T) {
	for name, since := range map[string][]probes.Finding{
		"healthy":     {ok},
		"unknown":     {unknown},
		"unreported":  {pending},
		"not watched": nil,
	} {
		t.Run(name, func(t *testing.T) {
			forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
				w.observe(fatal)
				reconfigure()
				w.stays(3*second, "", pending)
				w.wantRank(NoRank)
				w.stays(2*minute, "", since...)
				if len(w.verdict.Wanted) > 0 || len(w.verdict.Next) > 0 {
					w.t.Fatalf("the verdict foresees a taint: %+v", w.verdict)
				}
			})
		})
	}
}

func TestAFaultThatIsMeasuredAgainTaintsWithNoDelay(t *testing.T) {
	for name, c := range map[string]struct {
		before, after probes.Finding
		want          string
	}{
		"as bad":                     {before: critical, after: critical, want: closed},
		"milder":                     {before: fatal, after: warning, want: preferred},
		"a latch":                    {before: withEvidence(0, 0, 1), after: withEvidence(0, 0, 1), want: closed},
		"a latch whose line is lost": {before: withEvidence(0, 0, 1), after: warning, want: closed},
	} {
		t.Run(name, func(t *testing.T) {
			forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
				w.cfg.Default.For = 5 * minute
				w.observe(c.before)
				reconfigure()
				w.stays(3*second, "", pending)
				w.stays(3*second, "", unknown)
				w.stays(3*second, c.want, c.after)
			})
		})
	}
}

func TestAFaultThatWasMeasuredAwayNeedsItsDelayAgain(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		w.cfg.Default.For = 10 * second
		w.observe(critical)
		reconfigure()
		w.stays(second, "", ok)
		w.stays(10*second, "", critical)
		w.stays(second, closed, critical)
	})
}

func TestAnotherConfigurationKeepsTheTaintsAndTheirRank(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		w.see(6*minute, evicting, fatal)
		reconfigure()
		w.stays(minute, evicting, pending)
		w.wantRank(RankFatal)
		w.stays(minute, evicting, unknown)
		w.stays(minute, evicting, ok)
		w.stays(second, "", ok)
	})
}

func TestAWarningOfAnEarlierConfigurationAddsNoTaint(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		w.cfg.TaintOnWarning = false
		w.see(minute, "", warning)
		w.cfg.TaintOnWarning = true
		reconfigure()
		w.stays(3*second, "", pending)
		w.stays(2*minute, "", ok)
	})
}

func TestAFaultThatWasNeverWrittenIsMeasuredAgain(t *testing.T) {
	w := newWorld(t)
	w.outage = true
	w.see(minute, "", critical)
	w.reload()
	w.outage = false
	w.stays(3*second, "", pending)
	w.stays(2*minute, "", ok)
}

func TestAnEvictionWaitsForAFindingOfTheNewConfiguration(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		w.cfg.EvictAfter = Never
		w.see(time.Hour, closed, fatal)
		w.cfg.EvictAfter = 0
		reconfigure()
		w.stays(3*second, closed, pending)
		w.stays(3*second, closed, critical)
		w.stays(second, evicting, fatal)
	})
}

func ofOtherCheck(finding probes.Finding) probes.Finding {
	finding.Check = "disk.b"
	if finding.Reason != probes.NotReported {
		finding.Reason = "Other"
	}
	return finding
}

func TestAnObservedFaultDoesNotTakeOverTheTaintOfAnother(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		w.cfg.Checks["disk.b"] = Rule{Observe: true}
		w.see(minute, closed, critical, ofOtherCheck(fatal))
		w.cfg.Checks["disk.b"] = Rule{}
		reconfigure()
		w.stays(3*second, closed, critical, ofOtherCheck(pending))
		w.wantRank(RankOther)
		w.stays(minute, closed, ok, ofOtherCheck(unknown))
		w.stays(second, "", ok, ofOtherCheck(unknown))
	})
}

func TestATaintDoesNotBlinkWhenTwoChecksSwapModes(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		sameFault := critical
		sameFault.Check = "disk.b"
		w.cfg.Checks["disk.b"] = Rule{Observe: true}
		w.see(minute, closed, critical, sameFault)
		w.cfg.Checks = map[string]Rule{"disk.a": {Observe: true}}
		reconfigure()
		w.stays(3*second, closed, pending, ofOtherCheck(pending))
		w.stays(3*second, closed, critical, sameFault)
	})
}

func TestAFaultThatStaysDowngradedHasNoRank(t *testing.T) {
	w := newWorld(t)
	w.see(minute, closed, fatal)
	w.in.Applied = Downgrade(w.in.Applied, NoSchedule)
	w.stays(3*second, preferred, unknown)
	w.wantRank(NoRank)
	w.stays(second, closed, fatal)
	w.wantRank(RankFatal)
}

func TestADowngradedTaintDoesNotBlinkWhereWarningsDoNotTaint(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		w.cfg.TaintOnWarning = false
		w.see(minute, closed, critical)
		w.in.Applied = Downgrade(w.in.Applied, NoSchedule)
		reconfigure()
		w.stays(3*second, preferred, pending)
		w.stays(2*minute, preferred, unknown)
		w.wantRank(NoRank)
		w.stays(second, closed, critical)
	})
}

func TestAWarningsTaintEndsWithTaintOnWarning(t *testing.T) {
	forEachWayToReconfigure(t, func(w *world, reconfigure func()) {
		w.see(minute, preferred, warning)
		w.cfg.TaintOnWarning = false
		reconfigure()
		w.stays(3*second, "", pending)
	})
}

func TestHealthUnderANewConfigurationAddsNoTaint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		for _, name := range checks {
			rule := w.cfg.Checks[name]
			rule.Observe = rapid.Bool().Draw(t, "observe")
			w.cfg.Checks[name] = rule
		}
		wander(t, w, func([]Taint) {})
		w.cfg = randomWorld(t).cfg
		way := rapid.SampledFrom([]string{"reload", "restart", "reboot"}).Draw(t, "way")
		waysToReconfigure[way](w)

		for _, report := range []probes.Finding{pending, unknown, withEvidence(0, 100)} {
			w.in.Findings = nil
			for _, name := range checks {
				report.Check = name
				report.Subject = "x"
				w.in.Findings = append(w.in.Findings, report)
			}
			for range rapid.IntRange(0, 10).Draw(t, "steps") {
				before := w.in.Applied
				w.step()
				for _, taint := range w.in.Applied {
					// Somebody may have removed the NoSchedule beside a NoExecute, which is the stronger.
					if statusBehind(taint.Effect) > appliedStatus(before, taint.Group) {
						t.Fatalf("%q became %q on %+v", show(before), show(w.in.Applied), report)
					}
				}
			}
		}
	})
}
