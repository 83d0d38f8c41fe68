// Package mounts reads a mountinfo file and finds the mount that holds a path.
package mounts

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A Mount is one line of mountinfo.
type Mount struct {
	ID, Parent int
	// Device is "major:minor".
	Device string
	Point  string
	Type   string
	Source string
	// Options belong to this mount, SuperOptions to the filesystem behind it.
	Options, SuperOptions string
}

// Table is the mounts of one namespace, in the kernel's order.
type Table []Mount

// Read parses the mountinfo file at path.
func Read(path string) (Table, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	table, err := parse(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return table, nil
}

// parse reads lines such as these. It splits at single spaces, because the
// source may be empty.
//
//	21 20 259:1 / /var/lib/kubelet rw,relatime shared:2 - ext4 /dev/nvme0n1p1 rw
//	35 20 0:31 / /mnt/my\040data ro - tmpfs  rw,size=64k
func parse(data string) (Table, error) {
	if !strings.HasSuffix(data, "\n") {
		return nil, errors.New("the file is empty or cut short")
	}
	var table Table
	for line := range strings.Lines(data) {
		line = strings.TrimSuffix(line, "\n")
		before, after, _ := strings.Cut(line, " - ")
		head, tail := strings.Split(before, " "), strings.SplitN(after, " ", 3)
		if len(head) < 6 || len(tail) < 3 {
			return nil, fmt.Errorf("line %d, %.60q, lacks fields", len(table)+1, line)
		}
		id, idErr := strconv.Atoi(head[0])
		parent, parentErr := strconv.Atoi(head[1])
		if idErr != nil || parentErr != nil {
			return nil, fmt.Errorf("line %d, %.60q, does not start with two mount IDs", len(table)+1, line)
		}
		table = append(table, Mount{
			ID: id, Parent: parent, Device: head[2], Point: Unescape(head[4]), Options: head[5],
			Type: tail[0], Source: Unescape(tail[1]), SuperOptions: tail[2],
		})
	}
	return table, nil
}

// Unescape undoes the octal escapes of mountinfo and fstab, such as \040.
func Unescape(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+4 <= len(s) {
			if c, err := strconv.ParseUint(s[i+1:i+4], 8, 8); err == nil {
				b.WriteByte(byte(c))
				i += 3
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// Find returns the mount that holds a clean, absolute path with no symlinks:
// the deepest one above it that no other mount hides.
func (t Table) Find(path string) (Mount, bool) {
	above := slices.DeleteFunc(slices.Clone(t), func(m Mount) bool { return !within(path, m.Point) })
	hidden := map[int]bool{}
	for i, m := range above {
		// A mount is hidden by a later sibling on the same place or above it.
		hidden[m.ID] = m.ID != m.Parent && slices.ContainsFunc(above[i+1:], func(later Mount) bool {
			return later.Parent == m.Parent && later.ID != m.Parent && within(m.Point, later.Point)
		})
	}
	for range above {
		for _, m := range above {
			hidden[m.ID] = hidden[m.ID] || hidden[m.Parent]
		}
	}

	var best Mount
	found := false
	for _, m := range above {
		deeper := len(m.Point) > len(best.Point) || (m.Point == best.Point && m.ID != best.Parent)
		if !hidden[m.ID] && deeper {
			best, found = m, true
		}
	}
	return best, found
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || dir == "/" || rest[0] == '/')
}

// HasOption reports whether a comma-separated list holds an option.
func HasOption(options, option string) bool {
	return slices.Contains(strings.Split(options, ","), option)
}

// Network reports whether the filesystem lives on other machines, so that its
// outage hits every node at once.
func (m Mount) Network() bool {
	switch strings.TrimPrefix(m.Type, "fuse.") {
	case "nfs", "nfs4", "cifs", "smb3", "ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs", "beegfs", "wekafs",
		"panfs", "afs", "9p", "gfs2", "ocfs2", "pvfs2", "sshfs", "s3fs", "gcsfuse", "juicefs", "rclone",
		"blobfuse", "blobfuse2", "goofys", "geesefs", "daos", "quobyte", "mfs", "seaweedfs", "alluxio-fuse":
		return true
	case "autofs": // a share whose server is down stays unmounted
		return true
	case "fuse":
		return slices.Contains([]string{"mountpoint-s3", "blobfuse", "blobfuse2", "cvmfs2"}, m.Source)
	}
	return false
}

// Image reports whether the filesystem can never be written to, like the root
// of a host that boots from an image.
func (m Mount) Image() bool {
	switch m.Type {
	case "squashfs", "erofs", "iso9660", "cramfs", "romfs", "composefs":
		return true
	case "overlay":
		return HasOption(m.SuperOptions, "ro") && !strings.Contains(m.SuperOptions, "upperdir=")
	}
	return false
}
