//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/probes"
)

const (
	// mixedConfig has the evictions and the drains fall due while the storm is still on.
	mixedConfig = "policy: {evictAfter: 10s, clearAfter: 0s}\nrepair: {drain: {enabled: true, after: 10s}, " + repairSteps + "}"
	// mixedLimit is how long a mixed storm is followed if it does not settle.
	mixedLimit = 15 * time.Minute
	mixedState = "%d fatal faults with no slot; %d closed, %d evicting, %d repaired"
)

// mixedFault has more hosts ask for each budget than it allows. The fatal faults all fit
// that for NoSchedule, and leave room for lesser ones, so the storm brake stays off.
func mixedFault(i int) (check string, status probes.Status) {
	switch i % 20 {
	case 3, 8, 13:
		return fleet.Memory, probes.Fatal
	case 18:
		return fleet.GPU, probes.Fatal
	case 5, 15:
		return fleet.GPU, probes.Critical
	}
	return fleet.Memory, probes.Critical
}

func TestMixedStorm(t *testing.T) {
	for _, size := range []int{100, 5000} {
		t.Run(fmt.Sprint(size, "-agents"), func(t *testing.T) { measureMixedStorm(t, size) })
	}
}

func measureMixedStorm(t *testing.T, size int) {
	s := newStorm(t, "mixed storm", size, mixedConfig)
	s.breakOut(mixedFault)
	want := fmt.Sprintf(mixedState, 0, s.limit(budget.NoSchedule), s.limit(budget.NoExecute), s.limit(budget.Repair))
	var lastWaited time.Time
	took, settled := s.awaitCalm(mixedLimit, want, func() string {
		s.bootHostsThatAreDown()
		waiting := s.waiting(policy.RankFatal)
		if waiting > 0 {
			lastWaited = time.Now()
		}
		return fmt.Sprintf(mixedState, waiting, s.ledger.Count("", budget.NoSchedule), s.ledger.Count("", budget.NoExecute), s.repaired())
	})

	waiting := s.waiting(policy.RankFatal)
	fatal := "all have one after " + brief(lastWaited.Sub(s.began))
	if waiting > 0 {
		fatal = fmt.Sprint(waiting, " have none")
	}
	report(t, row{s.name + ": slots of the fatal faults", "", fatal, "each has its slot", waiting == 0})
	report(t, row{s.name + ": time to settle", "", took, "settles", settled})
	sent := s.meter.read()
	note(t, "Mixed storm of %d: %d critical faults with a remedy were still held back. Sent: %s. Of those, failed: %s.",
		size, s.waiting(policy.RankRemedy), sent.kinds, sent.failures)

	var reboots int
	for _, h := range s.hosts {
		reboots += len(h.Actions(repair.Reboot))
	}
	if reboots > s.limit(budget.Repair) {
		t.Errorf("there were %d reboots in one cooldown, and the budget allows %d", reboots, s.limit(budget.Repair))
	}
	s.audit()
}

func (s *storm) bootHostsThatAreDown() {
	for i, h := range s.hosts {
		if h.IsDown() {
			s.agents[i] = h.Start(mixedConfig)
		}
	}
}

// waiting counts the faults of a rank that have no NoSchedule. The audit shows that each such taint has its slot.
func (s *storm) waiting(rank policy.Rank) (count int) {
	for _, h := range s.hosts {
		if h.Rank() == rank && !s.isClosed(h) {
			count++
		}
	}
	return count
}

// repaired counts the hosts that are back in service after a reboot.
func (s *storm) repaired() (count int) {
	for _, h := range s.hosts {
		if len(h.Actions(repair.Reboot)) > 0 && !s.isClosed(h) {
			count++
		}
	}
	return count
}

func (s *storm) isClosed(h *fleet.Host) bool {
	return strings.Contains(" "+s.ledger.Effects(h.Name), " "+string(budget.NoSchedule))
}
