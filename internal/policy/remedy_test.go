package policy

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/taintd/taintd/probes"
)

// remedyWorld has a check, disk.a, whose reasons are named after their remedies.
func remedyWorld(t *testing.T) *world {
	w := newWorld(t)
	w.cfg.Remedies = map[string]Remedies{"disk.a": {
		"Bad":     probes.RemedyNone,
		"Reset":   probes.RemedyReset,
		"Reboot":  probes.RemedyReboot,
		"Replace": probes.RemedyReplace,
	}}
	return w
}

func fault(status probes.Status, reason string) probes.Finding {
	f := finding(status)
	f.Reason = reason
	f.Message = "advice for " + reason
	return f
}

// latchOf returns evidence that latches a critical fault.
func latchOf(source, reason string) probes.Evidence {
	return probes.Evidence{
		Source:   source,
		Reason:   reason,
		Message:  "advice for " + reason,
		Critical: 1,
		Events:   []probes.Event{{Position: 1, Count: 1}},
	}
}

func okWith(evidence ...probes.Evidence) probes.Finding {
	f := ok
	f.Evidence = evidence
	return f
}

func noSchedule(reason string) string {
	return "disk=" + reason + ":NoSchedule"
}

// wantRemedy checks the remedy that the taint's message names, and the rank that follows.
func wantRemedy(t *testing.T, w *world, want probes.Remedy) {
	t.Helper()
	message := w.verdict.Taints[0].Message
	if got := NotedRemedy(message); got != want {
		t.Errorf("the taint's message %q has the remedy %q, want %q", message, got, want)
	}
	wantRank := RankRemedy
	if want == "" {
		wantRank = RankOther
	}
	if w.verdict.Rank != wantRank {
		t.Errorf("the rank is %d, want %d", w.verdict.Rank, wantRank)
	}
}

func TestAFindingHasTheRemedyOfItsReasonOrAStrongerOne(t *testing.T) {
	for _, c := range []struct {
		status      probes.Status
		reason      string
		named, want probes.Remedy
	}{
		{probes.Critical, "Bad", "", ""},
		{probes.Critical, "Unlisted", "", ""},
		{probes.Critical, "Reset", "", probes.RemedyReset},
		{probes.Critical, "Reset", probes.RemedyReboot, probes.RemedyReboot},
		{probes.Critical, "Bad", "shake", ""},
		{probes.Warning, "Replace", "", probes.RemedyReplace},
		{probes.Unknown, "Reboot", probes.RemedyReboot, ""},
		{probes.OK, "Reboot", "", ""},
	} {
		f := fault(c.status, c.reason)
		f.Remedy = c.named
		verdict := Preview(remedyWorld(t).cfg, []probes.Finding{f}, minute)
		if got := verdict.Findings[0].Remedy; got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestARemedyLastsAsLongAsItsFault(t *testing.T) {
	w := remedyWorld(t)
	lost := fault(probes.Critical, "Bad")
	lost.Remedy = probes.RemedyReboot
	w.see(second, closed, lost)
	wantRemedy(t, w, probes.RemedyReboot)

	w.restart()
	for _, f := range []probes.Finding{pending, unknown, ok, fault(probes.Warning, "Replace")} {
		w.see(10*second, closed, f)
		wantRemedy(t, w, probes.RemedyReboot)
		want := WithRemedyNote("disk.a /x: found earlier: advice for Bad", probes.RemedyReboot)
		if message := w.verdict.Taints[0].Message; message != want {
			t.Errorf("with the finding %+v the message is %q, want %q", f, message, want)
		}
	}
	w.reboot()
	w.see(second, closed, unknown)
	wantRemedy(t, w, probes.RemedyReboot)

	w.state = Clear(w.cfg, w.state, Input{Boot: w.in.Boot, Findings: []probes.Finding{lost}}, nil)
	w.see(second, closed, pending)
	wantRemedy(t, w, probes.RemedyReboot)

	w.see(second, closed, critical)
	wantRemedy(t, w, "")
	w.see(second, closed, lost)
	w.see(2*minute, "", ok)
	if strings.Contains(string(w.stored), "remedy") {
		t.Errorf("a remedy outlasts its fault in %s", w.stored)
	}
}

func TestTheStrongestRemedyGivesTheFinding(t *testing.T) {
	reset := latchOf("a", "Reset")
	reboot := latchOf("b", "Reboot")
	window := reboot
	window.Window = 2 * 60 * minute
	window.Events = []probes.Event{{At: 60 * minute, Position: 1, Count: 1}}
	worn := latchOf("c", "Replace")
	worn.Warning = 1
	worn.Critical = 0
	measured := fault(probes.Critical, "Reboot")
	measured.Evidence = []probes.Evidence{reset}

	for name, f := range map[string]probes.Finding{
		"the weaker first":         okWith(reset, reboot),
		"the weaker last":          okWith(reboot, reset),
		"a window against a latch": okWith(window, reset),
		"a warning does not count": okWith(worn, reboot, worn),
		"a measurement":            measured,
	} {
		t.Run(name, func(t *testing.T) {
			w := remedyWorld(t)
			w.see(second, noSchedule("Reboot"), f)
			wantRemedy(t, w, probes.RemedyReboot)

			// The kernel log loses its lines while the agent restarts.
			w.restart()
			f.Evidence = nil
			w.see(2*minute, noSchedule("Reboot"), f)
			wantRemedy(t, w, probes.RemedyReboot)
			got := w.verdict.Findings[0]
			if got.Remedy != probes.RemedyReboot || !strings.HasSuffix(got.Message, "advice for Reboot") {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestALatchLosesARemedyThatItsEvidenceNoLongerHas(t *testing.T) {
	w := remedyWorld(t)
	w.see(second, noSchedule("Reboot"), okWith(latchOf("a", "Reboot")))
	w.see(second, noSchedule("Reset"), okWith(latchOf("a", "Reset")))
	w.restart()
	w.see(second, noSchedule("Reset"), ok)
	wantRemedy(t, w, probes.RemedyReset)
}

func TestALatchFromBeforeARebootYieldsToAFaultOfThisBoot(t *testing.T) {
	w := remedyWorld(t)
	w.see(second, noSchedule("Reboot"), okWith(latchOf("a", "Reboot")))
	w.reboot()
	w.see(second, noSchedule("Reboot"), unknown)
	w.see(second, noSchedule("Reset"), okWith(latchOf("b", "Reset")))
	w.restart()
	w.see(second, noSchedule("Reset"), ok)
	wantRemedy(t, w, probes.RemedyReset)
}

func TestStateWithNoRemediesGetsThem(t *testing.T) {
	const released = `{"boot":"first","tracks":[{"check":"disk.a","subject":"/x","held":"critical","reason":"REASON",
		"holds":[{"source":"a","position":1,"status":"critical","reason":"REASON","message":"old"}]}]}`
	noLines := probes.Evidence{Source: "a", Reason: "Bad", Remedy: probes.RemedyReplace, Critical: 1}
	for name, c := range map[string]struct {
		reason  string
		finding probes.Finding
		want    probes.Remedy
	}{
		"before the first report": {"Reboot", pending, probes.RemedyReboot},
		"by the reason":           {"Reboot", ok, probes.RemedyReboot},
		"by the evidence":         {"Bad", okWith(noLines), probes.RemedyReplace},
		"none":                    {"Bad", ok, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := remedyWorld(t)
			w.stored = []byte(strings.ReplaceAll(released, "REASON", c.reason))
			w.in.Applied = []Taint{{Group: "disk", Reason: c.reason, Effect: NoSchedule}}
			w.restart()
			w.see(second, noSchedule(c.reason), c.finding)
			wantRemedy(t, w, c.want)
			if got := w.state.Tracks[0].Holds[0].Remedy; got != c.want {
				t.Errorf("the latch has the remedy %q, want %q", got, c.want)
			}
		})
	}
}

func TestAStoredWordThatIsNoRemedyCountsForNothing(t *testing.T) {
	w := remedyWorld(t)
	const stored = `{"boot":"first","tracks":[{"check":"disk.a","subject":"/x","held":"critical","reason":"Bad","remedy":"shake"}]}`
	if err := json.Unmarshal([]byte(stored), &w.state); err != nil {
		t.Fatal(err)
	}
	w.in.Applied = []Taint{{Group: "disk", Reason: "Bad", Effect: NoSchedule}}
	w.see(second, closed, unknown)
	wantRemedy(t, w, "")
}

func TestAConfiguredRemedyLastsAsLongAsItsConfiguration(t *testing.T) {
	w := remedyWorld(t)
	w.cfg.Checks["disk.a"] = Rule{Remedy: probes.RemedyNone}
	w.see(second, noSchedule("Reset"), fault(probes.Critical, "Reset"))
	wantRemedy(t, w, "")
	got := w.verdict.Findings[0]
	if got.Remedy != "" || !strings.HasSuffix(got.Message, "changes the remedy from reset to none") {
		t.Errorf("got %+v", got)
	}

	w.cfg.Checks["disk.a"] = Rule{Remedy: probes.RemedyReboot}
	w.see(second, noSchedule("Reset"), unknown)
	wantRemedy(t, w, probes.RemedyReboot)
	if got := w.verdict.Findings[0]; got.Remedy != "" {
		t.Errorf("an unknown finding has a remedy: %+v", got)
	}

	w.cfg.Checks["disk.a"] = Rule{}
	w.restart()
	w.see(second, noSchedule("Reset"), unknown)
	wantRemedy(t, w, probes.RemedyReset)
}
