//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/taintd/taintd/internal/testing/rig"
)

// deafRoot is a filesystem whose lookups hang, whatever signal their caller gets.
type deafRoot struct {
	fs.Inode
	release <-chan struct{}
}

func (r *deafRoot) Lookup(context.Context, string, *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	<-r.release // This is the fault. It ends with the test at the latest.
	return nil, syscall.ENOENT
}

func TestAPluginDoesNotInheritTheAgentsOOMScore(t *testing.T) {
	t.Parallel()
	a := plane.NewNode(t).NewAgent("/", watching(tmpfs(t, "size=8m"))+"\ncustom: [{name: score, exec: [grep, -qx, 0, /proc/self/oom_score_adj], timeout: 1m}]")
	a.Wrapper = []string{"choom", "-n", "500", "--"} // a lower score needs a capability that containers lack
	a.Start().AwaitFinding("score", "grep", "ok Healthy")
}

func TestCustomChecksThatHangInTheKernel(t *testing.T) {
	t.Parallel()
	hang, release := context.WithCancel(t.Context())
	defer release()
	deaf := func() string {
		root, dir := &deafRoot{release: hang.Done()}, mountPoint(t)
		_, err := fs.Mount(dir, root, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true}})
		rig.Must(t, err)
		return filepath.Join(dir, "name")
	}
	marker, program, interpreter := deaf(), deaf(), deaf()
	frozen, work := newDisk(t, "ext4"), t.TempDir()
	script, runs := filepath.Join(work, "script"), filepath.Join(work, "runs")
	rig.Must(t, os.WriteFile(script, []byte("#!"+interpreter+"\n"), 0o700))
	frozen.freeze()

	n := plane.NewNode(t)
	a := n.NewAgent("/", watching(tmpfs(t, "size=8m"))+fmt.Sprintf(`
custom:
- {name: file, file: %s, <<: &quick {interval: 1s, timeout: 2s}}
- {name: program, exec: %s, <<: *quick}
- {name: interpreter, exec: %s, <<: *quick}
- {name: grandchild, exec: [sh, -c, 'echo >>%s; touch %s/x & wait'], <<: *quick}
- {name: marked, file: %s/marker, interval: 1s}`, marker, program, script, runs, frozen.dir, work)).Start()
	subjects := map[string]string{"file": marker, "program": program, "interpreter": script, "grandchild": "sh"}
	for name, subject := range subjects {
		a.AwaitFinding(name, subject, "unknown Stuck")
	}
	before := threads(t, a)
	rig.Must(t, os.WriteFile(filepath.Join(work, "marker"), nil, 0o600))
	n.Await("taintd.io/marked=FileExists:NoSchedule")
	a.Rounds("marked", 10)
	started, _ := os.ReadFile(runs)
	if after := threads(t, a); after > before+3 || strings.Count(string(started), "\n") != 1 {
		t.Errorf("%d threads became %d, and the runs were %q", before, after, started)
	}

	a.Stop()
	a.Start().AwaitFinding("marked", work+"/marker", "critical FileExists")
	release()
	run(t, "fsfreeze", "-u", frozen.dir)
	for name, want := range map[string]string{"file": "ok Healthy", "program": "unknown CannotRun", "interpreter": "unknown CannotRun", "grandchild": "ok Healthy"} {
		a.AwaitFinding(name, subjects[name], want)
	}
}
