package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taintd/taintd/internal/repair"
)

// collectRepair sends how a repair is going. It leaves out the message and the
// names of pods, which have no bound.
func collectRepair(out *sink, status repair.Status) {
	// The status has no stage until the agent's first step.
	present := cmp.Or(status.Stage, repair.InService)
	// The other stages are sent as 0, so that the last values tell where a dead node was.
	for _, stage := range repair.Stages() {
		labels := prometheus.Labels{"stage": string(stage)}
		out.gauge("repair_stage", "1 for the present stage of repair, 0 for the others.", oneIf(stage == present), labels)
	}
	if !status.Since.IsZero() {
		out.gauge("repair_stage_start_timestamp_seconds", "When the present stage began.", float64(status.Since.Unix()), nil)
	}
	if status.Reason != "" {
		labels := prometheus.Labels{"stage": string(present), "reason": string(status.Reason)}
		out.gauge("repair_reason", "1 for what the stage is doing or waiting for, or for the cause of a quarantine.", 1, labels)
	}

	var drain repair.Progress
	if status.Drain != nil {
		drain = *status.Drain
	}
	out.gauge("repair_pods_left", "Pods that the drain still waits for.", float64(drain.Left), nil)
	out.gauge("repair_pods_blocked", "Pods that the drain waits for, and that will not go as things stand.", float64(drain.Blocked), nil)
	out.gauge("repair_strikes", "Strikes that count now.", float64(status.Strikes), nil)
	out.gauge("repair_strike_limit", "Strikes that quarantine the Node, or 0 if none are counted.", float64(status.StrikeLimit), nil)
	out.flag("repair_slot", "1 while the Node has a slot of the repair budget.", status.HoldsSlot)
}
