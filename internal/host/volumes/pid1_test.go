package volumes

import (
	"testing"

	"github.com/taintd/taintd/internal/testing/hosttest"
)

func TestASlowReadGivesTheSameNameOfPID1(t *testing.T) {
	t.Parallel()
	h := hosttest.New(t)
	h.WriteLate("proc/1/comm", "systemd\n")
	if name := pid1Name(h.Root); name != "systemd" {
		t.Errorf("got %q", name)
	}
}
