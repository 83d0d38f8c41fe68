package gpu

import (
	"encoding/json"

	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/probes"
)

// A repairHistory follows each fault in the kernel log to its repair. It is the
// memo of gpu.xid, and so a stored format. It is stored because a reset must count
// even if the agent has restarted since the fault, and the log has lost the line.
type repairHistory struct {
	// Boot is the ID of the boot whose kernel log the positions refer to.
	Boot string `json:"boot"`
	// Devices has the records by address, and then by source. A device with no
	// records is one whose latch was set before a reboot.
	Devices map[string]map[string]faultRecord `json:"devices"`
}

// A faultRecord is the state of one series of lines. Its fields are positions in
// the kernel log, and only ever grow.
type faultRecord struct {
	// Line is the first line of the latest fault. That fault is repaired once
	// Repaired has reached it.
	Line uint64 `json:"line"`
	// Shown is set to Line once NVML has shown that the GPU needs a reset.
	Shown uint64 `json:"shown,omitempty"`
	// Repaired is the position up to which the lines are known to be repaired.
	Repaired uint64 `json:"repaired,omitempty"`
}

// merge takes in a stored memo. The memo may be older than what is known here, so
// the greater of each two positions is kept. Of a memo from another boot, only the
// addresses are taken.
func (h *repairHistory) merge(memo string) {
	var stored repairHistory
	if err := json.Unmarshal([]byte(memo), &stored); err != nil {
		return
	}
	for address, storedRecords := range stored.Devices {
		records := h.ensureDevice(address)
		if stored.Boot != h.Boot {
			continue
		}
		for source, storedRecord := range storedRecords {
			known := records[source]
			records[source] = faultRecord{
				Line:     max(storedRecord.Line, known.Line),
				Shown:    max(storedRecord.Shown, known.Shown),
				Repaired: max(storedRecord.Repaired, known.Repaired),
			}
		}
	}
}

// ensureDevice adds a device to the history if it is new, and returns its records by source.
func (h *repairHistory) ensureDevice(address string) map[string]faultRecord {
	if h.Devices[address] == nil {
		h.Devices[address] = map[string]faultRecord{}
	}
	return h.Devices[address]
}

// memo returns the history as JSON, or "" if it is empty.
func (h *repairHistory) memo() string {
	if len(h.Devices) == 0 {
		return ""
	}
	// Strings and numbers always marshal.
	memo, _ := json.Marshal(h)
	return string(memo)
}

// repairLines has the positions of the latest lines that bear on a device's
// repair. A position is 0 if there is no such line.
type repairLines struct {
	// recoveryRequested is the Xid 154 that asks for a reset or a reboot.
	recoveryRequested uint64
	// recovered is the Xid 154 that withdraws such a request.
	recovered uint64
	// moduleLoaded is the line that says that the kernel module was loaded.
	moduleLoaded uint64
}

// findRepairLines picks the repairLines out of one device's tallies.
func findRepairLines(tallies []kmsg.Tally, moduleLoaded uint64) repairLines {
	lines := repairLines{moduleLoaded: moduleLoaded}
	for _, tally := range tallies {
		switch tally.Kind {
		case kindAsksReset, kindAsksReboot:
			lines.recoveryRequested = max(lines.recoveryRequested, tally.Last)
		case kindRecovered:
			lines.recovered = tally.Last
		}
	}
	return lines
}

func (r *faultRecord) isRepaired() bool {
	return r.Line <= r.Repaired
}

// moveToNextFault points a repaired record at the first line after the repair, if there is one.
func (r *faultRecord) moveToNextFault(events []probes.Event) {
	if !r.isRepaired() {
		return
	}
	for _, event := range events {
		if event.Position > r.Repaired {
			r.Line = event.Position
			return
		}
	}
}

// updateRepair updates the record by what the kernel log and NVML show of a GPU.
//
// A GPU that merely seems healthy proves nothing, since many faults show nowhere
// but in the log. The driver must first have shown the need for a reset and then
// have stopped showing it, or else it must have been loaded again.
func (r *faultRecord) updateRepair(d device, lines repairLines) {
	r.Repaired = max(r.Repaired, lines.recovered)
	// A poll that began before the fault says nothing about it.
	polled := d.pollStart.logPosition
	if r.isRepaired() || polled < r.Line {
		return
	}
	if needsReset(d) {
		r.Shown = r.Line
		return
	}
	if !showsNoFault(d) {
		return
	}

	nvmlShowedFault := r.Shown >= r.Line
	// After a real reset the driver starts afresh, and logs no second Xid 154. So
	// a request also counts as withdrawn if a later poll reads no recovery action.
	requestedSinceFault := r.Line <= lines.recoveryRequested && lines.recoveryRequested <= polled
	requestWithdrawn := requestedSinceFault && d.gpu.Recovery.OK()
	reloadedSinceFault := r.Line <= lines.moduleLoaded && lines.moduleLoaded <= polled
	if nvmlShowedFault || requestWithdrawn {
		r.Repaired = polled
	} else if reloadedSinceFault {
		r.Repaired = lines.moduleLoaded
	}
}

// needsReset reports whether NVML shows something that only a reset ends.
func needsReset(d device) bool {
	if !d.working() {
		return d.lost() || d.onlyOnBus
	}
	action := d.gpu.Recovery.Value
	if action.NeedsReset() || action.NeedsReboot() {
		return true
	}
	return d.gpu.Uncorrected.Value > 0 || hasPendingRemap(d.gpu)
}

// showsNoFault reports whether every reading that could show the need for a reset
// was taken, as far as the GPU supports it, and none shows that need.
func showsNoFault(d device) bool {
	if !d.working() || needsReset(d) {
		return false
	}
	gpu := d.gpu
	anyReadingFailed := gpu.Recovery.Code.Failed() ||
		gpu.Uncorrected.Code.Failed() ||
		gpu.Rows.Code.Failed() ||
		gpu.RetirementPending.Code.Failed()
	return !anyReadingFailed && gpu.Recovery.Value == nvidia.NoAction
}

// gpuShowingRepair returns the GPU whose readings tell whether a fault of a device
// is repaired. For a GPU's fault that is the GPU itself. NVML shows an NVSwitch
// only through the GPUs, so for its fault all of them must show the repair.
func gpuShowingRepair(s *snapshot, d device) device {
	if d.isNVSwitch {
		return leastHealthyGPU(s)
	}
	return d
}

// leastHealthyGPU returns the GPU that is furthest from proving a repair. That is
// one that needs a reset, or else one that may have a fault, or else the one with
// the oldest readings.
func leastHealthyGPU(s *snapshot) device {
	var worst device
	for i, d := range s.devices {
		if needsReset(d) {
			return d
		}
		hasOlderReadings := d.pollStart.logPosition < worst.pollStart.logPosition
		isWorse := !showsNoFault(d) || (showsNoFault(worst) && hasOlderReadings)
		if i == 0 || isWorse {
			worst = d
		}
	}
	return worst
}
