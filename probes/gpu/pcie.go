package gpu

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const reseat = "reseat the GPU and its riser, and replace them if this stays"

func pcie(m *monitor) check.Spec {
	return check.Spec{
		Name: "gpu.pcie", Kind: check.Measured, Every: every, For: time.Minute,
		Thresholds: []check.Threshold{
			{Key: "replays", Kind: units.Count, Default: "100", Meaning: "this many replays in the window; 0 is never"},
			{Key: "window", Kind: units.Duration, Default: "10m", Meaning: "how long a replay counts"},
		},
		Values: map[string]string{
			"gpu_pcie_lanes":     "The width of the GPU's PCIe link.",
			"gpu_pcie_max_lanes": "The greatest width that the GPU and its slot allow.",
			"gpu_pcie_replays":   "Packets that were sent again since the GPU was last reset.",
		},
		Manual: check.Manual{
			Reads: "The width of each GPU's link, and the growth of its replay counter, which `taintd check` cannot see in one look. " +
				"The link's speed drops at idle, and is not judged.",
			Reasons: []check.Reason{
				{Name: "NarrowLink", Status: "warning", When: "the link has fewer lanes than the GPU and its slot allow"},
				{Name: "PCIeReplays", Status: "warning", When: "there were `replays` replays in the window"},
			},
			Clears: "After `clearAfter` at full width, with fewer replays in the window.",
			Action: "Reseat the GPU and its riser. Where a slot is wired narrower than it says, disable the check.",
		},
		New: func(env check.Env) probes.Probe {
			counters := map[string]*replays{}
			return m.eachGPU(env, func(_ *view, d device) probes.Finding {
				if counters[d.address] == nil {
					counters[d.address] = &replays{}
				}
				f := judgeWidth(d)
				f.Evidence = []probes.Evidence{{
					Source: "replays", Reason: "PCIeReplays", Message: d.String() + " had to send PCIe packets again; " + reseat,
					Events: counters[d.address].update(d), Warning: env.Limit("replays").Count, Window: env.Limit("window").Duration,
				}}
				return f
			})
		},
	}
}

func judgeWidth(d device) probes.Finding {
	width, most := d.Width.Value, d.MaxWidth.Value
	f, blind := unmeasured("its PCIe link", d.Width.Code, d.MaxWidth.Code, d.Replays.Code)
	switch {
	case width > 0 && width < most:
		f = check.Finding(probes.Warning, "NarrowLink", "its PCIe link has %d of %d lanes; %s", width, most, reseat)
	case !blind && width > 0:
		f = check.Healthy("the link has %d lanes", width)
	case !blind:
		f = check.Healthy("few replays, on a link of unknown width")
	}
	f.Values = values{}
	set(f.Values, "gpu_pcie_lanes", d.Width.Code, width)
	set(f.Values, "gpu_pcie_max_lanes", d.MaxWidth.Code, most)
	set(f.Values, "gpu_pcie_replays", d.Replays.Code, d.Replays.Value)
	return f
}

// replays turns the growth of a counter into events.
type replays struct {
	read   bool
	count  int
	events []probes.Event
}

func (r *replays) update(d device) []probes.Event {
	if d.Replays.Code == 0 {
		// A reset zeroes the counter, so the time serves as the position.
		if grown := d.Replays.Value - r.count; r.read && grown > 0 {
			r.events = kmsg.Append(r.events, probes.Event{At: d.at, Position: uint64(d.at.Milliseconds()), Count: int64(grown)})
		}
		r.read, r.count = true, d.Replays.Value
	}
	return slices.Clone(r.events)
}
