package volumes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/host/fsworker"
	"github.com/taintd/taintd/internal/host/mounts"
	"github.com/taintd/taintd/internal/host/sysfs"
)

// initialPIDNamespace is the link /proc/self/ns/pid in the kernel's first PID
// namespace. The number is the kernel's fixed PROC_PID_INIT_INO.
const initialPIDNamespace = "pid:[4026531836]"

// readMounts fills the cache afresh from the agent's mountinfo and the host's.
func (l *locator) readMounts(identities []fsIdentity) {
	l.live = sysfs.Live(l.root)
	l.lastRead = time.Now()
	l.ownMounts = nil
	l.filesystems = map[string]fsworker.Filesystem{}

	var filter mounts.Filter
	for _, id := range identities {
		filter.Paths = append(filter.Paths, id.dir)
		l.filesystems[id.dir] = id.filesystem
	}
	if l.live {
		// If this fails, the host's view is used without being compared with the agent's.
		l.ownMounts, _ = l.ownFile.Read(&filter)
	}
	l.locations = l.readHostMounts(identities)
}

// readHostMounts reads the host's mountinfo, and returns locations that have no stack yet.
func (l *locator) readHostMounts(identities []fsIdentity) map[string]location {
	var filter mounts.Filter
	for _, id := range identities {
		filter.Paths = append(filter.Paths, l.hostPath(id.dir))
	}
	for _, own := range l.ownMounts {
		filter.Devices = append(filter.Devices, own.Device)
	}
	hostMounts, err := l.hostFile.Read(&filter)
	fromHostInit := err == nil && l.live && l.pid1IsHostInit()
	if err != nil && l.root == "/" && l.ownMounts != nil {
		// /proc is mounted with hidepid, so the agent's own mounts are all that it can see.
		hostMounts = l.ownMounts
		err = nil
	}

	locations := map[string]location{}
	for _, id := range identities {
		if err != nil {
			locations[id.dir] = location{mountErr: fmt.Errorf("cannot read the host's mounts: %w", err)}
			continue
		}
		locations[id.dir] = l.findMount(hostMounts, id.dir, fromHostInit)
	}
	return locations
}

// pid1IsHostInit reports whether PID 1 is the init of a host, or of a node that is
// itself a container. It is neither in the container of an agent that was given no host root.
func (l *locator) pid1IsHostInit() bool {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace == initialPIDNamespace || pid1Name(l.root) == "systemd"
}

// pid1Name returns the name of PID 1, or "". The read is not guarded, since the kernel
// answers from memory, and a wrong answer would last until the mounts are read again.
func pid1Name(root string) string {
	name, _ := sysfs.UnguardedString(filepath.Join(root, "proc/1/comm"))
	return name
}

// hostPath turns a directory under the host root into the path that the host has for it.
func (l *locator) hostPath(dir string) string {
	return filepath.Join("/", strings.TrimPrefix(dir, l.root))
}

// findMount returns the mount that holds dir, which is under the host root. It
// compares the host's mounts with the agent's, since the calls go through the agent's.
func (l *locator) findMount(hostMounts mounts.Table, dir string, fromHostInit bool) location {
	hostMount, ok := hostMounts.Find(l.hostPath(dir))
	if !ok {
		err := fmt.Errorf("none of the host's mounts holds %s; proc/1/mountinfo may be cut short", l.hostPath(dir))
		return location{mountErr: err}
	}
	agentMount, ok := l.ownMounts.Find(dir)
	if !ok {
		return location{mount: hostMount}
	}
	if agentMount.Device == hostMount.Device {
		// Equal IDs mean that PID 1 is in the agent's own mount namespace.
		return location{
			mount:    hostMount,
			ownMount: agentMount.ID == hostMount.ID && !fromHostInit,
		}
	}
	if l.root != "/" && hostMounts.HasDevice(agentMount.Device) {
		// The agent reaches another of the host's filesystems, so a mount has not propagated.
		err := fmt.Errorf("the host has %s mounted on %s, and the agent does not see it; "+
			"mount the host root with HostToContainer propagation", hostMount.Source, hostMount.Point)
		return location{
			mount:    hostMount,
			mountErr: err,
		}
	}
	// The calls reach a mount that only the agent's namespace has.
	return location{
		mount:    agentMount,
		ownMount: true,
	}
}
