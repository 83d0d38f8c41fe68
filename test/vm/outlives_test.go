//go:build e2e

package vm

import (
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

// prepare starts a process that waits, and returns a function that has it become the
// command. So the command can be run when no process can start.
func prepare(g *vm.Guest, name, command string) (run func()) {
	pipe := "/run/" + name
	g.Runf("mkfifo %[1]s; (read <%[1]s; exec %[2]s) &", pipe, command)
	return func() { g.WriteFile(pipe, "now\n") }
}

// With no free PID, four writes hang, a GPU falls off the bus, and the kubelet's disk fails.
func TestFaultsTaintWithNoFreePID(t *testing.T) {
	const (
		frozen   = "/var/lib/rancher"
		gpuTaint = "taintd.io/gpu=XidNeedsReboot:NoSchedule"
	)
	vm.Run(t, virtioDisks(2), func(t *testing.T, g *vm.Guest) {
		plane, node := startCluster(t)
		pod := podOn(t, plane)
		g.ConnectToAPIServer(plane.Admin.Host)
		g.MountKubeletDir("/dev/vdb", "errors=remount-ro")
		g.Runf("mkfs.ext4 -qF /dev/vdc; mkdir %[1]s; mount /dev/vdc %[1]s; mkdir -p %[1]s/{k3s,rke2}/{agent/containerd,server/db}", frozen)
		g.SetCheck("disk.latency", "hung", "20s")
		g.SetPolicy("evictAfter", "never")

		// From here on, a process that ends frees a PID that will be above the limit.
		g.WriteFile("/proc/sys/kernel/ns_last_pid", "1000")
		agent := g.StartPod(pod)
		agent.Verdict().WantOverall("ok")
		worker := findWorker(g)
		freeze := prepare(g, "freeze", "fsfreeze --freeze "+frozen)
		killWorker := prepare(g, "kill", "busybox kill -9 "+worker)
		freePIDs := takeEveryPID(g)

		freeze()
		agent.AwaitFinding("disk.latency", "critical Hung")
		node.Await("taintd.io/disk=Hung:NoSchedule")
		g.WriteFile("/dev/kmsg", "NVRM: Xid (PCI:0000:11:00): 79, pid=1, GPU has fallen off the bus.\n")
		node.Await("taintd.io/disk=Hung:NoSchedule", gpuTaint)
		g.WriteFile("/sys/fs/ext4/vdb/trigger_fs_error", "test")
		agent.AwaitFinding("disk.writable", "fatal")
		rig.Await(t, "the taint names the failed disk", false, func() bool { return strings.Contains(rig.Taints(node.Get()), "=Hung:") })
		if state := g.ReadFile("/proc/" + worker + "/status"); strings.Contains(state, "zombie") {
			t.Errorf("WRONG VERDICT: the worker has ended:\n%s", state)
		}

		// No other worker can start. That is no fault of any disk's, and ends none.
		killWorker()
		agent.AwaitMessage("disk.space", "the process that probes filesystems").Want("disk.space", "unknown")
		agent.AwaitFinding("disk.latency", "unknown")
		if taints := rig.Taints(node.Get()); strings.Count(taints, ":NoSchedule") != 2 {
			t.Errorf("WRONG VERDICT: the taints are %q", taints)
		}

		freePIDs()
		agent.AwaitFinding("disk.latency", "critical Hung")
		agent.AwaitFinding("disk.writable", "fatal")
	})
}

// findWorker returns the PID of the child that probes filesystems.
func findWorker(g *vm.Guest) string {
	return g.Run("basename $(dirname $(grep -l ^taintd-filesys /proc/[0-9]*/comm))")
}

// The agent's own disk hangs, and the kernel has forgotten all that it can. A custom check
// then starts a child, as each poll of NVML would.
func TestAChildThatCannotLoadHoldsUpNothingElse(t *testing.T) {
	const root = "/var/root"
	vm.Run(t, virtioDisks(1), func(_ *testing.T, g *vm.Guest) {
		g.Run(`modprobe dm-mod; dmsetup create own --table "0 $(blockdev --getsz /dev/vdb) linear /dev/vdb 0"; dmsetup mknodes`)
		g.Runf("mkfs.ext4 -qF /dev/mapper/own; mkdir %[1]s; mount /dev/mapper/own %[1]s", root)
		g.Runf("cp -L --parents /usr/local/bin/taintd $(LD_TRACE_LOADED_OBJECTS=1 taintd | grep -o '/[^ ]*') %s", root)
		// As in Debian, the loader's path is a symlink. Having the loader mapped does not keep that cached.
		g.Runf("cd %s; mv lib64/ld-linux-x86-64.so.2 lib; ln -s /lib/ld-linux-x86-64.so.2 lib64", root)
		g.WriteFile(root+"/config.yaml", "custom: [{name: own, exec: [/usr/local/bin/taintd, version], interval: 1s, timeout: 20s}]")
		g.Runf("cd %[1]s; mkdir proc sys dev; mount -o remount,ro %[1]s; for dir in proc sys dev; do mount --rbind /$dir $dir; done", root)
		agent := g.StartAgentIn(root, "/config.yaml")
		agent.AwaitFinding("own", "ok")

		g.Run("dmsetup suspend --nolockfs own; echo 3 >/proc/sys/vm/drop_caches")
		agent.AwaitFinding("own", "unknown")
		agent.AwaitRound("memory.available")
	})
}
