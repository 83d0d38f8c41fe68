//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestACaptureOfAFrozenFilesystem(t *testing.T) {
	t.Parallel()
	d := newDisk(t, "ext4")
	dir := t.TempDir()
	config := filepath.Join(dir, "config.yaml")
	archive := filepath.Join(dir, "capture.tar.gz")
	rig.Must(t, os.WriteFile(config, []byte(watching(d.dir)), 0o600))
	d.freeze()

	cmd := loopback.Command(t.Context(), plane.Binary, "capture", "--config", config, "--output", archive)
	// The process that is stuck on the filesystem must not keep the command's output open.
	out, err := bounded.CombinedOutput(cmd)
	if err != nil || strings.Contains(string(out), "warning:") {
		t.Fatalf("taintd capture: %v: %s", err, out)
	}

	run(t, "fsfreeze", "-u", d.dir)
	cmd = loopback.Command(t.Context(), plane.Binary, "check", "--host-root", archive)
	out, _ = bounded.CombinedOutput(cmd)
	rig.Contains(t, string(out), "Hung: a small write has hung for", "taintd.io/disk=Hung:NoSchedule")
}
