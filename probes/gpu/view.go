package gpu

import (
	"cmp"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// maxName bounds a UUID or a model, which become labels.
const maxName = 64

// A view is the host's GPUs at one moment.
type view struct {
	bus    nvidia.Bus
	busErr error
	// blind is why no GPU has been heard from, if that is so.
	blind *probes.Finding
	// answer has no GPUs while blind is set.
	answer nvidia.Answer
	// hung is true while the driver, and not a filesystem, keeps NVML from answering.
	hung bool
	// settling is true if NVML counts too few, of a bus that had only just changed.
	settling bool
	// counted has one entry for each GPU that NVML counts.
	counted []device
	// devices has those whose address is known and the rest of the bus, by address.
	devices []device
}

// A device is one GPU in a view.
type device struct {
	address, uuid string
	// GPU is nil if it has not answered.
	*nvidia.GPU
	stamp
	// blind is why it is not working.
	blind probes.Finding
	// A stuck one does not answer in time, and an absent one is only on the bus.
	stuck, absent bool
}

func (d device) working() bool { return d.GPU != nil && d.Code == 0 }

func (d device) lost() bool { return d.GPU != nil && d.Code.Lost() }

func (d device) String() string {
	if d.uuid == "" {
		return "GPU " + cmp.Or(d.address, "of unknown address")
	}
	return "GPU " + d.address + " (" + d.uuid + ")"
}

// about makes the GPU a finding's subject, and names it wherever there is trouble.
func (d device) about(f probes.Finding) probes.Finding {
	if f.Subject = d.address; f.Status > probes.OK {
		f.Message = d.String() + ": " + f.Message
	}
	return f
}

func (v *view) device(address string) (device, bool) {
	if i := slices.IndexFunc(v.devices, func(d device) bool { return d.address == address }); i >= 0 {
		return v.devices[i], true
	}
	return device{address: address}, false
}

// waiting is true until NVML's first answer.
func (v *view) waiting() bool { return v.blind != nil && v.blind.Reason == probes.NotReported }

func noGPU() probes.Finding {
	return check.Finding(probes.Skipped, "NoGPU", "this host has no NVIDIA GPU for NVML")
}

func noAnswer(timeout time.Duration) probes.Finding {
	return check.Finding(probes.Unknown, "NoAnswer", "NVML has not answered within %s", units.FormatDuration(timeout))
}

func (m *monitor) newView(c circumstances, library string, timeout time.Duration) *view {
	v := &view{bus: m.bus, busErr: m.busErr}
	p := m.last
	if c.silent || c.answered > 0 {
		p = m.running
	}
	silent := c.silent || (p != nil && p.hung)

	var blind probes.Finding
	switch {
	case m.busErr != nil:
		blind = check.Unreadable(m.busErr)
	case len(m.bus.Ours) == 0 && (library == "" || c.disabled):
		blind = noGPU()
	case c.disabled:
		blind = check.Finding(probes.Unknown, "Disabled", "every check that asks NVML is disabled")
	case c.paused:
		blind = check.Finding(probes.Unknown, "DriverUpgrade", "the GPU Operator is upgrading the driver")
	case p == nil:
		blind = check.Waiting()
	case silent && p.answer.Stage == nvidia.Searching:
		blind = check.Finding(probes.Unknown, "NoAnswer", "the search for the NVML library hangs on a filesystem of the host; setting gpu.library avoids it")
	case silent && (len(p.answer.GPUs) == 0 || c.stale):
		blind, v.hung = noAnswer(timeout), true
	case len(p.answer.GPUs) == 0:
		v.answer = p.answer
		blind = unanswered(p, m.bus, library)
	default:
		v.answer = p.answer
		v.counted = m.count(p, silent, timeout)
		v.hung = slices.ContainsFunc(v.counted, func(d device) bool { return d.stuck })
	}
	if blind.Reason != "" {
		v.blind = &blind
	}
	v.settling = v.answer.Stage == nvidia.Opened && v.answer.Library != "" && v.answer.Code == 0 &&
		len(v.counted) < len(v.bus.Ours) && m.movedAt != 0 && p.at < m.movedAt+settleFor
	m.place(v)
	return v
}

// unanswered says why a poll that has ended shows no GPU.
func unanswered(p *poll, bus nvidia.Bus, library string) probes.Finding {
	switch {
	case len(bus.Ours) == 0 && !p.answer.Code.Lost():
		return noGPU() // one configuration for hosts with and without GPUs
	case p.err != nil:
		return check.Finding(probes.Unknown, "NVMLFailed", "%v", p.err)
	case p.answer.Library == "":
		return check.Finding(probes.Unknown, "NoLibrary", "the bus shows %d GPUs, but the host has no %s; install the driver or set gpu.library",
			len(bus.Ours), cmp.Or(library, "libnvidia-ml.so.1 in a known place"))
	case p.answer.Code != 0:
		return check.Finding(probes.Unknown, "NVMLFailed", "%s", p.answer.Code)
	}
	return check.Finding(probes.Unknown, "NotInNVML", "NVML counts no GPU")
}

// count makes a device of each GPU in a poll.
func (m *monitor) count(p *poll, silent bool, timeout time.Duration) []device {
	devices := make([]device, len(p.answer.GPUs))
	for i, gpu := range p.answer.GPUs {
		d := &devices[i]
		switch d.GPU, d.stamp = gpu, p.stamp; {
		case gpu != nil:
			d.address, d.uuid = gpu.Address, text.Cut(text.Plain(gpu.UUID), maxName)
			if gpu.Code != 0 {
				d.blind = check.Finding(probes.Unknown, "NVMLFailed", "%s", gpu.Code)
			}
		case silent:
			d.blind, d.stuck = noAnswer(timeout), true
		case p != m.running:
			d.blind = check.Finding(probes.Unknown, "NVMLFailed", "%v", p.err)
		case m.last != nil && (len(m.last.answer.GPUs) == len(devices)):
			*d = m.count(m.last, m.last.hung, timeout)[i] // it stands until this poll gets that far
		default:
			d.blind = check.Waiting()
		}
	}
	return devices
}

// place matches what NVML counts with the bus. A GPU that fails gives no
// address, but NVML counts in the order of the bus.
func (m *monitor) place(v *view) {
	rest := slices.DeleteFunc(slices.Clone(v.bus.Ours), func(address string) bool {
		return slices.ContainsFunc(v.counted, func(d device) bool { return d.address == address })
	})
	nameless := 0
	for _, d := range v.counted {
		nameless += oneIf(d.address == "")
	}
	paired := nameless == len(rest)
	for i := range v.counted {
		d := &v.counted[i]
		if d.address == "" && paired {
			d.address, rest = rest[0], rest[1:]
		}
		if _, twice := v.device(d.address); d.address != "" && !twice {
			d.uuid = cmp.Or(d.uuid, m.uuids[d.address])
			m.uuids[d.address] = d.uuid
			v.devices = append(v.devices, *d)
		}
	}
	for _, address := range rest {
		d := device{address: address, uuid: m.uuids[address], blind: check.Finding(probes.Unknown, "NotInNVML", "NVML does not show it")}
		if v.blind != nil && v.blind.Reason != "NotInNVML" {
			d.blind = *v.blind
		} else if d.absent = nameless == 0; d.absent {
			d.stamp = m.lastStamp()
		}
		v.devices = append(v.devices, d)
	}
	slices.SortFunc(v.devices, func(a, b device) int { return cmp.Compare(a.address, b.address) })
}

func (m *monitor) lastStamp() stamp {
	if m.last == nil {
		return stamp{}
	}
	return m.last.stamp
}
