//go:build e2e

package e2e

// In each of these tests one thing is blocked, and a fault elsewhere must still taint.

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

const kubeletDir = "/var/lib/kubelet"

// mountHangingVolume mounts an empty hangingVolume on dir. It also returns the directory behind it.
func mountHangingVolume(t *testing.T, dir string) (volume *hangingVolume, backing string) {
	t.Helper()
	backing = tmpfs(t, "size=1m")
	volume = &hangingVolume{LoopbackNode: &fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: backing}}, release: t.Context().Done()}
	_, err := fs.Mount(dir, volume, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true}})
	rig.Must(t, err)
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return volume, backing
}

func TestKillingAWorkerThatIsStuckHoldsUpNoOtherDisk(t *testing.T) {
	t.Parallel()
	frozen := newDisk(t, "ext4")
	healthy := tmpfs(t, "size=8m")
	added := tmpfs(t, "size=8m")
	const config = "policy: {clearAfter: 2s}\nchecks: {disk.latency: {hung: 6s, slow: 1s}}\ndisk: {discover: false, paths: [%q, %q]}"
	n := plane.NewNode(t)
	a := n.NewAgent("/", fmt.Sprintf(config, frozen.dir, healthy))
	a.Start().Ready().AwaitFinding("disk.latency", frozen.dir, "ok Healthy")
	frozen.freeze()
	n.Await(noSchedule("Hung"))
	before := len(n.History())

	rig.Must(t, syscall.Kill(childOf(t, a, "filesystems"), syscall.SIGKILL))
	fill(t, healthy)
	a.AwaitFinding("disk.space", healthy, "critical LowSpace")
	a.AwaitFinding("disk.latency", healthy, "ok Healthy")
	a.Configure(fmt.Sprintf(config, frozen.dir, added))
	a.AwaitFinding("disk.writable", added, "ok Healthy")

	// The new worker finds the hang again, and the taint has stayed meanwhile.
	a.AwaitFinding("disk.latency", frozen.dir, "critical Hung")
	for _, change := range n.History()[before:] {
		if change.Taints != noSchedule("Hung") && change.Taints != noSchedule("LowSpace") {
			t.Errorf("the taints became %q", change.Taints)
		}
	}
}

func TestAHungFstabHidesNoFault(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t).Server()
	h.Mount("/data", "8:160", "ext4", "/dev/sdk", "ro", "ro")
	h.Mount("/var/lib/etcd", "0:44", "btrfs", "/dev/sdd1", "ro", "ro")
	h.Mkdir("etc")
	etc, backing := mountHangingVolume(t, h.Path("etc"))
	rig.Must(t, os.WriteFile(backing+"/fstab", []byte("/dev/sdd1 /var/lib/etcd btrfs ro 0 0\n"), 0o600))
	n := plane.NewNode(t)
	a := n.NewAgent(h.Root, "disk: {paths: [/data]}")
	a.Start().Ready().AwaitFinding("disk.writable", "/var/lib/etcd", "skipped ReadOnlyMount")

	etc.hangs.Store(true)
	rig.Await(t, "a read of fstab hangs", true, func() bool { return etc.waiting.Load() > 0 })
	h.Mount(kubeletDir, "259:2", "ext4", "/dev/nvme1n1p2", "ro", "ro")
	a.AwaitFinding("disk.writable", kubeletDir, "fatal ReadOnly")
	n.Await(noSchedule("ReadOnly"))
	// What fstab said before still counts.
	a.AwaitFinding("disk.writable", "/var/lib/etcd", "skipped ReadOnlyMount")
	if reads := etc.waiting.Load(); reads != 1 {
		t.Errorf("%d reads are in flight", reads)
	}
	a.Stop()
}

func TestBlockedAttributesHideNoFault(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t).Server()
	h.GPUs(2)
	h.Mount(kubeletDir, "259:2", "ext4", "/dev/nvme1n1p2", "rw", "rw,emergency_ro")
	h.Log("NVRM: Xid (PCI:0000:11:00): 79, pid=1, GPU has fallen off the bus.")
	hosttest.BlockReads(t, h.Path("sys/devices/virtual/block/dm-2/dm/uuid"))
	hosttest.BlockReads(t, h.Path("sys/devices/virtual/block/md127/md/level"))
	hosttest.BlockReads(t, h.Path("sys/bus/pci/devices/0000:77:00.0/vendor"))
	n := plane.NewNode(t)
	n.NewAgent(h.Root, "").Start()
	n.Await(noSchedule("ReadOnly"), "taintd.io/gpu=XidNeedsReboot:NoSchedule")
}

func TestABlockedMountinfoHidesNoFailedFilesystem(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t).Server()
	d := newDisk(t, "xfs")
	run(t, "mount", "--bind", d.dir, h.Path(kubeletDir))
	t.Cleanup(func() { _ = syscall.Unmount(h.Path(kubeletDir), syscall.MNT_DETACH) })
	n := plane.NewNode(t)
	a := n.NewAgent(h.Root, "")
	a.Start().Ready().AwaitFinding("disk.writable", kubeletDir, "ok Healthy")

	hosttest.BlockReads(t, h.Path("proc/1/mountinfo"))
	d.shutDownXFS()
	a.AwaitFinding("disk.writable", kubeletDir, "fatal FilesystemFailed")
	n.Await(noSchedule("FilesystemFailed"))
}

func TestAHungTokenFileHoldsUpNoTaint(t *testing.T) {
	t.Parallel()
	secrets := mountPoint(t)
	volume, backing := mountHangingVolume(t, secrets)
	n := plane.NewNode(t)
	token := plane.TokenFor(t, n.Name)
	rig.Must(t, os.WriteFile(backing+"/token", []byte(token), 0o600))
	path := filepath.Join(t.TempDir(), "kubeconfig")
	rig.Must(t, cluster.WriteKubeconfig(path, plane.As("")))
	kubeconfig, err := clientcmd.LoadFromFile(path)
	rig.Must(t, err)
	kubeconfig.AuthInfos["local"].TokenFile = secrets + "/token"
	rig.Must(t, clientcmd.WriteToFile(*kubeconfig, path))

	dir := tmpfs(t, "size=8m")
	a := n.NewAgent("/", watching(dir))
	a.Args = []string{"--kubeconfig", path}
	a.Start().Ready()
	volume.hangs.Store(true)
	// client-go keeps a token for 50 s, and these rounds are 2 s apart.
	a.Rounds("memory.available", 27)
	fill(t, dir)
	n.Await(noSchedule("LowSpace"))
}
