package policy

import (
	"testing"
	"time"

	"github.com/taintd/taintd/probes"
)

// loggedAt returns a healthy finding with a line for each time. Two within a minute make a fault.
func loggedAt(times ...time.Duration) probes.Finding {
	evidence := probes.Evidence{Source: "log", Reason: "Bad", Critical: 2, Window: minute}
	for _, at := range times {
		evidence.Events = append(evidence.Events, probes.Event{At: at, Position: uint64(at / second), Count: 1})
	}
	result := finding(probes.OK)
	result.Evidence = []probes.Evidence{evidence}
	return result
}

func clearAll(w *world) {
	w.state = Clear(w.cfg, w.state, w.in, nil)
}

func TestAConfiguredLatchOnLines(t *testing.T) {
	w := newWorld(t)
	w.cfg.Checks["disk.a"] = Rule{Latch: probes.Critical}
	w.see(second, "", loggedAt(10*minute, 11*minute, 20*minute))
	// The lines count however long ago they came.
	old := []time.Duration{10 * minute, 11 * minute, 20 * minute, 20*minute + second}
	w.see(second, closed, loggedAt(old...))
	w.restart()
	w.see(time.Hour, closed, loggedAt())

	w.see(second, closed, loggedAt(old...))
	clearAll(w)
	w.see(second, "", loggedAt(old...))
	w.restart()
	w.see(second, "", loggedAt(old...))
	w.see(second, "", loggedAt(append(old, 20*minute+2*second)...))
	w.see(second, closed, loggedAt(append(old, 20*minute+2*second, 20*minute+3*second)...))

	w.reboot()
	w.see(minute, closed, pending)
	w.see(second, "", loggedAt())
}

func TestAClearWhileTheLogIsUnreadableDismissesTheLatchsLines(t *testing.T) {
	w := newWorld(t)
	w.cfg.Checks["disk.a"] = Rule{Latch: probes.Critical}
	lines := loggedAt(minute, minute+second)
	w.see(second, closed, lines)
	w.see(second, closed, unknown)
	clearAll(w)
	w.see(second, "", lines)
}

func TestTheLinesThatWereSeenLatchWhileOthersAreLost(t *testing.T) {
	w := newWorld(t)
	w.cfg.Checks["disk.a"] = Rule{Latch: probes.Critical}
	lines := loggedAt(minute, minute+second)
	lines.Status = probes.Unknown
	w.see(second, closed, lines)
}

func TestAConfiguredLatchOnAMeasurement(t *testing.T) {
	w := newWorld(t)
	w.cfg.Checks["disk.a"] = Rule{Latch: probes.Critical, For: 10 * second}
	// Neither a short fault nor a lesser one latches.
	w.see(5*second, "", critical)
	w.see(minute, preferred, warning)
	w.see(second, "", ok)

	w.see(11*second, closed, critical)
	w.restart()
	w.see(time.Hour, closed, ok)
	clearAll(w)
	w.see(second, "", ok)

	// A fault that is still measured outlasts a clear, and is latched again.
	w.see(11*second, closed, critical)
	clearAll(w)
	w.see(second, closed, critical)
	w.see(minute, closed, ok)

	// A service that is slow to start does not keep the latch through a reboot.
	w.reboot()
	w.see(minute, closed, critical)
	w.see(second, "", ok)
}

func TestAConfiguredLatchFollowsItsRule(t *testing.T) {
	w := newWorld(t)
	w.cfg.Checks["disk.a"] = Rule{Latch: probes.Fatal, Evict: true}
	w.see(second, closed, fatal)
	w.see(6*minute, evicting, ok)
	w.cfg.Checks["disk.a"] = Rule{Latch: probes.Warning}
	w.see(second, preferred, ok)
	w.cfg.Checks["disk.a"] = Rule{}
	w.see(second, "", ok)
}

func TestAMovedCheckWaitsForEvictionUnderItsNewKey(t *testing.T) {
	w := newWorld(t)
	fatalAs := func(name string) probes.Finding {
		w.cfg.Checks = map[string]Rule{name: {}}
		w.cfg.CustomNames = map[string]string{"nic": name}
		w.state = Reconfigure(w.state)
		f := fatal
		f.Check = name
		return f
	}
	w.see(4*minute, "net=Bad:NoSchedule", fatalAs("net.nic"))
	moved := fatalAs("links.nic")
	w.see(4*minute, "links=Bad:NoSchedule", moved)
	w.see(2*minute, "links=Bad:NoSchedule links=Bad:NoExecute", moved)
}

func TestAMovedCheckTakesItsLatchAndItsClearAlong(t *testing.T) {
	w := newWorld(t)
	var name string
	moveTo := func(next string) {
		name = next
		w.cfg.Default = Rule{}
		// Other checks keep the group "nic", which is also this one's name while it has no group.
		w.cfg.Checks = map[string]Rule{"nic": {ClearAfter: minute}}
		w.cfg.Checks[name] = Rule{Latch: probes.Critical}
		w.cfg.CustomNames = map[string]string{"nic": name}
		w.state = Reconfigure(w.state)
	}
	named := func(f probes.Finding) probes.Finding {
		f.Check = name
		return f
	}
	lines := loggedAt(minute, minute+second)

	moveTo("nic")
	w.see(second, "nic=Bad:NoSchedule", named(lines))
	moveTo("net.nic")
	w.see(minute, "nic=Bad:NoSchedule", named(pending))
	w.see(second, "net=Bad:NoSchedule", named(loggedAt()))

	w.see(second, "net=Bad:NoSchedule", named(lines))
	clearAll(w)
	w.see(second, "", named(lines))
	moveTo("links.nic")
	w.restart()
	w.see(second, "", named(pending))
	w.see(second, "", named(lines))
	if len(w.state.Tracks) != 1 || w.state.Tracks[0].Check != "links.nic" {
		t.Errorf("the state has %+v", w.state.Tracks)
	}
}

func TestACustomCheckIsNotTakenForItsBuiltInNamesake(t *testing.T) {
	cfg := Config{Checks: map[string]Rule{"disk.space": {}, "pool.space": {}}, CustomNames: map[string]string{"space": "pool.space"}}
	if got := cfg.CurrentName("disk.space"); got != "disk.space" {
		t.Errorf("got %s", got)
	}
}
