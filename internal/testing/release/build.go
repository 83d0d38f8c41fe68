package release

import (
	"context"
	"path/filepath"

	"github.com/taintd/taintd/internal/testing/cache"
	"github.com/taintd/taintd/internal/testing/rig"
)

// BuildFlags keep Go from asking git about whatever repository holds the cache.
var BuildFlags = []string{"-buildvcs=false", "-ldflags=-s -w"}

// A Release is one that has been unpacked and built. Its files are in the cache
// and shared, so never write to them.
type Release struct {
	// Sources is the root of its files.
	Sources string
	// Binary is its taintd.
	Binary string
}

// Build unpacks and builds a release, unless an earlier call did.
func Build(ctx context.Context, repository, commit string) (Release, error) {
	sources, err := Sources(ctx, repository, commit)
	if err != nil {
		return Release{}, err
	}
	dir, err := cache.Once("release-"+commit+"-binary", func(dir string) error {
		return rig.Build(ctx, sources, filepath.Join(dir, "taintd"), BuildFlags...)
	})
	if err != nil {
		return Release{}, err
	}
	return Release{Sources: sources, Binary: filepath.Join(dir, "taintd")}, nil
}

// Manifest returns the path of the release's DaemonSet, RBAC and admission policies.
func (r Release) Manifest() string {
	return filepath.Join(r.Sources, "deploy/daemonset.yaml")
}
