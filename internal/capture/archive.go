package capture

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/units"
)

// Directory is the one directory at the top of the archive.
const Directory = "taintd-capture"

// Archive returns the capture as a .tar.gz.
func (c *Capture) Archive() ([]byte, error) {
	stored, err := c.encode()
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		header := &tar.Header{
			Name:    path.Join(Directory, name),
			Size:    int64(len(stored[name])),
			Mode:    0o600,
			ModTime: c.Facts.Taken,
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("archive %s: %w", name, err)
		}
		if _, err := writer.Write(stored[name]); err != nil {
			return nil, fmt.Errorf("archive %s: %w", name, err)
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}

// IsUnpacked reports whether a directory came out of an archive, or has one that did.
// It looks like a host's root, but is none.
func IsUnpacked(dir string) bool {
	// This comes first, because the look-up of a new name in a running host's root may hang.
	if sysfs.Live(dir) {
		return false
	}
	return sysfs.Exists(filepath.Join(dir, manifestFile)) || sysfs.Exists(filepath.Join(dir, Directory, manifestFile))
}

// Read reads an archive into memory. The error says why it is refused.
func Read(archive io.Reader) (*Capture, error) {
	expanded, err := expand(archive)
	if err != nil {
		return nil, err
	}
	entries, err := readEntries(tar.NewReader(expanded))
	if err != nil {
		return nil, err
	}
	// The checksum comes after the last entry.
	if _, err := io.Copy(io.Discard, expanded); err != nil {
		return nil, explain(err)
	}
	stored, err := findCapture(entries)
	if err != nil {
		return nil, err
	}
	return decode(stored)
}

// findCapture returns the files beneath the directory that has the manifest. Whoever
// packed the archive again may have renamed or moved that, and added files of their own.
func findCapture(entries files) (files, error) {
	var dirs []string
	for name := range entries {
		if dir, file := path.Split(name); file == manifestFile {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		return nil, lacks(manifestFile)
	}
	if len(dirs) > 1 {
		return nil, errors.New("it holds several captures; pack each by itself")
	}
	stored := files{}
	for name, content := range entries {
		if inside, isInside := strings.CutPrefix(name, dirs[0]); isInside {
			stored[inside] = content
		}
	}
	return stored, nil
}

// readEntries returns each regular file by its whole name.
func readEntries(entries *tar.Reader) (files, error) {
	stored := files{}
	// The holes of a sparse file are not in the stream, so the sizes are added up too.
	var total int64
	for count := 1; ; count++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return stored, nil
		}
		if err != nil {
			return nil, explain(err)
		}
		if count > maxEntries {
			return nil, fmt.Errorf("it has more than %d entries, too many for a capture", maxEntries)
		}
		name := path.Clean(header.Name)
		if err := checkEntry(header, name); err != nil {
			return nil, err
		}
		total += header.Size
		if total > maxArchiveBytes {
			return nil, errTooLarge
		}
		// An archive that was packed again has directories.
		if header.Typeflag == tar.TypeDir {
			continue
		}
		if _, found := stored[name]; found {
			return nil, fmt.Errorf("it has %.100q twice", header.Name)
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(entries, content); err != nil {
			return nil, explain(err)
		}
		stored[name] = content
	}
}

// checkEntry refuses an entry that taintd would not write. Nothing is unpacked here,
// but the archive's reader may well do that next.
func checkEntry(header *tar.Header, name string) error {
	if !filepath.IsLocal(header.Name) || slices.Contains(strings.Split(header.Name, "/"), "..") {
		return fmt.Errorf("the path %.100q escapes from the archive", header.Name)
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeDir:
	case tar.TypeSymlink, tar.TypeLink:
		return fmt.Errorf("%.100q is a link, and a capture has none", header.Name)
	default:
		return fmt.Errorf("%.100q is a device or another special file, and a capture has none", header.Name)
	}
	limit := int64(maxFileBytes)
	if strings.HasSuffix("/"+name, "/"+kernelLogFile) {
		limit = maxKernelLogBytes
	}
	if header.Size < 0 || header.Size > limit {
		return fmt.Errorf("%.100q has more than %s, too large for a capture", header.Name, units.FormatSize(uint64(limit)))
	}
	return nil
}

// explain says what an error of gzip or tar means to the operator.
func explain(err error) error {
	switch {
	case errors.Is(err, errTooLarge):
		return errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("it is cut short; copy it again")
	default:
		return fmt.Errorf("it is damaged (%w); copy it again, and not through a terminal", err)
	}
}
