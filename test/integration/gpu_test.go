package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestCheckLoadsEachKindOfDriver(t *testing.T) {
	t.Parallel()
	one := func(gpu hosttest.GPU) hosttest.NVML {
		return hosttest.NVML{Count: 8, GPUs: map[int]hosttest.GPU{3: gpu}}
	}
	for name, c := range map[string]struct {
		driver string
		answer hosttest.NVML
		code   int
		words  []string
	}{
		"healthy":    {hosttest.R580, one(hosttest.GPU{}), 0, []string{"all 8 GPUs answer", "12 links are up"}},
		"old":        {hosttest.R470, one(hosttest.GPU{Volta: true}), 0, []string{"does not report a recovery action"}},
		"MIG":        {hosttest.R550, one(hosttest.GPU{MIG: true}), 0, []string{"off in MIG mode"}},
		"consumer":   {hosttest.R580, one(hosttest.GPU{Consumer: true}), 0, []string{"does not report ECC", "does not report NVLink"}},
		"a crash":    {hosttest.R580, one(hosttest.GPU{Readings: hosttest.Segfault}), 3, []string{"SIGSEGV"}},
		"junk":       {hosttest.R580, hosttest.NVML{Init: hosttest.Junk}, 3, []string{"junk"}},
		"a mismatch": {hosttest.R580, hosttest.NVML{Init: 18}, 2, []string{"taintd.io/gpu=DriverMismatch:NoSchedule"}},
		"every fault": {
			hosttest.R580, hosttest.NVML{Count: 8, LastHandle: 15, GPUs: map[int]hosttest.GPU{
				0: {Action: 1}, 1: {RemapFailed: true}, 2: {ClockReasons: 0x40}, 3: {LanesLost: 8}, 4: {FabricSummary: 2},
			}},
			2, []string{"GPULost", "ResetRequired", "RemapFailed", "HardwareSlowdown", "NarrowLink", "FabricUnhealthy"},
		},
	} {
		h := hosttest.New(t)
		h.GPUs(8)
		h.Driver(c.driver)
		h.Answer(c.answer)
		out, code := taintd(t, "check", "--all", "--host-root", h.Root)
		rig.Contains(t, out, c.words...)
		if code != c.code {
			t.Errorf("%s: exit %d, want %d:\n%s", name, code, c.code, out)
		}
	}
}

func TestAGPUFaultTaintsUntilTheGPUIsReset(t *testing.T) {
	const tainted = "taintd.io/gpu=XidNeedsReset:NoSchedule"
	sick := hosttest.GPUAddress(5)
	series := func(name, labels string) string {
		return fmt.Sprintf(`taintd_gpu_%s{%ssubject=%q}`, name, labels, sick)
	}
	h, n, a := setUp(t, quick)
	h.GPUs(8)
	h.Driver(hosttest.R470)
	h.Answer(hosttest.NVML{Count: 8})
	a.Start().Ready()
	a.AwaitMetric(series("healthy", ""), "1")
	a.AwaitMetric(series("temperature_celsius", ""), "45")

	h.Log("NVRM: Xid (PCI:0000:15:00): 31, pid=977, name=): 48, x, MMU Fault")
	a.AwaitMetric(series("xids_total", `code="31",`), "1")
	h.Log("NVRM: Xid (PCI:0000:15:00): 48, pid=977, name=python, An uncorrectable double bit error")
	n.Await(tainted)
	a.AwaitMetric(series("healthy", ""), "0")
	a.AwaitMetric(`taintd_gpu_healthy{subject="`+hosttest.GPUAddress(4)+`"}`, "1")
	rig.Await(t, "the condition", corev1.ConditionTrue, func() corev1.ConditionStatus { return n.Condition("GPUUnhealthy").Status })
	n.AwaitEvents(hosttest.GPUUUID(5))

	h.Answer(hosttest.NVML{Count: 8, GPUs: map[int]hosttest.GPU{5: {Uncorrected: 1, RemappedRows: 1, RemapPending: true}}})
	h.Log("NVRM: Xid (PCI:0000:15:00): 63, Row Remapper: New row marked for remapping")
	a.AwaitMetric(series("ecc_uncorrected_errors", ""), "1")
	a.AwaitMetric(series("remapped_rows", `cause="uncorrected",`), "1")
	rig.Await(t, "the stored sign", true, func() bool { return strings.Contains(n.Get().Annotations["taintd.io/state"], "shown") })

	// The reset comes while no agent runs.
	a.Kill()
	h.Answer(hosttest.NVML{Count: 8, GPUs: map[int]hosttest.GPU{5: {Lifetime: 1, RemappedRows: 1}}})
	a.Start()
	n.Await()

	h.Driver(hosttest.R580)
	h.Log("NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.10.01")
	a.AwaitFinding("gpu.recovery", sick, "ok Healthy")
	a.AwaitMetric(fmt.Sprintf(`taintd_gpu_info{driver="580.10.01",model="Stand-in H100",subject=%q,uuid=%q}`, sick, hosttest.GPUUUID(5)), "1")

	// Two checks held the taint, and it bears the reason of whichever clears last.
	if len(n.History()) == 3 {
		n.WantHistory("", tainted, "")
	} else {
		n.WantHistory("", tainted, "taintd.io/gpu=UncorrectedECC:NoSchedule", "")
	}
}

func TestAHungDriverIsLeftAloneDuringAnUpgradeAndEndsWithTheAgent(t *testing.T) {
	const hung, label = "taintd.io/gpu=DriverHung:NoSchedule", "nvidia.com/gpu.deploy.device-plugin"
	h, n, a := setUp(t, "checks: {gpu.driver: {timeout: 2s, for: 1s}}")
	h.GPUs(1)
	h.Driver()
	h.Answer(hosttest.NVML{Init: hosttest.Hang})
	n.Edit(func(n *corev1.Node) { n.Labels[label] = "paused-for-driver-upgrade" })
	a.Start().AwaitFinding("gpu.driver", "host", "unknown DriverUpgrade")
	if polls := h.Polls(); len(polls) > 0 {
		t.Errorf("NVML was started during the upgrade: %v", polls)
	}

	n.Edit(func(n *corev1.Node) { n.Labels[label] = "true" })
	n.Await(hung)
	a.Kill()
	rig.Await(t, "the NVML process has ended", true, func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", h.Polls()[0]))
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}
