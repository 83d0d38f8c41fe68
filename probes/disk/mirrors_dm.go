package disk

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/devmapper"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// lvmMemberName matches LVM's name for the data or the metadata of an array's
// member, such as "vg-data_rimage_1". The number is the member's place in the array.
var lvmMemberName = regexp.MustCompile(`_(?:rimage|rmeta|mimage)_(\d+)$`)

// mapperRedundancy returns the redundancy of a dm-raid or mirror target. lower are
// the devices beneath it, of which each member has one, or two with its metadata.
func mapperRedundancy(root string, target devmapper.Target, lower []string) arrayReading {
	array, err := target.Array()
	if err != nil {
		return arrayReading{err: err}
	}
	if legs, found := workingLegs(root, array, lower); found {
		group := blockdev.Group{Members: legs, Needed: 1}
		return arrayReading{redundancy: blockdev.Redundancy{Groups: []blockdev.Group{group}, Whole: array.Missing == 0}}
	}
	tolerance := int(levelRedundancy(array.Level, uint64(array.Members)))
	if array.Level == "raid10" {
		// Which further members it can do without depends on a layout that is not shown.
		tolerance = 1
	}
	if tolerance == 0 {
		return arrayReading{}
	}

	working := slices.Clone(lower)
	if array.Missing > 0 {
		working = slices.DeleteFunc(working, func(device string) bool {
			return isFailedLVMMember(mapperName(root, device), array)
		})
	}

	// The count of devices stands in for the members, since only LVM's names tell
	// which devices belong together.
	devicesPerMember := 1
	if len(lower) > array.Members {
		devicesPerMember = 2
	}
	spareDevices := (tolerance - array.Missing) * devicesPerMember
	group := blockdev.Group{Members: working, Needed: len(working) - spareDevices}
	return arrayReading{
		redundancy:         blockdev.Redundancy{Groups: []blockdev.Group{group}, Whole: array.Missing == 0},
		hasMetadataDevices: devicesPerMember == 2,
	}
}

// workingLegs returns the members of a mirror target that have all of the data. Its
// status gives each member's device number, which also tells them from the mirror's
// log. found is false for dm-raid, and if a working member is not among lower.
func workingLegs(root string, array devmapper.Array, lower []string) (legs []string, found bool) {
	if len(array.Numbers) == 0 {
		return nil, false
	}
	names := map[string]string{}
	for _, device := range lower {
		number, _ := sysfs.String(filepath.Join(root, "sys/class/block", device, "dev"))
		names[number] = device
	}
	for place, number := range array.Numbers {
		if array.IsOutOfSync(place) {
			continue
		}
		leg, known := names[number]
		if !known {
			return nil, false
		}
		legs = append(legs, leg)
	}
	return legs, len(legs) > 0
}

// isFailedLVMMember reports whether LVM's name for a device is that of a member
// which is not in sync.
func isFailedLVMMember(name string, array devmapper.Array) bool {
	groups := lvmMemberName.FindStringSubmatch(name)
	if groups == nil {
		return false
	}
	place, err := strconv.Atoi(groups[1])
	return err == nil && array.IsOutOfSync(place)
}
