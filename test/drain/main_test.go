// Package drain tests the drain and its rights against a real API server, with the
// shipped manifests. There is no controller and no kubelet, so the tests play their parts.
package drain

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	policyRights        = rig.DrainPolicy
	impersonationRights = "../../deploy/drain.yaml"
)

var plane rig.Rig

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "set up the tests:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	plane.Cluster, err = startCluster(ctx)
	if err != nil {
		return err
	}
	defer plane.Stop()
	if _, err := plane.Kubectl(ctx, "apply", "--warnings-as-errors", "-f", rights); err != nil {
		return err
	}
	m.Run()
	return nil
}

// startCluster installs taintd as it is by default.
func startCluster(ctx context.Context) (*cluster.Cluster, error) {
	binaries, err := findBinaries(ctx)
	if err != nil {
		return nil, err
	}
	c, err := cluster.Options{APIOnly: true}.Start(ctx, binaries)
	if err != nil {
		return nil, err
	}
	if _, err := c.Install(ctx, rig.Manifest); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// newPlane is for a test that changes the rights.
func newPlane(t *testing.T) *rig.Rig {
	t.Helper()
	c, err := startCluster(t.Context())
	rig.Must(t, err)
	t.Cleanup(c.Stop)
	return &rig.Rig{Cluster: c}
}
