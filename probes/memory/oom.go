package memory

import (
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

const hostKill = "memory.kill"

func oom() check.Spec {
	return check.Spec{
		Name: "memory.oom", Kind: check.Counted, Every: 10 * time.Second, Eager: true,
		// From mm/oom_kill.c. /proc/vmstat's oom_kill cannot serve: it counts cgroup kills too.
		Rules: []kmsg.Rule{
			{Kind: hostKill, Pattern: `Out of memory(?: \(oom_kill_allocating_task\))?: Kill(?:ed)? process \d+ \(`},
			{Kind: "memory.host-constraint", Pattern: `oom-kill:constraint=CONSTRAINT_NONE,`, Unmutes: hostKill},
			// A pod that fills the NUMA nodes it is bound to is killed in the same words.
			{Kind: "memory.own-constraint", Pattern: `oom-kill:constraint=CONSTRAINT_(?:CPUSET|MEMORY_POLICY),`, Mutes: hostKill},
			// The rest of the victim's container follows, a line for each process.
			{Kind: "memory.group-kill", Pattern: `Tasks in /.* are going to be killed due to memory\.oom\.group set$`, Mutes: hostKill},
		},
		Thresholds: []check.Threshold{
			{Key: "warning", Kind: units.Count, Default: "1", Meaning: "this many kills in the window; 0 is never"},
			{Key: "critical", Kind: units.Count, Default: "3", Meaning: "this many kills in the window; 0 is never"},
			{Key: "window", Kind: units.Duration, Default: "10m", Meaning: "how long a kill counts"},
		},
		Manual: check.Manual{
			Reads: "The kernel log, for kills because the whole host ran out of memory. A kill at a cgroup's limit, or within a pod's own " +
				"NUMA binding, does not count. A container that is killed as a group counts once.",
			Reasons: []check.Reason{{Name: "OutOfMemory", Status: "warning, critical", When: "the window holds enough kills"}},
			Clears:  "As the kills leave the window.",
			Action:  "Give pods memory limits, and raise the kubelet's `systemReserved` and eviction thresholds.",
		},
		New: func(env check.Env) probes.Probe {
			return check.OfHost(func() probes.Finding { return measureOOM(env) })
		},
	}
}

func measureOOM(env check.Env) probes.Finding {
	if f, blind := env.LogBlind(); blind {
		return f
	}
	window, kills := env.Limit("window").Duration, env.Log.Series(hostKill, "")
	f := check.Healthy("too few host-wide kills in the last %s to count", units.FormatDuration(window))
	if len(kills.Events) == 0 {
		f = check.Healthy("no host-wide kills")
	}
	f.Evidence = []probes.Evidence{{
		Source: "log", Reason: "OutOfMemory", Events: kills.Events,
		Message: "kills for want of host memory; give pods limits (kernel: " + kills.Text + ")",
		Warning: env.Limit("warning").Count, Critical: env.Limit("critical").Count, Window: window,
	}}
	return f
}
