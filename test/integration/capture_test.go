package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

// standardOutput runs taintd with some input, and leaves out what it says on standard error.
func standardOutput(t *testing.T, input string, args ...string) (output string, code int) {
	t.Helper()
	cmd := command(t, args...)
	var out bytes.Buffer
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = &out
	_ = bounded.Run(cmd)
	return out.String(), cmd.ProcessState.ExitCode()
}

func TestACaptureReplaysToTheReportOfCheck(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t).Server()
	starve(h)
	h.GPUs(2)
	h.Driver()
	h.Answer(hosttest.NVML{Count: 2, GPUs: map[int]hosttest.GPU{1: {RemapFailed: true}}})
	config := file(t, notOurDisk+"taintPrefix: example.invalid/")
	want, wantCode := standardOutput(t, "", "check", "--host-root", h.Root, "--config", config, "-o", "json")
	rig.Contains(t, want, "example.invalid/gpu", "example.invalid/memory")

	archive := file(t, "an earlier capture")
	rig.Must(t, os.Chmod(archive, 0o644))
	if out, code := taintd(t, "capture", "--host-root", h.Root, "--config", config, "--output", archive); code != 0 || strings.Contains(out, "warning") {
		t.Fatalf("exit %d with %s", code, out)
	}
	if info, err := os.Stat(archive); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	piped, _ := standardOutput(t, "", "capture", "--host-root", h.Root, "--config", config, "--output", "-")
	rig.Must(t, os.RemoveAll(h.Root))

	for _, path := range []string{archive, "/dev/stdin"} {
		if got, code := standardOutput(t, piped, "check", "--host-root", path, "-o", "json"); got != want || code != wantCode {
			t.Errorf("%s: exit %d with\n%s\nwant %d with\n%s", path, code, got, wantCode, want)
		}
	}
	lenient, _ := taintd(t, "check", "--host-root", archive, "--config", file(t, "checks: {memory.available: {warning: 0%, critical: 0%}}"))
	if strings.Contains(lenient, "LowMemory") || !strings.Contains(lenient, "RemapFailed") {
		t.Errorf("with other thresholds: %s", lenient)
	}
}

func TestABadUseOfACaptureExits64(t *testing.T) {
	t.Parallel()
	const archive = "../../internal/capture/testdata/v1.tar.gz"
	dir := t.TempDir()
	unpacked := filepath.Join(dir, "taintd-capture")
	rig.Must(t, os.Mkdir(unpacked, 0o700))
	rig.Must(t, os.WriteFile(filepath.Join(unpacked, "capture.json"), nil, 0o600))
	kept := file(t, "an earlier capture")

	for call, want := range map[string]string{
		"capture":                                        "name the file",
		"capture -o " + dir:                              "is a directory",
		"capture -o /no/such/file":                       "cannot write in /no/such",
		"capture --config /no/such -o " + kept:           "/no/such",
		"capture --host-root " + archive + " -o " + kept: "only \"taintd check\" replays",
		"run --standalone --host-root " + archive:        "only \"taintd check\" replays",
		"check --host-root " + kept:                      "neither a directory nor a .tar.gz",
		"check --host-root " + unpacked:                  "unpacked capture",
	} {
		if out, code := taintd(t, strings.Fields(call)...); code != 64 || !strings.Contains(out, want) {
			t.Errorf("taintd %s: exit %d with %q, want 64 with %q", call, code, out, want)
		}
	}
	if content, err := os.ReadFile(kept); err != nil || string(content) != "an earlier capture" {
		t.Errorf("the earlier file now has %q, %v", content, err)
	}
}

func TestAReplayThatWaitsForAPipeCanBeInterrupted(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	rig.Must(t, syscall.Mkfifo(pipe, 0o600))
	cmd := command(t, "check", "--host-root", pipe)
	rig.Must(t, cmd.Start())

	// Opening the pipe for writing succeeds once taintd has opened it for reading.
	var writer *os.File
	rig.Await(t, "open the pipe", nil, func() (err error) {
		writer, err = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err
	})
	defer writer.Close()
	rig.Must(t, cmd.Process.Signal(os.Interrupt))
	_ = bounded.Wait(cmd) // The exit code is checked next.
	if code := cmd.ProcessState.ExitCode(); code != 3 {
		t.Errorf("exit %d, want 3", code)
	}
}

func TestCheckFoldsWhatIsNoProblem(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t)
	strain(h)
	const healthyRow = "stalled 0.0% of the time"
	folded, _ := taintd(t, "check", "--host-root", h.Root)
	rig.Contains(t, folded, "LowMemory", "memory.pressure", "--all", "root filesystem")
	if strings.Contains(folded, healthyRow) {
		t.Errorf("a healthy finding has a row:\n%s", folded)
	}
	all, _ := taintd(t, "check", "--host-root", h.Root, "--all")
	rig.Contains(t, all, "LowMemory", healthyRow)
}
