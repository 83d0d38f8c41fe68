//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

// These are the sections of the agents' configuration.
const (
	// defaultBudget names the budget, or the rig would give the Node a pool of its own.
	defaultBudget = "budget: {}\n"
	optInGroups   = "network: {mode: enforce}, kernel: {mode: enforce}"
	everyGroup    = "checks: {" + optInGroups + "}\n"
	clearAtOnce   = "policy: {clearAfter: 0s}\n"

	// standIn takes the place of every program of a repair. The reboot has it too, so no agent can reboot the machine.
	standIn       = "/bin/true"
	repairSteps   = "reset: {exec: [" + standIn + "]}, reboot: {enabled: true, exec: [" + standIn + "]}, verify: [{name: stand-in, exec: [" + standIn + "]}]"
	noRepairWaits = "drain: {enabled: true, after: 0s}, cooldown: 0s"
	// usualRepair has the default waits, and promptRepair has none.
	usualRepair  = "repair: {drain: {enabled: true}, " + repairSteps + "}\n"
	promptRepair = "repair: {" + noRepairWaits + ", " + repairSteps + "}\n"

	// everythingOn is the configuration of the binary, unless a row says otherwise.
	everythingOn = defaultBudget + everyGroup + usualRepair
)

// buildStandIn compiles a program that exits at once. It is static, since a host has no libraries.
func buildStandIn() error {
	compile := exec.Command("gcc", "-static", "-x", "c", "-", "-o", inWork("stand-in"))
	compile.Stdin = strings.NewReader("int main(void) { return 0; }")
	if out, err := bounded.CombinedOutput(compile); err != nil {
		return fmt.Errorf("compile the stand-in for a repair's programs: %w: %s", err, out)
	}
	return nil
}

// newFleet returns one whose agents enforce every group and keep a history, and whose
// GPUs a reboot mends. The agents' configuration has no checks section.
func newFleet(t *testing.T, plane *rig.Rig) *fleet.Fleet {
	t.Helper()
	f := fleet.New(t, plane)
	f.MoreChecks = optInGroups
	f.KeepsHistory = true
	f.OnAction = func(h *fleet.Host, kind repair.ActionKind) {
		if kind == repair.Reboot {
			h.Set(fleet.GPU, probes.OK)
		}
	}
	return f
}
