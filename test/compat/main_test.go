// Package compat tests the project's two promises against every release, which
// it builds from git history:
//
//   - A program that was written against a release keeps working.
//   - What a release has stored in a cluster is read whole.
//
// Most tests collect facts, such as "taintd run has the flag --listen", from the
// release and from this tree in the same way. Every fact of the release must
// hold for this tree. This tree may have more.
package compat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/release"
	"github.com/taintd/taintd/internal/testing/rig"
)

const repository = "../.."

// A version is a release, or this tree.
type version struct {
	// name is the commit of a release, or "current".
	name string
	// sources is the root of its files.
	sources string
	// binary is its taintd.
	binary string
}

// A comparison is that of one release with this tree.
type comparison struct {
	released version
	current  version
	// plane is a control plane with the release's RBAC and admission policies,
	// as a cluster has when only its agents are upgraded.
	plane *rig.Rig
}

var (
	comparisons []comparison
	// noHistory says why there are no comparisons.
	noHistory error
)

func TestMain(m *testing.M) {
	code, err := setUpAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "set up the comparison with earlier releases:", err)
		os.Exit(1)
	}
	os.Exit(code)
}

func setUpAndRun(m *testing.M) (exitCode int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), bounded.InstallTimeout)
	defer cancel()
	noHistory = release.CheckHistory(ctx, repository)
	if noHistory != nil && release.Required() {
		return 0, fmt.Errorf("CI must not skip it, and %w", noHistory)
	}
	if noHistory != nil {
		fmt.Println("SKIPPED: the comparison with earlier releases:", noHistory)
		return m.Run(), nil
	}

	work, err := os.MkdirTemp("", "taintd-compat-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(work)
	current, err := buildCurrent(ctx, work)
	if err != nil {
		return 0, err
	}
	for _, commit := range release.Commits {
		built, err := release.Build(ctx, repository, commit)
		if err != nil {
			return 0, err
		}
		released := version{name: commit, sources: built.Sources, binary: built.Binary}
		plane, err := startPlane(ctx, built.Manifest())
		if err != nil {
			return 0, err
		}
		defer plane.Stop()
		comparisons = append(comparisons, comparison{released: released, current: current, plane: plane})
	}
	return m.Run(), nil
}

func buildCurrent(ctx context.Context, work string) (version, error) {
	sources, err := filepath.Abs(repository)
	if err != nil {
		return version{}, err
	}
	v := version{name: "current", sources: sources, binary: filepath.Join(work, "taintd")}
	return v, rig.Build(ctx, v.sources, v.binary, release.BuildFlags...)
}

func startPlane(ctx context.Context, manifest string) (*rig.Rig, error) {
	binaries, err := cluster.FindBinaries(ctx)
	if err != nil {
		return nil, err
	}
	started, err := cluster.Start(ctx, binaries)
	if err != nil {
		return nil, err
	}
	token, err := started.Install(ctx, manifest)
	if err != nil {
		started.Stop()
		return nil, err
	}
	return &rig.Rig{Cluster: started, Token: token}, nil
}

// forEachRelease runs a subtest for each release.
func forEachRelease(t *testing.T, test func(*testing.T, comparison)) {
	t.Helper()
	if noHistory != nil {
		t.Skip(noHistory)
	}
	for _, c := range comparisons {
		t.Run(c.released.name, func(t *testing.T) { test(t, c) })
	}
}

// newAgent prepares an agent of this version.
func (v version) newAgent(n *rig.Node, root, config string) *rig.Agent {
	agent := n.NewAgent(root, config)
	agent.Binary = v.binary
	return agent
}

// read returns one of the version's files.
func (v version) read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(v.sources, path))
	rig.Must(t, err)
	return string(content)
}

// A result is how a program ended.
type result struct {
	stdout   string
	stderr   string
	exitCode int
}

// run runs a program that has no way to any cluster but one that its arguments name.
func run(t *testing.T, program string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := loopback.CommandWithEnv(t.Context(), []string{"HOME=" + t.TempDir()}, program, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := bounded.Run(cmd)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		rig.Must(t, err)
	}
	return result{stdout: stdout.String(), stderr: stderr.String(), exitCode: cmd.ProcessState.ExitCode()}
}

// succeed returns the standard output of a program that must exit with 0.
func succeed(t *testing.T, program string, args ...string) string {
	t.Helper()
	r := run(t, program, args...)
	if r.exitCode != 0 {
		t.Fatalf("%s %s exits with %d: %s", program, strings.Join(args, " "), r.exitCode, r.stderr)
	}
	return r.stdout
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	rig.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
