package gpu

import (
	"regexp"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/pcie"
)

// NVIDIA's driver has no handler for PCIe errors. So after any uncorrected error
// at a port, the kernel says that every GPU beneath it "can't recover". After a
// fatal error the link is reset, and the GPU is lost. After a non-fatal one, which
// a network card beside the GPU may have caused, the GPU often works on.
//
//	pcieport 0000:00:03.1: AER: Uncorrected (Non-Fatal) error received: 0000:00:03.1
//	nvidia 0000:1b:00.0: AER: can't recover (no error_detected callback)
//	pcieport 0000:00:03.1: AER: device recovery failed
const (
	// aerDeviceFailed matches a line that names a GPU or an NVSwitch which cannot recover.
	aerDeviceFailed = `nvidia(?:-nvswitch)? (` + loggedAddress + `)(?:\.[0-7])?` + pcie.FailurePattern

	// nonFatalRecovery bounds the time from a non-fatal error to the end of its
	// recovery, which resets nothing.
	nonFatalRecovery = 2 * time.Second
)

// An aerDecoder tells a failed recovery from a non-fatal error apart from the rest.
// One whose severity is not in the log counts as fatal.
type aerDecoder struct {
	severity     *regexp.Regexp
	deviceFailed *regexp.Regexp
	// nonFatal is true if the latest error was non-fatal, and nonFatalAt is its time.
	nonFatal   bool
	nonFatalAt time.Duration
}

func aerRule() kmsg.Rule {
	return kmsg.Rule{Pattern: `(?:` + aerDeviceFailed + `|` + pcie.SeverityPattern + `)`, NewDecoder: newAERDecoder}
}

func newAERDecoder() kmsg.Decoder {
	return &aerDecoder{
		severity:     regexp.MustCompile(`^` + pcie.SeverityPattern),
		deviceFailed: regexp.MustCompile(`^` + aerDeviceFailed),
	}
}

// Decode implements kmsg.Decoder.
func (d *aerDecoder) Decode(line string, stamp time.Duration) (kmsg.Report, bool) {
	if match := d.severity.FindStringSubmatch(line); match != nil {
		d.nonFatal = match[1] == "Non-Fatal"
		d.nonFatalAt = stamp
		// The line is left to the rules of package pcie.
		return kmsg.Report{}, false
	}
	match := d.deviceFailed.FindStringSubmatch(line)
	if match == nil {
		return kmsg.Report{}, false
	}
	report := kmsg.Report{Kind: kindUnrecovered, Device: match[1], Count: 1, Text: line}
	if d.nonFatal && stamp-d.nonFatalAt <= nonFatalRecovery {
		report.Kind = kindNonFatalFailure
	}
	return report, true
}

// isLostBehindPort reports whether a port's latest failed recovery has cost the GPU or
// NVSwitch at an address. Linux 5.5 and later name the device that cannot recover.
// Before that, the log may name only its port.
func isLostBehindPort(env check.Env, address string, portFailure kmsg.Tally) bool {
	route := pcie.ReadRoute(env.Root, address)
	failures := env.Log.Series(portFailure.Kind, portFailure.Device).Events
	if len(failures) == 0 || !slices.Contains(route.Ports(), portFailure.Device) {
		return false
	}
	cause := route.CauseOf(env.Log, failures[len(failures)-1])
	return cause == pcie.Fatal || cause == pcie.Unlogged
}
