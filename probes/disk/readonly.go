package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/volumes"
)

// purpose is what a read-only mount was meant for.
type purpose int

const (
	undecided purpose = iota
	forReading
	forWriting
)

func superReadOnly(v volumes.Volume) bool { return mounts.HasOption(v.Mount.SuperOptions, "ro") }
func mountReadOnly(v volumes.Volume) bool { return mounts.HasOption(v.Mount.Options, "ro") }
func mountMemo(v volumes.Volume) string   { return fmt.Sprintf("%d %s", v.Mount.ID, v.Mount.Device) }

// intent tells a mount that has turned read-only from one that always was.
// With no sign that it ever took writes, it is no fault.
func intent(env check.Env, v volumes.Volume, declaredWritable bool) purpose {
	// The kernel sets ro on the filesystem alone; mount(8) sets it on the mount too.
	if declaredWritable || v.Role != "" || !mountReadOnly(v) {
		return forWriting
	}
	listed, readOnly := inFstab(env.Root, v.Mount.Point)
	switch {
	case listed && readOnly:
		return forReading
	case listed || env.Memo(v.Path) == mountMemo(v):
		return forWriting
	case !superReadOnly(v):
		return forReading // a read-only bind mount of a writable filesystem
	case errors.Is(env.Log.Err(), kmsg.ErrReplaying):
		return undecided
	}
	top := v.Stack.Top
	mountedRW, remountedRW := latest(env.Log, top, mountedWritable), latest(env.Log, top, remountedWritable)
	if max(mountedRW, remountedRW) > latest(env.Log, top, mounted) {
		return forWriting
	}
	return forReading
}

// inFstab looks for lines such as:
//
//	UUID=6f1d… /data xfs defaults,noatime 0 2
func inFstab(root, point string) (listed, readOnly bool) {
	data, _ := os.ReadFile(filepath.Join(root, "etc/fstab")) // many hosts have none
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		if len(fields) >= 4 && !strings.HasPrefix(fields[0], "#") && filepath.Clean(mounts.Unescape(fields[1])) == point {
			options := strings.Split(fields[3], ",")
			listed, readOnly = true, slices.Index(options, "ro") > slices.Index(options, "rw")
		}
	}
	return listed, readOnly
}
