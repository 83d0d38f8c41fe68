package kubelet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/taintd/taintd/internal/testing/debian"
)

// The images that the node has. It can pull no other.
const (
	// AgentImage is built from the Dockerfile, and has the name that the manifest gives.
	AgentImage = "taintd:dev"
	// NextImage is the same under another tag, for an upgrade.
	NextImage = "taintd:next"
	// IdleImage is a Debian that sleeps.
	IdleImage = "idle:dev"
	// Version is what the agent in the image calls itself.
	Version = "from-the-dockerfile"
)

type bases struct{ build, run string }

func findBases(ctx context.Context) (b bases, err error) {
	if b.run, err = debian.Root(ctx); err == nil {
		b.build, err = debian.Root(ctx, debian.Compiler...)
	}
	return b, err
}

func archive(image string) string {
	return filepath.Join(os.TempDir(), strings.ReplaceAll(image, ":", "-")+".tar")
}

// buildImages stands local bases in for the Dockerfile's. The machine's Go and its
// caches are lent to the build at their own paths, so that little is compiled again.
func buildImages(ctx context.Context) error {
	b, err := findBases(ctx)
	if err != nil {
		return err
	}
	const script = `
		export STORAGE_DRIVER=overlay BUILDAH_ISOLATION=chroot CONTAINERS_CONF=/run/containers.conf
		printf '[network]\nnetwork_config_dir = "/run/buildah-networks"\n' >$CONTAINERS_CONF # or it makes /etc/cni
		goroot=$(go env GOROOT) modules=$(go env GOMODCACHE) cache=$(go env GOCACHE)
		base() {
			name=$1 container=$(buildah from scratch)
			buildah add -q "$container" "$2" /
			shift 2
			buildah config --env "PATH=$goroot/bin:/usr/local/bin:/usr/sbin:/usr/bin" "$@" "$container"
			buildah commit -q --rm "$container" "$name"
		}
		base base "$1" --entrypoint '["sleep", "infinity"]'
		base build "$2" --env "GOMODCACHE=$modules" --env "GOCACHE=$cache" --env GOPROXY=off
		buildah bud --pull-never --network host --tag agent \
			--build-arg BASE_IMAGE=localhost/base --build-arg BUILD_IMAGE=localhost/build --build-arg "VERSION=$3" \
			--volume "$goroot:$goroot:ro" --volume "$modules:$modules" --volume "$cache:$cache" ../..
		buildah push -q base "docker-archive:$4"
		buildah push -q agent "docker-archive:$5"
		buildah push -q agent "docker-archive:$6"`
	args := []string{"sh", "-ec", script, "sh", b.run, b.build, Version}
	for _, image := range images {
		args = append(args, archive(image)+":"+image)
	}
	err = run(ctx, args...)
	return errors.Join(err, syscall.Unmount("/var/lib/containers", syscall.MNT_DETACH))
}

var images = []string{IdleImage, AgentImage, NextImage}
