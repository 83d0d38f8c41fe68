// Package rig gives tests a control plane, Nodes with a record of their taints,
// and the real agent as a process.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/loopback"
)

// pollInterval is the time between two reads of a condition that a test waits for.
const pollInterval = 100 * time.Millisecond

// The shipped manifests, as seen from a package under test/.
const (
	Manifest    = "../../deploy/daemonset.yaml"
	DrainPolicy = "../../deploy/drain-policy.yaml"
)

// A Rig is shared by the tests of a package.
type Rig struct {
	*cluster.Cluster
	// Options may be set before Main.
	Options cluster.Options
	// DrainRights may be set before Main, which then lets the agents evict pods.
	DrainRights bool
	// Binary is the agent.
	Binary string
	// Token is of the agent's service account, and names no node. See TokenFor.
	Token string
}

// Main builds the agent, starts a control plane, and runs the tests of a
// package under test/. It returns the exit code.
func Main(m *testing.M, into *Rig, buildFlags ...string) int {
	ctx, cancel := context.WithTimeout(context.Background(), bounded.InstallTimeout)
	defer cancel()
	binaries, err := cluster.FindBinaries(ctx)
	if err == nil {
		into.Cluster, err = into.Options.Start(ctx, binaries)
	}
	if err == nil {
		defer into.Stop()
		into.Token, err = into.Install(ctx, Manifest)
	}
	if err == nil && into.DrainRights {
		err = into.InstallDrainPolicy(ctx, DrainPolicy)
	}
	if err == nil {
		into.Binary = filepath.Join(into.Dir, "taintd")
		err = Build(ctx, "../..", into.Binary, buildFlags...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "set up the tests:", err)
		return 1
	}
	return m.Run()
}

// StartEmpty starts a control plane for one test, with nothing installed. The Rig has no Binary.
func StartEmpty(t testing.TB, options cluster.Options) *Rig {
	t.Helper()
	binaries, err := cluster.FindBinaries(t.Context())
	Must(t, err)
	started, err := options.Start(t.Context(), binaries)
	Must(t, err)
	t.Cleanup(started.Stop)
	return &Rig{Cluster: started, Options: options}
}

// StartInstalled is StartEmpty with the Manifest in force.
func StartInstalled(t testing.TB, options cluster.Options) *Rig {
	t.Helper()
	r := StartEmpty(t, options)
	token, err := r.Install(t.Context(), Manifest)
	Must(t, err)
	r.Token = token
	return r
}

// MustKubectl runs kubectl with the words of a command, and ends the test if it fails.
func (r *Rig) MustKubectl(t testing.TB, command string) string {
	t.Helper()
	out, err := r.Kubectl(t.Context(), strings.Fields(command)...)
	Must(t, err)
	return out
}

// ReserveAddress returns a loopback address that is the test's until it ends.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	port, err := loopback.ReservePort()
	Must(t, err)
	t.Cleanup(port.Release)
	return port.Address()
}

// Build builds the agent of a source tree. The output's path must be absolute.
func Build(ctx context.Context, tree, output string, flags ...string) error {
	ctx, cancel := context.WithTimeout(ctx, bounded.InstallTimeout)
	defer cancel()
	args := slices.Concat([]string{"build", "-o", output}, flags, []string{"./cmd/agent"})
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = tree
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the agent in %s: %w:\n%s", tree, err, out)
	}
	return nil
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await waits until read gives want.
func Await[T comparable](t testing.TB, what string, want T, read func() T) {
	t.Helper()
	AwaitEvery(t, pollInterval, what, want, read)
}

// AwaitEvery is Await with another poll interval, for a read that is costly or has effects.
func AwaitEvery[T comparable](t testing.TB, interval time.Duration, what string, want T, read func() T) {
	t.Helper()
	deadline := time.Now().Add(bounded.Timeout)
	for {
		got := read()
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s: still %#v, want %#v", what, got, want)
		}
		time.Sleep(interval)
	}
}

// AwaitText waits until the text that read gives has all the words.
func AwaitText(t testing.TB, what string, read func() string, words ...string) {
	t.Helper()
	for _, word := range words {
		Await(t, what, word, func() string {
			text := read()
			if strings.Contains(text, word) {
				return word
			}
			return text
		})
	}
}

// Receive waits for a value from a channel, or for the channel to be closed.
func Receive[T any](t testing.TB, what string, channel <-chan T) T {
	t.Helper()
	value, err := bounded.Receive(channel)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	return value
}

// Contains fails the test unless text has all the words.
func Contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}
