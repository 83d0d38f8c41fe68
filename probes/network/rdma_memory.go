package network

import (
	"encoding/json"
	"time"

	"github.com/taintd/taintd/internal/host/rdma"
)

// rdmaMemory is the memo of network.rdma. It changes only when a port does, and at a boot.
//
//	{"boot":"…","ports":{"0000:18:00.0/1":{"guid":"…","model":"…","device":"mlx5_0","rate":400}}}
type rdmaMemory struct {
	// Boot is the ID of the boot in which the absences were noted.
	Boot string `json:"boot"`
	// Ports has those that have been active, by ID.
	Ports map[string]knownPort `json:"ports,omitempty"`
	// Unseen is the absence of the ports that are configured, and have never been active.
	Unseen absence `json:"unseen,omitzero"`
}

// A knownPort is a port that has been active.
type knownPort struct {
	rdma.Identity
	// Device is the name that its device last had.
	Device string `json:"device"`
	// Rate is the most Gb/s that it has had.
	Rate float64 `json:"rate"`
	// Transient is true for a port that may be removed in normal use.
	Transient bool `json:"transient,omitempty"`
	// Absence is empty while the port is active, and when it has simply gone down.
	Absence absence `json:"absence,omitzero"`
}

// A stage says why a port may need time to become active. The values are stored.
type stage int

// Until a port is active or excused again, its stage only rises. So an adapter that
// keeps coming and going is waited for only once.
const (
	// stageBooted is that of a port which has not been active in this boot.
	stageBooted stage = 1
	// stageExcused is that of a port which a pod has, or which is down by command.
	stageExcused stage = 2
	// stageGone is that of a port whose device is gone, as in a reset of its firmware.
	stageGone stage = 3
	// stageNoDriver is that of a port whose adapter is on the bus, while no adapter of its make has a device.
	stageNoDriver stage = 4
	// stageReturning is that of a port which is back from one of those, and not active yet.
	stageReturning stage = 5
)

// An absence is a stage, and its start on the boot clock.
type absence struct {
	Stage stage         `json:"stage"`
	Since time.Duration `json:"since,omitempty"`
}

// advance moves on to a later stage. It ignores an earlier one.
func (a *absence) advance(to stage, now time.Duration) {
	if to > a.Stage {
		a.Stage = to
		a.Since = now
	}
}

// recallRDMA decodes a memo. One that cannot be read counts as none, and is learnt again.
func recallRDMA(memo, bootID string) *rdmaMemory {
	var memory rdmaMemory
	if err := json.Unmarshal([]byte(memo), &memory); err != nil {
		memory = rdmaMemory{}
	}
	if memory.Ports == nil {
		memory.Ports = map[string]knownPort{}
	}
	if memory.Boot == bootID {
		return &memory
	}

	memory.Boot = bootID
	memory.Unseen = absence{}
	for id, known := range memory.Ports {
		known.Absence = absence{Stage: stageBooted}
		memory.Ports[id] = known
	}
	return &memory
}

// memo encodes the memory. It is empty if there is nothing to remember.
func (m *rdmaMemory) memo() string {
	if len(m.Ports) == 0 && m.Unseen.Stage == 0 {
		return ""
	}
	// This fails only for a rate that is not a number, which no reader gives.
	data, _ := json.Marshal(m)
	return string(data)
}

func (m *rdmaMemory) hasLastingPort() bool {
	for _, known := range m.Ports {
		if !known.Transient {
			return true
		}
	}
	return false
}
