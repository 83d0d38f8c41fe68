//go:build e2e

package vm

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/vm"
)

const (
	cgroups        = "/sys/fs/cgroup"
	smallMemoryMiB = 320
)

// hogMemory runs a container of four processes in a cgroup. One of them asks for more than the guest has free.
func hogMemory(g *vm.Guest, cgroup string) {
	g.Fail(`echo $$ >` + cgroups + `/` + cgroup + `/cgroup.procs
		echo 1000 >/proc/self/oom_score_adj
		sleep 600 & sleep 600 & sleep 600 &
		dd if=/dev/zero of=/dev/null bs=290M count=1`)
}

func TestOOMKills(t *testing.T) {
	vm.Run(t, vm.Machine{MemoryMiB: smallMemoryMiB}, func(t *testing.T, g *vm.Guest) {
		// The kubelet allows every allocation, and has a container killed as a whole.
		g.WriteFile("/proc/sys/vm/overcommit_memory", "1")
		g.WriteFile(cgroups+"/cgroup.subtree_control", "+memory")
		for _, cgroup := range []string{"limited", "unlimited"} {
			g.Runf("cd %s; mkdir %[2]s; echo 1 >%[2]s/memory.oom.group", cgroups, cgroup)
		}
		g.WriteFile(cgroups+"/limited/memory.max", "16M")
		agent := startHealthyAgent(t, g)

		hogMemory(g, "limited")
		g.AwaitKernelLog("oom-kill:constraint=CONSTRAINT_MEMCG")
		agent.AwaitRound("memory.oom").Want("memory.oom", "ok")

		hogMemory(g, "unlimited")
		g.AwaitKernelLog("oom-kill:constraint=CONSTRAINT_NONE")
		agent.AwaitFinding("memory.oom", "warning OutOfMemory").WantMessage("memory.oom", "1 in")

		hogMemory(g, "unlimited")
		hogMemory(g, "unlimited")
		agent.AwaitFinding("memory.oom", "critical OutOfMemory").WantMessage("memory.oom", "3 in")
	})
}

// A tmpfs takes nearly all memory. Programs no longer fit, and are read again and again from a slow disk.
func TestThrashing(t *testing.T) {
	machine := virtioDisks(1)
	machine.MemoryMiB = smallMemoryMiB
	vm.Run(t, machine, func(t *testing.T, g *vm.Guest) {
		g.MountKubeletDir("/dev/vdb")
		g.Run("for n in 1 2 3; do cp /usr/local/bin/taintd /var/lib/kubelet/program$n; sync; done")
		// An emulated CPU spends most of its time on computing, so the limit is lower than the default.
		g.SetCheck("memory.pressure", "stalled", "4%")
		g.SetCheck("memory.pressure", "for", "1s")
		agent := startHealthyAgent(t, g)

		g.ThrottleDisk("virtio0/virtio-backend", 6_000_000)
		g.Run(`mount -o remount,size=1G /tmp
			available() { awk '/MemAvailable/ { print $2 }' /proc/meminfo; }
			while free=$(available); ((free > 9000)); do fallocate -l $(((free - 7000) / 2))K /tmp/ballast$((++n)); done`)
		g.Start("while true; do for n in 1 2 3; do /var/lib/kubelet/program$n version &>/dev/null || true; done; done")
		g.AwaitFile("/proc/pressure/memory", `full avg10=([7-9]|\d\d+)\..*`)
		agent.AwaitFinding("memory.pressure", "critical MemoryStalls")
	})
}
