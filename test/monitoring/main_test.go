//go:build e2e

package monitoring

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

var plane = rig.Rig{DrainRights: true}

func TestMain(m *testing.M) {
	for _, tool := range []string{"prometheus", "promtool", "unshare"} {
		if _, err := exec.LookPath(tool); err != nil {
			fmt.Fprintf(os.Stderr, "%v; install prometheus and util-linux\n", err)
			os.Exit(1)
		}
	}
	if os.Geteuid() != 0 {
		fmt.Fprintln(os.Stderr, "these tests mount a tmpfs, so they need root")
		os.Exit(1)
	}
	os.Exit(rig.Main(m, &plane))
}

func TestRulesWithPromtool(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", rulesFile}, {"test", "rules", ruleTestsFile}} {
		if out, err := bounded.CombinedOutput(loopback.Command(t.Context(), "promtool", args...)); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}
