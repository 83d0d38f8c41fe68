package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	kubernetesMinor   = "1.34"
	kubernetesVersion = "v" + kubernetesMinor + ".3"
	etcdVersion       = "v3.6.5"
)

var programs = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}

// Binaries has the path of each program of the control plane, and of kubectl.
type Binaries map[string]string

// A Finder gets the Binaries.
type Finder struct {
	// Cache is the directory that installs and downloads go to.
	Cache string
	// KubernetesURL and EtcdURL are where the official releases are.
	KubernetesURL, EtcdURL string
	Progress               io.Writer
}

// FindBinaries uses the user's cache directory, or $TAINTD_TEST_CACHE.
func FindBinaries(ctx context.Context) (Binaries, error) {
	cache := os.Getenv("TAINTD_TEST_CACHE")
	if cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w; set TAINTD_TEST_CACHE", err)
		}
		cache = filepath.Join(dir, "taintd")
	}
	return Finder{
		Cache: cache, Progress: os.Stderr,
		KubernetesURL: "https://dl.k8s.io/release", EtcdURL: "https://github.com/etcd-io/etcd/releases/download",
	}.Find(ctx)
}

// Find looks on the PATH and in the cache, then installs from conda-forge, and
// last downloads the official releases.
func (f Finder) Find(ctx context.Context) (Binaries, error) {
	if found, ok := locate(""); ok {
		return found, nil
	}
	cache, err := filepath.Abs(filepath.Join(f.Cache, "kubernetes-"+kubernetesMinor))
	if err != nil {
		return nil, err
	}
	unlock, err := lock(cache)
	if err != nil {
		return nil, err
	}
	defer unlock()

	sources := []struct {
		dir     string
		install func(ctx context.Context, dir string) error
	}{{filepath.Join(cache, "conda"), f.conda}, {filepath.Join(cache, "release"), f.download}}
	// The marker is written last, so an install that was cut short is made again.
	for _, source := range sources {
		if _, err := os.Stat(source.dir + ".done"); err == nil {
			if found, ok := locate(filepath.Join(source.dir, "bin")); ok {
				return found, nil
			}
		}
	}
	var failures []error
	for _, source := range sources {
		err := os.RemoveAll(source.dir)
		if err == nil {
			err = source.install(ctx, source.dir)
		}
		if found, ok := locate(filepath.Join(source.dir, "bin")); err == nil && ok {
			return found, os.WriteFile(source.dir+".done", nil, 0o644)
		} else if err == nil {
			err = fmt.Errorf("%s lacks a program", source.dir)
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("cannot get %v; put them on the PATH:\n%w", programs, errors.Join(failures...))
}

// locate looks in dir, or on the PATH if that is "".
func locate(dir string) (Binaries, bool) {
	found := Binaries{}
	for _, name := range programs {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			return nil, false
		}
		found[name] = path
	}
	return found, true
}

// lock keeps test packages that run side by side from installing at once.
func lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	}
	return func() { _ = file.Close() }, err
}

func (f Finder) conda(ctx context.Context, dir string) error {
	installers := []string{"micromamba", "conda"}
	i := slices.IndexFunc(installers, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if i < 0 {
		return errors.New("neither micromamba nor conda is on the PATH")
	}
	fmt.Fprintf(f.Progress, "Installing Kubernetes %s and etcd with %s into %s (once)\n", kubernetesMinor, installers[i], dir)
	out, err := exec.CommandContext(ctx, installers[i], "create", "--quiet", "--yes", "--prefix", dir, "--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+kubernetesMinor, "kubernetes-client="+kubernetesMinor, "etcd").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", installers[i], err, out)
	}
	return nil
}
