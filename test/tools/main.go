// Command tools finds the Kubernetes binaries that the demo and the tests use,
// and installs them into the cache if need be.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/taintd/taintd/test/internal/cluster"
)

func main() {
	binaries, err := cluster.FindBinaries(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("Using", binaries["kube-apiserver"])
}
