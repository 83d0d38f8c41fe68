//go:build e2e

package vm

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

// startWitness starts a healthy agent that keeps each taint for the rest of the
// test. So a later verdict also shows what it blamed for just a moment.
func startWitness(t *testing.T, g *vm.Guest) *vm.Agent {
	t.Helper()
	g.SetPolicy("clearAfter", "1h")
	return startHealthyAgent(t, g)
}

// wantHardwareUnblamed is the verdict on a fault that no disk, memory or GPU has caused.
func wantHardwareUnblamed(t *testing.T, g *vm.Guest, witness *vm.Agent) {
	t.Helper()
	groups := []string{"disk", "memory", "gpu"}
	g.Check().WantNoBlame(groups...)
	witness.AwaitRound("disk.writable").WantNoBlame(groups...)
}

// enforceKernelChecks has the kernel's checks taint and clear with no wait. As with
// startWitness, any other group keeps its taint for the rest of the test.
func enforceKernelChecks(g *vm.Guest) {
	g.SetPolicy("clearAfter", "1h")
	g.SetCheck("kernel", "mode", "enforce")
	g.SetCheck("kernel", "for", "0s")
	g.SetCheck("kernel", "clearAfter", "0s")
}

// The DaemonSet's pod taints its Node for soft lockups and for an oops, and for nothing that a pod does to itself.
func TestHungTaskSoftLockupAndOops(t *testing.T) {
	const (
		stalls = "taintd.io/kernel=CPUStalls:PreferNoSchedule"
		oops   = "taintd.io/kernel=KernelOops:NoSchedule"
	)
	machine := virtioDisks(2)
	machine.KernelArgs = []string{"log_buf_len=256K", "printk.devkmsg=on"}
	vm.Run(t, machine, func(t *testing.T, g *vm.Guest) {
		plane, node := startCluster(t)
		pod := podOn(t, plane)
		g.ConnectToAPIServer(plane.Admin.Host)
		g.MountKubeletDir("/dev/vdb")
		enforceKernelChecks(g)
		g.SetCheck("kernel.stalls", "warning", 2)
		agent := g.StartPod(pod)

		hangATask(g, "/dev/vdc")
		crashProgramsNamedLikeTheKernel(g)
		g.Check().WantNoBlame("kernel")
		wantHistory(t, node, "")

		lockUpTheCPUTwice(g)
		node.Await(stalls)
		causeAnOops(g, "dummy", 1)
		node.Await(oops)
		replayed := g.Replay()
		replayed.Want("kernel.stalls", "warning CPUStalls")
		replayed.WantMessage("kernel.crash", "invalid opcode")
		replayed.WantNoBlame("disk", "memory", "gpu")

		// An operator clears the oops. Its counter does not bring it back once its lines have gone.
		node.Edit(func(n *corev1.Node) {
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, nodestate.ClearAnnotation, "kernel.crash")
		})
		node.Await(stalls)
		agent.Stop()
		rollTheKernelLogOver(g)
		agent = g.StartPod(pod)
		rig.Await(t, "the agent is ready", true, func() bool { return agent.Status().Ready })
		agent.AwaitFinding("kernel.crash", "ok").Want("kernel.stalls", "warning CPUStalls")
		agent.SetCheck("kernel.stalls", "window", "1s")
		node.Await()

		// No agent ever sees the lines of the second oops.
		agent.Stop()
		causeAnOops(g, "nlmon", 2)
		rollTheKernelLogOver(g)
		g.StartPod(pod).AwaitMessage("kernel.crash", "its lines are not in the log")
		node.Await(oops)
		g.Replay().Want("kernel.crash", "critical KernelOops")

		g.Reboot()
		g.ConnectToAPIServer(plane.Admin.Host)
		g.StartPod(pod).AwaitOverall("ok")
		node.Await()
		wantHistory(t, node, "", stalls, oops, stalls, "", oops, "")
	})
}

// hangATask freezes a pod's volume under a writer, until the kernel reports that.
func hangATask(g *vm.Guest, device string) {
	const volume = vm.KubeletDir + "/pods/1/volume"
	g.Runf("mkfs.ext4 -qF %[1]s; mkdir -p %[2]s; mount %[1]s %[2]s", device, volume)
	g.WriteFile("/proc/sys/kernel/hung_task_timeout_secs", "1")
	g.Run("fsfreeze --freeze " + volume)
	g.Start("touch " + volume + "/file")
	g.AwaitKernelLog("task touch.* blocked for more than")
	g.Run("fsfreeze --unfreeze " + volume)
	g.WriteFile("/proc/sys/kernel/hung_task_timeout_secs", "120")
}

// crashProgramsNamedLikeTheKernel makes the kernel print names that look like the start of an oops.
func crashProgramsNamedLikeTheKernel(g *vm.Guest) {
	programs := []struct{ name, code, logged string }{
		{name: "Oops: 0 [#1] A", code: "\x31\xc0\x88\x00", logged: `Oops: 0 \[#1\] A\[\d+\]: segfault`},
		{name: "kernel BUG at a:1!", code: "\x31\xc0\x88\x00", logged: `kernel BUG at a\[\d+\]: segfault`},
		{name: "invalid opcode", code: "\x0f\x0b", logged: `trap invalid opcode`},
		{name: "divide error", code: "\x31\xc0\xf7\xf0", logged: `trap divide error`},
		{name: "BUG: soft lockup", code: "\xf4", logged: `\] general protection fault`},
	}
	for _, program := range programs {
		path := "/tmp/" + program.name
		g.WriteFile(path, executableOf(g, program.code))
		g.Fail(fmt.Sprintf("chmod +x '%[1]s'; '%[1]s'", path))
		g.AwaitKernelLog(program.logged)
	}
}

// executableOf returns the smallest program that runs some machine code.
func executableOf(g *vm.Guest, code string) string {
	const (
		address     = 0x400000
		headerSize  = 64
		segmentSize = 56
	)
	size := uint64(headerSize + segmentSize + len(code))
	headers := struct {
		File    elf.Header64
		Segment elf.Prog64
	}{
		File: elf.Header64{
			Ident:   [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:    uint16(elf.ET_EXEC),
			Machine: uint16(elf.EM_X86_64),
			Entry:   address + headerSize + segmentSize,
			Phoff:   headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		Segment: elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Filesz: size, Memsz: size},
	}
	file, err := binary.Append(nil, binary.LittleEndian, headers)
	if err != nil {
		g.NotMade("build a program: %v", err)
	}
	return string(file) + code
}

// lockUpTheCPUTwice uses pktgen, which hands the loopback a whole burst of packets
// without scheduling. The burst grows until it lasts long enough.
func lockUpTheCPUTwice(g *vm.Guest) {
	// Lockups that follow each other more closely than this can count as one.
	const gap = 4 * time.Second
	g.Run("modprobe pktgen")
	g.WriteFile("/proc/sys/kernel/watchdog_thresh", "1")
	g.WriteFile("/proc/net/pktgen/kpktgend_0", "add_device lo\n")
	burst := 200_000
	lockUp := func() bool {
		reports := countSoftLockupLines(g)
		g.Runf(`cd /proc/net/pktgen
			for setting in 'xmit_mode netif_receive' 'dst 127.0.0.1' 'count 1' 'burst %d'; do echo "$setting" >lo; done
			echo start >pgctrl`, burst)
		if countSoftLockupLines(g) > reports {
			return true
		}
		burst *= 2
		return false
	}
	g.Await("a soft lockup", lockUp)
	time.Sleep(gap)
	g.Await("another soft lockup", lockUp)
	g.WriteFile("/proc/sys/kernel/watchdog_thresh", "10")
}

func countSoftLockupLines(g *vm.Guest) int {
	count, err := strconv.Atoi(g.Run("dmesg | grep -c 'soft lockup - CPU' || true"))
	if err != nil {
		g.NotMade("count the soft lockups: %v", err)
	}
	return count
}

// rollTheKernelLogOver overwrites a log of 256 KiB.
func rollTheKernelLogOver(g *vm.Guest) {
	g.Run(`printf -v filler %0900d 0; for n in {1..320}; do echo "<7>$filler"; done >/dev/kmsg`)
	g.Fail("dmesg | grep -qE 'Call Trace|soft lockup'")
}

// causeAnOops loads a copy of a module whose init function has an invalid instruction,
// and waits for the oops with this number. Each module serves only once in a boot.
func causeAnOops(g *vm.Guest, name string, number int) {
	module := readModule(g, name)
	if err := breakInitFunction(module); err != nil {
		g.NotMade("change the module: %v", err)
	}
	file := "/tmp/" + name + ".ko"
	g.WriteFile(file, string(module))
	g.Fail("insmod " + file)
	g.AwaitKernelLog(fmt.Sprintf(`: 0000 \[#%d\]`, number))
}

// breakInitFunction puts ud2 after the function's first call. That call is to
// the tracer, and the kernel rewrites it when it loads the module.
func breakInitFunction(module []byte) error {
	const (
		callOpcode = 0xe8
		callLength = 5
		ud2        = "\x0f\x0b"
	)
	file, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return err
	}
	section := file.Section(".init.text")
	if section == nil {
		return errors.New("it has no init function")
	}
	code := module[section.Offset:]
	firstCall := bytes.IndexByte(code, callOpcode)
	copy(code[firstCall+callLength:], ud2)
	return nil
}
