package gpu

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

// An inventory is what was last known of each GPU, so that one which is lost or has
// left the bus can be named, even after a restart. It is the memo of gpu.driver, and
// so a stored format. Every GPU check reads it.
type inventory struct {
	// Boot is the ID of the boot that LinksUp is about.
	Boot string `json:"boot"`
	// GPUs is by PCI address.
	GPUs map[string]knownGPU `json:"gpus"`
}

type knownGPU struct {
	UUID   string `json:"uuid"`
	Serial string `json:"serial,omitempty"`
	// LinksUp is the mask of the NVLinks that have been up in this boot.
	LinksUp uint64 `json:"linksUp,omitempty"`
}

// takeInventory returns the stored inventory, with what a snapshot adds to it.
func (m *monitor) takeInventory(s *snapshot, bootID string) inventory {
	var stored inventory
	// What cannot be read is simply not remembered.
	_ = json.Unmarshal([]byte(m.driverMemo()), &stored)

	known := inventory{Boot: bootID, GPUs: map[string]knownGPU{}}
	for address, gpu := range stored.GPUs {
		if stored.Boot != bootID {
			gpu.LinksUp = 0
		}
		known.GPUs[address] = gpu
	}
	for _, d := range s.devices {
		if d.uuid != "" {
			known.add(d)
		}
	}
	return known
}

// driverMemo returns the stored memo of gpu.driver.
func (m *monitor) driverMemo() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, env := range m.checks {
		if env.Name == driverCheckName {
			return env.Memo(check.Host)
		}
	}
	return ""
}

// add records a GPU at its present address, which may have changed at a reboot.
func (inv inventory) add(d device) {
	gpu := knownGPU{UUID: d.uuid}
	for address, known := range inv.GPUs {
		if known.UUID == d.uuid {
			gpu = known
			delete(inv.GPUs, address)
		}
	}
	if d.gpu != nil {
		gpu.LinksUp |= d.gpu.Links.Value.Up
		if d.gpu.Serial != "" {
			gpu.Serial = labelValue(d.gpu.Serial)
		}
	}
	inv.GPUs[d.address] = gpu
}

// memo returns the inventory as JSON, or "" if it is empty.
func (inv inventory) memo() string {
	if len(inv.GPUs) == 0 {
		return ""
	}
	// Strings and numbers always marshal.
	memo, _ := json.Marshal(inv)
	return string(memo)
}

func (inv inventory) partAt(address string) probes.Part {
	gpu := inv.GPUs[address]
	return probes.Part{Kind: probes.PartGPU, Place: address, UUID: gpu.UUID, Serial: gpu.Serial}
}

// partsOf returns the GPUs that a finding is about.
func (inv inventory) partsOf(s *snapshot, f probes.Finding) []probes.Part {
	if f.Subject == check.Host {
		return inv.partsBehindHostFault(s, f)
	}
	part := inv.partAt(f.Subject)
	if len(f.Parts) > 0 && f.Parts[0].UUID != part.UUID {
		// The kernel log has named the GPU in this boot, and NVML has not.
		return f.Parts
	}
	if _, present := s.findDevice(f.Subject); !present && part.UUID == "" {
		return nil
	}
	return []probes.Part{part}
}

// partsBehindHostFault returns the GPUs that are lost, hung or missing.
func (inv inventory) partsBehindHostFault(s *snapshot, f probes.Finding) []probes.Part {
	if f.Status < probes.Warning {
		return nil
	}
	var parts []probes.Part
	for _, d := range s.devices {
		if s.isGone(d) || d.hung {
			parts = append(parts, inv.partAt(d.address))
		}
	}
	if len(parts) > 0 || f.Reason != reasonGPUMissing {
		return parts
	}
	for _, address := range slices.Sorted(maps.Keys(inv.GPUs)) {
		if _, present := s.findDevice(address); !present && !slices.Contains(s.bus.ForOtherDrivers, address) {
			parts = append(parts, inv.partAt(address))
		}
	}
	return parts
}
