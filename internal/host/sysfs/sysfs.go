// Package sysfs reads the small files under /sys and /proc that hold one value. Checks
// read the host through it, so that a capture has what they read.
package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/internal/host/blocking"
	"github.com/taintd/taintd/internal/host/intercept"
)

const (
	// readSize is how much Text reads at a time.
	readSize = 2048
	// numberBits keeps the result of Uint within what an int64 can hold.
	numberBits = 63
)

// Text returns a small file's content. It makes far fewer system calls than
// os.ReadFile, which matters for files that are read every few seconds.
func Text(path string) (string, error) {
	return intercept.Text(intercept.KindRead, path, func() (string, error) { return readFile(path) })
}

func readFile(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var text strings.Builder
	var buf [readSize]byte
	for {
		n, err := unix.Read(fd, buf[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return "", &fs.PathError{Op: "read", Path: path, Err: err}
		}
		if n == 0 {
			return text.String(), nil
		}
		text.Write(buf[:n])
	}
}

// Attribute is Text for a file that a driver fills, perhaps under the lock of a device
// that is stuck. It then returns blocking.ErrBlocked. String and Uint do so too.
func Attribute(path string) (string, error) {
	return intercept.Text(intercept.KindRead, path, func() (string, error) {
		return blocking.Read(path, func() (string, error) { return readFile(path) })
	})
}

// String returns a file's one value, without the white space around it. An empty file is an error.
func String(path string) (string, error) {
	data, err := Attribute(path)
	if err != nil {
		return "", err
	}
	return parseString(path, data)
}

// UnguardedString is String for a file that the kernel answers from memory, with no lock.
func UnguardedString(path string) (string, error) {
	data, err := Text(path)
	if err != nil {
		return "", err
	}
	return parseString(path, data)
}

func parseString(path, data string) (string, error) {
	value := strings.TrimSpace(data)
	if value == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return value, nil
}

// Uint returns a file's one number: decimal as in "512", or hexadecimal as in "0x10de".
func Uint(path string) (uint64, error) {
	value, err := String(path)
	if err != nil {
		return 0, err
	}
	return parseUint(path, value)
}

// UnguardedUint is Uint for a file that the kernel answers from memory, with no lock.
// It saves the goroutine that guards against a read which blocks.
func UnguardedUint(path string) (uint64, error) {
	content, err := Text(path)
	if err != nil {
		return 0, err
	}
	return parseUint(path, strings.TrimSpace(content))
}

func parseUint(path, value string) (uint64, error) {
	base := 10
	digits, isHex := strings.CutPrefix(value, "0x")
	if isHex {
		base = 16
	}
	n, err := strconv.ParseUint(digits, base, numberBits)
	if err != nil {
		return 0, fmt.Errorf("%s holds %.40q, which is not a number", path, value)
	}
	return n, nil
}

// List returns the names in a directory, sorted.
func List(dir string) ([]string, error) {
	return intercept.Value("list", dir, func() ([]string, error) {
		entries, err := os.ReadDir(dir)
		names := make([]string, len(entries))
		for i, entry := range entries {
			names[i] = entry.Name()
		}
		return names, err
	})
}

// Names is List for a caller to whom a directory that cannot be read has no names.
func Names(dir string) []string {
	names, _ := List(dir)
	return names
}

// Exists reports whether there is anything at path, even a dangling link.
func Exists(path string) bool {
	exists, _ := intercept.Value("exists", path, func() (bool, error) {
		_, err := os.Lstat(path)
		return err == nil, nil
	})
	return exists
}

// Link returns the text of a symbolic link.
func Link(path string) (string, error) {
	return intercept.Value("link", path, func() (string, error) { return os.Readlink(path) })
}

// Resolve returns where an absolute path leads, with no symbolic link in it.
func Resolve(path string) (string, error) {
	// The answer is relative, so that it holds under any root.
	relative, err := intercept.Value("resolve", path, func() (string, error) {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return "", err
		}
		return filepath.Rel(path, resolved)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(path, relative), nil
}

// PageSize returns the size of a page of memory on the host under root.
func PageSize(root string) uint64 {
	size, _ := intercept.Value("page-size", root, func() (int, error) { return os.Getpagesize(), nil })
	if size <= 0 {
		// A capture lacks the answer if no check needed it.
		size = os.Getpagesize()
	}
	return uint64(size)
}

// Live reports whether root holds a running kernel's /proc, and not a capture.
func Live(root string) bool {
	var proc unix.Statfs_t
	err := unix.Statfs(filepath.Join(root, "proc"), &proc)
	return err == nil && proc.Type == unix.PROC_SUPER_MAGIC
}
