package gpu

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

func nvlink(m *monitor) check.Spec {
	return check.Spec{
		Name: "gpu.nvlink", Kind: check.Measured, Every: every, For: 2 * time.Minute,
		Values: map[string]string{"gpu_nvlinks_up": "The GPU's NVLinks that are up."},
		Manual: check.Manual{
			Reads: "The state of each NVLink, and from Hopper on the GPU's standing in the fabric. Many boards have links that are never up, " +
				"so those that have been up are stored on the Node, for as long as the same GPU is in the slot. " +
				"Skipped in MIG mode, which turns the links off. `for` gives the fabric manager time to train them after a boot.",
			Reasons: []check.Reason{
				{Name: "NVLinkDown", Status: "critical", When: "a link that was up is down"},
				{Name: "FabricUnhealthy", Status: "critical", When: "the fabric refused the GPU or calls it unhealthy, or in persistence mode has not taken it in"},
				{Name: "FabricDegraded", Status: "warning", When: "the fabric has less than its full bandwidth"},
			},
			Clears: "After `clearAfter` of health. After taking a bridge out for good, run `taintd clear`.",
			Action: "Check that the fabric manager runs, then reset the GPUs or reboot. If a link stays down, reseat or replace the bridge or the board.",
		},
		New: func(env check.Env) probes.Probe {
			return m.eachGPU(env, func(v *view, d device) probes.Finding {
				wereUp, memo := rememberLinks(d, env.Memo(d.address))
				f := judgeLinks(v, d, wereUp)
				f.Memo, f.Values = memo, values{}
				set(f.Values, "gpu_nvlinks_up", d.Links.Code, bits.OnesCount64(d.Links.Value.Up))
				return f
			})
		},
	}
}

// rememberLinks adds the links that are up to a memo such as "3ffff 9f2c41d7":
// a mask, and the end of the UUID of the GPU that it is for.
func rememberLinks(d device, stored string) (wereUp uint64, memo string) {
	mask, owner, _ := strings.Cut(stored, " ")
	if strings.HasSuffix(d.uuid, owner) || d.uuid == "" {
		wereUp, _ = strconv.ParseUint(mask, 16, 64) // none stored is 0
	}
	if d.uuid != "" {
		owner = d.uuid[max(len(d.uuid)-8, 0):]
	}
	if wereUp |= d.Links.Value.Up; wereUp == 0 {
		return 0, ""
	}
	return wereUp, fmt.Sprintf("%x %s", wereUp, owner)
}

func judgeLinks(v *view, d device, wereUp uint64) probes.Finding {
	fabric, down := d.Fabric.Value, wereUp&d.Links.Value.Down
	switch {
	case d.MIG:
		return check.Finding(probes.Skipped, "NotSupported", "NVLink is off in MIG mode")
	case down != 0 && !v.bus.Switched && d.Fabric.Code.Unsupported() && v.unlinksPeers():
		return check.Finding(probes.Skipped, "PeerUnlinked", "NVLinks are down (%s), as they are to a GPU in MIG mode or in a virtual machine", linkList(down))
	// Without persistence mode every poll finds the GPU just initialised, and so joining.
	case fabric.Joining && !d.Persistent:
		return notJoined()
	case down != 0:
		return check.Finding(probes.Critical, "NVLinkDown", "NVLinks that were up are down (%s); %s or %s (if that is meant, run taintd clear)", linkList(down), reset, reboot)
	case fabric.Refusal != 0:
		return check.Finding(probes.Critical, "FabricUnhealthy", "it could not join the NVLink fabric: %s; check the fabric manager, then %s", fabric.Refusal, reset)
	case fabric.Unhealthy:
		return check.Finding(probes.Critical, "FabricUnhealthy", "the NVLink fabric is unhealthy; check the fabric manager, then %s or %s", reset, reboot)
	case fabric.Joining:
		return check.Finding(probes.Critical, "FabricUnhealthy", "it has not joined the NVLink fabric, so CUDA cannot start; start the fabric manager, or %s", reboot)
	case fabric.Degraded:
		return check.Finding(probes.Warning, "FabricDegraded", "the NVLink fabric has less than its full bandwidth; read the fabric manager's log, then %s", reset)
	case d.Fabric.Code == 0 && !fabric.Joined:
		return notJoined()
	}
	if f, ok := unmeasured("NVLink", d.Links.Code, d.Fabric.Code); ok {
		return f
	}
	return check.Healthy("%d links are up", bits.OnesCount64(d.Links.Value.Up))
}

func notJoined() probes.Finding {
	return check.Finding(probes.Unknown, "FabricNotJoined", "it has not joined the NVLink fabric yet")
}

// unlinksPeers reports whether some GPU has let go of its links. With no switch
// between them, that takes down the other end too.
func (v *view) unlinksPeers() bool {
	return len(v.bus.Others) > 0 || slices.ContainsFunc(v.counted, func(d device) bool { return d.working() && d.MIG })
}

func linkList(mask uint64) string {
	var links []string
	for ; mask != 0; mask &= mask - 1 {
		links = append(links, strconv.Itoa(bits.TrailingZeros64(mask)))
	}
	return strings.Join(links, ", ")
}
