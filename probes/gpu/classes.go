package gpu

import (
	"time"

	"github.com/taintd/taintd/internal/check"
)

const fellOffXid, actionXid = 79, 154

// A listing is what is known of one Xid. docs/gpus.md is tested against these.
type listing struct {
	check.XidRule
	meaning string
	// ifFatal limits the rule, and an operator's own, to lines that say Fatal.
	ifFatal bool
}

func is(class check.XidClass, meaning string) listing {
	return listing{XidRule: check.XidRule{Class: class, Count: 1}, meaning: meaning}
}

func nvlinkUnit(unit string) listing {
	l := is(check.XidReset, "NVLink "+unit+" error")
	l.ifFatal = true
	return l
}

var xids = map[int]listing{
	13:  is(check.XidIgnore, "graphics engine exception in an application"),
	31:  is(check.XidIgnore, "page fault in an application"),
	43:  is(check.XidIgnore, "an application's channel was stopped"),
	45:  is(check.XidIgnore, "an application's channels were cleaned up"),
	46:  is(check.XidReset, "the GPU stopped processing"),
	48:  is(check.XidReset, "double-bit ECC error"),
	62:  is(check.XidReset, "a microcontroller halted"),
	63:  is(check.XidIgnore, "a row or page is to be remapped, which gpu.memory judges"),
	64:  is(check.XidReset, "a row or page could not be remapped"),
	68:  is(check.XidIgnore, "video decoder exception"),
	69:  is(check.XidIgnore, "graphics engine class error"),
	74:  is(check.XidReset, "NVLink error"),
	79:  is(check.XidReboot, "the GPU has fallen off the bus"),
	92:  is(check.XidIgnore, "many single-bit ECC errors"),
	94:  is(check.XidIgnore, "memory error contained in one application"),
	95:  is(check.XidReset, "uncontained memory error"),
	110: is(check.XidReset, "security fault"),
	119: is(check.XidReset, "the GSP firmware does not answer"),
	120: is(check.XidReset, "GSP firmware error"),
	121: is(check.XidIgnore, "corrected error on the link to the CPU"),
	136: is(check.XidReset, "NVLink training failed"),
	140: is(check.XidReset, "unrecovered ECC error"),
	143: is(check.XidReset, "the GPU could not be initialised"),
	144: nvlinkUnit("SAW"),
	145: nvlinkUnit("RLW"),
	146: nvlinkUnit("TLW"),
	147: nvlinkUnit("TREX"),
	148: nvlinkUnit("NVLPW_CTRL"),
	149: nvlinkUnit("NETIR"),
	150: nvlinkUnit("MSE"),
	151: is(check.XidReboot, "key rotation error"),
	154: is(check.XidReset, "the driver asks for a recovery"),
	155: is(check.XidReset, "software-defined NVLink error"),
	156: is(check.XidReset, "a unit of the GPU is to be retired"),
	158: is(check.XidReset, "fatal timeout"),

	// NVIDIA advises a reset, but applications cause it too, and a job that is
	// retried would close node after node. A GPU that needs the reset gets Xid 154.
	109: {XidRule: check.XidRule{Class: check.XidWarn, Count: 3, Window: 10 * time.Minute}, meaning: "context switch timeout"},
}

func (l line) listed() bool {
	_, ok := xids[l.code]
	return ok && !l.fromSwitch()
}

func (l line) meaning() string {
	switch {
	case l.kind == kindFatalSXid:
		return "fatal NVSwitch error"
	case l.fromSwitch():
		return "NVSwitch error"
	case l.listed():
		return xids[l.code].meaning
	}
	return "an unlisted code"
}

// rule returns the operator's rule for a line, or else the table's.
func (l line) rule(settings check.GPUSettings) check.XidRule {
	rule, overrides := is(check.XidIgnore, "").XidRule, settings.Xids
	switch listing := xids[l.code]; {
	case l.kind == kindFatalSXid:
		rule.Class, overrides = check.XidReset, settings.SXids
	case l.kind == kindSXid:
		overrides = settings.SXids
	case l.kind == kindXid && (listing.ifFatal || l.code == actionXid):
		return rule
	case l.kind == kindAsksReboot:
		rule.Class = check.XidReboot
	case l.listed():
		rule = listing.XidRule
	}
	if override, ok := overrides[l.code]; ok {
		return override
	}
	return rule
}
