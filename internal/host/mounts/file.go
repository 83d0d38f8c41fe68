package mounts

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A Filter picks the few mounts that matter from the thousands on a busy node.
type Filter struct {
	// Paths keeps all that Find needs for these.
	Paths []string
	// Devices keeps a mount of each, if there is one.
	Devices []string
}

func (f *Filter) keeps(kept Table, device, point string) bool {
	return f == nil || slices.ContainsFunc(f.Paths, func(path string) bool { return within(path, point) }) ||
		(slices.Contains(f.Devices, device) && !slices.ContainsFunc(kept, func(m Mount) bool { return m.Device == device }))
}

// A File is a mountinfo file that can tell whether it is worth reading again.
type File struct {
	Path string
	// open is what was last read. read is its state then, if it is a capture.
	open *os.File
	live bool
	read fs.FileInfo
}

// Read parses the whole mountinfo file at path.
func Read(path string) (Table, error) {
	f := File{Path: path}
	defer f.Close()
	return f.Read(nil)
}

// Read parses the file. A nil filter keeps every mount.
func (f *File) Read(filter *Filter) (Table, error) {
	f.Close()
	// os.Open would hand the file to Go's poller, which would use up its events.
	fd, err := unix.Open(f.Path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: f.Path, Err: err}
	}
	var holder unix.Statfs_t
	f.open, f.live = os.NewFile(uintptr(fd), f.Path), unix.Fstatfs(fd, &holder) == nil && holder.Type == unix.PROC_SUPER_MAGIC
	// Times are coarse: a file that was written just now may change again with no sign.
	if info, err := f.open.Stat(); err == nil && time.Since(info.ModTime()).Abs() > 2*time.Second {
		f.read = info
	}
	table, err := parse(f.open, filter)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return table, nil
}

// Changed is false only if nothing has been mounted, unmounted or remounted
// since the last Read. Once it is true, Read must follow. The kernel gives no
// sign when a filesystem changes its own options, as ext4 does on an error.
func (f *File) Changed() bool {
	switch {
	case f.open == nil:
		return true
	case f.live:
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(f.open.Fd()), Events: unix.POLLPRI}}, 0)
		return n > 0 || err != nil
	}
	now, err := os.Stat(f.Path)
	return err != nil || f.read == nil || !os.SameFile(now, f.read) || now.Size() != f.read.Size() || !now.ModTime().Equal(f.read.ModTime())
}

// Close lets go of the file until the next Read.
func (f *File) Close() {
	_ = f.open.Close() // it may be nil
	f.open, f.read = nil, nil
}

var errCutShort = errors.New("the file is empty or cut short")

// parse reads lines such as these. It splits at single spaces, because the
// source may be empty.
//
//	21 20 259:1 / /var/lib/kubelet rw,relatime shared:2 - ext4 /dev/nvme0n1p1 rw
//	35 20 0:31 / /mnt/my\040data ro - tmpfs  rw,size=64k
func parse(in io.Reader, filter *Filter) (Table, error) {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 8<<10), math.MaxInt)
	lines.Split(wholeLines)
	var table Table
	number := 0
	for lines.Scan() {
		number++
		line := lines.Bytes()
		before, after, _ := bytes.Cut(line, []byte(" - "))
		var head [7][]byte
		var tail [3][]byte
		if split(before, head[:]) < 6 || split(after, tail[:]) < 3 {
			return nil, fmt.Errorf("line %d, %.60q, lacks fields", number, line)
		}
		id, idErr := strconv.Atoi(string(head[0]))
		parent, parentErr := strconv.Atoi(string(head[1]))
		if idErr != nil || parentErr != nil {
			return nil, fmt.Errorf("line %d, %.60q, does not start with two mount IDs", number, line)
		}
		if point := Unescape(string(head[4])); filter.keeps(table, string(head[2]), point) {
			table = append(table, Mount{
				ID: id, Parent: parent, Device: string(head[2]), Point: point, Options: string(head[5]),
				Type: string(tail[0]), Source: Unescape(string(tail[1])), SuperOptions: string(tail[2]),
			})
		}
	}
	if lines.Err() == nil && number == 0 {
		return nil, errCutShort
	}
	return table, lines.Err()
}

func wholeLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i], nil
	}
	if atEOF && len(data) > 0 {
		return 0, nil, errCutShort
	}
	return 0, nil, nil
}

// split fills fields, the last one with all that is left, and returns how many it filled.
func split(text []byte, fields [][]byte) int {
	for i := range len(fields) - 1 {
		var more bool
		if fields[i], text, more = bytes.Cut(text, []byte(" ")); !more {
			return i + 1
		}
	}
	fields[len(fields)-1] = text
	return len(fields)
}
