package hosttest

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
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
