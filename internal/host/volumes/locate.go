package volumes

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/fsworker"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// rereadInterval is how often the mounts are read with no sign of a change. Some
// changes have none, such as new options that were set from another namespace.
const rereadInterval = 5 * time.Minute

// A location is the mount and the block devices of a directory. Its fields are
// those of the same names in Volume.
type location struct {
	mount    mounts.Mount
	mountErr error
	ownMount bool
	stack    blockdev.Stack
	stackErr error
}

// sameMount reports whether two locations are on one mount, whatever its options.
func (l location) sameMount(other location) bool {
	return l.mount.ID == other.mount.ID && l.mount.Device == other.mount.Device
}

func (l location) equal(other location) bool {
	return l.mount == other.mount &&
		l.ownMount == other.ownMount &&
		l.stack.Equal(other.stack) &&
		change.SameError(l.mountErr, other.mountErr) &&
		change.SameError(l.stackErr, other.stackErr)
}

// stackMayChangeSilently reports whether the stack has to be read every time. md
// and btrfs change their members with no uevent, and a read that failed may work next time.
func (l location) stackMayChangeSilently() bool {
	return len(l.stack.Arrays) > 0 || l.mount.Type == "btrfs" || l.stackErr != nil
}

// A locator finds the locations of directories, and caches them. mountinfo is long
// on a busy node, so it is read again only on a sign that it has changed.
type locator struct {
	root string
	// hostFile is the mountinfo of the host's PID 1.
	hostFile mounts.File
	// ownFile is the agent's own mountinfo.
	ownFile mounts.File

	// locations is the cache, by fsIdentity.dir.
	locations map[string]location
	// lastRead is when readMounts last filled the cache.
	lastRead time.Time
	// live says that root then had a running kernel's /proc, and not a capture.
	live bool
	// ownMounts is what ownFile held then.
	ownMounts mounts.Table
	// filesystems is what the stats had shown then, by directory.
	filesystems map[string]fsworker.Filesystem

	// ext4Options has the content of /proc/fs/ext4/DEVICE/options, by device. It is
	// read before the mounts, so that a change between the two is not missed.
	ext4Options map[string]string
	// ueventCount is the kernel's count of changes to devices.
	ueventCount string
	// serials has the serial number of each disk, by its directory in sysfs.
	serials map[string]string
}

func newLocator(root string) *locator {
	return &locator{
		root:     root,
		serials:  map[string]string{},
		hostFile: mounts.File{Path: filepath.Join(root, "proc/1/mountinfo")},
		ownFile:  mounts.File{Path: "/proc/self/mountinfo"},
	}
}

func (l *locator) close() {
	l.hostFile.Close()
	l.ownFile.Close()
}

// locate returns the location of each identity's dir. The map is valid until the
// next call. With reread, the mounts are read even with no sign of a change.
func (l *locator) locate(identities []fsIdentity, reread bool) map[string]location {
	devicesChanged := l.pollDevices()
	l.dropOtherLocations(identities)

	mountsChanged := l.pollDirectories(identities) || reread
	if !mountsChanged && l.hostFile.PollForChange() {
		mountsChanged = l.compareHostMounts(identities)
	}
	if mountsChanged {
		l.readMounts(identities)
	}
	l.readStacks(mountsChanged || devicesChanged)
	return l.locations
}

// pollDevices reports whether any device may have changed since its last call.
func (l *locator) pollDevices() (changed bool) {
	previous := l.ueventCount
	l.ueventCount, _ = sysfs.Attribute(filepath.Join(l.root, "sys/kernel/uevent_seqnum"))
	return !l.live || l.ueventCount == "" || l.ueventCount != previous
}

// dropOtherLocations keeps only the given directories in the cache. A sign of a
// change shows only once, and is checked only against these, so the locations of
// any others could go stale unnoticed.
func (l *locator) dropOtherLocations(identities []fsIdentity) {
	for dir := range l.locations {
		if !containsDir(identities, dir) {
			delete(l.locations, dir)
		}
	}
}

func containsDir(identities []fsIdentity, dir string) bool {
	for _, id := range identities {
		if id.dir == dir {
			return true
		}
	}
	return false
}

// pollDirectories reports whether the mounts must be read again, by every sign
// other than an event on the host's mountinfo.
func (l *locator) pollDirectories(identities []fsIdentity) (changed bool) {
	changed = time.Since(l.lastRead) > rereadInterval
	ext4Options := map[string]string{}
	for _, id := range identities {
		if !changed {
			changed = l.pollMount(id)
		}
		// This runs even after a change has been found, to fill ext4Options.
		if l.pollOptions(id, ext4Options) {
			changed = true
		}
	}
	l.ext4Options = ext4Options
	return changed
}

// pollMount reports whether a directory may be on another mount than the cached one.
func (l *locator) pollMount(id fsIdentity) (changed bool) {
	cached, ok := l.locations[id.dir]
	if !ok {
		return true
	}
	filesystemKnown := id.filesystem != fsworker.Filesystem{}
	if filesystemKnown && id.filesystem != l.filesystems[id.dir] {
		return true
	}
	// The agent's own mounts matter only where they are not the host's, or where
	// a stat is stuck and so cannot show a change.
	ownMountsMatter := cached.ownMount || cached.mountErr != nil || id.hasOnlyDir()
	return ownMountsMatter && l.live && l.ownFile.PollForChange()
}

// pollOptions reports whether a directory's filesystem may have changed its own
// options, for which mountinfo gives no event. It adds what it reads to ext4Options.
func (l *locator) pollOptions(id fsIdentity, ext4Options map[string]string) (changed bool) {
	cached := l.locations[id.dir]
	if !l.live || cached.mount.Image() {
		return false
	}
	// After an error ext4 shows emergency_ro, in this short file as in mountinfo.
	if strings.HasPrefix(cached.mount.Type, "ext") && len(cached.stack.Top) == 1 {
		device := cached.stack.Top[0]
		options, ok := ext4Options[device]
		if !ok {
			options, _ = sysfs.Attribute(filepath.Join(l.root, "proc/fs/ext4", device, "options"))
			ext4Options[device] = options
		}
		return options == "" || options != l.ext4Options[device]
	}
	// Other filesystems turn read-only, which statfs shows. If the agent's view was
	// read-only already, statfs cannot show it, and the mounts are read every time.
	return id.readOnly && !mounts.HasOption(cached.mount.SuperOptions, "ro")
}

// compareHostMounts reads the host's mountinfo, and reports whether it differs
// from the cache. It does not if the mounts that came and went were all elsewhere,
// as those of pods are. Finding that out takes only one of the two mountinfo files.
func (l *locator) compareHostMounts(identities []fsIdentity) (differs bool) {
	found := l.readHostMounts(identities)
	for _, id := range identities {
		cached := l.locations[id.dir]
		current := found[id.dir]
		if cached.mount != current.mount || !change.SameError(cached.mountErr, current.mountErr) {
			return true
		}
	}
	return false
}

// readStacks finds the block devices of the cached locations: of all, or else only
// of those that may change silently.
func (l *locator) readStacks(all bool) {
	if all {
		clear(l.serials)
	}
	// Directories on one mount share one walk through sysfs.
	byMount := map[mounts.Mount]location{}
	for dir, cached := range l.locations {
		if cached.mount.Point == "" {
			continue
		}
		if !all && !cached.stackMayChangeSilently() {
			continue
		}
		shared, ok := byMount[cached.mount]
		if !ok {
			shared.stack, shared.stackErr = blockdev.Follow(l.root, cached.mount)
			l.identifyDisks(shared.stack)
			byMount[cached.mount] = shared
		}
		cached.stack = shared.stack
		cached.stackErr = shared.stackErr
		l.locations[dir] = cached
	}
}
