package nvidia

import (
	"os"
	"runtime"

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
	}
}

// FindLibrary returns the NVML file as the agent names it, or "". configured is
// a path on the host, and replaces the search.
func FindLibrary(root, configured string) string {
	candidates := []string{configured}
	if configured == "" {
		candidates = nil
		for _, dir := range LibraryDirs() {
			candidates = append(candidates, dir+"/libnvidia-ml.so.1")
		}
	}
	for _, candidate := range candidates {
		// Debian reaches the library through absolute symlinks.
		if path, err := securejoin.SecureJoin(root, candidate); err == nil {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				return path
			}
		}
	}
	return ""
}
