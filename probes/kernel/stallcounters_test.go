package kernel

import (
	"testing"
	"time"

	"github.com/taintd/taintd/probes"
)

// A reading is what one call of the probe sees, so many seconds after the boot.
type reading struct {
	at int
	// reports is the sum of the kernel's counters.
	reports uint64
	// hasLine is true if the log has just shown a report.
	hasLine bool
}

func TestARiseOfTheCountersAndItsLineAreOneStall(t *testing.T) {
	tests := []struct {
		name     string
		readings []reading
		wantLost int
	}{
		{"no line", []reading{{100, 0, false}, {110, 4, false}, {120, 4, false}}, 1},
		{"the line may yet come", []reading{{100, 0, false}, {110, 1, false}, {111, 1, false}}, 0},
		{"the line came later", []reading{{100, 0, false}, {110, 1, false}, {111, 1, true}, {120, 1, false}}, 0},
		{"the line came first", []reading{{100, 0, true}, {110, 1, false}, {120, 1, false}}, 0},
		{"the next report was read", []reading{{100, 0, false}, {110, 1, false}, {120, 1, false}, {140, 2, true}}, 0},
		{"the line of another stall", []reading{{100, 1, true}, {300, 2, false}, {310, 2, false}}, 1},
		{"reported again", []reading{{100, 0, false}, {110, 1, false}, {140, 2, false}, {210, 3, false}, {220, 3, false}}, 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var stalls lostStalls
			var logged loggedStalls
			for i, r := range test.readings {
				now := time.Duration(r.at) * time.Second
				if r.hasLine {
					logged.first = append(logged.first, probes.Event{At: now, Count: 1})
					logged.all = logged.first
				}
				logged.end = uint64(i + 1)
				stalls.update(r.reports, logged, now)
				stalls.dropIfLogged(logged)
			}
			if len(stalls.events) != test.wantLost || stalls.total != int64(test.wantLost) {
				t.Errorf("got the lost stalls %v and the total %d, want %d", stalls.events, stalls.total, test.wantLost)
			}
		})
	}
}
