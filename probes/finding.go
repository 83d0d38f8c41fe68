// Package probes defines what a health check reports. It knows nothing of
// Kubernetes: delays, windows, latches and taints are decided elsewhere.
package probes

import (
	"context"
	"time"
)

// A Probe measures one check. It is never called while an earlier call runs.
type Probe interface {
	// Probe returns one finding for each subject. A subject left out is no
	// longer watched. An Unknown finding with no subject covers the whole check.
	Probe(ctx context.Context) []Finding
}

// NotReported is the reason of an Unknown finding whose first measurement is
// still under way.
const NotReported = "NotReported"

// A Finding is what one check says about one subject.
type Finding struct {
	// Check is "<group>.<name>", such as "disk.space".
	Check string `json:"check"`
	// Subject is what was measured: a path, a device, or "host".
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	// Reason is CamelCase, and becomes the value of the taint.
	Reason string `json:"reason"`
	// Message says what was measured and what to do.
	Message string `json:"message"`
	// Values are the measurements in base units, by metric name.
	Values map[string]float64 `json:"values,omitempty"`

	// Samples are measurements that need labels besides the subject.
	Samples []Sample `json:"-"`
	// MaxStatus caps this subject's status. The zero value sets no cap.
	MaxStatus Status `json:"-"`
	// AtOnce waives the check's delay, for a fault that has lasted already.
	AtOnce bool `json:"-"`
	// Memo is stored with the Node and handed back to the probe, across
	// restarts and reboots. An Unknown finding leaves the stored one alone.
	Memo string `json:"-"`
	// Evidence holds past events, which can make the status worse.
	Evidence []Evidence `json:"-"`
}

// A Sample is one series of a metric. A Name that ends in "_total" is a counter's.
type Sample struct {
	Name   string
	Labels map[string]string
	Value  float64
}

// Evidence is a run of past events of one kind.
type Evidence struct {
	// Source names the run within its finding. Positions compare within one
	// source and one boot.
	Source  string
	Reason  string
	Message string
	// Events are in order, oldest first.
	Events []Event
	// Warning and Critical are the counts that give those statuses; 0 is never.
	Warning, Critical int64
	// Window is how long an event counts. With none, the status is latched.
	Window time.Duration
	// Repaired is the position of the latest proof of repair. Events up to it
	// no longer count, and neither does a latch that they set.
	Repaired uint64
}

// An Event is something that happened Count times.
type Event struct {
	// At is on the boot clock.
	At time.Duration
	// Position is a place in the kernel log or a counter's value, from 1.
	Position uint64
	Count    int64
}
