//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/taintd/taintd/test/internal/rig"
)

// staysClean gives the agent time for two writes, and expects no taint ever.
func staysClean(t *testing.T, n *rig.Node, a *rig.Agent) {
	t.Helper()
	a.Rounds("memory.available", 11)
	n.WantHistory("")
	if a.Metric("taintd_kernel_log_readable") != "1" {
		t.Error("the agent could not see the kernel log")
	}
}

func kernelSaid(t *testing.T, pattern string) {
	t.Helper()
	rig.Await(t, "the kernel logs "+pattern, true, func() bool { return regexp.MustCompile(pattern).MatchString(run(t, "dmesg")) })
}

func TestFaultsOnFilesystemsThatAreNotWatched(t *testing.T) {
	t.Parallel()
	watched, ext4, xfs := newDisk(t, "ext4"), newDisk(t, "ext4"), newDisk(t, "xfs")
	// A pod's volume is mounted inside the kubelet's directory.
	volume := filepath.Join(watched.dir, "volume")
	rig.Must(t, os.Mkdir(volume, 0o700))
	run(t, "mount", "--bind", xfs.dir, volume)
	n, a := watch(t, watched.dir)
	ext4.abortExt4()
	xfs.shutDownXFS()
	kernelSaid(t, `EXT4-fs error \(device `+filepath.Base(ext4.device)+`\)`)
	staysClean(t, n, a)
}

func TestAnOOMKillInsideACgroup(t *testing.T) {
	t.Parallel()
	n, a := watch(t, tmpfs(t, "size=8m"))
	cgroup := smallCgroup(t)
	for range 3 {
		cmd := exec.Command("sh", "-c", `echo 0 >"$0/cgroup.procs" && exec dd if=/dev/zero of=/dev/null bs=128M count=1`, cgroup)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			t.Fatalf("no OOM kill: %s %s", cmd.ProcessState, out)
		}
	}
	kernelSaid(t, `Memory cgroup out of memory: Killed process \d+ \(dd\)`)
	staysClean(t, n, a)
	a.AwaitFinding("memory.oom", "host", "ok Healthy")
}

// smallCgroup has 16 MiB and no swap. With cgroup v1 it is inside the test's own.
func smallCgroup(t *testing.T) string {
	t.Helper()
	own, err := os.ReadFile("/proc/self/cgroup")
	rig.Must(t, err)
	parent, limit, swap := "/sys/fs/cgroup", "memory.max", "memory.swap.max"
	if _, path, v1 := strings.Cut(string(own), ":memory:"); v1 {
		path, _, _ = strings.Cut(path, "\n")
		parent, limit, swap = "/sys/fs/cgroup/memory"+path, "memory.limit_in_bytes", "memory.swappiness"
	}
	dir := filepath.Join(parent, filepath.Base(os.TempDir()))
	rig.Must(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() { rig.Await(t, "remove the cgroup", nil, func() error { return os.Remove(dir) }) })
	rig.Must(t, os.WriteFile(filepath.Join(dir, limit), []byte("16M"), 0))
	_ = os.WriteFile(filepath.Join(dir, swap), []byte("0"), 0) // absent on a kernel with no swap
	return dir
}

func TestTheAgentsOwnReadOnlyView(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "ext4")
	n, a := watch(t, d.dir, inOwnNamespace("mount -o remount,bind,ro "+d.dir, d.dir)...)
	a.AwaitFinding("disk.writable", d.dir, "unknown ReadOnlyView")
	a.AwaitFinding("disk.space", d.dir, "ok Healthy")
	staysClean(t, n, a)
}

func TestAMountThatWasAlwaysReadOnly(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "ext4")
	_ = os.WriteFile(d.dir+"/models", make([]byte, 512<<20), 0o600) // fills it
	d.unmount()
	d.options = "ro"
	d.mount()
	n, a := watch(t, d.dir)
	a.AwaitFinding("disk.writable", d.dir, "skipped ReadOnlyMount")
	staysClean(t, n, a)
}

// It is not parallel, as it takes all that the machine can give.
func TestAHealthyDiskUnderHeavyWrites(t *testing.T) {
	d := newDisk(t, "ext4")
	n, a := watch(t, d.dir)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	var written atomic.Int64
	for i := range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				if exec.CommandContext(ctx, "dd", "if=/dev/zero", fmt.Sprint("of=", d.dir, "/", i), "bs=1M", "count=64", "conv=fsync").Run() == nil {
					written.Add(64)
				}
			}
		})
	}
	defer writers.Wait()
	defer stop()
	// Longer than the minute for which writes must be slow.
	a.Rounds("memory.available", 25)
	staysClean(t, n, a)
	t.Logf("%d MiB written; the agent's last write took %s s", written.Load(), a.Metric(fmt.Sprintf("taintd_disk_write_seconds{subject=%q}", d.dir)))
	if written.Load() == 0 {
		t.Error("there was no load")
	}
}
