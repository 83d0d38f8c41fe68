//go:build e2e

package vm

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/vm"
)

const (
	conntrackLimit = "/proc/sys/net/netfilter/nf_conntrack_max"
	fileLimit      = "/proc/sys/fs/file-max"
)

// The DaemonSet's pod sees the host run out of all three at once, and goes on working.
func TestPIDsFileHandlesAndConntrackRunOut(t *testing.T) {
	const check = "kernel.resources"
	vm.Run(t, virtioDisks(1), func(_ *testing.T, g *vm.Guest) {
		g.MountKubeletDir("/dev/vdb")
		g.Run("modprobe nf_conntrack enable_hooks=1")
		// From here on, a process that ends frees a PID that will be above the limit.
		g.WriteFile("/proc/sys/kernel/ns_last_pid", "1000")
		// These keep the count of tasks well above the capture's limit, even if the kernel's idle workers end.
		g.Run("for n in {1..40}; do sleep 600 & done")
		reachAPodsPIDLimit(g)
		enforceKernelChecks(g)
		agent := g.StartPod(vm.Pod{NodeName: "guest"})
		agent.Verdict().WantOverall("ok")

		fillConntrackTable(g)
		takeEveryFileHandle(g)
		freePIDs := takeEveryPID(g)
		verdict := agent.AwaitSubject(check, "pids", "critical LowPIDs")
		if g.Try("true") {
			g.NotMade("a process can start")
		}
		verdict.WantSubject(check, "files", "critical LowFileHandles")
		verdict.WantSubject(check, "conntrack", "critical ConntrackFull")

		// A capture needs some PIDs of its own, so it finds them in use, but not all gone.
		g.WriteFile("/proc/sys/kernel/pid_max", "450")
		replayed := g.Replay()
		replayed.WantSubject(check, "pids", "critical LowPIDs")
		replayed.WantSubject(check, "files", "critical LowFileHandles")
		replayed.WantSubject(check, "conntrack", "critical ConntrackFull")
		replayed.WantNoBlame("disk", "memory", "gpu")

		freePIDs()
		g.WriteFile(fileLimit, "100000")
		g.WriteFile(conntrackLimit, "65536")
		agent.AwaitFinding(check, "ok")
		// An empty table in another network namespace is not taken for the host's.
		g.Run("unshare --net taintd check --all | grep OtherNamespace")
		agent.Verdict().WantNoBlame("disk", "memory", "gpu", "kernel")
	})
}

// fillConntrackTable holds TCP connections open, since the kernel drops other entries to make room.
// The server is stopped, or it would close them after a minute.
func fillConntrackTable(g *vm.Guest) {
	g.Run("httpd -p 127.0.0.1:8080 -h /tmp")
	g.Run(`for n in {1..16}; do exec {fd}<>/dev/tcp/127.0.0.1/8080; done
		sleep 600 &
		busybox killall -STOP httpd
		echo 16 >` + conntrackLimit + `
		for port in {30000..30040}; do echo x >/dev/udp/127.0.0.1/$port || true; done`)
	g.AwaitKernelLog("table full, dropping packet")
}

// takeEveryFileHandle lets only privileged processes open a file. One in a user namespace is not.
func takeEveryFileHandle(g *vm.Guest) {
	g.Run("for n in {1..500}; do exec {fd}</dev/null; done; sleep 600 &")
	g.WriteFile(fileLimit, "400")
	g.Fail("unshare --user cat /dev/null")
	g.AwaitKernelLog("file-max limit 400 reached")
}

func reachAPodsPIDLimit(g *vm.Guest) {
	g.WriteFile(cgroups+"/cgroup.subtree_control", "+pids")
	g.Runf("cd %s; mkdir pod; echo 2 >pod/pids.max", cgroups)
	g.Fail("echo $$ >" + cgroups + "/pod/cgroup.procs; exec busybox sh -c 'sleep 600 & sleep 600 & sleep 600 &'")
	g.AwaitKernelLog("fork rejected by pids controller")
}

// takeEveryPID lets no process or thread start, until the function that it returns is called.
func takeEveryPID(g *vm.Guest) (freePIDs func()) {
	// Once the kernel has given out the ID 300, it gives out no lower one.
	g.WriteFile("/proc/sys/kernel/ns_last_pid", "300")
	g.WriteFile("/proc/sys/kernel/pid_max", "330")
	g.Fail("exec busybox sh -c 'while true; do sleep 600 & done'")
	g.Await("a fork to fail", func() bool {
		g.Start("exec sleep 600")
		return !g.Try("true")
	})
	return func() { g.WriteFile("/proc/sys/kernel/pid_max", "32768") }
}
