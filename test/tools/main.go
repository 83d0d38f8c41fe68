// Command tools finds the Kubernetes binaries and Helm, which the demo and the tests use,
// and installs them into the cache if need be. It also says when test/compat will be
// skipped, since `go test` shows a skip only with -v.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/helm"
	"github.com/taintd/taintd/internal/testing/release"
)

func main() {
	binaries, noCluster := cluster.FindBinaries(context.Background())
	program, noHelm := helm.Find(context.Background())
	if err := errors.Join(noCluster, noHelm); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("Using", binaries["kube-apiserver"], "and", program)

	// Where the history is required, test/compat fails with the same reason.
	err := release.CheckHistory(context.Background(), ".")
	if err != nil && !release.Required() {
		fmt.Println("SKIPPED: test/compat, and the released agents of the chaos test:", err)
	}
}
