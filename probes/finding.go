package probes

import (
	"context"
	"time"
)

// A Probe measures one check. It is never called while an earlier call runs.
type Probe interface {
	// Probe returns one finding for each subject. A subject that is left out is no
	// longer watched. An Unknown finding with no subject covers the whole check.
	Probe(ctx context.Context) []Finding
}

// NotReported is the reason of an Unknown finding whose first measurement is
// still under way.
const NotReported = "NotReported"

// Resetting is the reason of an Unknown finding whose device is being reset, or
// is still coming back from that. It lasts for minutes at most.
const Resetting = "Resetting"

// A Finding is what one check says about one subject.
type Finding struct {
	// Check is "<group>.<name>", such as "disk.space". The agent fills it in.
	Check string `json:"check"`
	// Subject is what was measured: a path, a device, or "host".
	Subject string `json:"subject"`
	// Status says how bad the subject's state is.
	Status Status `json:"status"`
	// Reason is one CamelCase word, and becomes the value of the taint.
	Reason string `json:"reason"`
	// Message says what was measured, and what the operator can do about it.
	Message string `json:"message"`
	// Remedy is what should mend a fault. The agent fills in that of the reason,
	// so a probe sets it only where it knows that a stronger one is needed.
	Remedy Remedy `json:"remedy,omitempty"`
	// Parts is the hardware behind the subject, as last known. A directory can be on several disks.
	Parts []Part `json:"parts,omitempty"`
	// Values are the measurements in base units, by metric name.
	Values map[string]float64 `json:"values,omitempty"`
	// Notice is nil unless the check only records Events.
	Notice *Notice `json:"event,omitempty"`
	// Advisory is true if the check only observes because it has yet to be given a mode.
	// Such a finding counts for no overall status. The agent fills it in.
	Advisory bool `json:"advisory,omitempty"`

	// Samples are the measurements that need more labels than the subject.
	Samples []Sample `json:"-"`
	// LogCounters names the metrics among Values and Samples that count lines of the
	// kernel log. A later agent finds a lower count if the log has lost some.
	LogCounters []string `json:"-"`
	// MaxStatus is the worst status that this subject may be given. The zero
	// value sets no limit.
	MaxStatus Status `json:"-"`
	// AtOnce makes the finding count without the check's usual delay. It is for
	// a fault that has already lasted a long time when the probe reports it.
	AtOnce bool `json:"-"`
	// EarlierBoot says that the fault was last stated before the host booted. It
	// taints as usual, but asks for no reset and no reboot.
	EarlierBoot bool `json:"-"`
	// Memo is stored on the Node and handed back to the probe, across restarts
	// and reboots. An Unknown finding leaves the stored memo as it is.
	Memo string `json:"-"`
	// Evidence holds past events, which can make the status worse.
	Evidence []Evidence `json:"-"`
}

// A Sample is one series of a metric.
type Sample struct {
	// Name is the metric's name. A name that ends in "_total" is that of a counter.
	Name string
	// Labels tell this series from the subject's other series of the same name.
	Labels map[string]string
	// Value is the measurement, in base units.
	Value float64
	// Source is that of the finding's Evidence whose events the series counts, or "".
	Source string
}

// Evidence is a list of past events of one kind, with the rule for counting them.
type Evidence struct {
	// Source tells this Evidence from the others of its finding. Positions can
	// be compared only within one source and one boot.
	Source string
	// Reason replaces the finding's reason when the events make its status worse.
	Reason string
	// Message replaces the finding's message along with the reason.
	Message string
	// Remedy replaces the finding's remedy along with the reason. As there, the
	// agent fills in that of the reason.
	Remedy Remedy
	// Parts replaces the finding's parts along with the reason, unless it is empty.
	Parts []Part
	// Events are in order, oldest first.
	Events []Event
	// Warning is the number of events that gives the status Warning. 0 means never.
	Warning int64
	// Critical is the number of events that gives the status Critical. 0 means never.
	Critical int64
	// Window is how long an event counts. With no window, the status is latched.
	Window time.Duration
	// Repaired is the position of the latest proof of repair. Events up to that
	// position no longer count, and neither does a latch that they set.
	Repaired uint64
}

// An Event is something that happened Count times.
type Event struct {
	// At is the time of the event on the boot clock, which counts from the host's boot.
	At time.Duration
	// Position puts the events of one source in order, and starts from 1. It is
	// a place in the kernel log, or the value of a counter.
	Position uint64
	// Count is the number of occurrences that this Event stands for.
	Count int64
}
