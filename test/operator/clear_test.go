package operator

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/control"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A host with disks has them on the test machine's, whose state must not count.
const notOurDisk = "checks: {memory.available: {for: 0s}, disk.space: {enabled: false}, disk.inodes: {enabled: false}, " +
	"disk.latency: {enabled: false}, disk.filling: {enabled: false}}\n"

func TestClearReleasesLatchesAndBlindTaintsForGood(t *testing.T) {
	t.Parallel()
	const latched = "taintd.io/disk=FilesystemCorrupt:NoSchedule"
	h, n := hosttest.New(t).Server(), newNode(t, "cleared", "cleared")
	a := n.NewAgent(h.Root, notOurDisk).Start().Ready()
	starve(h)
	n.Await(noSchedule)
	h.Log("XFS (dm-2): Corruption detected. Unmount and run xfs_repair")
	n.Await(latched, noSchedule)
	awaitStatus(t, n.Name, "latched until repair or clear disk.errors /var/lib/containerd")

	rig.Contains(t, table(t, "clear", n.Name, "memory"), "Cleared on cleared.", "It still has "+noSchedule)
	h.Remove("proc/meminfo")
	a.AwaitMetric(`taintd_check_status{check="memory.available",status="unknown",subject="host"}`, "1")
	report := ask[control.Report](t, "clear", "-l", "team=cleared", "memory.available")
	equal(t, "the outcome", fmt.Sprint(report.Nodes[0].Result, ": ", report.Nodes[0].Detail), "cleared: still has "+latched)
	equal(t, "what is forgotten", forgotten(report), "fault memory.available")
	succeed(t, "clear", n.Name)

	a.Kill()
	a.Start().Ready().Rounds("memory.pressure", 2)
	n.WantHistory("", noSchedule, latched+" "+noSchedule, latched, "")
}

func TestClearOnSeveralNodesWithdrawsOnlyItsOwnRequest(t *testing.T) {
	t.Parallel()
	live, dead := newNode(t, "asked-live", "asked"), newNode(t, "asked-dead", "asked")
	live.NewAgent(hosttest.New(t).Root, "").Start().Ready()
	dead.Edit(func(n *corev1.Node) { n.Annotations = map[string]string{"taintd.io/clear": "gpu,disk"} })
	request := func(n *rig.Node) string { return n.Get().Annotations["taintd.io/clear"] }

	// The deadline also ends the read of the pipe.
	ctx, cancel := context.WithTimeout(t.Context(), bounded.WorkTimeout)
	defer cancel()
	cmd := loopback.Command(ctx, plane.Binary, "clear", "-l", "team=asked", "disk", "--timeout", "1h", "--kubeconfig", plane.Kubeconfig)
	pipe, err := cmd.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	rig.Await(t, "the request", "gpu,disk,disk", func() string { return request(dead) })
	live.AwaitEvents("Cleared")
	rig.Must(t, cmd.Process.Signal(os.Interrupt))

	out, err := io.ReadAll(pipe)
	rig.Must(t, err)
	rig.Contains(t, string(out), "asked-dead  failed   no agent on Node asked-dead answered", "asked-live  cleared")
	_ = cmd.Wait() // the exit code is checked next
	equal(t, "the exit code", cmd.ProcessState.ExitCode(), 1)
	equal(t, "what is left", request(dead), "gpu,disk")
}
