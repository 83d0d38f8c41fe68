package disk

import (
	"context"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/volumes"
	"github.com/taintd/taintd/probes"
)

// raidCheck describes disk.raid, which finds an array that has lost members. Each kind
// of array has a file: mdarray.go, dmarray.go, btrfsarray.go and zfspool.go.
func raidCheck() check.Spec {
	return check.Spec{
		Name:  "disk.raid",
		Kind:  check.Measured,
		Every: idleInterval,
		Looks: true,
		Values: map[string]string{
			"raid_missing_disks": "Members that the array lacks.",
		},
		Manual: check.Manual{
			Reads: "The state of each array beneath a watched directory. For md, that is `/sys/block/md*/md`, or else `/proc/mdstat`. " +
				"For LVM's RAID and mirrors, it is what `dmsetup status` shows. " +
				"For a btrfs with several devices, it is `/sys/fs/btrfs`, which shows a device that was missing at the mount since Linux 5.6. " +
				"For a ZFS dataset, it is the pool's `state` in `/proc/spl/kstat/zfs`. " +
				"A resync, a scrub or a reshape of a whole array is no fault. " +
				"A member that is filled from the others counts as missing, as does the last one of a RAID 5 that `mdadm` has just created.",
			Reasons: []check.Reason{
				{
					Name:   "ArrayDegraded",
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "a member is missing, failed or still being rebuilt, or a ZFS pool is `DEGRADED`",
				},
				{
					Name:   "ArrayFailed",
					Status: "critical",
					Remedy: probes.RemedyReplace,
					When:   "the array is broken, inactive, suspended or faulted, or lacks more members than its level can",
				},
			},
			Clears: "After `clearAfter` with every member in sync.",
			Action: "Find the member with `mdadm --detail`, `lvs -a`, `btrfs filesystem show` or `zpool status`. Replace it and let the array rebuild.",
		},
		New: newRAIDProbe,
	}
}

func newRAIDProbe(env check.Env) probes.Probe {
	ifNone := check.Finding(probes.Skipped, "NoArray", "no watched directory is on an array")
	return check.Func(func(context.Context) []probes.Finding {
		return measureDevices(env, ifNone, func(v volumes.Volume) []probes.Finding {
			findings := measureArrays(env, v)
			for i := range findings {
				if findings[i].Status >= probes.Warning {
					findings[i].Parts = goneDrives(v)
				}
			}
			return findings
		})
	})
}

// measureArrays returns a finding for each array beneath a directory.
func measureArrays(env check.Env, v volumes.Volume) []probes.Finding {
	var findings []probes.Finding
	for _, name := range v.Stack.Arrays {
		finding := measureMDArray(env.Root, name)
		finding.Subject = name
		findings = append(findings, finding)
	}
	findings = append(findings, measureMapperArrays(env.Root, v)...)
	findings = append(findings, measureBtrfsArray(env.Root, v)...)
	return append(findings, measureZFSPool(env.Root, v)...)
}

// A memberCount is what any kind of array says of its members.
type memberCount struct {
	// array is what a message calls the array, such as "raid1".
	array string
	// members is the number of devices that the array should have.
	members uint64
	// missing is the number of those that are absent, failed or still being rebuilt.
	missing uint64
	// redundancy is the most members that the array can do without.
	redundancy uint64
	// command shows the operator which members are missing.
	command string
}

func judgeMembers(count memberCount) probes.Finding {
	var finding probes.Finding
	switch {
	case count.missing > count.redundancy:
		finding = check.Finding(probes.Critical, "ArrayFailed",
			"%s lacks %d of %d members, more than it can; see %s", count.array, count.missing, count.members, count.command)
	case count.missing > 0:
		finding = check.Finding(probes.Warning, "ArrayDegraded",
			"%s lacks %d of %d members; replace them, or wait for the rebuild", count.array, count.missing, count.members)
	default:
		finding = check.Healthy("%s with all of its %d members", count.array, count.members)
	}
	finding.Values = map[string]float64{"raid_missing_disks": float64(count.missing)}
	return finding
}

// levelRedundancy returns the most members that a level of md or dm-raid can do without.
func levelRedundancy(level string, members uint64) uint64 {
	switch level {
	case "raid0", "linear":
		return 0
	case "raid4", "raid5":
		return 1
	case "raid6":
		return 2
	}
	// A mirror needs only one member. RAID 10 needs more, but which ones depends
	// on its layout, so only md's "broken" state fails it sooner.
	if members == 0 {
		return 0
	}
	return members - 1
}
