package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

func annotate(n *rig.Node, key, value string) {
	n.Edit(func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) })
}

func awaitNoSlot(t *testing.T, n *rig.Node) {
	t.Helper()
	rig.Await(t, "the Node has a slot", false, func() bool {
		leases, err := plane.Client.Get().AbsPath(fleet.Leases).DoRaw(t.Context())
		rig.Must(t, err)
		return strings.Contains(string(leases), `"holderIdentity":"`+n.Name+`"`)
	})
}

func TestANodeWithNoRoomForTheStateIsStillTainted(t *testing.T) {
	for name, room := range map[string]int{"ForSome": 400, "ForNone": 0} {
		t.Run(name, func(t *testing.T) {
			const filler = "other.invalid/filler"
			h, n, a := setUp(t, quick)
			annotate(n, filler, strings.Repeat("x", validation.TotalAnnotationSizeLimitB-len(filler)-room))
			a.Start().Ready()
			starve(h)
			n.Await(noSchedule)
			rig.Await(t, "the condition", "LowMemory", func() string { return n.Condition("MemoryUnhealthy").Reason })
			a.AwaitLog("not all of the state is stored")
			if stored := n.Get().Annotations[nodestate.StateAnnotation] != ""; stored != (room > 0) {
				t.Errorf("with %d bytes of room, a state is stored: %t", room, stored)
			}

			a.Kill()
			a.Start().Ready()
			heal(h)
			n.Await()
			n.WantHistory("", noSchedule, "")
			if room > 0 {
				awaitNoSlot(t, n)
			}
		})
	}
}

// refuseState has the API server refuse one Node's state where an expression of it is true.
const refuseState = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NODE}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [nodes], resourceNames: [NODE], operations: [UPDATE]}]
  variables: [{name: state, expression: "object.metadata.?annotations[?'taintd.io/state'].orValue('')"}]
  validations: [{expression: "!(EXPRESSION)", message: too much state}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NODE}
spec: {policyName: NODE, validationActions: [Deny]}
`

func TestAStateThatIsRefusedHoldsUpNoTaint(t *testing.T) {
	for name, expression := range map[string]string{"Tracks": "variables.state.contains('tracks')", "Any": "variables.state != ''"} {
		t.Run(name, func(t *testing.T) {
			h, n, a := setUp(t, quick)
			manifest := filepath.Join(t.TempDir(), "policy.yaml")
			rig.Must(t, os.WriteFile(manifest, []byte(strings.NewReplacer("NODE", n.Name, "EXPRESSION", expression).Replace(refuseState)), 0o600))
			_, err := plane.Kubectl(t.Context(), "apply", "-f", manifest)
			rig.Must(t, err)
			trial := call{"PATCH", "/api/v1/nodes/" + n.Name, "application/merge-patch+json", `{"metadata":{"annotations":{"taintd.io/state":"tracks"}}}`}
			token := namesakeToken(t)
			rig.Await(t, "the policy is in force", true, func() bool { return strings.Contains(fmt.Sprint(trial.try(t, token)), "too much state") })

			a.Start()
			starve(h)
			n.Await(noSchedule)
			a.AwaitLog("refuses the whole state")
			heal(h)
			n.Await()
		})
	}
}

func TestAStateThatNamesAForeignTaintIsIgnored(t *testing.T) {
	for name, c := range map[string]struct {
		timeAdded  *metav1.Time
		withPolicy bool
	}{
		"ByThePolicy":  {timeAdded: new(metav1.Now()), withPolicy: true},
		"WithNoPolicy": {},
	} {
		t.Run(name, func(t *testing.T) {
			vendors := corev1.Taint{Key: "vendor.invalid/gpu", Value: "present", Effect: corev1.TaintEffectNoSchedule, TimeAdded: c.timeAdded}
			h, n, a := setUp(t, quick, vendors)
			if !c.withPolicy {
				a.Use(plane.Admin)
			}
			const forged = `{"version":1,"keys":{"vendor.invalid/gpu":"gpu"}}`
			annotate(n, nodestate.StateAnnotation, forged)
			a.Start().Ready()
			a.AwaitLog("names a taint that is not this agent's")
			starve(h)
			n.Await(noSchedule, vendors.ToString())
			if isRecorded := strings.Contains(n.Get().Annotations[nodestate.StateAnnotation], vendors.Key); isRecorded != (c.timeAdded != nil) {
				t.Errorf("only a taint that may be of a former prefix should stay on record; this one does: %t", isRecorded)
			}
			annotate(n, nodestate.StateAnnotation, forged)
			heal(h)
			n.Await(vendors.ToString())
			n.WantHistory(vendors.ToString(), noSchedule+" "+vendors.ToString(), vendors.ToString())
		})
	}
}

func TestAYoungerAgentThatDoesNotExistIsIgnored(t *testing.T) {
	h, n, a := setUp(t, quick)
	a.Start().Ready()
	state, err := nodestate.ReadState(n.Get())
	rig.Must(t, err)
	self := state.Agent

	// A process that is no agent runs under a PID and a start time that are younger.
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	rig.Must(t, stranger.Start())
	go func() { _ = stranger.Wait() }()
	process, err := procfs.NewProc(stranger.Process.Pid)
	rig.Must(t, err)
	stat, err := process.Stat()
	rig.Must(t, err)

	for _, ghost := range []nodestate.AgentID{
		{PID: 1 << 30, Started: self.Started + 1, Init: self.Init},
		{PID: 7, Started: self.Started + 1, Init: self.Init + 1},
		{PID: stat.PID, Started: stat.Starttime, Init: self.Init},
	} {
		state.Agent = ghost
		forged, err := state.Encode()
		rig.Must(t, err)
		annotate(n, nodestate.StateAnnotation, forged)
		starve(h)
		n.Await(noSchedule)
		heal(h)
		n.Await()
	}
}
