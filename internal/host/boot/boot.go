// Package boot tells which boot this is and how long it has lasted. Unlike the
// wall clock, the boot clock cannot be set, and all processes share it.
package boot

import (
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/sysfs"
)

const idFile = "proc/sys/kernel/random/boot_id"

// Now returns the time since boot.
func Now() time.Duration {
	var ts unix.Timespec
	// This fails only for a clock that Linux lacks.
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &ts)
	return time.Duration(ts.Nano())
}

// ID returns the host's boot ID. A captured tree that has none gets that of
// the running kernel, whose clock the timers use.
func ID(root string) (string, error) {
	// The kernel answers from memory. A guarded read could be given up on a host that is
	// only short of CPU, and a check would take the missing ID for a reboot.
	if id, err := sysfs.UnguardedString(filepath.Join(root, idFile)); err == nil {
		return id, nil
	}
	id, err := sysfs.UnguardedString("/" + idFile)
	if err != nil {
		return "", fmt.Errorf("read the boot ID: %w", err)
	}
	return id, nil
}
