// Package sysfs reads the small files under /sys and /proc that hold one value.
package sysfs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// String returns a file's one value. An empty file is an error.
func String(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	value := strings.TrimSpace(string(data))
	if value == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return value, nil
}

// Uint returns a file's one number: decimal, or hexadecimal after "0x".
func Uint(path string) (uint64, error) {
	value, err := String(path)
	if err != nil {
		return 0, err
	}
	base := 10
	digits, hex := strings.CutPrefix(value, "0x")
	if hex {
		base = 16
	}
	n, err := strconv.ParseUint(digits, base, 63)
	if err != nil {
		return 0, fmt.Errorf("%s holds %.40q, which is not a number", path, value)
	}
	return n, nil
}

// Names lists a directory. One that cannot be read has no names.
func Names(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Exists reports whether there is anything at path, even a dangling link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Live reports whether root holds a running kernel's /proc, and not a capture.
func Live(root string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(filepath.Join(root, "proc"), &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
}
