package devmapper

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// These are the types of target that a report has.
const (
	typeRAID     = "raid"
	typeMirror   = "mirror"
	typeThinPool = "thin-pool"
)

// A Target is one stretch of a device. Most devices have only one.
type Target struct {
	// Device is the kernel's name for the device, such as "dm-3".
	Device string
	// Type is the kind of target, such as "raid".
	Type string
	// Status is the target's own account of its state.
	Status string
}

// ParseReport reads what Query returned, which is a line for each target:
//
//	dm-4 raid raid1 2 AD 131072/131072 idle 0 0 -
func ParseReport(report string) []Target {
	var targets []Target
	for line := range strings.Lines(report) {
		device, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		targetType, status, _ := strings.Cut(rest, " ")
		targets = append(targets, Target{Device: device, Type: targetType, Status: status})
	}
	return targets
}

// An Array is the state of a target that has several members.
type Array struct {
	// Level is "mirror", or a RAID level without its layout, such as "raid5".
	Level string
	// Members is the number of devices that the array should have.
	Members int
	// Missing is the number of those that are absent, failed or still being rebuilt.
	Missing int
	// Numbers has each member's device number, such as "253:4". Only LVM's older mirror gives them.
	Numbers []string

	// health has a letter for each member.
	health string
}

// IsOutOfSync reports whether the array has a member in a place, and that member is not
// known to have all of the data. "R" is a member that has it, and once failed a read.
func (a Array) IsOutOfSync(place int) bool {
	return place < len(a.health) && a.health[place] != 'A' && a.health[place] != 'R'
}

// IsArray reports whether the target is dm-raid, or LVM's older mirror.
func (t Target) IsArray() bool {
	return t.Type == typeRAID || t.Type == typeMirror
}

// Array returns the state of a target for which IsArray is true.
func (t Target) Array() (Array, error) {
	parse := parseRAID
	if t.Type == typeMirror {
		parse = parseMirror
	}
	array, ok := parse(strings.Fields(t.Status))
	if !ok {
		return Array{}, fmt.Errorf("cannot understand the %s status %.80q of %s", t.Type, t.Status, t.Device)
	}
	return array, nil
}

// parseRAID reads the level, the count of members, a letter for each, the progress,
// and the action that is under way:
//
//	raid5_ls 3 AAa 4096/65536 recover 0 0 -
//
// "A" is in sync, "a" is not yet, "D" has failed, and "-" was never given.
func parseRAID(fields []string) (array Array, ok bool) {
	const (
		levelField  = 0
		countField  = 1
		healthField = 2
		actionField = 4
	)
	if len(fields) <= actionField {
		return Array{}, false
	}
	health := fields[healthField]
	if fields[countField] != strconv.Itoa(len(health)) {
		return Array{}, false
	}
	array.Level, _, _ = strings.Cut(fields[levelField], "_")
	array.Members = len(health)
	array.health = health
	array.Missing = strings.Count(health, "D") + strings.Count(health, "-")

	// A first sync and a reshape also show "a". Only in a rebuild, or the wait for
	// one, do some members lack data that others have.
	action := fields[actionField]
	if (action == "recover" || action == "idle") && strings.Contains(health, "A") {
		array.Missing += strings.Count(health, "a")
	}
	return array, true
}

// parseMirror reads the count of members, their numbers, the progress, a "1", and a
// letter for each member:
//
//	2 253:4 253:5 512/512 1 AD 1 core
//
// "A" is alive. So is "R", which once failed a read and still has all of the data.
func parseMirror(fields []string) (array Array, ok bool) {
	// The count, the progress and the "1" come before the letters too.
	const otherFields = 3
	if len(fields) == 0 {
		return Array{}, false
	}
	members, err := strconv.Atoi(fields[0])
	if err != nil || members < 1 || members >= len(fields)-otherFields {
		return Array{}, false
	}
	health := fields[members+otherFields]
	if len(health) != members {
		return Array{}, false
	}
	alive := strings.Count(health, "A") + strings.Count(health, "R")
	return Array{
		Level:   typeMirror,
		Members: members,
		Missing: members - alive,
		Numbers: fields[1 : 1+members],
		health:  health,
	}, true
}

// A PoolShortage says what a thin pool lacks.
type PoolShortage int

const (
	// NoShortage is a pool that hands out blocks, a pool that has failed outright, or no pool.
	NoShortage PoolShortage = iota
	// AwaitsData is a full pool that holds new writes back, in the hope of being extended.
	AwaitsData
	// OutOfData is a full pool that fails new writes.
	OutOfData
	// OutOfMetadata is a pool that cannot record new blocks, because its metadata
	// is full or needs repair.
	OutOfMetadata
)

// IsThinPool reports whether the target is a thin pool.
func (t Target) IsThinPool() bool {
	return t.Type == typeThinPool
}

// PoolShortage reads the mode in a thin pool's status:
//
//	0 24/4096 1024/1024 - out_of_data_space discard_passdown error_if_no_space - 1024
//
// The counts of blocks prove nothing. A pool that has given its volumes all of
// their blocks may have none left, and need none.
func (t Target) PoolShortage() PoolShortage {
	if !t.IsThinPool() {
		return NoShortage
	}
	words := strings.Fields(t.Status)
	switch {
	case slices.Contains(words, "ro"):
		return OutOfMetadata
	case !slices.Contains(words, "out_of_data_space"):
		return NoShortage
	case slices.Contains(words, "queue_if_no_space"):
		return AwaitsData
	default:
		return OutOfData
	}
}
