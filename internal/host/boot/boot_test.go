package boot_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

const idFile = "proc/sys/kernel/random/boot_id"

// On a host that is short of CPU, a thread can wait for longer than a guarded read may take.
func TestASlowReadGivesTheSameID(t *testing.T) {
	h := hosttest.New(t)
	hosttest.BlockReads(t, h.Path(idFile))
	time.AfterFunc(1500*time.Millisecond, func() {
		if err := os.WriteFile(h.Path(idFile), []byte("this boot\n"), 0o600); err != nil {
			t.Error(err)
		}
	})
	if id, err := boot.ID(h.Root); id != "this boot" || err != nil {
		t.Errorf("got %q, %v", id, err)
	}
}

func TestATreeWithNoIDGetsTheRunningKernels(t *testing.T) {
	content, err := os.ReadFile("/" + idFile)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.TrimSpace(string(content))
	for name, change := range map[string]func(*hosttest.Host){
		"missing": func(h *hosttest.Host) { h.Remove(idFile) },
		"empty":   func(h *hosttest.Host) { h.Write(idFile, "\n") },
	} {
		h := hosttest.New(t)
		change(h)
		if id, err := boot.ID(h.Root); id != want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", name, id, err, want)
		}
	}
}
