// Package check describes a check: its defaults, its manual entry and how to
// build its probe. The configuration, the metrics and the reference page are
// all made from these descriptions.
package check

import (
	"context"
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// Kind is how a check's faults come and go.
type Kind string

// The kinds.
const (
	Measured       Kind = "measured"
	Counted        Kind = "counted"
	Latched        Kind = "latched"
	CountedLatched Kind = "counted and latched"
)

// Host is the subject of a check that is about the whole machine.
const Host = "host"

// A Spec describes one check.
type Spec struct {
	Name string
	Kind Kind
	// Every is the time between probes.
	Every time.Duration
	// Eager probes are cheap, and also run whenever a shared reader has news.
	Eager bool
	// Looks is set by a probe that reads Env.Volumes, and Writes by one that
	// needs the synced writes too. Neither is done unless some check asks.
	Looks, Writes bool
	// For is the default time that a finding must last before it counts.
	For        time.Duration
	Thresholds []Threshold
	Rules      []kmsg.Rule
	// Values has the help text of each metric that findings carry.
	Values map[string]string
	Manual Manual
	New    func(Env) probes.Probe
}

// Rules returns the kernel log rules of all the checks, which share one reader.
func Rules(specs []Spec) []kmsg.Rule {
	var rules []kmsg.Rule
	for _, spec := range specs {
		rules = append(rules, spec.Rules...)
	}
	return rules
}

// A Threshold is one number that the operator can set.
type Threshold struct {
	Key     string
	Kind    units.Kind
	Default string
	Meaning string
}

// Manual is a check's entry in the reference, in Markdown.
type Manual struct {
	Reads   string
	Reasons []Reason
	Clears  string
	Action  string
}

// A Reason is one fault that a check can find.
type Reason struct {
	Name   string
	Status string
	When   string
}

// Env is what a probe is given. Its functions return the present value.
type Env struct {
	// Root is the host's root directory.
	Root     string
	Log      *kmsg.Log
	Volumes  func() []volumes.Volume
	Settings func() *Settings
	// Memo returns the Memo that a finding about the subject last carried.
	Memo func(subject string) string
	// Held returns the reason of the fault that counts against the subject, or "".
	Held func(subject string) string
	// Label returns a label of the Node.
	Label func(key string) string
	// Conditions returns the Node's by type, or why they cannot be seen.
	Conditions func() (map[string]Condition, error)
	// Wake has the probe called again soon. It does not block.
	Wake func()
	// Now is the boot clock.
	Now func() time.Duration
	// Name is the check's.
	Name string
}

// Limit returns one of the check's thresholds.
func (e Env) Limit(key string) units.Value { return e.Settings().Limits[e.Name][key] }

// Func makes a function a probe.
type Func func(ctx context.Context) []probes.Finding

// Probe calls f.
func (f Func) Probe(ctx context.Context) []probes.Finding { return f(ctx) }

// OfHost makes a probe of a function that has one finding about the whole machine.
func OfHost(measure func() probes.Finding) probes.Probe {
	return Func(func(context.Context) []probes.Finding {
		f := measure()
		f.Subject = Host
		return []probes.Finding{f}
	})
}

// Finding returns a finding with no subject yet.
func Finding(status probes.Status, reason, format string, args ...any) probes.Finding {
	return probes.Finding{Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Healthy returns an ok finding.
func Healthy(format string, args ...any) probes.Finding {
	return Finding(probes.OK, "Healthy", format, args...)
}

// Unreadable returns the finding of a check that could not measure.
func Unreadable(err error) probes.Finding { return Finding(probes.Unknown, "Unreadable", "%v", err) }

// Waiting returns the finding of a check whose first measurement is under way.
func Waiting() probes.Finding {
	return Finding(probes.Unknown, probes.NotReported, "the first measurement is under way")
}
