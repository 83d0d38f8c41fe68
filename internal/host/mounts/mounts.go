// Package mounts reads a mountinfo file and finds the mount that holds a path.
package mounts

import (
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

// within reports whether path is dir or lies beneath it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || dir == "/" || rest[0] == '/')
}

// HasOption reports whether a comma-separated list holds an option.
func HasOption(options, option string) bool {
	for each := range strings.SplitSeq(options, ",") {
		if each == option {
			return true
		}
	}
	return false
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
