package kernel

import (
	"fmt"
	"strings"
	"time"

	"github.com/taintd/taintd/probes"
)

// maxMemoStalls is how many of the latest stalls a memo has.
const maxMemoStalls = 32

// memoStallFormat has a stall's position, and its time in seconds since the boot.
const memoStallFormat = "%d@%d"

// formatStallMemo returns the boot's ID and the stalls since a time, or "" if there are none:
//
//	5f0c1a52-7e1b-4c1d-9a53-0d6e3b2f8c11 1207@4990 1544@5230
func formatStallMemo(bootID string, stalls []probes.Event, since time.Duration) string {
	var fields []string
	for _, stall := range stalls[max(len(stalls)-maxMemoStalls, 0):] {
		if stall.At > since {
			fields = append(fields, fmt.Sprintf(memoStallFormat, stall.Position, int64(stall.At/time.Second)))
		}
	}
	if len(fields) == 0 {
		return ""
	}
	return bootID + " " + strings.Join(fields, " ")
}

// parseStallMemo returns the stalls from before a time. A memo that is malformed, or of another boot, has none.
func parseStallMemo(memo, bootID string, before time.Duration) []probes.Event {
	fields := strings.Fields(memo)
	if len(fields) == 0 || len(fields) > 1+maxMemoStalls || fields[0] != bootID {
		return nil
	}
	var stalls []probes.Event
	for _, field := range fields[1:] {
		var position uint64
		var seconds int32
		if _, err := fmt.Sscanf(field, memoStallFormat, &position, &seconds); err != nil {
			return nil
		}
		if at := time.Duration(seconds) * time.Second; at < before {
			stalls = append(stalls, probes.Event{At: at, Position: position, Count: 1})
		}
	}
	return stalls
}

// findRepeat returns the first stall that this agent has seen, if that is only a further
// report of the last one that it remembers. Without the earlier lines it looks like a new stall.
func findRepeat(remembered, seen []probes.Event) (repeat probes.Event, found bool) {
	if len(remembered) == 0 || len(seen) == 0 {
		return probes.Event{}, false
	}
	last := remembered[len(remembered)-1]
	first := seen[0]
	return first, first.Position > last.Position && first.At-last.At < longStall
}

// spans reports whether a report is from the time that the remembered stalls cover. It is then
// about one of them, even if it is not the line by which the earlier agent knew that stall.
func spans(remembered []probes.Event, report probes.Event) bool {
	if len(remembered) == 0 {
		return false
	}
	first := remembered[0]
	last := remembered[len(remembered)-1]
	return report.At >= first.At-sameStallGap && report.Position <= last.Position
}
