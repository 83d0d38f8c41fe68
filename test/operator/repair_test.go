package operator

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/rig"
)

// needsReboot is a configuration in which a lack of memory has a remedy. No test here turns the reboot on.
const needsReboot = "policy: {clearAfter: 0s}\nchecks: {memory.available: {for: 0s, remedy: reboot}}\n"

func TestClearEndsAQuarantineThatHasNoFaultBehindIt(t *testing.T) {
	t.Parallel()
	const quarantined = "taintd.io/memory=Quarantined:NoSchedule"
	h, n, a := sick(t, "struck", "struck", needsReboot+"repair: {quarantine: {strikes: 1}}\n")
	n.Await(quarantined)
	heal(h)
	awaitStatus(t, n.Name, "stays until clear memory.available host had the fault LowMemory")
	rig.Contains(t, table(t, "status", "-l", "team=struck"), "1 quarantined", "1 of 1 TooManyStrikes", "\ntaintd clear struck\n")
	rig.Contains(t, succeed(t, "cleanup", "--dry-run", n.Name).complaints, "struck: cleanup ends the quarantine")
	equal(t, "taints added", a.Metric(`taintd_taints_added_total{effect="NoSchedule",group="memory"}`), "1")

	rig.Contains(t, table(t, "clear", n.Name, "gpu"), "stays, since the quarantine is not cleared", "It is still quarantined and still has "+quarantined)
	rig.Contains(t, table(t, "clear", n.Name), "the quarantine TooManyStrikes", " 1 strike a fault", "This puts struck back in service",
		"It is out of quarantine and has lost 1 strike.")
	n.WantHistory("", noSchedule, quarantined, "")
	equal(t, "Nodes to tell of", len(ask[status.Report](t, "status", "-l", "team=struck").Nodes), 0)
}

func TestClearFreesTheRepairSlotOfADeadNode(t *testing.T) {
	t.Parallel()
	const config = needsReboot + "repair: {drain: {enabled: true, after: 0s}}\nbudget: {noSchedule: 3, repair: 1, poolLabel: team}\n"
	_, holder, agent := sick(t, "mended", "mended", config)
	holder.Await(noSchedule)
	// The pod that the agent's token is bound to tolerates every taint, and so holds up the drain.
	awaitStatus(t, holder.Name, "DrainBlocked pods left: 1, of them blocked: 1")
	rig.Contains(t, table(t, "status", holder.Name), "\nmended taintd/token-", "The repair slots of team=mended are held by mended.")
	rig.Contains(t, table(t, "explain", "node", holder.Name), "Coming: drain under way, for "+noSchedule, "stays the drain waits for it")

	rig.Contains(t, table(t, "pause", holder.Name), "repair stops")
	awaitStatus(t, holder.Name, "Paused the node is paused")
	succeed(t, "resume", holder.Name)
	awaitStatus(t, holder.Name, "DrainBlocked")

	agent.Kill()
	kubectl(t, "patch", "node", holder.Name, "--subresource=status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`)
	_, waiter, _ := sick(t, "mended-next", "mended", config)
	awaitStatus(t, waiter.Name, "BudgetExhausted")
	usage := ask[status.Report](t, "status", waiter.Name).Budget[2]
	equal(t, "the budget", fmt.Sprint(usage.Effect, usage.Holders, usage.Waiting), "Repair[mended] [mended-next]")

	free := ask[status.Report](t, "status", holder.Name).Slots[1].Free
	rig.Contains(t, free, "kubectl delete lease -n taintd taintd-repair-")
	rig.Contains(t, table(t, "clear", holder.Name, "--timeout", "1s"), "the repair slot is freed")
	equal(t, "its slots", slots(t, holder.Name), string(corev1.TaintEffectNoSchedule))
	awaitStatus(t, waiter.Name, "DrainBlocked")

	// The agent answers the request when it returns, and has to wait its turn.
	equal(t, "the request", holder.Get().Annotations[nodestate.ClearAnnotation], "all")
	agent.Start()
	rig.Await(t, "the request", "", func() string { return holder.Get().Annotations[nodestate.ClearAnnotation] })
	awaitStatus(t, holder.Name, "BudgetExhausted")
	rig.Contains(t, table(t, "cleanup", "--dry-run", waiter.Name), "2 slots")
}
