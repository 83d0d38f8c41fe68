//go:build e2e

package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/internal/testing/vm"
)

// drainAndReboot is the start of a repair section.
const drainAndReboot = "drain: {enabled: true, after: 1s}\nreboot: {enabled: true}\n"

// A repairHost is a guest with systemd, and its Node on an API server that has the
// shipped rights. There is no kubelet and no controller, so the test plays their parts.
type repairHost struct {
	t           *testing.T
	guest       *vm.Guest
	plane       *rig.Rig
	node        *rig.Node
	credentials *rest.Config
	// asPod is true if the agent is the DaemonSet's pod, and not the service.
	asPod bool
	// restarts counts the reboots that the test has seen.
	restarts int
}

func newRepairHost(t *testing.T, g *vm.Guest, repairSection string) *repairHost {
	t.Helper()
	plane, node := startCluster(t)
	h := &repairHost{t: t, guest: g, plane: plane, node: node}
	rig.Must(t, h.plane.InstallDrainPolicy(t.Context(), rig.DrainPolicy))
	h.plane.MustKubectl(h.t, "create serviceaccount default")
	token := h.plane.HostTokenFor(t, nodeName)
	h.credentials = h.plane.As(token)

	g.SetPolicy("evictAfter", "never")
	g.SetRepair(repairSection)
	g.ConnectToAPIServer(h.plane.Admin.Host)
	return h
}

func (h *repairHost) startService() {
	h.t.Helper()
	h.guest.StartService(nodeName, h.credentials).Verdict().WantOverall("ok")
}

func (h *repairHost) startPod() {
	h.t.Helper()
	h.asPod = true
	h.guest.StartPod(vm.Pod{NodeName: nodeName, Credentials: h.credentials})
}

// awaitRestart waits for the end of this boot, and returns how it ended.
func (h *repairHost) awaitRestart() vm.Restart {
	h.t.Helper()
	h.restarts++
	return h.guest.AwaitRestart(h.restarts)
}

func (h *repairHost) wantRestart(want vm.Restart) {
	h.t.Helper()
	if got := h.awaitRestart(); got != want {
		h.t.Errorf("WRONG VERDICT: the boot ended with %q, want %q", got, want)
	}
}

// awaitBoot waits for the next boot, and does what the network's setup and the kubelet would.
func (h *repairHost) awaitBoot() {
	h.t.Helper()
	h.guest.AwaitBoot()
	h.guest.ConnectToAPIServer(h.plane.Admin.Host)
	if h.asPod {
		h.startPod()
	}
}

// status returns what the Node says of its repair.
func (h *repairHost) status() repair.Status {
	h.t.Helper()
	state, err := nodestate.ReadState(h.node.Get())
	rig.Must(h.t, err)
	if state.Summary == nil || state.Summary.Repair == nil {
		return repair.Status{Stage: repair.InService}
	}
	return *state.Summary.Repair
}

// actions returns the record of what has been done in this episode.
func (h *repairHost) actions() string {
	h.t.Helper()
	state, err := nodestate.ReadState(h.node.Get())
	rig.Must(h.t, err)
	if state.Repair.Episode == nil {
		return ""
	}
	return fmt.Sprint(state.Repair.Episode.Actions)
}

func (h *repairHost) awaitStage(stage repair.Stage, reason repair.Reason) repair.Status {
	h.t.Helper()
	var status repair.Status
	h.guest.AwaitRepair(fmt.Sprint(stage, " ", reason), func() string {
		status = h.status()
		return fmt.Sprint(status.Stage, " ", status.Reason)
	})
	return status
}

// awaitReturn waits until the Node is in service, and checks that there has been no further reboot.
func (h *repairHost) awaitReturn() {
	h.t.Helper()
	h.awaitStage(repair.InService, repair.CoolingDown)
	h.node.Await()
	h.wantNoOtherRestart()
}

func (h *repairHost) wantNoOtherRestart() {
	h.t.Helper()
	if got := h.guest.Restarts(); len(got) != h.restarts {
		h.t.Errorf("WRONG VERDICT: the guest's boots ended with %q, want %d of them", got, h.restarts)
	}
}

// addPod adds a running pod to the Node.
func (h *repairHost) addPod(name string) {
	h.t.Helper()
	pod := cluster.NewPod(name, nodeName)
	pod.Labels = map[string]string{"app": name}
	pod.Spec.NodeName = nodeName
	rig.Must(h.t, h.plane.CreatePod(h.t.Context(), pod))
	h.plane.MustKubectl(h.t, "patch pod "+name+` --subresource status -p {"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
}

// addHeldPod adds the pod "db", and the disruption budget "quorum" that holds it.
func (h *repairHost) addHeldPod() {
	h.t.Helper()
	h.addPod("db")
	h.plane.MustKubectl(h.t, "create poddisruptionbudget quorum --selector app=db --min-available 1")
	h.allowDisruptions(0)
}

// allowDisruptions sets the status of that budget, as its controller would.
func (h *repairHost) allowDisruptions(count int) {
	h.t.Helper()
	status := fmt.Sprintf(`{"observedGeneration":1,"disruptionsAllowed":%d,"currentHealthy":%d,"desiredHealthy":1,"expectedPods":2}`, count, 1+count)
	h.plane.MustKubectl(h.t, `patch poddisruptionbudget quorum --subresource status -p {"status":`+status+"}")
}

// pods returns the names of the pods that exist.
func (h *repairHost) pods() string {
	h.t.Helper()
	var list corev1.PodList
	rig.Must(h.t, h.plane.Client.Get().Resource("pods").Do(h.t.Context()).Into(&list))
	var names []string
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
