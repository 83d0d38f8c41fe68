package kernel_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

// A node keeps the policy's state while agents come and go, as a Node does.
type node struct {
	t     *testing.T
	host  *hosttest.Host
	cfg   policy.Config
	state policy.State
}

func newNode(t *testing.T) *node {
	t.Helper()
	cfg, err := config.Parse("test.yaml", []byte("checks: {kernel: {mode: enforce}}"), catalog.Checks())
	if err != nil {
		t.Fatal(err)
	}
	return &node{t: t, host: hosttest.New(t), cfg: cfg.Policy()}
}

// input returns what a new agent measures, before the policy has judged it.
func (n *node) input() policy.Input {
	finding := probeCrash(n.t, n.host)
	if finding.Status == probes.Critical {
		// The bench has applied the evidence, which is all that makes this check critical.
		finding = probes.Finding{Check: finding.Check, Subject: finding.Subject, Status: probes.OK, Reason: "Healthy", Evidence: finding.Evidence}
		if _, err := os.Stat(n.host.Path("dev/kmsg")); err != nil {
			finding.Status = probes.Unknown
			finding.Reason = "KernelLogUnreadable"
		}
	}
	id, err := boot.ID(n.host.Root)
	if err != nil {
		n.t.Fatal(err)
	}
	return policy.Input{Boot: id, Now: boot.Now(), Findings: []probes.Finding{finding}}
}

// want has a new agent take a step, and returns its finding.
func (n *node) want(want string) probes.Finding {
	n.t.Helper()
	var verdict policy.Verdict
	n.state, verdict = policy.Step(n.cfg, n.state, n.input())
	checktest.Want(n.t, verdict.Findings[0], want)
	return verdict.Findings[0]
}

func (n *node) clear() {
	n.state = policy.Clear(n.cfg, n.state, n.input(), nil)
}

func TestAClearedOopsStaysCleared(t *testing.T) {
	for name, hasCounter := range map[string]bool{"with oops_count": true, "with the flag alone": false} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.host.Log(oopsLine)
			n.host.Write(taintFlags, died)
			if hasCounter {
				n.host.Write(oopsCount, "1\n")
			}
			n.want("critical KernelOops")
			n.clear()
			n.want("ok Healthy")
			rollLogOver(n.host)
			n.want("ok Healthy")

			if hasCounter {
				n.host.Write(oopsCount, "2\n")
			} else {
				n.host.Log("Oops: 0002 [#2] SMP PTI")
			}
			n.want("critical KernelOops")
		})
	}
}

func TestAClearedOopsStaysClearedWhenOnlyItsHeaderIsLeft(t *testing.T) {
	n := newNode(t)
	n.host.Log("BUG: kernel NULL pointer dereference, address: 0000000000000000")
	n.host.Log(oopsLine)
	n.want("critical KernelOops")
	n.clear()

	// The kernel overwrites its oldest line, and the header keeps its sequence number.
	log, err := os.ReadFile(n.host.Path("dev/kmsg"))
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(log), "address: 0000000000000000\n")
	n.host.Write("dev/kmsg", rest)
	n.want("ok Healthy")
}

func TestARehearsalDoesNotHideTheRealOops(t *testing.T) {
	n := newNode(t)
	n.host.Log(oopsLine)
	n.want("critical KernelOops")
	n.clear()
	rollLogOver(n.host)
	n.host.Write(taintFlags, died)
	n.want("critical KernelOops")
}

func TestACrashOutlastsItsLineAndEndsWithTheBoot(t *testing.T) {
	n := newNode(t)
	n.host.Log("watchdog: Watchdog detected hard LOCKUP on cpu 3")
	n.want("critical HardLockup")
	rollLogOver(n.host)
	n.want("critical HardLockup")

	// Until the new boot is measured the fault stays, but it asks for no other reboot.
	n.host.Reboot()
	n.host.Write(taintFlags, "")
	if finding := n.want("critical HardLockup"); !finding.EarlierBoot {
		t.Error("the fault is not marked as that of an earlier boot")
	}
	n.host.Write(taintFlags, "0\n")
	n.want("ok Healthy")
}

func TestAClearDismissesAnOopsWhoseCountHasNotBeenReadYet(t *testing.T) {
	for file, content := range (files{oopsCount: "1\n", taintFlags: died}) {
		n := newNode(t)
		n.host.LogAgo(5*time.Second, oopsLine)
		n.want("critical KernelOops")
		n.clear()
		n.host.Write(file, content)
		n.want("ok Healthy")
		rollLogOver(n.host)
		n.want("ok Healthy")

		n.host.Write(oopsCount, "2\n")
		n.want("critical KernelOops")
	}
}

func TestAClearWhileTheLogIsUnreadable(t *testing.T) {
	for name, c := range map[string]struct {
		hasLaterOops bool
		want         string
	}{
		"dismisses the lines from before it": {false, "ok Healthy"},
		"does not dismiss a later line":      {true, "critical KernelOops"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.host.LogAgo(10*time.Minute, oopsLine)
			n.host.LogAgo(5*time.Minute, oopsLine)
			if c.hasLaterOops {
				n.host.Log(oopsLine)
			}
			log, err := os.ReadFile(n.host.Path("dev/kmsg"))
			if err != nil {
				t.Fatal(err)
			}
			n.host.Remove("dev/kmsg")
			n.host.Write(taintFlags, died)
			n.want("critical KernelOops")

			// The operator cleared the fault two minutes ago.
			in := n.input()
			in.Now -= 2 * time.Minute
			n.state = policy.Clear(n.cfg, n.state, in, nil)
			n.want("unknown KernelLogUnreadable")
			n.host.Write("dev/kmsg", string(log))
			n.want(c.want)
			n.want(c.want)
		})
	}
}

// The next agent tells by these whether the metric's count has lost a line.
func TestALatchHasThePositionOfItsFirstLine(t *testing.T) {
	n := newNode(t)
	n.host.Log(oopsLine, oopsLine)
	n.want("critical KernelOops")
	finding := probeCrash(t, n.host)
	hold := n.state.Tracks[0].Holds[0]
	if hold.First == 0 || hold.First != hold.Position-1 {
		t.Errorf("the latch is %+v", hold)
	}
	if !slices.ContainsFunc(finding.Samples, func(s probes.Sample) bool { return s.Source == hold.Source && s.Value == 2 }) {
		t.Errorf("no series counts the lines of %s: %+v", hold.Source, finding.Samples)
	}
}
