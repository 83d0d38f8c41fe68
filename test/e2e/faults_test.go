//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	dir := tmpfs(t, "size=8m")
	n, a := watch(t, dir)
	fill(t, dir)
	n.Await(noSchedule("LowSpace"))
	rig.Await(t, "the write meets the full disk", true, func() bool { _, body := a.Get("/status"); return strings.Contains(body, "has no room") })
	a.AwaitFinding("disk.writable", dir, "ok Healthy")
	rig.Must(t, os.Remove(dir+"/ballast"))
	n.Await()
}

func TestNoInodes(t *testing.T) {
	t.Parallel()
	dir := tmpfs(t, "size=8m,nr_inodes=100")
	n, _ := watch(t, dir)
	for i := 0; os.MkdirAll(fmt.Sprint(dir, "/many/", i), 0o700) == nil; i++ {
		continue
	}
	n.Await(noSchedule("LowInodes"))
	rig.Must(t, os.RemoveAll(dir+"/many"))
	n.Await()
}

func TestExt4Aborted(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "ext4")
	n, a := watch(t, d.dir)
	d.abortExt4()
	a.AwaitFinding("disk.writable", d.dir, "critical ReadOnly")
	a.AwaitFinding("disk.errors", d.dir, "critical FilesystemCorrupt")
	// Two checks see the abort, and the first to report gives the taint its value.
	rig.Await(t, "a taint", true, func() bool { return len(n.History()) > 1 })
	want := []string{"", noSchedule("FilesystemCorrupt")}
	if n.History()[1].Taints == noSchedule("ReadOnly") {
		want = []string{"", noSchedule("ReadOnly"), noSchedule("FilesystemCorrupt")}
	}

	// Mounting it again makes it writable, and does not repair it.
	d.unmount()
	d.mount()
	a.AwaitFinding("disk.writable", d.dir, "ok Healthy")
	n.Await(noSchedule("FilesystemCorrupt"))
	a.Rounds("memory.available", 5)
	n.WantHistory(want...)

	d.unmount()
	_ = bounded.Run(exec.Command("e2fsck", "-fy", d.device)) // exits 1 when it has mended something
	d.mount()
	n.Await()
}

func TestXFSShutDown(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "xfs")
	n, a := watch(t, d.dir)
	d.shutDownXFS()
	n.Await(noSchedule("FilesystemFailed"))
	a.Kill()
	a.Start().Ready().AwaitFinding("disk.writable", d.dir, "critical FilesystemFailed")
	d.unmount()
	d.mount()
	n.Await()
}

func TestRemountedReadOnly(t *testing.T) {
	t.Parallel()
	// XFS does not log that it was mounted read-write, so only the agent remembers it.
	d := newDisk(t, "xfs")
	n, a := watch(t, d.dir)
	rig.Await(t, "remount", nil, func() error { return bounded.Run(exec.Command("mount", "-o", "remount,ro", d.dir)) })
	n.Await(noSchedule("ReadOnly"))
	a.Kill()
	a.Start().Ready().Rounds("disk.writable", 2)
	n.WantHistory("", noSchedule("ReadOnly"))
	run(t, "mount", "-o", "remount,rw", d.dir)
	n.Await()
}

// The image's own filesystem runs out of room, so the device fails its writes.
func TestIOErrorsOnTheSecondDeviceOfBtrfs(t *testing.T) {
	t.Parallel()
	backing := tmpfs(t, "size=64m")
	first, second, dir := loop(t, tmpfs(t, "size=600m")), loop(t, backing), mountPoint(t)
	run(t, "mkfs.btrfs", "-q", "--data", "raid1", "--metadata", "raid1", first, second)
	run(t, "mount", "-o", "device="+second, first, dir)
	n, a := watch(t, dir)
	a.AwaitFinding("disk.inodes", dir, "skipped NoLimit")

	_ = os.WriteFile(backing+"/ballast", make([]byte, 64<<20), 0o600) // fills it
	for i := range 6 {
		_ = bounded.Run(exec.Command("dd", "if=/dev/urandom", fmt.Sprint("of=", dir, "/", i), "bs=1M", "count=1", "conv=fsync")) // may fail too
	}
	// The mirror absorbs the errors, so they only warn.
	a.AwaitFinding("disk.errors", dir, "warning IOErrors")
	rig.Await(t, "PreferNoSchedule", true, func() bool { return strings.Contains(rig.Taints(n.Get()), ":PreferNoSchedule") })
}

func TestARehearsalThroughTheKernelLog(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "ext4")
	n, a := watch(t, d.dir)
	rig.Must(t, os.WriteFile("/dev/kmsg", fmt.Appendf(nil, "I/O error, dev %s, sector 8 (a rehearsal)\n", filepath.Base(d.device)), 0))
	n.Await("taintd.io/disk=IOErrors:PreferNoSchedule")
	a.Kill()
	a.Start().Ready().AwaitFinding("disk.errors", d.dir, "warning IOErrors")
	run(t, plane.Binary, "clear", n.Name, "--kubeconfig", plane.Kubeconfig)
	n.Await()
}

// This one has the agent as the DaemonSet runs it: under /host in a mount
// namespace of its own, with the kubelet's directory left to discovery.
func TestTheKubeletsDiskDiesAndItsPodsLeave(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "xfs")
	d.unmount()
	rig.Must(t, syscall.Mount("tmpfs", "/var/lib", "tmpfs", 0, "size=1m"))
	rig.Must(t, syscall.Mount("", "/var/lib", "", syscall.MS_SHARED, ""))
	d.dir = "/var/lib/kubelet"
	rig.Must(t, os.Mkdir(d.dir, 0o755))
	d.mount()
	host, n := t.TempDir(), plane.NewNode(t)
	a := n.NewAgent(host, "policy: {clearAfter: 2s, evictAfter: 3s}")
	a.Wrapper = inOwnNamespace(fmt.Sprintf("mount --bind / %[1]s; for d in proc sys dev var/lib; do mount --rbind /$d %[1]s/$d; done", host), "")
	// The runtime's directory might be on this one, and is not.
	other := newDisk(t, "xfs")
	rig.Must(t, errors.Join(os.Mkdir("/var/lib/containerd", 0o755), os.Mkdir("/var/lib/rancher", 0o755)))
	run(t, "mount", "--bind", other.dir, "/var/lib/rancher")
	other.shutDownXFS()
	a.Start().Ready().Rounds("disk.writable", 1)
	n.WantHistory("")

	placement := func() string {
		where, err := plane.Placement(t.Context(), "victim")
		rig.Must(t, err)
		return where
	}
	rig.Must(t, plane.CreatePod(t.Context(), cluster.NewPod("victim", n.Name)))
	rig.Await(t, "the pod", n.Name, placement)
	d.shutDownXFS()
	n.Await(noSchedule("FilesystemFailed"), "taintd.io/disk=FilesystemFailed:NoExecute")
	rig.Await(t, "the pod", cluster.Gone, placement)
	d.unmount()
	d.mount()
	n.Await()
}
