package kmsg

import (
	"cmp"
	"slices"
	"strings"
)

// A Tally sums up one series.
type Tally struct {
	Kind, Device string
	// Last is the position of the latest line.
	Last uint64
	// Total counts the events since the log was first read.
	Total int64
}

// Tallies sums up, in order, the series of every kind that starts with prefix.
// It serves a check that learns of its devices from the log itself.
func (l *Log) Tallies(prefix string) []Tally {
	l.mu.Lock()
	var tallies []Tally
	for key, s := range l.history {
		if strings.HasPrefix(key.kind, prefix) {
			tallies = append(tallies, Tally{key.kind, key.device, s.Last(), s.total})
		}
	}
	l.mu.Unlock()
	slices.SortFunc(tallies, func(a, b Tally) int { return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Kind, b.Kind)) })
	return tallies
}
