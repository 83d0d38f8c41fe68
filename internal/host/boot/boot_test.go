package boot_test

import (
	"os"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

const idFile = "proc/sys/kernel/random/boot_id"

func TestASlowReadGivesTheSameID(t *testing.T) {
	h := hosttest.New(t)
	h.WriteLate(idFile, "this boot\n")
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
