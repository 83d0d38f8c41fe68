package vm

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/vm/image"
	"github.com/taintd/taintd/internal/testing/vm/wire"
)

const (
	qemuProgram      = "qemu-system-x86_64"
	defaultMemoryMiB = 768
	diskCount        = 4
	diskSize         = 512 << 20
)

// These files in a guest's directory are shown when its test fails.
const (
	consoleLog = "console.log"
	agentLog   = "agent.log"
	qemuLog    = "qemu.log"
)

var kernelArgs = []string{
	"console=ttyS0", "quiet", "log_buf_len=1M",
	// A panic reboots the guest at once.
	"panic=-1",
	// On a busy machine, the kernel would take the emulated timers for broken.
	"tsc=reliable", "no_timer_check",
	// These leave out work that takes an emulated CPU seconds.
	"mitigations=off", "cryptomgr.notests", "rodata=off", "norandmaps",
	"initcall_blacklist=btf_module_init,tracer_init_tracefs,trace_eval_init,init_kprobe_trace",
}

// A Machine is a guest's hardware, beyond one CPU and the root disk.
type Machine struct {
	// Devices are values of QEMU's -device. For its drive, a device can name
	// disk0 to disk3, which are empty, have 512 MiB, and last through a reboot.
	Devices []string
	// NICs are network cards, such as "e1000,id=nic0". Each has a link that leads nowhere.
	NICs []string
	// MemoryMiB is 768 unless it is set.
	MemoryMiB int
	// KernelArgs are added to the kernel's command line.
	KernelArgs []string

	// systemd is true for the machine of RunSystemd.
	systemd bool
}

// qemuArgs returns QEMU's command line. Files are in the working directory, and
// the descriptors 3 and 4 are the sockets of QMP and of guestd.
func (m Machine) qemuArgs(kernel image.Kernel) []string {
	args := []string{
		"-nodefaults", "-display", "none", "-nic", "none",
		"-accel", "tcg", "-machine", "q35",
		// Without RDRAND, programs wait for seconds while the kernel gathers entropy.
		"-cpu", "Nehalem,+rdrand",
		"-m", strconv.Itoa(cmp.Or(m.MemoryMiB, defaultMemoryMiB)),
		// The kernel's own PCIe driver handles hot removal and errors, as on a server.
		"-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
		"-kernel", suite.image.KernelFile(kernel),
		"-initrd", initramfsFile(kernel),
		"-append", strings.Join(slices.Concat(kernelArgs, m.KernelArgs), " "),
		"-drive", "if=none,id=root,format=raw,readonly=on,file=" + strings.ReplaceAll(suite.image.RootDisk(), ",", ",,"),
		"-device", "virtio-blk-pci,drive=root",
		"-serial", "file:" + consoleLog,
		"-serial", "file:" + agentLog,
		"-chardev", "socket,id=qmp,fd=3", "-mon", "qmp,mode=control",
		"-chardev", "socket,id=guestd,fd=4",
		"-device", "virtio-serial-pci,max_ports=2",
		"-device", "virtserialport,chardev=guestd,name=" + wire.PortName,
		// This empty slot is for the card that ConnectToAPIServer adds.
		"-device", "pcie-root-port,id=" + spareSlot + ",chassis=99,addr=1e",
	}
	for n := range diskCount {
		disk := diskName(n)
		args = append(args,
			"-blockdev", fmt.Sprintf("file,node-name=%s,filename=%s.img,cache.no-flush=on", fileNode(disk), disk),
			"-blockdev", fmt.Sprintf("raw,node-name=%s,file=%s", disk, fileNode(disk)))
	}
	for _, device := range m.Devices {
		args = append(args, "-device", device)
	}
	// A card with no peer drops what it sends. On an empty hub, its queue would stall.
	for _, nic := range m.NICs {
		args = append(args, "-device", nic+",romfile=")
	}
	return args
}

func diskName(n int) string {
	return "disk" + strconv.Itoa(n)
}

// fileNode is the name of the block node that holds a disk's data.
func fileNode(disk string) string {
	return disk + "-file"
}

// A qemuProcess is a running QEMU, and the test's ends of its sockets.
type qemuProcess struct {
	cmd     *exec.Cmd
	monitor net.Conn
	guestd  net.Conn
}

// startQEMU needs the disks of createDisks in dir.
func startQEMU(dir string, args []string) (*qemuProcess, error) {
	log, err := os.Create(filepath.Join(dir, qemuLog))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	monitor, monitorPeer, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer monitorPeer.Close()
	guestd, guestdPeer, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer guestdPeer.Close()

	cmd := exec.Command(qemuProgram, args...)
	cmd.Dir = dir
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.ExtraFiles = []*os.File{monitorPeer, guestdPeer}
	// The guest dies with the test, even if that is killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &qemuProcess{cmd: cmd, monitor: monitor, guestd: guestd}, nil
}

func (q *qemuProcess) kill() {
	_ = q.cmd.Process.Kill() // It fails only if QEMU has ended.
	_ = bounded.Wait(q.cmd)  // Its error is the signal.
	_ = q.monitor.Close()
	_ = q.guestd.Close()
}

func (m Machine) createDisks(dir string) error {
	for n := range diskCount {
		path := filepath.Join(dir, diskName(n)+".img")
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
		if err := os.Truncate(path, diskSize); err != nil {
			return err
		}
	}
	if m.systemd {
		return suite.systemdDisk.CopyTo(filepath.Join(dir, RootDisk+".img"))
	}
	return nil
}

// socketPair returns a connection, and its other end as a file for a child.
func socketPair() (net.Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours := os.NewFile(uintptr(fds[0]), "socket")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	return conn, os.NewFile(uintptr(fds[1]), "socket"), err
}
