package metrics

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/runner"
	"github.com/taintd/taintd/probes"
)

// A collector turns a Snapshot into metrics.
type collector struct {
	tokenExpiry func() time.Time
	// help has the help text of each value that findings carry.
	help map[string]string
}

// collect returns the metrics of a Snapshot.
func (c *collector) collect(s *Snapshot) []*dto.MetricFamily {
	out := newSink()
	for _, finding := range s.Status.Findings {
		c.collectFinding(out, finding)
	}
	collectAdvisory(out, s.Status.Findings)
	for subject, healthy := range s.GPUHealth {
		out.gauge("gpu_healthy", c.help["gpu_healthy"], oneIf(healthy), prometheus.Labels{"subject": subject})
	}
	for _, run := range s.Runs {
		collectRun(out, run)
	}
	collectEventChecks(out, s.EventChecks)
	collectTaints(out, s)
	collectUpcoming(out, s)
	collectRepair(out, s.Status.Repair)
	collectAgent(out, s)
	if c.tokenExpiry != nil {
		out.gauge("token_expiry_timestamp_seconds", "When the token in the kubeconfig expires.", float64(c.tokenExpiry().Unix()), nil)
	}
	return out.families()
}

// collectFinding sends a finding's status, and the values that it has measured.
func (c *collector) collectFinding(out *sink, f probes.Finding) {
	for status := probes.Skipped; status <= probes.Fatal; status++ {
		labels := prometheus.Labels{"check": f.Check, "subject": f.Subject, "status": status.String()}
		out.gauge("check_status", "1 for the present status of a check's subject, 0 for the others.", oneIf(status == f.Status), labels)
	}
	for _, sample := range samplesOf(f) {
		if isCounter(sample.Name) {
			out.counter(sample.Name, c.help[sample.Name], sample.Value, sample.Labels)
		} else {
			out.gauge(sample.Name, c.help[sample.Name], sample.Value, sample.Labels)
		}
	}
}

// collectAdvisory sends one series for each check that is advisory.
func collectAdvisory(out *sink, findings []probes.Finding) {
	const help = "1 for each check that only observes because it has yet to be given a mode."
	sent := map[string]bool{}
	for _, finding := range findings {
		if finding.Advisory && !sent[finding.Check] {
			sent[finding.Check] = true
			out.gauge("check_advisory", help, 1, prometheus.Labels{"check": finding.Check})
		}
	}
}

// samplesOf returns all that a finding has measured, with the subject among the labels.
func samplesOf(f probes.Finding) []probes.Sample {
	samples := make([]probes.Sample, 0, len(f.Values)+len(f.Samples))
	for name, value := range f.Values {
		samples = append(samples, probes.Sample{Name: name, Labels: prometheus.Labels{"subject": f.Subject}, Value: value})
	}
	for _, sample := range f.Samples {
		labels := prometheus.Labels{"subject": f.Subject}
		maps.Copy(labels, sample.Labels)
		sample.Labels = labels
		samples = append(samples, sample)
	}
	return samples
}

func isCounter(name string) bool {
	return strings.HasSuffix(name, "_total")
}

func collectRun(out *sink, run runner.Run) {
	labels := prometheus.Labels{"check": run.Check}
	out.gauge("check_duration_seconds", "Time that the check's latest probe took.", run.Took.Seconds(), labels)
	var succeeded int64
	if !run.Succeeded.IsZero() {
		succeeded = run.Succeeded.Unix()
	}
	out.gauge("check_last_success_timestamp_seconds", "When the check last had no unknown finding, or 0.", float64(succeeded), labels)
}

func collectTaints(out *sink, s *Snapshot) {
	send := func(state string, taints []policy.Taint) {
		for _, t := range taints {
			labels := prometheus.Labels{"group": t.Group, "effect": string(t.Effect), "reason": t.Reason, "state": state}
			out.gauge("taint", "1 for each taint that the findings call for (wanted), or that the Node has (applied).", 1, markDrill(labels, t.Drill))
		}
	}
	send("wanted", s.Wanted)
	send("applied", s.Applied)
	for _, t := range s.Planned {
		const help = "1 for each taint that this agent means to write: those wanted, less what observe mode and a pause hold back."
		labels := prometheus.Labels{"group": t.Group, "effect": string(t.Effect)}
		out.gauge("taint_planned", help, 1, markDrill(labels, t.Drill))
	}
	if running := s.Status.Drill; running != nil {
		labels := prometheus.Labels{"check": running.Check}
		out.gauge("drill_end_timestamp_seconds", "When the drill ends, while one runs.", float64(running.Until.Unix()), labels)
	}
}

// markDrill adds the label that tells a drill from a real fault. The series of a real fault lack it.
func markDrill(labels prometheus.Labels, isDrill bool) prometheus.Labels {
	if isDrill {
		labels["drill"] = "true"
	}
	return labels
}

// collectUpcoming sends the slots that the Node has or waits for, and the time of an eviction.
func collectUpcoming(out *sink, s *Snapshot) {
	const waitingHelp = "1 while the budget holds back an effect."
	var slots float64
	for _, effect := range []policy.Effect{policy.NoSchedule, policy.NoExecute} {
		waiting := slices.ContainsFunc(s.Status.Waiting, func(w nodestate.Wait) bool { return w.Effect == effect && !w.Drill })
		out.gauge("budget_waiting", waitingHelp, oneIf(waiting), prometheus.Labels{"effect": string(effect)})
		slots += oneIf(slices.ContainsFunc(s.Applied, func(t policy.Taint) bool { return t.Effect == effect }))
	}
	// This is sent also when it is 0, so that its last value tells what a dead node still holds.
	out.gauge("budget_slots", "Slots that the Node's taints take up: one for NoSchedule, and one for NoExecute.", slots, nil)
	for _, wait := range s.Status.Waiting {
		labels := prometheus.Labels{"effect": string(wait.Effect), "reason": wait.Reason}
		out.gauge("budget_wait_reason", "1 for the reason why an effect is held back, while it is.", 1, markDrill(labels, wait.Drill))
		if wait.Drill {
			out.gauge("budget_waiting", waitingHelp, 1, markDrill(prometheus.Labels{"effect": string(wait.Effect)}, true))
		}
	}
	for _, next := range s.Status.Next {
		if next.Action == policy.Evict {
			const help = "When a group's NoExecute is due, while one is coming."
			out.gauge("eviction_due_timestamp_seconds", help, float64(next.At.Unix()), prometheus.Labels{"group": next.Group})
		}
	}
}

func collectAgent(out *sink, s *Snapshot) {
	out.gauge("build_info", "The agent's version.", 1, prometheus.Labels{"version": s.Status.Version})
	if s.Pool != "" {
		out.gauge("pool_info", "The pool of the budget that the Node is in.", 1, prometheus.Labels{"budget_pool": s.Pool})
	}
	out.flag("ready", "1 when /readyz answers 200.", s.Status.Ready)
	out.flag("enforcing", "1 when the mode is enforce and this agent writes to the Node.", s.Enforcing)
	out.flag("paused", "1 while an operator has paused the Node.", s.Status.Pause != nil)
	out.flag("executable_locked", "1 if the agent's executable is locked in memory.", s.Locked)
	out.flag("yielded", "1 while a younger agent has the Node.", s.Yielded)
	out.flag("config_last_reload_successful", "0 while the configuration file is bad and an older one is in force.", s.Status.ConfigError == "")
	out.flag("kernel_log_readable", "1 while the kernel log is being followed.", s.LogReadable)
	const lostHelp = "Records that the kernel overwrote before they were read."
	out.counter("kernel_log_lost_records_total", lostHelp, float64(s.LogLost), nil)
}
