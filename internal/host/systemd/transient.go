package systemd

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
)

// A TransientUnit is a service with no unit file, which outlives the one that starts it.
// It may read any file, and has no other privilege of root.
type TransientUnit struct {
	Name        string
	Description string
	Command     []string
	// Environment has items of the form NAME=value. Any user of the host can read them.
	Environment []string
}

// Start asks systemd to run the unit, and does not wait for it. It does nothing
// if a unit of that name runs.
func (u TransientUnit) Start(ctx context.Context) error {
	if exec.CommandContext(ctx, "systemctl", "is-active", "--quiet", u.Name).Run() == nil {
		return nil
	}
	args := []string{
		"--no-block", "--collect", "--unit", u.Name, "--description", u.Description,
		"--property", "NoNewPrivileges=yes", "--property", "CapabilityBoundingSet=CAP_DAC_READ_SEARCH",
	}
	for _, variable := range u.Environment {
		args = append(args, "--setenv", variable)
	}
	args = append(args, "--")
	args = append(args, u.Command...)
	if out, err := exec.CommandContext(ctx, "systemd-run", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("start %s with systemd-run: %w: %s", u.Name, err, bytes.TrimSpace(out))
	}
	return nil
}
