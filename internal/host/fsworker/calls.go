package fsworker

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

// The calls in this file touch filesystems that may hang. They run in the worker.

// look resolves path as the host would, and measures its filesystem.
func look(root, path string, reached func(dir string)) Answer {
	dir, err := resolve(root, path, reached)
	if err != nil {
		return failure("resolve", err)
	}
	a := Answer{Dir: dir}
	var info unix.Stat_t
	if err := retry(func() error { return unix.Stat(dir, &info) }); err != nil {
		return a.failed("stat", err)
	}
	var fs unix.Statfs_t
	if err := retry(func() error { return unix.Statfs(dir, &fs) }); err != nil {
		return a.failed("statfs", err)
	}
	if info.Mode&unix.S_IFMT != unix.S_IFDIR {
		return a.failed("stat", unix.ENOTDIR)
	}
	// Blocks are counted in Frsize. Bsize, which gopsutil uses, is only the
	// preferred size of a transfer, and differs on FUSE and virtiofs.
	block := uint64(fs.Frsize)
	if block == 0 {
		block = uint64(fs.Bsize)
	}
	a.Usage = Usage{Bytes: fs.Blocks * block, FreeBytes: fs.Bavail * block, Inodes: fs.Files, FreeInodes: fs.Ffree}
	a.Filesystem = Filesystem{Device: info.Dev, Magic: uint64(fs.Type)}
	a.ReadOnlyView = fs.Flags&unix.ST_RDONLY != 0
	return a
}

func resolve(root, path string, reached func(dir string)) (string, error) {
	// Most paths have no symlink, and since Linux 5.6 one call can show that.
	dir := filepath.Join(root, path)
	if !strings.Contains(path, "..") {
		fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err == nil {
			return dir, unix.Close(fd)
		}
		if errors.Is(err, unix.ENOENT) {
			return dir, nil
		}
	}
	return securejoin.SecureJoinVFS(root, path, &trail{reached: reached})
}

// trail tells where a symlink has led before each step there, since the step
// may never return and the mount that it hangs on decides how bad that is.
type trail struct {
	reached func(dir string)
	linked  bool
}

func (t *trail) Lstat(name string) (os.FileInfo, error) {
	if t.linked {
		t.reached(filepath.Clean(name))
	}
	return os.Lstat(name)
}

func (t *trail) Readlink(name string) (string, error) {
	t.linked = true
	return os.Readlink(name)
}

// write makes a small synced write in dir, to a file that has no name, so that
// not even a crash leaves it behind.
func write(dir, fallbackName string) Answer {
	a := writeBlock(dir, fallbackName)
	var fs unix.Statfs_t
	a.ReadOnlyView = a.Errno == unix.EROFS && unix.Statfs(dir, &fs) == nil && fs.Flags&unix.ST_RDONLY != 0
	return a
}

// noise is the block to write. A filesystem that compresses would not write zeros.
func noise() []byte {
	block := make([]byte, 4096)
	_, _ = unix.Getrandom(block, unix.GRND_NONBLOCK) // zeros will do until the kernel has entropy
	return block
}

func writeBlock(dir, fallbackName string) Answer {
	file, err := open(dir, unix.O_TMPFILE|os.O_WRONLY)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EISDIR) {
		file, err = createUnlinked(filepath.Join(dir, fallbackName))
	}
	if err != nil {
		return failure("create", err)
	}
	defer file.Close()
	if _, err := file.Write(noise()); err != nil {
		return failure("write", err)
	}
	if err := file.Sync(); err != nil {
		return failure("fsync", err)
	}
	return Answer{}
}

// createUnlinked stands in for O_TMPFILE on NFS and most FUSE filesystems. The
// name is the same each time, so what a crash leaves is removed by the next write.
func createUnlinked(path string) (*os.File, error) {
	const flags = os.O_CREATE | os.O_EXCL | os.O_WRONLY
	file, err := open(path, flags)
	if errors.Is(err, os.ErrExist) && unix.Unlink(path) == nil {
		file, err = open(path, flags)
	}
	if err != nil {
		return nil, err
	}
	if err := retry(func() error { return unix.Unlink(path) }); err != nil && !errors.Is(err, unix.ENOENT) {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// open keeps the file from Go's poller. Adding it there asks a FUSE daemon, in a
// call that holds its processor, so one that hangs just then would stall every path.
func open(path string, flags int) (*os.File, error) {
	var fd int
	if err := retry(func() (err error) { fd, err = unix.Open(path, flags|unix.O_CLOEXEC, 0o600); return err }); err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, false) // cannot fail on a descriptor that is open
	return os.NewFile(uintptr(fd), path), nil
}

func read(path string) Answer {
	// Opening a pipe would wait for a writer.
	file, err := open(path, os.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return failure("open", err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || (!info.Mode().IsRegular() && !info.IsDir()) {
		return failure("stat", err)
	}
	content, err := io.ReadAll(io.LimitReader(file, maxText))
	if err != nil {
		return failure("read", err)
	}
	return Answer{Content: string(content)}
}

// retry repeats a call that the Go runtime's own signals interrupted.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func failure(op string, err error) Answer { return Answer{}.failed(op, err) }

func (a Answer) failed(op string, err error) Answer {
	a.Op, a.Errno = op, unix.EINVAL
	errors.As(err, &a.Errno)
	return a
}
