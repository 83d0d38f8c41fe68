package nvidia

import (
	"os"
	"runtime"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// LibraryDirs are where driver packages, the GPU Operator and
// container-optimised hosts put the NVML library.
func LibraryDirs() []string {
	triplet := map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[runtime.GOARCH]
	return []string{
		"/run/nvidia/driver/usr/lib64", "/run/nvidia/driver/usr/lib/" + triplet,
		"/usr/lib64", "/usr/lib/" + triplet,
		"/home/kubernetes/bin/nvidia/lib64", "/opt/nvidia/lib64", "/usr/local/glibc/usr/lib", "/usr/lib/nvidia/tesla",
		"/usr/local/lib", "/usr/lib",
	}
}

// findLibrary returns an NVML file as the agent names it, or "". It passes over
// the first skip files. configured is a path on the host, and replaces the search.
func findLibrary(root, configured string, skip int) string {
	candidates := []string{configured}
	if configured == "" {
		candidates = nil
		for _, dir := range LibraryDirs() {
			candidates = append(candidates, dir+"/libnvidia-ml.so.1")
		}
	}
	var passed []string
	for _, candidate := range candidates {
		// Debian reaches the library through absolute symlinks.
		path, err := securejoin.SecureJoin(root, candidate)
		if err != nil || slices.Contains(passed, path) {
			continue
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if len(passed) == skip {
			touch(path)
			return path
		}
		passed = append(passed, path)
	}
	return ""
}

// touch reads from a file, so that a hung disk shows during the search, and is
// not taken for a hung driver. Loading the file reports any error.
func touch(path string) {
	if file, err := os.Open(path); err == nil {
		_, _ = file.Read(make([]byte, 1))
		_ = file.Close()
	}
}
