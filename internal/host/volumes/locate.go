package volumes

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/fsworker"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/sysfs"
)

const (
	// rereadAfter catches what has no sign at all, such as a change of a
	// filesystem's options from another namespace.
	rereadAfter = 5 * time.Minute
	// firstPIDNamespace has the kernel's fixed PROC_PID_INIT_INO.
	firstPIDNamespace = "pid:[4026531836]"
)

// A locator finds the mounts and the devices of directories. mountinfo is long
// on a busy node, so it is read again only on a sign that it has changed.
type locator struct {
	root              string
	hostFile, ownFile mounts.File

	live   bool
	read   time.Time
	places map[string]place
	// own is the agent's mounts, and seen the filesystems that looks had found, at that reading.
	own  mounts.Table
	seen map[string]fsworker.Filesystem
	// ext4 has each one's options in /proc/fs/ext4, as they were before the reading.
	ext4 map[string]string
	// uevents is the kernel's count of changes to devices.
	uevents string
}

func newLocator(root string) *locator {
	return &locator{root: root, hostFile: mounts.File{Path: filepath.Join(root, "proc/1/mountinfo")}, ownFile: mounts.File{Path: "/proc/self/mountinfo"}}
}

func (l *locator) close() {
	l.hostFile.Close()
	l.ownFile.Close()
}

// place is the part of a Volume that a locator finds.
type place struct {
	mount    mounts.Mount
	mountErr error
	ownMount bool
	stack    blockdev.Stack
	stackErr error
}

func (p place) sameMount(other place) bool {
	return p.mount.ID == other.mount.ID && p.mount.Device == other.mount.Device
}

func (p place) equal(other place) bool {
	return p.mount == other.mount && p.ownMount == other.ownMount && p.stack.Equal(other.stack) &&
		sameError(p.mountErr, other.mountErr) && sameError(p.stackErr, other.stackErr)
}

func sameError(a, b error) bool {
	return (a == nil) == (b == nil) && (a == nil || a.Error() == b.Error())
}

// locate returns the place of each sight's dir, valid until the next call.
func (l *locator) locate(sights []sight, reread bool) map[string]place {
	uevents, _ := sysfs.Text(filepath.Join(l.root, "sys/kernel/uevent_seqnum"))
	devicesChanged := !l.live || uevents == "" || uevents != l.uevents
	l.uevents = uevents
	// A sign is used up on the directories that are asked about, so the others' places cannot be kept.
	maps.DeleteFunc(l.places, func(dir string, _ place) bool {
		return !slices.ContainsFunc(sights, func(s sight) bool { return s.dir == dir })
	})

	if l.showChange(sights) || reread || (l.hostFile.Changed() && !l.hostAgrees(sights)) {
		l.findMounts(sights)
		devicesChanged = true
	}
	followed := map[mounts.Mount]place{}
	for dir, p := range l.places {
		// md and btrfs change their members with no event.
		if p.mount.Point == "" || (!devicesChanged && len(p.stack.Arrays) == 0 && p.mount.Type != "btrfs" && p.stackErr == nil) {
			continue
		}
		twin, ok := followed[p.mount]
		if !ok {
			twin.stack, twin.stackErr = blockdev.Follow(l.root, p.mount)
			followed[p.mount] = twin
		}
		p.stack, p.stackErr = twin.stack, twin.stackErr
		l.places[dir] = p
	}
	return l.places
}

// showChange looks for the signs other than an event on the host's mountinfo.
func (l *locator) showChange(sights []sight) bool {
	changed := time.Since(l.read) > rereadAfter
	ext4 := map[string]string{}
	for _, s := range sights {
		p, known := l.places[s.dir]
		moved := s.filesystem != (fsworker.Filesystem{}) && s.filesystem != l.seen[s.dir]
		// The agent's own mounts matter only where they are not the host's, or a stuck look cannot tell.
		own := p.ownMount || p.mountErr != nil || s == sight{dir: s.dir}
		changed = changed || !known || moved || (own && l.live && l.ownFile.Changed())
		switch {
		case !l.live || p.mount.Image():
		// After an error ext4 shows emergency_ro, here as in mountinfo, and gives no event.
		case strings.HasPrefix(p.mount.Type, "ext") && len(p.stack.Top) == 1:
			name := p.stack.Top[0]
			if _, ok := ext4[name]; !ok {
				ext4[name], _ = sysfs.Text(filepath.Join(l.root, "proc/fs/ext4", name, "options"))
			}
			changed = changed || ext4[name] == "" || ext4[name] != l.ext4[name]
		// Others turn ro, which statfs shows, unless the agent's view was ro already.
		case s.readOnly && !mounts.HasOption(p.mount.SuperOptions, "ro"):
			changed = true
		}
	}
	l.ext4 = ext4
	return changed
}

// hostAgrees reports whether the mounts that came and went were all elsewhere,
// as those of pods are. That takes one of the two files.
func (l *locator) hostAgrees(sights []sight) bool {
	found := l.readHost(sights)
	return !slices.ContainsFunc(sights, func(s sight) bool {
		was, is := l.places[s.dir], found[s.dir]
		return was.mount != is.mount || !sameError(was.mountErr, is.mountErr)
	})
}

func (l *locator) findMounts(sights []sight) {
	l.live, l.read, l.own, l.seen = sysfs.Live(l.root), time.Now(), nil, map[string]fsworker.Filesystem{}
	var filter mounts.Filter
	for _, s := range sights {
		filter.Paths, l.seen[s.dir] = append(filter.Paths, s.dir), s.filesystem
	}
	if l.live {
		l.own, _ = l.ownFile.Read(&filter) // without it the two views are not compared
	}
	l.places = l.readHost(sights)
}

// readHost returns places that have no stack yet.
func (l *locator) readHost(sights []sight) map[string]place {
	var filter mounts.Filter
	for _, s := range sights {
		filter.Paths = append(filter.Paths, l.onHost(s.dir))
	}
	for _, m := range l.own {
		filter.Devices = append(filter.Devices, m.Device)
	}
	host, err := l.hostFile.Read(&filter)
	realInit := err == nil && l.live && l.realInit()
	if err != nil && l.root == "/" && l.own != nil { // /proc is mounted with hidepid
		host, err = l.own, nil
	}
	places := map[string]place{}
	for _, s := range sights {
		if err != nil {
			places[s.dir] = place{mountErr: fmt.Errorf("cannot read the host's mounts: %w", err)}
		} else {
			places[s.dir] = l.findMount(host, s.dir, realInit)
		}
	}
	return places
}

// realInit tells the init of a host, or of a node that is itself a container,
// from whatever is PID 1 in the container of an agent that was given no host root.
func (l *locator) realInit() bool {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	name, _ := sysfs.String(filepath.Join(l.root, "proc/1/comm"))
	return namespace == firstPIDNamespace || name == "systemd"
}

func (l *locator) onHost(dir string) string {
	return filepath.Join("/", strings.TrimPrefix(dir, l.root))
}

// findMount takes dir as the agent names it, under the host root.
func (l *locator) findMount(host mounts.Table, dir string, realInit bool) place {
	var p place
	var found bool
	if p.mount, found = host.Find(l.onHost(dir)); !found {
		return place{mountErr: fmt.Errorf("none of the host's mounts holds %s; proc/1/mountinfo may be cut short", l.onHost(dir))}
	}
	if seen, ok := l.own.Find(dir); ok {
		switch {
		case seen.Device == p.mount.Device:
			p.ownMount = seen.ID == p.mount.ID && !realInit
		case l.root != "/" && slices.ContainsFunc(host, func(m mounts.Mount) bool { return m.Device == seen.Device }):
			p.mountErr = fmt.Errorf("the host has %s mounted on %s, and the agent does not see it; "+
				"mount the host root with HostToContainer propagation", p.mount.Source, p.mount.Point)
		default:
			// The calls reach a mount that only the agent's namespace has.
			p.mount, p.ownMount = seen, true
		}
	}
	return p
}
