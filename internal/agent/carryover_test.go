package agent

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/serve/metrics"
	"github.com/taintd/taintd/probes"
)

type wrappedLog struct{ readableLog }

func (wrappedLog) Complete() bool { return false }

func TestWhichCountsGoOnFromAnEarlierAgent(t *testing.T) {
	const (
		isNew     = "new"
		goesOn    = "less 0"
		fromZero  = "less 2"
		firstLine = 10
	)
	inThisBoot := func(track policy.Track) policy.State {
		track.Check = theCheck.Name
		track.Subject = "/data"
		return policy.State{Boot: "boot", Tracks: []policy.Track{track}}
	}
	latchedAt := func(first, position uint64) policy.State {
		return inThisBoot(policy.Track{Holds: []policy.Hold{{Source: "fatal", First: first, Position: position, Status: probes.Critical, Reason: "Bad"}}})
	}
	wrapped := []func(*Options){func(o *Options) { o.KernelLog = wrappedLog{} }}
	dryRun := []func(*Options){func(o *Options) { o.Writer = nil }}

	// The subject has two harmless lines, two fatal ones, and two errors in a counter of the kernel's.
	finding := probes.Finding{
		Check: theCheck.Name, Subject: "/data", Status: probes.OK,
		Samples:     []probes.Sample{{Name: "harmless_total", Value: 2}, {Name: "fatal_total", Value: 2, Source: "fatal"}, {Name: "kernel_total", Value: 2}},
		LogCounters: []string{"harmless_total", "fatal_total"},
		Evidence: []probes.Evidence{{Source: "fatal", Reason: "Bad", Critical: 1, Events: []probes.Event{
			{At: time.Minute, Position: firstLine, Count: 1}, {At: time.Minute, Position: 20, Count: 1},
		}}},
	}
	for name, c := range map[string]struct {
		stored                  policy.State
		change                  []func(*Options)
		harmless, fatal, kernel string
	}{
		"the first agent of the Node":            {policy.State{}, nil, isNew, isNew, isNew},
		"the first agent of this boot":           {policy.State{Boot: "earlier"}, nil, isNew, isNew, isNew},
		"a fault that was stored":                {latchedAt(0, firstLine), nil, goesOn, goesOn, goesOn},
		"a fault from when no agent ran":         {policy.State{Boot: "boot"}, nil, goesOn, isNew, goesOn},
		"a cleared fault that came back then":    {inThisBoot(policy.Track{Cleared: map[string]uint64{"fatal": firstLine}}), nil, goesOn, goesOn, goesOn},
		"a new fault, in a wrapped log":          {policy.State{Boot: "boot"}, wrapped, fromZero, isNew, goesOn},
		"a wrapped log with all of the fault":    {latchedAt(firstLine, 20), wrapped, fromZero, goesOn, goesOn},
		"a wrapped log with a part of the fault": {latchedAt(5, firstLine), wrapped, fromZero, fromZero, goesOn},
		"a dry run, long after the boot":         {policy.State{}, dryRun, goesOn, goesOn, goesOn},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "", c.change...)
			s.storeState(nodestate.AgentID{PID: 7}, c.stored)
			s.probes.finding = probes.Finding{Check: theCheck.Name, Status: probes.Unknown, Reason: probes.NotReported}
			s.replaceAgent()
			s.probes.finding.Reason = "KernelLogUnreadable"
			s.pass(time.Second)
			if s.snapshot.Load().Carryover.Known[theCheck.Name] {
				t.Fatal("it is decided before the check has measured")
			}

			s.probes.finding = finding
			s.pass(time.Second)
			carryover := s.snapshot.Load().Carryover
			got := map[string]string{}
			for key, counter := range metrics.CountersOf(finding) {
				got[counter.Name] = isNew
				if subtracted, found := carryover.Series[key]; found {
					got[counter.Name] = fmt.Sprint("less ", subtracted)
				}
			}
			want := map[string]string{"harmless_total": c.harmless, "fatal_total": c.fatal, "kernel_total": c.kernel}
			if !carryover.Known[theCheck.Name] || !maps.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestOnlyTheFirstAgentOfABootCountsPastEvents(t *testing.T) {
	for boot, want := range map[string]int64{"earlier": 2, "boot": 0} {
		s := newScene(t, "")
		s.storeState(nodestate.AgentID{PID: 7}, policy.State{Boot: boot})
		s.probes.finding.Notice = &probes.Notice{Started: time.Hour, Past: 2}
		s.replaceAgent()
		s.pass(time.Second)
		if got := s.snapshot.Load().EventChecks[0].Total; got != want {
			t.Errorf("after the state of %q it counts %d, want %d", boot, got, want)
		}
	}
}
