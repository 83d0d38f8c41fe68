package policy

import (
	"time"

	"github.com/taintd/taintd/probes"
)

// A Fault is an enforced track whose held status is critical or fatal.
type Fault struct {
	Check   string
	Subject string
	// Status is the held one.
	Status probes.Status
	// Reason, Message and Remedy are those of the fault that is held.
	Reason  string
	Message string
	Remedy  probes.Remedy
	// Parts is the hardware that the fault is about, as last known.
	Parts []probes.Part
	// Current is true if this step shows the fault, on evidence of this boot and
	// under the configuration in force. A fault from an earlier boot that awaits a
	// new part is current too, while its subject is measured.
	Current bool
	// Recovering is true if the subject is measured better, and only clearAfter keeps the fault.
	Recovering bool
	// For is how long a finding of this check must last before it counts.
	For time.Duration
}

// Group returns the name of the fault's group.
func (f Fault) Group() string {
	return GroupOf(f.Check)
}

// faultsOf returns the faults that enforced tracks hold, in the tracks' order.
func faultsOf(enforced []trackStatus) []Fault {
	var faults []Fault
	for _, track := range enforced {
		if track.Held >= probes.Critical {
			faults = append(faults, track.fault())
		}
	}
	return faults
}

func (s trackStatus) fault() Fault {
	fault := Fault{
		Check:   s.Check,
		Subject: s.Subject,
		Status:  s.Held,
		Reason:  s.Reason,
		Remedy:  s.HeldRemedy(),
		Parts:   s.Parts,
		For:     s.rule.For,
	}
	if s.isShownBy(s.finding) {
		fault.Message = s.finding.Message
	}
	stillFaulty := s.finding.Status >= probes.Critical
	// A fatal fault that has eased to critical keeps its reason, so the finding may be of another fault.
	sameRemedy := s.finding.Remedy == fault.Remedy
	shown := s.current
	if s.finding.EarlierBoot {
		shown = fault.Remedy == probes.RemedyReplace && s.measured != probes.Unknown
	}
	fault.Current = shown && s.confirmed && stillFaulty && sameRemedy
	fault.Recovering = s.measured != probes.Unknown && !stillFaulty
	return fault
}
