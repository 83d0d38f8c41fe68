package gpu

import (
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/probes"
)

func recoveryCheck(m *monitor) check.Spec {
	return check.Spec{
		Name:   "gpu.recovery",
		Kind:   check.Measured,
		Every:  probeInterval,
		Values: map[string]string{"gpu_recovery_action": "NVML's number for what the driver says that a GPU needs; 0 is nothing."},
		Manual: check.Manual{
			Reads: "The driver's own verdict on each GPU, in NVML's field 230. Skipped before R565.",
			Reasons: []check.Reason{
				{
					Name:   "ResetRequired",
					Status: "critical",
					Remedy: probes.RemedyReset,
					When:   "the action is 1 (reset), 4 (drain and reset) or 6 (bus reset)",
				},
				{
					Name:   "RebootRequired",
					Status: "critical",
					Remedy: probes.RemedyReboot,
					When:   "the action is 2 or 7",
				},
				{
					Name:   "DrainRequired",
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "the action is 3: peer-to-peer traffic must stop before the driver can judge",
				},
				{
					Name:   "IMEXRecovery",
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "the action is 5, which concerns every node of an IMEX domain",
				},
			},
			Clears: "After `clearAfter` with no action asked for.",
			Action: "Do as the message says. `nvidia-smi --gpu-reset -i ADDRESS` resets a GPU that no process holds.",
		},
		New: func(env check.Env) probes.Probe {
			return m.newPerGPUProbe(env, judgeRecovery)
		},
	}
}

// judgeRecovery reports the recovery action that the driver asks for on a GPU.
func judgeRecovery(_ *snapshot, d device) probes.Finding {
	recovery := d.gpu.Recovery
	if f, unmeasured := findingIfUnmeasured("a recovery action", recovery.Code); unmeasured {
		return f
	}
	f := judgeRecoveryAction(recovery.Value)
	f.Values = map[string]float64{"gpu_recovery_action": float64(recovery.Value)}
	return f
}

func judgeRecoveryAction(action nvidia.Action) probes.Finding {
	switch {
	case action == nvidia.NoAction:
		return check.Healthy("the driver asks for no recovery")
	case action.NeedsReset():
		return check.Finding(probes.Critical, "ResetRequired",
			"the driver asks for a reset (action %d); let its jobs end, then %s", action, adviceReset)
	case action.NeedsReboot():
		return check.Finding(probes.Critical, "RebootRequired",
			"the driver asks for a reboot (action %d); %s", action, adviceReboot)
	case action == nvidia.DrainP2P:
		return check.Finding(probes.Warning, "DrainRequired",
			"the driver asks that its peer-to-peer traffic stop; end the jobs that span GPUs, and %s if this stays", adviceReset)
	case action == nvidia.RecoverIMEX:
		return check.Finding(probes.Warning, "IMEXRecovery",
			"the driver asks that its IMEX domain be recovered; restart the domain's IMEX daemons")
	default:
		return check.Finding(probes.Unknown, "UnknownAction",
			"the driver asks for recovery action %d, which is newer than this agent; see nvidia-smi -q", action)
	}
}
