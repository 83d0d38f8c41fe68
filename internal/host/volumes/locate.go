package volumes

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// tableAge lets the paths of one round share one reading of mountinfo, which is
// long on a busy node. It is read every round, and not on events, because ext4
// gives no event when it turns read-only.
const tableAge = 250 * time.Millisecond

// locator finds the mount and the devices of a path.
type locator struct {
	root string

	mu        sync.Mutex
	read      time.Time
	host, own mounts.Table
	err       error
}

func (l *locator) tables() (host, own mounts.Table, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.read) > tableAge {
		l.host, l.err = mounts.Read(filepath.Join(l.root, "proc/1/mountinfo"))
		l.own = nil
		if sysfs.Live(l.root) {
			l.own, _ = mounts.Read("/proc/self/mountinfo") // without it the two views are not compared
		}
		if l.err != nil && l.root == "/" && l.own != nil { // /proc is mounted with hidepid
			l.host, l.err = l.own, nil
		}
		l.read = time.Now()
	}
	return l.host, l.own, l.err
}

// place is the part of a Volume that locate finds.
type place struct {
	mount    mounts.Mount
	mountErr error
	ownMount bool
	stack    blockdev.Stack
	stackErr error
}

// locate takes dir as the agent names it, under the host root.
func (l *locator) locate(dir string) place {
	host, own, err := l.tables()
	if err != nil {
		return place{mountErr: fmt.Errorf("cannot read the host's mounts: %w", err)}
	}
	path := filepath.Join("/", strings.TrimPrefix(dir, l.root))
	var p place
	var found bool
	if p.mount, found = host.Find(path); !found {
		return place{mountErr: fmt.Errorf("none of the host's mounts holds %s; proc/1/mountinfo may be cut short", path)}
	}

	if seen, ok := own.Find(dir); ok {
		switch {
		case seen.Device == p.mount.Device:
			p.ownMount = seen.ID == p.mount.ID
		case l.root != "/" && slices.ContainsFunc(host, func(m mounts.Mount) bool { return m.Device == seen.Device }):
			p.mountErr = fmt.Errorf("the host has %s mounted on %s, and the agent does not see it; "+
				"mount the host root with HostToContainer propagation", p.mount.Source, p.mount.Point)
		default:
			// The calls reach a mount that only the agent's namespace has.
			p.mount, p.ownMount = seen, true
		}
	}
	p.stack, p.stackErr = blockdev.Follow(l.root, p.mount)
	// The strings point into the whole file.
	for _, s := range []*string{&p.mount.Device, &p.mount.Point, &p.mount.Type, &p.mount.Source, &p.mount.Options, &p.mount.SuperOptions} {
		*s = strings.Clone(*s)
	}
	return p
}

func (p place) sameMount(other place) bool {
	return p.mount.ID == other.mount.ID && p.mount.Device == other.mount.Device
}
