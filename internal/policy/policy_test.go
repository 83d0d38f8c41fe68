package policy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/probes"
)

const (
	second = time.Second
	minute = time.Minute

	preferred = "disk=Bad:PreferNoSchedule"
	closed    = "disk=Bad:NoSchedule"
	evicting  = closed + " disk=Bad:NoExecute"
)

// A world steps the policy each second, and writes its verdict to a Node.
type world struct {
	t       interface{ Fatalf(string, ...any) }
	cfg     Config
	in      Input
	state   State
	verdict Verdict
	// stored is the state as last written, with the taints.
	stored []byte
	outage bool
}

func newWorld(t interface{ Fatalf(string, ...any) }) *world {
	return &world{
		t: t, in: Input{Boot: "first", Now: time.Hour}, stored: []byte("{}"),
		cfg: Config{Default: Rule{ClearAfter: minute}, Checks: map[string]Rule{}, EvictAfter: 5 * minute, TaintOnWarning: true},
	}
}

func finding(status probes.Status) probes.Finding {
	return probes.Finding{Check: "disk.a", Subject: "/x", Status: status, Reason: "Bad"}
}

var pending = probes.Finding{Check: "disk.a", Status: probes.Unknown, Reason: probes.NotReported}

func (w *world) step() {
	w.in.Now += second
	w.state, w.verdict = Step(w.cfg, w.state, w.in)
	if !w.outage {
		w.in.Applied = w.verdict.Taints
		var err error
		if w.stored, err = json.Marshal(w.state); err != nil {
			w.t.Fatalf("%v", err)
		}
	}
}

// see lets findings last, and then expects the Node to have some taints.
func (w *world) see(lasting time.Duration, want string, findings ...probes.Finding) {
	w.in.Findings = findings
	for range lasting / second {
		w.step()
	}
	if got := show(w.in.Applied); got != want {
		w.t.Fatalf("at %s, after %s of %v:\n got %q\nwant %q", w.in.Now, lasting, findings, got, want)
	}
}

func (w *world) restart() {
	var stored State
	if err := json.Unmarshal(w.stored, &stored); err != nil {
		w.t.Fatalf("%v", err)
	}
	w.state = Inherit(stored, w.in.Applied)
}

func (w *world) reboot() {
	w.restart()
	w.in.Boot, w.in.Now = w.in.Boot+"+", 20*second
}

func show(taints []Taint) string {
	var all []string
	for _, t := range taints {
		all = append(all, fmt.Sprintf("%s=%s:%s", t.Group, t.Reason, t.Effect))
	}
	return strings.Join(all, " ")
}

var ok, unknown, warning, critical, fatal = finding(probes.OK), finding(probes.Unknown), finding(probes.Warning), finding(probes.Critical), finding(probes.Fatal)

func TestThreeEffects(t *testing.T) {
	w := newWorld(t)
	w.see(minute, "", ok)
	w.see(second, preferred, warning)
	w.see(time.Hour, closed, critical)
	// An hour of NoSchedule does not let one fatal finding evict.
	w.see(5*minute, closed, fatal)
	w.see(second, evicting, fatal)
	w.see(minute, evicting, warning)
	w.see(second, preferred, warning)
	w.cfg.TaintOnWarning = false
	w.see(second, "", warning)
}

func TestFor(t *testing.T) {
	w := newWorld(t)
	w.cfg.Checks["disk.a"] = Rule{For: 10 * second}
	for _, gap := range []probes.Finding{ok, unknown} {
		w.see(10*second, "", critical)
		if w.verdict.Settled || !w.verdict.Reported {
			t.Fatal("the verdict is settled while NoSchedule is on its way")
		}
		w.see(second, "", gap)
	}
	// Wavering between two statuses counts as the lower.
	w.see(6*second, "", critical)
	w.see(second, "", warning)
	w.see(4*second, preferred, critical)
	w.see(6*second, preferred, critical)
	w.see(second, closed, critical)

	w.see(second, "", ok)
	hang := critical
	hang.AtOnce = true
	w.see(second, closed, hang)
}

func TestClearAfterDoublesWithEachFlap(t *testing.T) {
	w := newWorld(t)
	for _, wait := range []time.Duration{minute, 2 * minute, 4 * minute, 8 * minute, 16 * minute, 16 * minute} {
		w.see(second, closed, critical)
		w.see(wait, closed, ok)
		w.see(second, "", ok)
	}
	w.see(31*minute, "", ok)
	w.see(second, closed, critical)
	w.see(minute+second, "", ok)
}

func TestBlindness(t *testing.T) {
	w := newWorld(t)
	w.see(time.Hour, "", unknown)
	w.see(second, closed, fatal)
	w.see(time.Hour, closed, unknown)
	w.see(second, evicting, fatal)
	w.see(10*minute, evicting, unknown)
	w.see(second, closed, unknown)
	// Health that is broken by blindness starts again.
	w.see(50*second, closed, ok)
	w.see(second, closed, unknown)
	w.see(minute, closed, ok)
	w.see(second, "", ok)
}

func TestASubjectLeftOut(t *testing.T) {
	w := newWorld(t)
	w.see(second, closed, critical)
	w.see(time.Hour, closed, pending)
	w.see(time.Hour, closed, probes.Finding{Check: "disk.a", Status: probes.Unknown})
	w.see(minute, closed)
	w.see(2*second, "")
	if len(w.state.Tracks) > 0 {
		t.Errorf("state is left: %+v", w.state)
	}
}

func TestEvictionClock(t *testing.T) {
	for name, interrupt := range map[string]func(*world){
		"an outage before NoSchedule was written": func(w *world) {
			w.outage = true
			w.see(time.Hour, "", fatal)
			w.outage = false
		},
		"NoSchedule removed by hand": func(w *world) { w.see(4*minute, closed, fatal); w.in.Applied = nil },
		"a reboot":                   func(w *world) { w.see(4*minute, closed, fatal); w.reboot() },
		"observe mode": func(w *world) {
			w.see(4*minute, closed, fatal)
			w.cfg.Default.Observe = true
			w.see(time.Hour, "", fatal)
			if got := show(w.verdict.Wanted); got != evicting {
				w.t.Fatalf("observe mode reports %q", got)
			}
			w.cfg.Default.Observe = false
		},
	} {
		t.Run(name+" restarts it", func(t *testing.T) {
			w := newWorld(t)
			interrupt(w)
			w.see(5*minute, closed, fatal)
			w.see(2*second, evicting, fatal)
		})
	}
	t.Run("a restart does not", func(t *testing.T) {
		w := newWorld(t)
		w.see(4*minute, closed, fatal)
		w.restart()
		w.see(30*second, closed, pending)
		w.see(32*second, evicting, fatal)
	})
	t.Run("it needs current evidence", func(t *testing.T) {
		w := newWorld(t)
		w.see(290*second, closed, fatal)
		w.see(minute, closed, ok)
	})
}

func TestWhoIsNeverEvicted(t *testing.T) {
	w := newWorld(t)
	w.in.ControlPlane = true
	w.see(time.Hour, closed, fatal)
	w.cfg.EvictControlPlane = true
	w.see(second, evicting, fatal)
	w.cfg.EvictAfter = Never
	w.see(second, closed, fatal)
}

func TestOverrides(t *testing.T) {
	w := newWorld(t)
	w.cfg.Default.Observe = true
	w.cfg.Checks["disk.a"] = Rule{Evict: true, ClearAfter: time.Hour}
	other := probes.Finding{Check: "memory.a", Status: probes.Critical, Reason: "Low"}
	w.see(6*minute, evicting, critical, other)
	w.cfg.Checks["disk.a"] = Rule{Evict: true, ClearAfter: time.Hour, MaxStatus: probes.Warning}
	w.see(second, preferred, critical, other)
}

func TestTheValueStaysWhileItsFindingLasts(t *testing.T) {
	w := newWorld(t)
	earlier := probes.Finding{Check: "disk.0", Status: probes.Critical, Reason: "Other"}
	w.see(second, closed, critical)
	w.see(minute, closed, earlier, critical)
	w.see(minute+second, "disk=Other:NoSchedule", earlier, ok)
	w.see(second, closed, earlier, fatal)
}

func withEvidence(window time.Duration, repaired uint64, times ...time.Duration) probes.Finding {
	f, e := ok, probes.Evidence{Source: "log", Reason: "Bad", Critical: 1, Window: window, Repaired: repaired}
	if window != 0 {
		e.Warning, e.Critical = 1, 3
	}
	for i, at := range times {
		e.Events = append(e.Events, probes.Event{At: at, Position: uint64(10 * (i + 1)), Count: 1})
	}
	f.Evidence = []probes.Evidence{e}
	return f
}

func TestWindow(t *testing.T) {
	for _, logWraps := range []bool{false, true} {
		w := newWorld(t)
		w.cfg.Default.ClearAfter = 0
		now := w.in.Now
		errors := withEvidence(10*minute, 0, now-2*minute, now-minute, now)
		w.see(second, closed, errors)
		if logWraps {
			w.restart()
			errors = withEvidence(10*minute, 0)
		}
		w.see(8*minute-2*second, closed, errors)
		w.see(second, preferred, errors)
		w.see(2*minute-second, preferred, errors)
		w.see(second, "", errors)
	}
}

func TestNewThresholdsApplyToOldEvents(t *testing.T) {
	w := newWorld(t)
	w.cfg.Default.ClearAfter = 0
	errors := withEvidence(time.Hour, 0, w.in.Now, w.in.Now, w.in.Now)
	w.see(minute, closed, errors)
	errors.Evidence[0].Critical = 4
	w.see(second, preferred, errors)
	errors.Evidence[0].Window = minute
	w.see(second, "", errors)
}

func TestAStormOfErrorsChangesTheStateSeldom(t *testing.T) {
	w := newWorld(t)
	var times []time.Duration
	states := map[string]bool{}
	for range 300 {
		times = append(times, w.in.Now)
		w.in.Findings = []probes.Finding{withEvidence(10*minute, 0, times...)}
		w.step()
		states[string(w.stored)] = true
	}
	if len(states) > 25 {
		t.Errorf("%d different states in 5 minutes", len(states))
	}
}

func TestLatch(t *testing.T) {
	latched := func() *world {
		w := newWorld(t)
		w.cfg.Default.ClearAfter = 0
		w.see(second, closed, withEvidence(0, 0, 1))
		w.restart()
		w.see(time.Hour, closed, withEvidence(0, 9))
		return w
	}
	latched().see(second, "", withEvidence(0, 11, 1))

	w := latched()
	w.reboot()
	w.see(minute, closed, pending)
	w.see(minute, closed, unknown)
	w.see(minute, closed, warning)
	w.see(second, "", withEvidence(0, 0))
	w.see(second, closed, withEvidence(0, 0, 1))

	w = latched()
	replay := withEvidence(0, 0, 1, 2)
	w.see(second, closed, replay)
	w.state = Clear(w.cfg, w.state, w.in, []string{"memory", "disk.b"})
	w.see(second, closed, replay)
	w.state = Clear(w.cfg, w.state, w.in, []string{"disk"})
	w.see(second, "", replay)
	w.restart()
	w.see(minute, "", replay)
	w.see(second, closed, withEvidence(0, 0, 1, 2, 3))
}

// Checks report one by one, so the poll that ends a latch may show another check a
// fault only a moment later. The node must not be open in between.
func TestTheTaintOfARepairedLatchStaysForClearAfter(t *testing.T) {
	w := newWorld(t)
	w.see(second, closed, withEvidence(0, 0, 1))
	repaired := withEvidence(0, 11, 1)
	w.see(minute, closed, repaired)
	w.see(second, "", repaired)
}

func TestALatchFromBeforeARebootEvictsNobody(t *testing.T) {
	w := newWorld(t)
	w.cfg.Default.Evict = true
	w.see(minute, closed, withEvidence(0, 0, 1))
	w.reboot()
	w.see(time.Hour, closed, warning)
}

func TestClearLeavesAMeasuredFault(t *testing.T) {
	w := newWorld(t)
	w.see(6*minute, evicting, fatal)
	w.state = Clear(w.cfg, w.state, w.in, nil)
	w.see(second, evicting, fatal)
	w.see(second, evicting, unknown)
	w.state = Clear(w.cfg, w.state, w.in, nil)
	w.see(second, "", unknown)
}

func TestTaintsWhoseStateIsLost(t *testing.T) {
	lost := func() *world {
		w := newWorld(t)
		w.see(6*minute, evicting, fatal)
		w.stored = []byte("{}")
		w.restart()
		w.see(minute, evicting, pending)
		return w
	}
	lost().see(second, evicting, fatal)

	w := lost()
	w.see(time.Hour, closed, unknown)
	w.see(minute, closed, ok)
	w.see(second, "", ok)

	w = lost()
	w.in.Applied = nil
	w.see(second, "", unknown)
}

func TestPreviewSkipsEveryDelay(t *testing.T) {
	cfg := newWorld(t).cfg
	cfg.Default.For = time.Hour
	for evictAfter, want := range map[time.Duration]string{time.Hour: evicting, Never: closed} {
		cfg.EvictAfter = evictAfter
		if got := show(Preview(cfg, []probes.Finding{fatal}, second).Taints); got != want {
			t.Errorf("with evictAfter %s: %q", evictAfter, got)
		}
	}
}
