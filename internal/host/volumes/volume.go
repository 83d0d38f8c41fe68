// Package volumes watches directories: which filesystem each is on, which
// devices are beneath it, how full it is, and whether it takes a write. Asking
// never blocks, whatever the disks do.
//
// A Watcher makes two kinds of call on a directory, both in fsworker's child
// process. A stat resolves the path and measures its filesystem. A write is small
// and synced, and follows a stat that succeeded (writes.go). The worker also asks
// device-mapper about the devices beneath (mapper.go). Two goroutines drive the work:
//
//   - runRounds starts the stats that are due (rounds.go).
//   - resolveMounts finds the mount and the block devices of each directory
//     (resolve.go), with a locator that reads mountinfo and sysfs (locate.go).
//
// A stat that finds its directory on another filesystem than before does not
// count until resolveMounts has found the new mount. So a result is never
// reported along with the wrong mount. Only a failure waits no more than a second or two.
package volumes

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/taintd/taintd/internal/host/blockdev"
	"github.com/taintd/taintd/internal/host/fsworker"
	"github.com/taintd/taintd/internal/host/mounts"
)

// statTimeout is how long a stat may run before it is not expected to return.
const statTimeout = 10 * time.Second

// Usage is how full a filesystem is.
type Usage = fsworker.Usage

// A Volume is what is known of one watched directory.
type Volume struct {
	// Path is as the host names it.
	Path string
	// Role is what Kubernetes keeps there, if it is one of the Known directories.
	Role Role
	// Configured is true for a path that the operator named.
	Configured bool

	// Stat is the call that resolves the path and measures Usage.
	Stat Call
	// Usage is what the latest Stat measured.
	Usage Usage
	// Write is the small synced write.
	Write Call
	// WritesEnabled is false if the Config allows no Write here.
	WritesEnabled bool
	// UsageAtRefusal is what statfs said just after Write failed with ENOSPC.
	UsageAtRefusal Usage
	// ReadOnlyView is true when the write met a mount that the agent sees as
	// read-only. The host may still see it as writable.
	ReadOnlyView bool

	// Mount is the mount that holds the directory.
	Mount mounts.Mount
	// MountErr says why there is no Mount, or why the agent does not see it.
	MountErr error
	// OwnMount is true when Mount is from the agent's own mount namespace, and
	// that namespace is not the host's.
	OwnMount bool
	// Stack is the block devices beneath Mount.
	Stack blockdev.Stack
	// StackErr says why Stack may be incomplete.
	StackErr error
	// Drives are the disks of Stack, and those that have left it since the mount was first seen.
	Drives []Drive
	// Mapper is the status of the device-mapper devices in Stack.
	Mapper MapperStatus
}

// A Call describes the latest stat, or the latest write, on a volume.
type Call struct {
	// Ended is when the call ended, on the boot clock. It is 0 until one has.
	Ended time.Duration
	// Took is how long the call took.
	Took time.Duration
	// Err says why the call failed, or is nil.
	Err error
	// Running is how long the filesystem has kept the next call waiting, if that is in
	// progress, or else 0.
	Running time.Duration
	// Delayed is how long that call has waited for anything else, such as a worker that
	// is starting or gets no CPU. It is no sign of a fault, but it makes the last result old.
	Delayed time.Duration
}

// Age returns how long ago the call in progress was asked for, or 0 if there is none.
func (c Call) Age() time.Duration {
	return c.Running + c.Delayed
}

// Missing reports whether the path is not there, or is no directory.
func (v Volume) Missing() bool {
	return isMissing(v.Stat.Err)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// isUnresponsive reports whether the filesystem does not say if the path is
// there, because the stat hangs or fails.
func (v Volume) isUnresponsive() bool {
	if v.Stat.Age() > statTimeout {
		return true
	}
	return v.Stat.Err != nil && !v.Missing()
}

// brokenErrnos are the errors that a failed filesystem, device or server gives.
var brokenErrnos = []error{
	syscall.EIO, syscall.EUCLEAN, syscall.EBADMSG, syscall.ESHUTDOWN, syscall.ENXIO, syscall.ENODEV,
	syscall.ENODATA, syscall.EREMOTEIO, syscall.ENOLINK, syscall.ENOMEDIUM, syscall.ENOTCONN,
	syscall.ECONNABORTED, syscall.ESTALE, syscall.EHOSTDOWN, syscall.EHOSTUNREACH, syscall.ETIMEDOUT,
}

// Broken reports whether err comes from a filesystem that has failed, and not
// from a lack of space, of permission or of the path.
func Broken(err error) bool {
	for _, errno := range brokenErrnos {
		if errors.Is(err, errno) {
			return true
		}
	}
	return false
}
