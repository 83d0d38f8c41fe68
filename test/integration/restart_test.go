package integration

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

// No agent here lives as long as evictAfter, so NoExecute comes only if the
// clock carries on from one to the next.
func TestKillNineAtAnyPoint(t *testing.T) {
	const evictAfter = 12 * time.Second
	h, n, a := setUp(t, strings.Replace(evicting, "2s", evictAfter.String(), 1), foreign)
	random := rand.New(rand.NewPCG(1, 2))
	killUntil := func(want ...string) {
		t.Helper()
		rig.Await(t, "taints", strings.Join(want, " "), func() string {
			a.Launch()
			// This is how long the agent lives, so that the kill comes at a random point.
			time.Sleep(time.Duration(random.Float64() * random.Float64() * float64(4*time.Second)))
			a.Kill()
			return rig.Taints(n.Get())
		})
	}
	others := foreign.ToString()
	starve(h)
	killUntil(others, noExecute, noSchedule)
	for range 8 {
		killUntil(others, noExecute, noSchedule)
	}
	wantEvictionAfter(t, n, evictAfter)
	heal(h)
	killUntil(others)

	n.WantHistory(others, others+" "+noSchedule, others+" "+noExecute+" "+noSchedule, others)
}

func TestStoppingLeavesTaintsAndLostStateBlinksNone(t *testing.T) {
	h, n, a := setUp(t, quick)
	starve(h)
	a.Start()
	n.Await(noSchedule)
	added := n.Get().Spec.Taints[0].TimeAdded
	a.Stop()

	n.Edit(func(n *corev1.Node) { n.Annotations["taintd.io/state"] = `{"version":1,"tracks":[{` })
	h.Remove("proc/meminfo")
	a.Start().Ready().Rounds("memory.pressure", 2)
	a.AwaitLog("the stored state cannot be used")
	if taints := n.Get().Spec.Taints; len(taints) != 1 || !taints[0].TimeAdded.Equal(added) {
		t.Errorf("got %+v", taints)
	}
	heal(h)
	n.Await()
	n.WantHistory("", noSchedule, "")
}

func TestALatchAndItsWaysOut(t *testing.T) {
	const (
		latched = "taintd.io/disk=FilesystemCorrupt:NoSchedule"
		corrupt = "XFS (dm-2): Corruption detected. Unmount and run xfs_repair"
	)
	h, n, a := setUp(t, notOurDisk)
	h.Server()
	a.Start().Ready()

	h.Log(corrupt)
	n.Await(latched)
	out, code := taintd(t, "clear", n.Name, "disk.errors", "--kubeconfig", plane.Kubeconfig)
	if code != 0 {
		t.Fatal(out)
	}
	a.Kill()
	a.Start().Ready().Rounds("disk.errors", 1)
	n.WantHistory("", latched, "")

	// The log wraps while the agent is down, and the latch is still there.
	h.Log(corrupt)
	n.Await(latched)
	a.Kill()
	h.Write("dev/kmsg", "")
	a.Start().Ready().AwaitFinding("disk.errors", "/var/lib/containerd", "critical FilesystemCorrupt")
	h.Log("XFS (dm-2): Ending clean mount")
	n.Await()

	// Its remedy is a new part, so it outlasts a reboot, until the disk is another.
	const serial = "sys/block/sdc/device/vpd_pg80"
	h.Write(serial, "\x00\x80\x00\x03OLD")
	h.Log(corrupt)
	n.Await(latched)
	rig.Await(t, "the part is stored", true, func() bool { return strings.Contains(n.Get().Annotations["taintd.io/state"], `"serial":"OLD"`) })
	a.Kill()
	h.Reboot()
	a.Start().Ready().AwaitFinding("disk.errors", "/var/lib/containerd", "critical FilesystemCorrupt")
	a.Kill()
	h.Write(serial, "\x00\x80\x00\x03NEW")
	a.Start()
	n.Await()
	n.WantHistory("", latched, "", latched, "", latched, "")
}

func TestClearWithNoAgentLeavesNoRequest(t *testing.T) {
	_, n, _ := setUp(t, "")
	out, code := taintd(t, "clear", n.Name, "--timeout", "3s", "--kubeconfig", plane.Kubeconfig)
	rig.Contains(t, out, "nothing was cleared")
	if code != 1 || len(n.Get().Annotations) > 0 {
		t.Errorf("exit %d, annotations %v", code, n.Get().Annotations)
	}
}

func TestAGPUThatIsGoneAfterAReboot(t *testing.T) {
	const missing = "taintd.io/gpu=GPUMissing:NoSchedule"
	h, n, a := setUp(t, quick)
	h.GPUs(2)
	h.Driver()
	h.Answer(hosttest.NVML{Count: 2})
	a.Start().Ready().Stop()

	h.Reboot()
	h.Remove(hosttest.GPUDir(1))
	h.Answer(hosttest.NVML{Count: 1})
	a.Start()
	n.Await(missing)
	a.Kill()
	a.Start().Ready()
	n.WantHistory("", missing)
	if out, code := taintd(t, "clear", n.Name, "gpu", "--kubeconfig", plane.Kubeconfig); code != 0 {
		t.Fatal(out)
	}
	n.Await()
	rig.Contains(t, n.Get().Annotations["taintd.io/state"], `"memo":"1"`)
}

func TestAYoungerAgentKeepsWhatTheOlderAddsWhileItStarts(t *testing.T) {
	h, n, older := setUp(t, quick)
	older.Start().Ready()
	// The younger is blind to memory, and its GPU check takes long to report.
	slow := hosttest.New(t)
	slow.Remove("proc/meminfo")
	slow.GPUs(1)
	slow.Driver()
	slow.Answer(hosttest.NVML{Init: hosttest.Hang})
	younger := n.NewAgent(slow.Root, quick).Start()
	younger.Rounds("memory.pressure", 2)
	starve(h)
	older.AwaitMetric("taintd_yielded", "1")
	n.WantHistory("", noSchedule)
}

func TestOfTwoAgentsTheOlderYields(t *testing.T) {
	h, n, older := setUp(t, quick)
	starve(h)
	older.Start()
	n.Await(noSchedule)

	// The two disagree, and would fight over the taint for ever.
	younger := n.NewAgent(h.Root, "mode: observe").Start()
	older.AwaitMetric("taintd_yielded", "1")
	older.Rounds("memory.available", 3)
	n.WantHistory("", noSchedule, "")

	younger.Kill()
	n.Await(noSchedule)
}
