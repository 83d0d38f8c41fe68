// Package release lists the project's releases, and builds them from git
// history, so that tests can compare this tree with them.
package release

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cache"
)

// Commits has the commit of every release, oldest first. Add one with each release.
var Commits = []string{
	"af68b53",
}

// CheckHistory returns an error unless the repository has the commit of every
// release. A shallow clone does not, and neither does an unpacked archive.
func CheckHistory(ctx context.Context, repository string) error {
	for _, commit := range Commits {
		if err := git(ctx, repository, "cat-file", "-e", commit+"^{commit}"); err != nil {
			return fmt.Errorf("this checkout has no git history with the release %s; use a full clone, or run `git fetch --unshallow` (%w)", commit, err)
		}
	}
	return nil
}

// Required reports whether a checkout with no history is a failure, and not a reason to skip.
func Required() bool {
	return os.Getenv("CI") == "true"
}

// Sources returns a directory in the cache with the files of a release.
func Sources(ctx context.Context, repository, commit string) (string, error) {
	return cache.Once("release-"+commit, func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		archive := filepath.Join(dir, "..", "sources.tar")
		defer os.Remove(archive)
		if err := git(ctx, repository, "archive", "--output", archive, commit); err != nil {
			return err
		}
		return run(exec.CommandContext(ctx, "tar", "-x", "-f", archive, "-C", dir))
	})
}

func git(ctx context.Context, repository string, args ...string) error {
	// CI runs the tests as root, in a checkout that another user owns.
	options := []string{"-c", "safe.directory=*", "-C", repository}
	return run(exec.CommandContext(ctx, "git", append(options, args...)...))
}

func run(cmd *exec.Cmd) error {
	if out, err := bounded.CombinedOutput(cmd); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd.Args[0], err, bytes.TrimSpace(out))
	}
	return nil
}
