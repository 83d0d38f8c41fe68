package repair

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/units"
)

// brakeDelay is how long after NoSchedule the storm brake is read. The first
// Nodes of a storm would find it off if they read it at once.
const brakeDelay = 5 * time.Second

// decideStrike gives or excuses the strike that is due, once the storm brake has been read.
func (s *step) decideStrike() {
	e := s.Episode
	if !e.StrikeDue {
		return
	}
	result, ended := s.resultOf(ReadBrake)
	switch {
	case s.cfg.Quarantine.Strikes == 0, ended && result.Obstacle == StormBrake:
		e.StrikeDue = false
		e.Excused = true
		s.mustStore()
	case ended && result.Obstacle == "":
		s.giveStrike()
	}
}

// readBrakeIfDue asks for the storm brake once the delay has passed, or the drain is due.
func (s *step) readBrakeIfDue() {
	delay := brakeDelay
	if s.cfg.Drain.Enabled {
		delay = min(delay, s.cfg.Drain.After)
	}
	since := s.Episode.TaintedSince
	if since != 0 && s.in.Now >= since+delay {
		s.want(Order{Kind: ReadBrake})
	}
}

// giveStrike records a strike, and quarantines the Node if that is its last.
func (s *step) giveStrike() {
	e := s.Episode
	e.StrikeDue = false
	e.Excused = false
	s.mustStore()
	if s.cfg.Quarantine.Strikes == 0 {
		return
	}
	e.Strikes++
	s.Strikes = append(s.Strikes, Strike{At: s.wallNow(), Check: s.checkToStrike()})
	s.Strikes = s.Strikes[max(len(s.Strikes)-MaxStrikes, 0):]
	s.quarantineIfStruckOut()
}

// checkToStrike returns the check whose fault a strike is for.
func (s *step) checkToStrike() string {
	if faults := s.faultsToTreat(); len(faults) > 0 {
		return faults[0].Check
	}
	if causes := s.Episode.Causes; len(causes) > 0 {
		return causes[len(causes)-1].Check
	}
	return ""
}

func (s *step) quarantineIfStruckOut() {
	limit := s.cfg.Quarantine.Strikes
	count := s.countStrikes()
	if limit > 0 && count >= limit {
		window := units.FormatDuration(s.cfg.Quarantine.Window)
		s.quarantine(TooManyStrikes, fmt.Sprintf("the node has had %d of %d strikes within %s", count, limit, window))
	}
}

// countStrikes returns how many strikes count now.
func (s *step) countStrikes() int {
	count := 0
	for _, strike := range s.Strikes {
		if s.isWithinWindow(strike.At) {
			count++
		}
	}
	// Otherwise a window that is shorter than one reboot would allow reboots without end.
	if s.Episode != nil {
		count = max(count, s.Episode.Strikes)
	}
	return count
}

// isWithinWindow is also true of a time in the future.
func (s *step) isWithinWindow(at time.Time) bool {
	return s.wallNow().Sub(at) < s.cfg.Quarantine.Window
}

// strikesAreLost reports whether strikes that still count may have been lost with the stored state.
func (s *step) strikesAreLost() bool {
	return !s.StrikesLost.IsZero() && s.isWithinWindow(s.StrikesLost)
}
