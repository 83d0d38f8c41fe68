//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/taintd/taintd/internal/testing/rig"
)

// threads counts those of the agent and of its children.
func threads(t *testing.T, a *rig.Agent) int {
	t.Helper()
	stats, err := filepath.Glob("/proc/[0-9]*/task/*/stat")
	rig.Must(t, err)
	count, pid := 0, fmt.Sprint(a.Process.Pid)
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		_, after, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(after); strings.HasPrefix(path, "/proc/"+pid+"/") || (len(fields) > 1 && fields[1] == pid) {
			count++
		}
	}
	return count
}

// outlivesHang expects the taint in time, and an agent that carries on, stops
// and starts while the hang lasts.
func outlivesHang(t *testing.T, n *rig.Node, a *rig.Agent, dir string, hang func()) {
	t.Helper()
	hang()
	began := time.Now()
	n.Await(noSchedule("Hung"))
	history := n.History()
	took := history[len(history)-1].At.Sub(began)
	t.Logf("NoSchedule after %s", took.Round(100*time.Millisecond))
	if took > 45*time.Second {
		t.Error("that is over 45 s")
	}

	// A call for each round that passes would be 6 more threads.
	before := threads(t, a)
	a.Rounds("memory.available", 15)
	if after := threads(t, a); before == 0 || after > before+2 {
		t.Errorf("%d threads became %d", before, after)
	}

	a.Stop()
	a.Start().AwaitFinding("memory.available", "host", "ok Healthy")
	a.AwaitFinding("disk.latency", dir, "critical Hung")
	n.WantHistory("", noSchedule("Hung"))
}

func TestAFrozenFilesystem(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "ext4")
	n, a := watch(t, d.dir)
	outlivesHang(t, n, a, d.dir, d.freeze)
	a.AwaitFinding("disk.space", d.dir, "ok Healthy")

	// Both agents die in the middle of a write.
	a.Kill()
	run(t, "fsfreeze", "-u", d.dir)
	a.Start()
	n.Await()
	if left := run(t, "ls", "-A", d.dir); left != "lost+found" {
		t.Errorf("the writes left %q", left)
	}
}

// hangingRoot passes everything on to a directory, until statfs is told to hang.
type hangingRoot struct {
	*fs.LoopbackNode
	hangs   atomic.Bool
	waiting atomic.Int32
	release <-chan struct{}
}

func (r *hangingRoot) Statfs(ctx context.Context, out *fuse.StatfsOut) syscall.Errno {
	if r.hangs.Load() {
		r.waiting.Add(1)
		<-r.release // This is the fault. It ends with the test at the latest.
	}
	return r.LoopbackNode.Statfs(ctx, out)
}

func mountFUSE(t *testing.T, name string) (root *hangingRoot, dir, backing string) {
	t.Helper()
	backing, dir = tmpfs(t, "size=8m"), mountPoint(t)
	root = &hangingRoot{LoopbackNode: &fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: backing}}, release: t.Context().Done()}
	_, err := fs.Mount(dir, root, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, Name: name}})
	rig.Must(t, err)
	return root, dir, backing
}

func TestAFUSEMountWhoseStatfsHangs(t *testing.T) {
	t.Parallel()
	root, dir, backing := mountFUSE(t, "local")
	n, a := watch(t, dir)
	a.AwaitFinding("disk.writable", dir, "ok Healthy")
	outlivesHang(t, n, a, dir, func() { root.hangs.Store(true) })
	if calls, left := root.waiting.Load(), run(t, "ls", "-A", backing); calls != 2 || left != "" {
		t.Errorf("two agents have %d calls in flight, and their writes left %q", calls, left)
	}

	// The call never returns, but the mount is replaced.
	rig.Must(t, syscall.Unmount(dir, syscall.MNT_DETACH))
	rig.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"))
	n.Await()
}

func TestAHungNetworkFilesystemBehindASymlinkOnlyWarns(t *testing.T) {
	t.Parallel()
	root, dir, _ := mountFUSE(t, "sshfs")
	root.hangs.Store(true)
	link := filepath.Join(t.TempDir(), "shared")
	rig.Must(t, os.Symlink(dir, link))
	n := plane.NewNode(t)
	n.NewAgent("/", watching(link)).Start()
	n.Await("taintd.io/disk=Hung:PreferNoSchedule")
	n.WantHistory("", "taintd.io/disk=Hung:PreferNoSchedule")
}

func TestAHungDirectoryHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	root, hung, _ := mountFUSE(t, "sshfs")
	dir, n := tmpfs(t, "size=8m"), plane.NewNode(t)
	n.NewAgent("/", fmt.Sprintf("disk: {discover: false, paths: [%q, %q]}", hung, dir)).Start().Ready()
	root.hangs.Store(true)
	rig.Await(t, "a statfs hangs", true, func() bool { return root.waiting.Load() > 0 })
	fill(t, dir)
	n.Await(noSchedule("LowSpace"))
}
