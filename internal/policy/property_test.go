package policy

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/taintd/taintd/probes"
)

// The seed is fixed unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "150", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var checks = []string{"disk.a", "disk.b", "memory.a"}

func seconds(t *rapid.T, label string, most int) time.Duration {
	return time.Duration(rapid.IntRange(0, most).Draw(t, label)) * second
}

func randomWorld(t *rapid.T) *world {
	w := newWorld(t)
	w.cfg.EvictAfter, w.cfg.TaintOnWarning = seconds(t, "evictAfter", 12), rapid.Bool().Draw(t, "taintOnWarning")
	for _, name := range checks {
		w.cfg.Checks[name] = Rule{For: seconds(t, "for", 4), ClearAfter: seconds(t, "clearAfter", 6), Evict: rapid.Bool().Draw(t, "evict")}
	}
	return w
}

// wander puts a world through random findings, outages, restarts, reboots and
// meddling. After each step it calls check with what the Node had before it.
func wander(t *rapid.T, w *world, check func(before []Taint)) {
	for round := range rapid.IntRange(1, 25).Draw(t, "rounds") {
		switch rapid.IntRange(0, 11).Draw(t, "mishap") {
		case 1:
			w.restart()
		case 2:
			w.reboot()
		case 3:
			w.outage = !w.outage
		case 4:
			w.in.Applied = w.in.Applied[min(1, len(w.in.Applied)):]
		case 5:
			w.stored = []byte("{}")
			w.restart()
		}
		w.in.Findings = nil
		for _, name := range checks {
			f := probes.Finding{Check: name, Subject: "x", Reason: "Bad", Status: probes.Status(rapid.IntRange(0, 5).Draw(t, "status"))}
			switch rapid.IntRange(0, 9).Draw(t, "shape") {
			case 1:
				continue
			case 2:
				f = probes.Finding{Check: name, Status: probes.Unknown, Reason: probes.NotReported}
			case 3:
				f.Evidence = []probes.Evidence{{
					Source: "log", Reason: "Bad", Critical: 1, Window: seconds(t, "window", 20),
					Events: []probes.Event{{At: w.in.Now, Position: uint64(round + 1), Count: 1}},
				}}
			}
			w.in.Findings = append(w.in.Findings, f)
		}
		for range rapid.IntRange(1, 15).Draw(t, "steps") {
			before := w.in.Applied
			w.step()
			check(before)
		}
	}
	w.outage = false
}

func worst(findings []probes.Finding, group string) probes.Status {
	status := probes.Skipped
	for _, f := range findings {
		if GroupOf(f.Check) == group {
			status = max(status, f.Status)
		}
	}
	return status
}

func TestNeverNoExecuteBeforeTheDelay(t *testing.T) {
	evictions := 0
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		// written is when NoSchedule last reached the Node, in this boot.
		written, boot := map[string]time.Duration{}, w.in.Boot
		wander(t, w, func(before []Taint) {
			for _, group := range []string{"disk", "memory"} {
				if boot != w.in.Boot || !Has(before, group, NoSchedule) {
					written[group] = w.in.Now
				}
				if !Has(w.in.Applied, group, NoExecute) || Has(before, group, NoExecute) {
					continue
				}
				evictions++
				if waited := w.in.Now - written[group]; waited < w.cfg.EvictAfter || !Has(before, group, NoSchedule) {
					t.Fatalf("NoExecute after %s of NoSchedule, with evictAfter %s", waited, w.cfg.EvictAfter)
				}
				if status := worst(w.verdict.Findings, group); status != probes.Fatal {
					t.Fatalf("NoExecute while the worst finding is %s", status)
				}
			}
			boot = w.in.Boot
		})
	})
	if evictions == 0 {
		t.Error("no run came to an eviction")
	}
}

func TestUnknownAddsNoTaintAndRemovesNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		wander(t, w, func([]Taint) {})
		w.in.Findings = nil
		for _, name := range checks {
			w.in.Findings = append(w.in.Findings, probes.Finding{Check: name, Subject: "x", Status: probes.Unknown})
		}
		// Evidence that was stored before is not unknown, and may still come to count.
		for i := range w.state.Tracks {
			w.state.Tracks[i].Holds = nil
		}
		w.step()
		before := w.in.Applied
		for range 12 {
			w.in.Now += minute
			w.step()
			for _, taint := range w.in.Applied {
				if !Has(before, taint.Group, taint.Effect) {
					t.Fatalf("unknown added %+v", taint)
				}
			}
		}
		if want := slices.DeleteFunc(before, func(taint Taint) bool { return taint.Effect == NoExecute }); show(w.in.Applied) != show(want) {
			t.Fatalf("after twelve blind minutes: %q, want %q", show(w.in.Applied), show(want))
		}
	})
}

func TestHealthClearsInTheEndAndIsQuiet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		wander(t, w, func([]Taint) {})
		var healthy []probes.Finding
		for _, name := range checks {
			// A latch needs a proof of repair, or a reboot.
			healthy = append(healthy, probes.Finding{Check: name, Subject: "x", Status: probes.OK, Evidence: []probes.Evidence{{Source: "log", Repaired: 100}}})
		}
		w.see(2*minute, "", healthy...)
		before := string(w.stored)
		w.in.Now += 24 * time.Hour
		w.see(second, "", healthy...)
		if string(w.stored) != before {
			t.Fatalf("healthy state changed from %s to %s", before, w.stored)
		}
	})
}

func TestARestartChangesNoTaint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		wander(t, w, func([]Taint) {})
		w.step()
		twin := *w
		twin.restart()
		for range 30 {
			before, _ := json.Marshal(w.state)
			previous := w.state
			w.step()
			twin.step()
			if after, _ := json.Marshal(previous); string(after) != string(before) {
				t.Fatalf("Step changed its argument")
			}
			if Has(w.in.Applied, "disk", NoSchedule) != Has(twin.in.Applied, "disk", NoSchedule) || len(w.in.Applied) != len(twin.in.Applied) {
				t.Fatalf("%q without a restart, %q with one", show(w.in.Applied), show(twin.in.Applied))
			}
		}
	})
}

func TestTimeAloneChangesNoTaintOfAStateThatIsNotBusy(t *testing.T) {
	faultsAtRest := 0
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		wander(t, w, func([]Taint) {
			state, now := Step(w.cfg, w.state, w.in)
			if state.IsBusy() {
				return
			}
			faultsAtRest += len(now.Taints)
			in := w.in
			in.Now += time.Hour
			if _, later := Step(w.cfg, state, in); show(later.Taints) != show(now.Taints) {
				t.Fatalf("the taints %v became %v", now.Taints, later.Taints)
			}
		})
	})
	if faultsAtRest == 0 {
		t.Error("no run came to rest with a taint")
	}
}
