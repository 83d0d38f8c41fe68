// Command prepare fills the tests' cache with what the end-to-end suites and the guests
// need, in the order in which they need it. Each suite also does that on first use.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/debian"
	"github.com/taintd/taintd/internal/testing/vm/image"
)

func main() {
	if err := prepare(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "prepare the tests:", err)
		os.Exit(1)
	}
}

func prepare(ctx context.Context) error {
	for _, packages := range [][]string{nil, debian.Compiler, debian.Systemd} {
		if _, err := debian.Root(ctx, packages...); err != nil {
			return err
		}
	}
	if _, err := cluster.FindNewest(ctx); err != nil {
		return err
	}
	if _, err := image.Find(ctx); err != nil {
		return err
	}
	_, err := image.FindSystemdDisk(ctx)
	return err
}
