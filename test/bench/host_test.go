//go:build bench

package bench

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

const (
	usualMounts = 50

	diskTaint = "taintd.io/disk"
	gpuTaint  = "taintd.io/gpu"

	fatalXid    = "NVRM: Xid (PCI:0000:15:00): 48, pid=977, name=python, An uncorrectable double bit error"
	harmlessXid = "NVRM: Xid (PCI:0000:12:00): 31, pid=977, name=python, Ch 00000008, MMU Fault"
)

// A host is mount and PID namespaces for one measured program, and its cgroup.
type host struct {
	layout
	cgroup
	t    *testing.T
	init int
	pipe *os.File
	seq  int
	// uplink is nil unless the layout has Network.
	uplink *hosttest.NIC
}

func newHost(t *testing.T, l layout) *host {
	t.Helper()
	tree := hosttest.New(t)
	l.Root, l.Mounts = tree.Root, max(l.Mounts, usualMounts)
	h := &host{layout: l, cgroup: newCgroup(t), t: t}
	rig.Must(t, run("install", "-D", inWork("stand-in"), filepath.Join(tree.Root, standIn)))
	if l.GPUs {
		tree.GPUs(8)
		tree.Driver()
		tree.Answer(hosttest.NVML{Count: 8})
		rig.Must(t, os.Rename(tree.Path("sys/bus/pci/devices"), tree.Path("bus")))
	}
	if l.Network {
		h.uplink = addAdapters(tree)
	}
	if l.Pipe {
		rig.Must(t, syscall.Mkfifo(tree.Path("pipe"), 0o600))
		pipe, err := os.OpenFile(tree.Path("pipe"), os.O_RDWR, 0)
		rig.Must(t, err)
		h.pipe = pipe
		t.Cleanup(func() { _ = pipe.Close() })
		// As much as a server's log buffer. The default is full after 15 ms of a flood.
		conn, err := pipe.SyscallConn()
		rig.Must(t, err)
		rig.Must(t, conn.Control(func(fd uintptr) { _, err = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) }))
		rig.Must(t, err)
	}

	argument, err := json.Marshal(l)
	rig.Must(t, err)
	cmd := inRole("host", string(argument))
	cmd.Stdout, cmd.SysProcAttr = nil, inNewNamespaces()
	out, err := cmd.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = bounded.Wait(cmd)
	})
	rig.Must(t, bounded.Call(bounded.WorkTimeout, func() { _, err = bufio.NewReader(out).ReadString('\n') }))
	if err != nil {
		t.Fatal("the host could not be set up; its error is above")
	}
	h.init = cmd.Process.Pid
	return h
}

// wrapper is a command that runs another on the host, in its cgroup.
func (h *host) wrapper() []string {
	return []string{"nsenter", "--target", strconv.Itoa(h.init), "--mount", "--pid", "sh", "-ec", `echo 0 >"$0/cgroup.procs"; exec "$@"`, string(h.cgroup)}
}

// path reaches one of the host's files from outside.
func (h *host) path(path string) string { return fmt.Sprintf("/proc/%d/root%s", h.init, path) }

// device names the one beneath /var.
func (h *host) device() string {
	table, err := mounts.Read(fmt.Sprintf("/proc/%d/mountinfo", h.init))
	rig.Must(h.t, err)
	m, _ := table.Find("/var")
	if m.Point != "/var" {
		h.t.Fatalf("/var is on %+v, and not on the host's own loop device", m)
	}
	return filepath.Base(m.Source)
}

// log writes lines to the pipe as the kernel gives them. It blocks while the pipe is full.
func (h *host) log(lines ...string) error {
	var records []byte
	stamp := boot.Now().Microseconds()
	for _, line := range lines {
		records = fmt.Appendf(records, "3,%d,%d,-;%s\n", h.seq, stamp, line)
		h.seq++
	}
	_, err := h.pipe.Write(records)
	return err
}

// fill takes all but a hundredth of a filesystem at one stroke, and returns what frees it.
func fill(t *testing.T, dir string) (free func()) {
	t.Helper()
	var fs unix.Statfs_t
	ballast, err := os.Create(filepath.Join(dir, "ballast"))
	rig.Must(t, errors.Join(err, unix.Statfs(dir, &fs)))
	rig.Must(t, errors.Join(unix.Fallocate(int(ballast.Fd()), 0, 0, int64(fs.Bavail-fs.Blocks/100)*fs.Bsize), ballast.Close()))
	return func() { rig.Must(t, os.Remove(ballast.Name())) }
}

// register creates a Node, and lifts its not-ready taint as the controller would.
func register(t *testing.T, plane *rig.Rig, name string) {
	t.Helper()
	rig.Must(t, plane.CreateNode(t.Context(), cluster.NewNode(name)))
	rig.Must(t, plane.EditNode(t.Context(), name, func(n *corev1.Node) { n.Spec.Taints = nil }))
}

// startAgent returns once the agent is ready, locked in memory, and sees all of a healthy host.
func (h *host) startAgent(plane *rig.Rig, node, config string) *rig.Agent {
	h.t.Helper()
	a := plane.FutureNode(h.t, node).NewAgent(h.Root, config)
	a.Wrapper = h.wrapper()
	a.Start().Ready()
	if a.Metric("taintd_executable_locked") != "1" {
		h.t.Fatal("the agent could not lock its executable")
	}
	a.AwaitFinding("disk.writable", "/var/lib/kubelet", "ok Healthy")
	if h.GPUs {
		a.AwaitFinding("gpu.memory", hosttest.GPUAddress(7), "ok Healthy")
	}
	wantHealthy(h.t, a)
	return a
}

// wantHealthy keeps a blind or tainted agent from passing for an idle one.
func wantHealthy(t *testing.T, a *rig.Agent) {
	t.Helper()
	status := a.Status()
	for _, f := range status.Findings {
		if f.Status != probes.OK && f.Status != probes.Skipped {
			t.Fatalf("the host is not healthy: %+v", f)
		}
	}
	if !status.Ready || len(status.Applied) > 0 {
		t.Fatalf("the agent is not at rest: %+v", status)
	}
}
