//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/taintd/taintd/internal/testing/rig"
)

// hangingVolume passes everything on to a directory, until lookups are told to
// hang. No signal ends such a call, as on a disk that hangs.
type hangingVolume struct {
	*fs.LoopbackNode
	hangs   atomic.Bool
	waiting atomic.Int32
	release <-chan struct{}
}

func (v *hangingVolume) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	if v.hangs.Load() {
		v.waiting.Add(1)
		<-v.release // This is the fault. It ends with the test at the latest.
	}
	return v.LoopbackNode.Lookup(ctx, name, out)
}

// A ConfigMap's volume is on the kubelet's disk, which may be the fault.
func TestAHungConfigVolume(t *testing.T) {
	t.Parallel()
	volume, dir := mountPoint(t), tmpfs(t, "size=8m")
	root, backing := mountHangingVolume(t, volume)
	rig.Must(t, os.WriteFile(backing+"/config.yaml", []byte(watching(dir)+"\n"+rig.OwnPool), 0o600))
	n := plane.NewNode(t)
	a := n.NewAgent("/", "")
	a.Args = []string{"--config", volume + "/config.yaml"}
	a.Start().Ready().AwaitFinding("disk.space", dir, "ok Healthy")

	root.hangs.Store(true)
	rig.Await(t, "a read of the file hangs", true, func() bool { return root.waiting.Load() > 0 })
	rig.Must(t, a.Process.Signal(syscall.SIGHUP))
	fill(t, dir)
	n.Await(noSchedule("LowSpace"))
	rig.Must(t, os.Remove(dir+"/ballast"))
	n.Await()
	if code, body := a.Get("/healthz"); code != http.StatusOK || root.waiting.Load() != 1 {
		t.Errorf("/healthz says %d %q, with %d reads in flight", code, body, root.waiting.Load())
	}
	a.Stop()
}
