package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// zfsPool returns the pool that a directory is in, or "" if it is not on ZFS. The source
// of a ZFS mount is a dataset such as "tank/images", or a snapshot such as "tank@monday".
func zfsPool(v volumes.Volume) string {
	if v.Mount.Type != "zfs" {
		return ""
	}
	dataset, _, _ := strings.Cut(v.Mount.Source, "@")
	pool, _, _ := strings.Cut(dataset, "/")
	return pool
}

// measureZFSPool returns the finding for the pool of a directory on ZFS, and nothing for any other.
func measureZFSPool(root string, v volumes.Volume) []probes.Finding {
	pool := zfsPool(v)
	if pool == "" {
		return nil
	}
	finding := judgeZFSPool(root, pool)
	finding.Subject = pool
	return []probes.Finding{finding}
}

// judgeZFSPool reads the one word of a pool's state. ZFS gives it without taking a
// lock, so the read returns even while the pool is suspended.
func judgeZFSPool(root, pool string) probes.Finding {
	state, err := sysfs.String(filepath.Join(root, "proc/spl/kstat/zfs", pool, "state"))
	if errors.Is(err, fs.ErrNotExist) {
		return check.Finding(probes.Skipped, "NoArrayState", "this host does not show the state of the ZFS pool")
	}
	if err != nil {
		return check.Unreadable(err)
	}
	switch state {
	case "ONLINE":
		return check.Healthy("the ZFS pool is ONLINE")
	case "DEGRADED":
		return check.Finding(probes.Warning, "ArrayDegraded", "the ZFS pool is DEGRADED; see zpool status, and replace the device")
	case "SUSPENDED", "FAULTED", "UNAVAIL", "REMOVED", "OFFLINE":
		return check.Finding(probes.Critical, "ArrayFailed", "the ZFS pool is %s; see zpool status", state)
	default:
		return check.Unreadable(fmt.Errorf("the ZFS pool's state is %.40q, which says nothing of its health", state))
	}
}
