package policy

import "github.com/taintd/taintd/probes"

// A Rank says how urgently a Node needs to leave service. When the budget is
// used up, a higher rank is given the slot of a lower one.
type Rank int

// The ranks, lowest first. A Node that should have no NoSchedule has NoRank.
const (
	NoRank Rank = iota
	// RankDrill is that of a drill. The policy never gives it.
	RankDrill
	// RankOther is that of a critical fault with no remedy, such as a full disk.
	RankOther
	// RankRemedy is that of a critical fault that a reset, a reboot or a new part would mend.
	RankRemedy
	// RankFatal is that of a fatal fault.
	RankFatal
)

// highestRank returns the rank of the worst fault that the tracks hold.
func highestRank(tracks []trackStatus) Rank {
	highest := NoRank
	for _, track := range tracks {
		highest = max(highest, track.rank())
	}
	return highest
}

func (s trackStatus) rank() Rank {
	switch {
	case s.Held == probes.Fatal:
		return RankFatal
	case s.Held != probes.Critical:
		return NoRank
	case s.HeldRemedy() != "":
		return RankRemedy
	default:
		return RankOther
	}
}

// behindNoSchedule returns the tracks whose groups have NoSchedule among taints.
func behindNoSchedule(tracks []trackStatus, taints []Taint) []trackStatus {
	var behind []trackStatus
	for _, track := range tracks {
		if Has(taints, GroupOf(track.Check), NoSchedule) {
			behind = append(behind, track)
		}
	}
	return behind
}
