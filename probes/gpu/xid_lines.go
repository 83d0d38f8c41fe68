package gpu

import (
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/pcie"
)

// The kinds of kernel line. The log keeps a series of lines for each kind, device
// and code, so a flood of one Xid cannot push out another.
const (
	// kindPrefix sets these kinds apart from those of other checks.
	kindPrefix = "gpu."

	// kindXid is an Xid that has none of the other kinds.
	kindXid = kindPrefix + "xid"
	// kindFatalXid is one of NVLink's Xids, 144 to 150, in a line that says "Fatal".
	kindFatalXid = kindPrefix + "fatal-xid"
	// kindSXid is an SXid that is not fatal.
	kindSXid = kindPrefix + "sxid"
	// kindFatalSXid is an SXid in a line that says "Fatal".
	kindFatalSXid = kindPrefix + "fatal-sxid"
	// kindSXidDetail is a line that continues an SXid's first line.
	kindSXidDetail = kindPrefix + "detail"

	// kindAsksReset is Xid 154, when the new recovery action is a reset.
	kindAsksReset = kindPrefix + "asks-reset"
	// kindAsksReboot is Xid 154, when the new recovery action is a reboot.
	kindAsksReboot = kindPrefix + "asks-reboot"
	// kindRecovered is Xid 154, when the action changes from either of those to none.
	kindRecovered = kindPrefix + "recovered"

	// kindFellOffBus says the same as Xid 79, in a line that has no Xid.
	kindFellOffBus = kindPrefix + "fell-off"
	// kindUnrecovered is a PCIe error from which the kernel could not recover a device.
	kindUnrecovered = kindPrefix + "unrecovered"
	// kindPortFailed says the same of every device behind a port, and names the port.
	kindPortFailed = pcie.KindPortFailed
	// kindNonFatalFailure is kindUnrecovered after an error that was not fatal.
	kindNonFatalFailure = kindPrefix + "non-fatal-failure"
	// kindDriverFatal is the driver's call for a reboot. It names no device.
	kindDriverFatal = kindPrefix + "driver-fatal"
	// kindModuleLoaded says that the kernel module was loaded. It names no device.
	kindModuleLoaded = kindPrefix + "loaded"
	// kindUUID gives the UUID of the GPU at an address.
	kindUUID = kindPrefix + "uuid"
)

// loggedAddress matches a PCI address up to its function, which the driver mostly leaves out.
const loggedAddress = `[[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}`

// pciDomainDigits is the least number of digits in the domain of an address in sysfs.
const pciDomainDigits = 4

// logRules returns the rules that pick out lines such as these:
//
//	NVRM: Xid (PCI:0000:1b:00 GPU-I:05 GPU-CI:00): 43, pid=977, name=python, Ch 00000010
//	NVRM: Xid (PCI:0000:1b:00): 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)
//	nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 11012, Fatal, Link 04 ingress invalid command
//	nvidia 0000:1b:00.0: AER: can't recover (no error_detected callback)
//	NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.
//
// A workload chooses the 15 bytes after "name=", and must not be able to forge a
// fault with them. They come after the address and the code, and before a comma.
// So any other word is matched only after the last comma, or in a line that names
// no process.
//
// The first rule that matches wins, so the special cases come first.
func logRules() []kmsg.Rule {
	const (
		address = `(?P<device>` + loggedAddress + `)(?:\.[0-7])?`
		xid     = `NVRM: Xid \((?:PCI:)?` + address + `(?: GPU-I:\d+)?(?: GPU-CI:\d+)?\): `
		sxid    = `nvidia-nvswitch\d+: SXid \((?:PCI:)?` + address + `\): (?P<code>\d{1,6}), `

		// Xid 154 gives each action's number, and perhaps its name in brackets.
		// The numbers are those of nvidia.Action.
		actionChanged = xid + `(?P<code>154), (?:.*, )?GPU recovery action changed from `
		actionName    = `(?: \([^,]*\))?`

		fatalAfterLastComma = `(?:.*, )?(?:[^,]* )?Fatal\b[^,]*$`
		fatalWithNoProcess  = `(?:pid='<unknown>', name=<unknown>, )?(?:\w+ +)*Fatal\b`
	)
	return []kmsg.Rule{
		{Kind: kindAsksReset, Pattern: actionChanged + `0x\w+` + actionName + ` to 0x0*[146]\b[^,]*$`},
		{Kind: kindAsksReboot, Pattern: actionChanged + `0x\w+` + actionName + ` to 0x0*[27]\b[^,]*$`},
		{Kind: kindRecovered, Pattern: actionChanged + `0x0*[12467]` + actionName + ` to 0x0+\b[^,]*$`},
		{Kind: kindFatalXid, Pattern: xid + `(?P<code>14[4-9]|150), (?:` + fatalAfterLastComma + `|` + fatalWithNoProcess + `)`},
		{Kind: kindXid, Pattern: xid + `(?P<code>\d{1,6})\b`},
		{Kind: kindFatalSXid, Pattern: sxid + `Fatal\b`},
		{Kind: kindSXidDetail, Pattern: sxid + `(?:Severity \d|Data \{)`},
		{Kind: kindSXid, Pattern: sxid},
		{Kind: kindFellOffBus, Pattern: `NVRM: The NVIDIA GPU ` + address + `.*fallen off the bus`},
		{Kind: kindFellOffBus, Pattern: `NVRM: GPU (?:at )?` + address + `(?:: GPU)? has fallen off the bus`},
		aerRule(),
		{Kind: kindDriverFatal, Pattern: `NVRM:? (?:GPU\d+ )?(?:nvGpuOpsReportFatalError: )?uvm encountered global fatal error 0x\w+, requiring os reboot`},
		{Kind: kindUUID, Pattern: `NVRM: GPU at (?:PCI:)?` + address + `: GPU-[[:xdigit:]-]{36}$`},
		{Kind: kindModuleLoaded, Pattern: `NVRM: loading NVIDIA UNIX `},
	}
}

// A seriesKey is what the kernel lines of one series have in common.
type seriesKey struct {
	// kind is one of the kinds above.
	kind string
	// address is the device's PCI address as sysfs writes it, or "".
	address string
	// code is the Xid or SXid, or 0.
	code int
}

// parseSeriesKey returns the key of the series that a tally sums up. The tally's
// Device has the address and the code as they were logged, such as "0000:1b:00 43".
func parseSeriesKey(tally kmsg.Tally) seriesKey {
	address, codeText, _ := strings.Cut(tally.Device, " ")
	// A line with no code gives 0.
	code, _ := strconv.Atoi(codeText)
	if tally.Kind == kindFellOffBus {
		code = xidFellOffBus
	}
	return seriesKey{
		kind:    tally.Kind,
		address: sysfsAddress(address),
		code:    code,
	}
}

// sysfsAddress turns an address such as "00000000:1B:00" into "0000:1b:00.0".
func sysfsAddress(logged string) string {
	if logged == "" {
		return ""
	}
	// NVML's tools pad the domain to 8 digits.
	for strings.Index(logged, ":") > pciDomainDigits && logged[0] == '0' {
		logged = logged[1:]
	}
	return strings.ToLower(logged) + ".0"
}

// isSXid reports whether the lines are errors of an NVSwitch.
func (k seriesKey) isSXid() bool {
	return k.kind == kindSXid || k.kind == kindFatalSXid
}

// isPCIeFailure reports whether the lines tell of an unrecovered PCIe error, which has no code.
func (k seriesKey) isPCIeFailure() bool {
	return k.kind == kindUnrecovered || k.kind == kindPortFailed
}

// isError reports whether the lines tell of an error, and so have a class.
func (k seriesKey) isError() bool {
	switch k.kind {
	case kindRecovered, kindModuleLoaded, kindUUID, kindSXidDetail:
		return false
	default:
		return true
	}
}

// source names the series among those of its device, such as "xid48". The name is
// stored on the Node, so it must not change.
func (k seriesKey) source() string {
	return strings.TrimPrefix(k.kind, kindPrefix) + strconv.Itoa(k.code)
}

// parseSource is the inverse of seriesKey.source. The key has no address.
func parseSource(source string) seriesKey {
	kind := strings.TrimRight(source, "0123456789")
	// A source that does not end in a number gives 0.
	code, _ := strconv.Atoi(source[len(kind):])
	return seriesKey{kind: kindPrefix + kind, code: code}
}
