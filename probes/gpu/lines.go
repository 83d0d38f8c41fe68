package gpu

import (
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/host/kmsg"
)

// The kinds of kernel line. Each GPU has a series for each kind and code, so a
// flood of one Xid cannot push out another.
const (
	kindPrefix = "gpu."

	kindXid, kindFatalXid   = kindPrefix + "xid", kindPrefix + "fatal-xid"
	kindSXid, kindFatalSXid = kindPrefix + "sxid", kindPrefix + "fatal-sxid"
	// These three are Xid 154, by the action that it tells of.
	kindAsksReset, kindAsksReboot, kindRecovered = kindPrefix + "asks-reset", kindPrefix + "asks-reboot", kindPrefix + "recovered"
	// kindFellOff is what Xid 79 says, from where the driver gives no Xid.
	kindFellOff = kindPrefix + "fell-off"
	kindLoaded  = kindPrefix + "loaded"
	kindUUID    = kindPrefix + "uuid"
	// kindDetail goes on from an SXid's first line.
	kindDetail = kindPrefix + "detail"
)

// logRules pick out lines such as these:
//
//	NVRM: Xid (PCI:0000:1b:00 GPU-I:05 GPU-CI:00): 43, pid=977, name=python, Ch 00000010
//	nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 11012, Fatal, Link 04 ingress invalid command
//
// A workload chooses the 15 bytes after "name=". They come after the address and
// the code, and before a comma, so whatever else is read is after the last comma.
func logRules() []kmsg.Rule {
	const (
		address = `(?P<device>[[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2})(?:\.[0-7])?`
		xid     = `NVRM: Xid \((?:PCI:)?` + address + `(?: GPU-I:\d+)?(?: GPU-CI:\d+)?\): `
		sxid    = `nvidia-nvswitch\d+: SXid \((?:PCI:)?` + address + `\): (?P<code>\d{1,6}), `
		change  = xid + `(?P<code>154), (?:.*, )?GPU recovery action changed from `
		name    = `(?: \([^,]*\))?`
	)
	return []kmsg.Rule{
		{Kind: kindAsksReset, Pattern: change + `0x\w+` + name + ` to 0x0*[146]\b[^,]*$`},
		{Kind: kindAsksReboot, Pattern: change + `0x\w+` + name + ` to 0x0*[27]\b[^,]*$`},
		{Kind: kindRecovered, Pattern: change + `0x0*[12467]` + name + ` to 0x0+\b[^,]*$`},
		{Kind: kindFatalXid, Pattern: xid + `(?P<code>14[4-9]|150), (?:(?:.*, )?(?:[^,]* )?Fatal\b[^,]*$|(?:pid='<unknown>', name=<unknown>, )?(?:\w+ +)*Fatal\b)`},
		{Kind: kindXid, Pattern: xid + `(?P<code>\d{1,6})\b`},
		{Kind: kindFatalSXid, Pattern: sxid + `Fatal\b`},
		{Kind: kindDetail, Pattern: sxid + `(?:Severity \d|Data \{)`},
		{Kind: kindSXid, Pattern: sxid},
		{Kind: kindFellOff, Pattern: `NVRM: The NVIDIA GPU ` + address + `.*fallen off the bus`},
		{Kind: kindFellOff, Pattern: `NVRM: GPU (?:at )?` + address + `(?:: GPU)? has fallen off the bus`},
		{Kind: kindUUID, Pattern: `NVRM: GPU at (?:PCI:)?` + address + `: GPU-[[:xdigit:]-]{36}$`},
		{Kind: kindLoaded, Pattern: `NVRM: loading NVIDIA UNIX `},
	}
}

// A line is what the lines of one series have in common.
type line struct {
	kind string
	// address is as sysfs writes it.
	address string
	code    int
}

func parseLine(t kmsg.Tally) line {
	address, code, _ := strings.Cut(t.Device, " ")
	l := line{kind: t.Kind}
	if l.code, _ = strconv.Atoi(code); t.Kind == kindFellOff {
		l.code = fellOffXid
	}
	if address != "" {
		for strings.Index(address, ":") > 4 && address[0] == '0' { // NVML's tools pad the domain to 8 digits
			address = address[1:]
		}
		l.address = strings.ToLower(address) + ".0"
	}
	return l
}

func (l line) fromSwitch() bool { return l.kind == kindSXid || l.kind == kindFatalSXid }

// isError is true of the lines that have a class.
func (l line) isError() bool {
	return l.kind != kindRecovered && l.kind != kindLoaded && l.kind != kindUUID && l.kind != kindDetail
}

// source names the series in the state on the Node, so it must not change.
func (l line) source() string { return strings.TrimPrefix(l.kind, kindPrefix) + strconv.Itoa(l.code) }

func parseSource(source string) line {
	kind := strings.TrimRight(source, "0123456789")
	code, _ := strconv.Atoi(source[len(kind):])
	return line{kind: kindPrefix + kind, code: code}
}
