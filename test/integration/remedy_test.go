package integration

import (
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

func TestARemedyIsShownEverywhereAndFollowsAReload(t *testing.T) {
	const (
		taint     = "taintd.io/gpu=XidNeedsReboot:NoSchedule"
		reboot    = "[remedy: reboot the node]"
		replace   = "[remedy: replace or repair the part]"
		overruled = "checks: {gpu.xid: {remedy: replace}}"
	)
	h, n, a := setUp(t, "")
	h.Log("NVRM: Xid (PCI:0000:11:00): 79, GPU has fallen off the bus.")
	a.Start()
	n.Await(taint)
	awaitCondition := func(note string) {
		t.Helper()
		rig.Await(t, "the condition's message ends with "+note, true, func() bool {
			return strings.HasSuffix(n.Condition("GPUUnhealthy").Message, note)
		})
	}
	served := func() probes.Remedy {
		for _, finding := range a.Status().Findings {
			if finding.Reason == "XidNeedsReboot" {
				return finding.Remedy
			}
		}
		return ""
	}

	awaitCondition(reboot)
	n.AwaitEvents(reboot)
	rig.Await(t, "the remedy in /status", probes.RemedyReboot, served)
	table, _ := taintd(t, "check", "--host-root", h.Root)
	rig.Contains(t, table, reboot)
	report, _ := taintd(t, "check", "--host-root", h.Root, "--output", "json")
	rig.Contains(t, report, `"remedy": "reboot"`)
	if count := strings.Count(report, `"remedy"`); count != 1 {
		t.Errorf("%d findings have the field remedy in %s", count, report)
	}

	// The line leaves the log, so only the stored latch knows the remedy.
	a.Kill()
	h.Write("dev/kmsg", "")
	a.Start()
	rig.Await(t, "the remedy after a restart", probes.RemedyReboot, served)

	since := n.Condition("GPUUnhealthy").LastTransitionTime
	a.Configure(overruled)
	awaitCondition("changes the remedy from reboot to replace " + replace)
	rig.Await(t, "the remedy in /status", probes.RemedyReplace, served)
	if now := n.Condition("GPUUnhealthy").LastTransitionTime; !now.Equal(&since) {
		t.Errorf("the condition's time moved from %s to %s", since, now)
	}
	n.WantHistory("", taint)
}
