package gpu

import (
	"encoding/json"

	"github.com/taintd/taintd/internal/host/nvidia"
)

// A ledger follows each fault in the kernel log to its repair. It is gpu.xid's
// memo, and so a stored format: a reset must count even if the agent restarted
// since the fault, and the log has wrapped.
type ledger struct {
	Boot string `json:"boot"`
	// Devices has the entries by address and source. A device with none is one
	// whose latch was set before a reboot.
	Devices map[string]map[string]entry `json:"devices"`
}

// An entry has positions in the kernel log, which only grow.
type entry struct {
	// Line is that of the first line after Repaired.
	Line uint64 `json:"line"`
	// Shown is Line, once the driver has shown that the GPU needs a reset.
	Shown    uint64 `json:"shown,omitempty"`
	Repaired uint64 `json:"repaired,omitempty"`
}

// merge takes in a stored memo, which may lag what is known here.
func (l *ledger) merge(memo string) {
	var stored ledger
	if json.Unmarshal([]byte(memo), &stored) != nil {
		return
	}
	for address, entries := range stored.Devices {
		own := l.of(address)
		for source, e := range entries {
			if known := own[source]; stored.Boot == l.Boot {
				own[source] = entry{max(e.Line, known.Line), max(e.Shown, known.Shown), max(e.Repaired, known.Repaired)}
			}
		}
	}
}

func (l *ledger) of(address string) map[string]entry {
	if l.Devices[address] == nil {
		l.Devices[address] = map[string]entry{}
	}
	return l.Devices[address]
}

func (l *ledger) memo() string {
	if len(l.Devices) == 0 {
		return ""
	}
	memo, _ := json.Marshal(l) // strings and numbers cannot fail
	return string(memo)
}

// proofs are the positions of the latest lines that bear on a device's repair.
type proofs struct {
	// asked and recovered are Xid 154 asking for a reset, and taking that back.
	asked, recovered uint64
	loaded           uint64
}

// settle moves an entry on by what the driver has shown. A GPU that merely looks
// healthy proves nothing, since many faults show nowhere but in the log: the
// driver must first have shown the need for a reset, and then no more.
func (e entry) settle(d device, p proofs) entry {
	e.Repaired = max(e.Repaired, p.recovered)
	if e.Line <= e.Repaired || d.position < e.Line {
		return e
	}
	// After a real reset the driver starts afresh, and logs no second Xid 154.
	withdrawn := e.Line <= p.asked && p.asked <= d.position && d.working() && d.Recovery.Code == 0
	switch {
	case needsReset(d):
		e.Shown = e.Line
	case !isSound(d):
	case e.Shown >= e.Line || withdrawn:
		e.Repaired = d.position
	case e.Line <= p.loaded && p.loaded <= d.position:
		e.Repaired = p.loaded
	}
	return e
}

// needsReset is true while NVML shows something that only a reset ends.
func needsReset(d device) bool {
	if !d.working() {
		return d.lost() || d.absent
	}
	return d.Recovery.Value.NeedsReset() || d.Recovery.Value.NeedsReboot() || d.Uncorrected.Value > 0 || remapPending(d)
}

// isSound is true if whatever could show the need for a reset has been read, and does not.
func isSound(d device) bool {
	return d.working() && !needsReset(d) && d.Recovery.Value == nvidia.NoAction &&
		!d.Recovery.Code.Failed() && !d.Uncorrected.Code.Failed() && !d.Rows.Code.Failed() && !d.RetirementPending.Code.Failed()
}

// weakest returns the GPU that is furthest from proving a repair.
func (v *view) weakest() device {
	var weakest device
	for _, d := range v.devices {
		switch {
		case needsReset(d):
			return d
		case weakest.address == "", !isSound(d), isSound(weakest) && d.position < weakest.position:
			weakest = d
		}
	}
	return weakest
}
