package disk

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/volumes"
)

func superReadOnly(v volumes.Volume) bool { return mounts.HasOption(v.Mount.SuperOptions, "ro") }

// mountReadOnly is what mount(8) sets. The kernel sets ro on the filesystem alone.
func mountReadOnly(v volumes.Volume) bool { return mounts.HasOption(v.Mount.Options, "ro") }

// neverWritten is true of an image, and of a path configured as read-only.
func neverWritten(env check.Env, v volumes.Volume) bool {
	declared := env.Settings().Path(v.Path).ReadOnly
	return v.Mount.Image() || (declared != nil && *declared)
}

// meantForWrites tells a mount that was made read-only from one that always was.
func meantForWrites(env check.Env, v volumes.Volume, tookWrites bool) bool {
	switch listed, readOnly := inFstab(env.Root, v.Mount.Point); {
	case listed:
		return !readOnly
	case tookWrites || v.Role != "":
		return true
	case !superReadOnly(v):
		return false // a read-only bind mount of a writable filesystem
	}
	return latest(env.Log, v.Stack.Top, mountedWritable, remountedWritable) > latest(env.Log, v.Stack.Top, mounted)
}

// writableMemo is what disk.writable keeps on the Node, so its JSON is a released format.
type writableMemo struct {
	// Writable is the mount on which a write has succeeded.
	Writable mountIdentity `json:"writable,omitzero"`
	// Shown is true if the latest fault was found without a write.
	Shown bool `json:"shown,omitempty"`
}

func readMemo(stored string) (memo writableMemo) {
	_ = json.Unmarshal([]byte(stored), &memo) // what cannot be read is not remembered
	return memo
}

func (m writableMemo) String() string {
	if m == (writableMemo{}) {
		return ""
	}
	data, _ := json.Marshal(m) // strings and numbers always encode
	return string(data)
}

// A mountIdentity is more than the mount's ID, which the next mount reuses.
type mountIdentity struct {
	Boot   string `json:"boot"`
	ID     int    `json:"id"`
	Device string `json:"device"`
	// Logged is the position of the kernel's line about the mount, if there is one.
	Logged uint64 `json:"logged,omitempty"`
}

func identify(env check.Env, v volumes.Volume, bootID string) mountIdentity {
	return mountIdentity{bootID, v.Mount.ID, v.Mount.Device, latest(env.Log, v.Stack.Top, mounted, mountedWritable)}
}

// is allows for a line that has since left the kernel log.
func (m mountIdentity) is(now mountIdentity) bool {
	now.Logged = max(now.Logged, m.Logged)
	return m == now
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
