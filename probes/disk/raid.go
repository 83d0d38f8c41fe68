package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/probes"
)

func raid() check.Spec {
	return check.Spec{
		Name: "disk.raid", Kind: check.Measured, Every: every, Looks: true,
		Values: map[string]string{"raid_missing_disks": "Members that the array lacks."},
		Manual: check.Manual{
			Reads: "`/sys/block/md*/md`, or else `/proc/mdstat`, for each md array beneath a watched directory. A resync or a check of a whole array is no fault.",
			Reasons: []check.Reason{
				{Name: "ArrayDegraded", Status: "warning", When: "a member is missing, failed or still being rebuilt"},
				{Name: "ArrayFailed", Status: "critical", When: "the array is broken or inactive, or lacks more members than its level can"},
			},
			Clears: "After `clearAfter` with every member in sync.",
			Action: "Find the member with `mdadm --detail`, replace it and let the array rebuild.",
		},
		New: func(env check.Env) probes.Probe {
			none := check.Finding(probes.Skipped, "NoArray", "no watched directory is on an md array")
			return check.Func(func(context.Context) []probes.Finding {
				return perDevice(env, none, func(stack blockdev.Stack) []probes.Finding {
					findings := make([]probes.Finding, len(stack.Arrays))
					for i, name := range stack.Arrays {
						findings[i] = measureArray(env.Root, name)
						findings[i].Subject = name
					}
					return findings
				})
			})
		},
	}
}

type array struct {
	state, level   string
	disks, missing uint64
}

func measureArray(root, name string) probes.Finding {
	read := arrayFromSysfs
	if !sysfs.Exists(filepath.Join(root, "sys/block", name, "md")) {
		if !sysfs.Exists(filepath.Join(root, "proc/mdstat")) {
			return check.Finding(probes.Skipped, "NoArrayState", "this host has no md driver state")
		}
		read = arrayFromMdstat
	}
	a, err := read(root, name)
	if err != nil {
		return check.Unreadable(err)
	}
	f := check.Healthy("%s with all of its %d members", a.level, a.disks)
	switch {
	case a.state == "broken" || a.state == "inactive" || a.state == "clear":
		f = check.Finding(probes.Critical, "ArrayFailed", "the array is %s; see mdadm --detail", a.state)
	case a.missing > a.canLose():
		f = check.Finding(probes.Critical, "ArrayFailed", "%s lacks %d of %d members, more than it can; see mdadm --detail", a.level, a.missing, a.disks)
	case a.missing > 0:
		f = check.Finding(probes.Warning, "ArrayDegraded", "%s lacks %d of %d members; replace them, or wait for the rebuild", a.level, a.missing, a.disks)
	}
	f.Values = map[string]float64{"raid_missing_disks": float64(a.missing)}
	return f
}

// canLose is the most members that the level can do without. For RAID 10 that
// depends on the layout, so only the kernel's "broken" fails it sooner.
func (a array) canLose() uint64 {
	switch a.level {
	case "raid0", "linear":
		return 0
	case "raid4", "raid5":
		return 1
	case "raid6":
		return 2
	}
	return max(a.disks, 1) - 1
}

func arrayFromSysfs(root, name string) (a array, err error) {
	dir := filepath.Join(root, "sys/block", name, "md")
	if a.state, err = sysfs.String(filepath.Join(dir, "array_state")); err != nil || a.state == "inactive" || a.state == "clear" {
		return a, err
	}
	if a.level, err = sysfs.String(filepath.Join(dir, "level")); err != nil {
		return a, err
	}
	disks, err := sysfs.String(filepath.Join(dir, "raid_disks"))
	if err != nil {
		return a, err
	}
	// During a reshape this reads "5 (4)".
	if _, err := fmt.Sscanf(disks, "%d", &a.disks); err != nil {
		return a, fmt.Errorf("%s/raid_disks holds %.40q, which is not a number", dir, disks)
	}
	a.missing, err = sysfs.Uint(filepath.Join(dir, "degraded"))
	if errors.Is(err, fs.ErrNotExist) && a.canLose() == 0 { // only levels with redundancy have the file
		err = nil
	}
	return a, err
}

func arrayFromMdstat(root, name string) (array, error) {
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return array{}, err
	}
	all, err := proc.MDStat()
	if err != nil {
		return array{}, err
	}
	for _, md := range all {
		if md.Name == name {
			return array{
				state: strings.TrimSpace(md.ActivityState), level: md.Type,
				disks: uint64(md.DisksTotal), missing: uint64(max(md.DisksTotal-md.DisksActive, 0)),
			}, nil
		}
	}
	return array{}, fmt.Errorf("proc/mdstat does not list %s", name)
}
