package hosttest

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// BlockReads replaces a file by a pipe with no writer, so that opening it does not return.
func BlockReads(t testing.TB, path string) {
	t.Helper()
	pipe := path + ".pipe"
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(pipe, path); err != nil {
		t.Fatal(err)
	}
}

// WriteLate has one read of a file get its content only after a guarded read would have
// been given up. On a host that is short of CPU, a thread can wait for that long.
func (h *Host) WriteLate(path, content string) {
	BlockReads(h.t, h.Path(path))
	time.AfterFunc(1500*time.Millisecond, func() {
		if err := os.WriteFile(h.Path(path), []byte(content), 0o600); err != nil {
			h.t.Error(err)
		}
	})
}
