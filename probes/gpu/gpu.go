// Package gpu has the checks on NVIDIA GPUs.
package gpu

import (
	"context"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/probes"
)

// every is long, because the monitor wakes the checks when it has news. So a
// host with no GPU hardly runs them.
const every = time.Minute

// The remedies.
const (
	reset   = "reset the GPU"
	reboot  = "reboot the node"
	replace = "replace the GPU"
)

// Checks describes the GPU checks to the agent. Those of one call share their
// polls of NVML, and so must be for one host.
func Checks() []check.Spec { return checks(&monitor{}) }

func checks(m *monitor) []check.Spec {
	return []check.Spec{presence(m), driver(m), xid(m), recovery(m), memory(m), thermal(m), pcie(m), nvlink(m)}
}

// eachGPU makes a probe of a function that judges one GPU which has answered.
func (m *monitor) eachGPU(env check.Env, judge func(*view, device) probes.Finding) probes.Probe {
	return m.probe(env, func(v *view) []probes.Finding {
		if v.blind != nil {
			f := *v.blind // with no subject, it covers every GPU
			if f.Status == probes.Skipped {
				f.Subject = check.Host
			}
			return []probes.Finding{f}
		}
		var findings []probes.Finding
		for _, d := range v.devices {
			f := d.blind
			if d.working() {
				f = judge(v, d)
			}
			findings = append(findings, d.about(f))
		}
		if len(findings) == 0 {
			return []probes.Finding{check.Finding(probes.Unknown, "NVMLFailed", "NVML does not give the address of any GPU")}
		}
		return findings
	})
}

// probe makes a probe of a function that judges the monitor's view.
func (m *monitor) probe(env check.Env, judge func(*view) []probes.Finding) probes.Probe {
	m.join(env)
	return check.Func(func(ctx context.Context) []probes.Finding {
		findings := judge(m.look(ctx))
		for _, f := range findings {
			if f.Status >= probes.Warning && env.Held(f.Subject) == "" {
				m.confirm()
			}
		}
		return findings
	})
}

// unmeasured returns the finding of a check for which no reading shows a fault,
// unless that is because the GPU is healthy.
func unmeasured(what string, codes ...nvidia.Code) (probes.Finding, bool) {
	supported := false
	for _, code := range codes {
		if code.Failed() {
			return check.Finding(probes.Unknown, "NVMLFailed", "cannot read %s: %s", what, code), true
		}
		supported = supported || code == 0
	}
	return check.Finding(probes.Skipped, "NotSupported", "this GPU or driver does not report %s", what), !supported
}

// values are a finding's metrics.
type values map[string]float64

// set leaves out what could not be read.
func set[T ~int | ~uint64](v values, name string, code nvidia.Code, value T) {
	if code == 0 {
		v[name] = float64(value)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
