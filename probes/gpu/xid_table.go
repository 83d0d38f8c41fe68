package gpu

import (
	"time"

	"github.com/taintd/taintd/internal/check"
)

// The Xids that the code treats specially.
const (
	xidDoubleBit      = 48
	xidFellOffBus     = 79
	xidContained      = 94
	xidUncontained    = 95
	xidUnrecoveredECC = 140
	xidRecoveryAction = 154
)

// An xidInfo is what is known about one Xid.
type xidInfo struct {
	// XidRule is the rule that applies unless the operator sets another.
	check.XidRule
	// meaning describes the Xid in messages.
	meaning string
	// advice replaces the advice of this rule's class, if it is not "".
	advice string
	// onlyIfFatal limits the rule, and an operator's own, to lines that say "Fatal".
	onlyIfFatal bool
}

// xidTable has the known Xids, by code. A test compares docs/gpus.md with it.
var xidTable = map[int]xidInfo{
	8:   xidOfClass(check.XidIgnore, "an application's channel timed out"),
	13:  xidOfClass(check.XidIgnore, "graphics engine exception in an application"),
	31:  xidOfClass(check.XidIgnore, "page fault in an application"),
	32:  xidOfClass(check.XidIgnore, "an application sent invalid commands"),
	43:  xidOfClass(check.XidIgnore, "an application's channel was stopped"),
	45:  xidOfClass(check.XidIgnore, "an application's channels were cleaned up"),
	46:  xidOfClass(check.XidReset, "the GPU stopped processing"),
	48:  xidOfClass(check.XidReset, "double-bit ECC error"),
	62:  xidOfClass(check.XidReset, "a microcontroller halted"),
	63:  xidOfClass(check.XidIgnore, "a row or page is to be remapped, which gpu.memory judges"),
	64:  xidOfClass(check.XidReset, "a row or page could not be remapped"),
	68:  xidOfClass(check.XidIgnore, "video decoder exception"),
	69:  xidOfClass(check.XidIgnore, "graphics engine class error"),
	74:  xidOfClass(check.XidReset, "NVLink error"),
	79:  xidOfClass(check.XidReboot, "the GPU has fallen off the bus"),
	92:  xidOfClass(check.XidIgnore, "many single-bit ECC errors"),
	94:  xidOfClass(check.XidIgnore, "memory error contained in one application"),
	95:  xidOfClass(check.XidReset, "uncontained memory error"),
	110: xidOfClass(check.XidReset, "security fault"),
	119: xidOfClass(check.XidReset, "the GSP firmware does not answer"),
	120: xidOfClass(check.XidReset, "GSP firmware error"),
	121: xidOfClass(check.XidIgnore, "corrected error on the link to the CPU"),
	136: xidOfClass(check.XidReset, "NVLink training failed"),
	137: xidOfClass(check.XidIgnore, "an application made a forbidden access over NVLink"),
	140: xidOfClass(check.XidReset, "unrecovered ECC error"),
	143: xidOfClass(check.XidReset, "the GPU could not be initialised"),
	144: nvlinkXid("SAW"),
	145: nvlinkXid("RLW"),
	146: nvlinkXid("TLW"),
	147: nvlinkXid("TREX"),
	148: nvlinkXid("NVLPW_CTRL"),
	149: nvlinkXid("NETIR"),
	150: nvlinkXid("MSE"),
	151: xidOfClass(check.XidReboot, "key rotation error"),
	154: xidOfClass(check.XidReset, "the driver asks for a recovery"),
	155: xidOfClass(check.XidReset, "software-defined NVLink error"),
	156: xidOfClass(check.XidReset, "a unit of the GPU is to be retired"),
	157: xidOfClass(check.XidIgnore, "a unit of the GPU could not be retired"),
	158: xidOfClass(check.XidReset, "fatal timeout"),
	159: xidOfClass(check.XidIgnore, "a request over the link to the CPU failed"),
	160: xidOfClass(check.XidIgnore, "a memory channel is to be retired"),
	161: xidOfClass(check.XidIgnore, "a memory channel could not be retired"),
	162: xidOfClass(check.XidIgnore, "power smoothing is on again"),
	163: xidOfClass(check.XidIgnore, "power smoothing is off"),
	164: xidOfClass(check.XidIgnore, "the circuit for power smoothing is nearly worn out"),
	165: xidOfClass(check.XidIgnore, "the circuit for power smoothing is worn out"),
	166: xidOfClass(check.XidIgnore, "encrypted traffic on an NVLink that is not set up for it"),
	167: xidOfClass(check.XidReset, "fatal PCIe timeout"),
	168: warningXid(1, 24*time.Hour, "the GPU has less memory than it should"),
	169: xidOfClass(check.XidReset, "the security microcontroller halted"),
	170: xidOfClass(check.XidIgnore, "NVLink interrupt under confidential computing"),
	171: xidOfClass(check.XidReset, "uncorrectable DRAM error"),
	172: xidOfClass(check.XidReset, "uncorrectable SRAM error"),
	173: xidOfClass(check.XidReset, "the link to the CPU failed"),
	176: warningXid(1, 10*time.Minute, "many corrected PCIe errors"),
	182: xidOfClass(check.XidReset, "a PCIe reset failed"),

	// A reboot attaches no cable.
	54: {
		XidRule: firstLineRule(check.XidReplace),
		meaning: "a power cable is not attached",
		advice:  "turn the node off, and attach the cable",
	},

	// NVIDIA advises a reset, but applications cause this Xid too, and a job that is
	// retried would taint node after node. A GPU that needs the reset gets Xid 154.
	109: warningXid(3, 10*time.Minute, "context switch timeout"),
}

// warningXid describes an Xid that is a warning while so many lines are in a window.
func warningXid(count int64, window time.Duration, meaning string) xidInfo {
	rule := check.XidRule{Class: check.XidWarn, Count: count, Window: window}
	return xidInfo{XidRule: rule, meaning: meaning}
}

// xidOfClass describes an Xid whose first line gives it a class.
func xidOfClass(class check.XidClass, meaning string) xidInfo {
	return xidInfo{XidRule: firstLineRule(class), meaning: meaning}
}

// nvlinkXid describes the Xid of one of NVLink's hardware units.
func nvlinkXid(unit string) xidInfo {
	info := xidOfClass(check.XidReset, "NVLink "+unit+" error")
	info.onlyIfFatal = true
	return info
}

// firstLineRule returns the rule by which a single line has a class.
func firstLineRule(class check.XidClass) check.XidRule {
	return check.XidRule{Class: class, Count: 1}
}

// inTable reports whether xidTable has the series' code. It has no SXids.
func (k seriesKey) inTable() bool {
	_, ok := xidTable[k.code]
	return ok && !k.isSXid()
}

// meaning describes the series' code in a message.
func (k seriesKey) meaning() string {
	switch {
	case k.kind == kindFatalSXid:
		return "fatal NVSwitch error"
	case k.isSXid():
		return "NVSwitch error"
	case k.inTable():
		return xidTable[k.code].meaning
	default:
		return "an unlisted code"
	}
}

// rule returns the operator's rule for a series, or else the default rule.
func (k seriesKey) rule(settings check.GPUSettings) check.XidRule {
	if k.kind == kindNonFatalFailure {
		return check.XidRule{Class: check.XidWarn, Count: 1, Window: time.Hour}
	}
	if k.isPCIeFailure() || k.kind == kindDriverFatal {
		return firstLineRule(check.XidReboot)
	}
	// For these codes the lines that matter have kinds of their own. The lines
	// that remain are harmless, whatever the operator's rule says.
	hasOwnKinds := xidTable[k.code].onlyIfFatal || k.code == xidRecoveryAction
	if k.kind == kindXid && hasOwnKinds {
		return firstLineRule(check.XidIgnore)
	}

	overrides := settings.Xids
	if k.isSXid() {
		overrides = settings.SXids
	}
	if override, ok := overrides[k.code]; ok {
		return override
	}
	return k.defaultRule()
}

// taintsAtOnce reports whether a single line of the series is a critical fault.
func (k seriesKey) taintsAtOnce(settings check.GPUSettings) bool {
	rule := k.rule(settings)
	isCritical := rule.Class != check.XidIgnore && rule.Class != check.XidWarn
	return k.isError() && isCritical && rule.Count == 1
}

func (k seriesKey) defaultRule() check.XidRule {
	switch {
	case k.kind == kindFatalSXid:
		return firstLineRule(check.XidReset)
	case k.kind == kindAsksReboot:
		return firstLineRule(check.XidReboot)
	case k.inTable():
		return xidTable[k.code].XidRule
	default:
		return firstLineRule(check.XidIgnore)
	}
}
