package credentials

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	// ownerOnly is the mode of a file that holds a token.
	ownerOnly = 0o600
	// onWindows is true where a file has no mode, and takes its permissions from its directory.
	onWindows = runtime.GOOS == "windows"
)

// Print writes a kubeconfig to a stream. If the shell has made that a file, it gets mode 0600 first.
func Print(out io.Writer, data []byte) error {
	if file, ok := out.(*os.File); ok && isRegular(file) {
		if err := restrictToOwner(file); err != nil {
			return err
		}
	}
	_, err := out.Write(data)
	return err
}

func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func restrictToOwner(file *os.File) error {
	if onWindows {
		return nil
	}
	return file.Chmod(ownerOnly)
}

// Write replaces a file in one step, with mode 0600.
func Write(path string, data []byte) error {
	always := func() error { return nil }
	return WriteIf(path, data, always)
}

// WriteIf is Write, unless precondition returns an error. It calls that at the
// last moment, since the sync before it can take long.
func WriteIf(path string, data []byte, precondition func() error) error {
	// A symbolic link stays a link, and its target is replaced.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	temporaryPrefix := "." + filepath.Base(path) + ".taintd-"
	// A writer that was killed, as one on a hung disk is, leaves its file behind.
	// When the disk thaws, such a file can appear after this write has begun.
	removeWithPrefix(dir, temporaryPrefix)
	defer removeWithPrefix(dir, temporaryPrefix)

	temporary, err := os.CreateTemp(dir, temporaryPrefix+"*")
	if err != nil {
		return err
	}
	// After the rename, this finds nothing to remove.
	defer os.Remove(temporary.Name())
	if err := writeAndClose(temporary, data); err != nil {
		return err
	}
	if err := precondition(); err != nil {
		return err
	}
	if err := os.Rename(temporary.Name(), path); err != nil {
		return err
	}
	return syncDirectory(dir)
}

// removeWithPrefix removes what it can of the files whose names have a prefix.
func removeWithPrefix(dir, prefix string) {
	// If the directory cannot be read, the write that follows says what is wrong with it.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// writeAndClose puts data on the disk. It closes the file whatever fails.
func writeAndClose(file *os.File, data []byte) error {
	_, writeErr := file.Write(data)
	modeErr := restrictToOwner(file)
	syncErr := file.Sync()
	closeErr := file.Close()
	return errors.Join(writeErr, modeErr, syncErr, closeErr)
}

// syncDirectory makes a rename in a directory outlast a loss of power.
func syncDirectory(path string) error {
	// Windows refuses to sync a directory that is open only for reading.
	if onWindows {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
