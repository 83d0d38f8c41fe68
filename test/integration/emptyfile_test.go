package integration

import (
	"os"
	"testing"

	"github.com/taintd/taintd/internal/testing/rig"
)

func TestAnEmptiedFileEndsNoObserveMode(t *testing.T) {
	for name, observing := range map[string]string{
		"general":   "mode: observe\n" + quick,
		"one check": "checks: {memory.available: {for: 0s, mode: observe}}",
	} {
		t.Run(name, func(t *testing.T) {
			h, n, a := setUp(t, observing)
			starve(h)
			a.Start().Ready()

			rig.Must(t, os.Truncate(a.Config, 0))
			a.AwaitMetric("taintd_config_last_reload_successful", "0")
			rig.Contains(t, a.Status().ConfigError, "has become empty")

			for _, meanwhile := range []func(){func() {}, h.Reboot} {
				a.Kill()
				meanwhile()
				a.Start().Ready()
				a.AwaitFinding("memory.available", "host", "critical LowMemory")
				status := a.Status()
				rig.Contains(t, status.ConfigError, "is empty", "observe mode stays on")
				if len(status.Taints) != 0 || len(status.Observed) != 1 {
					t.Errorf("/status is %+v", status)
				}
			}
			a.AwaitLog("observe mode stays on")
			n.WantHistory("")

			a.Configure(quick)
			n.Await(noSchedule)
			a.AwaitMetric("taintd_config_last_reload_successful", "1")
		})
	}
}

func TestAnEmptiedFileTurnsNoEvictionOn(t *testing.T) {
	h, n, a := setUp(t, "policy: {evictAfter: never}\nchecks: {memory.available: {for: 0s}}")
	starve(h)
	a.Start().Ready()
	n.Await(noSchedule)

	a.Kill()
	rig.Must(t, os.Truncate(a.Config, 0))
	a.Start().Ready()
	a.AwaitMetric("taintd_config_last_reload_successful", "0")
	rig.Contains(t, a.Status().ConfigError, "is empty", "eviction is off")
}

func TestValidateWarnsOfAnEmptyFile(t *testing.T) {
	t.Parallel()
	out, code := taintd(t, "config", "validate", file(t, "# nothing\n"))
	rig.Contains(t, out, "is valid", "is empty", "write {}")
	if code != 0 {
		t.Errorf("exit %d", code)
	}
}
