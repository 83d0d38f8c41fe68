package fleet

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

// repairing returns a configuration that drains at once, reboots and verifies. The
// reboot is a stand-in. more has further keys of the repair section.
func repairing(limits, more string) string {
	return neverEvicting(limits) + "\nrepair: {drain: {enabled: true, after: 0s}, reboot: {enabled: true}, " +
		"verify: [{name: stand-in, exec: [stand-in]}], " + more + "}"
}

// A repairScene is a scene whose Nodes are repaired. It has a namespace for its pods.
type repairScene struct {
	*scene
	config string
}

// newRepairScene returns one with healthy Nodes. A reboot mends a Node's fault, unless the test replaces OnAction.
func newRepairScene(t *testing.T, nodes int, config string) *repairScene {
	t.Helper()
	s := &repairScene{scene: newScene(t), config: config}
	s.OnAction = func(h *fleet.Host, kind repair.ActionKind) {
		s.checkAction(h, kind)
		h.Set(fleet.GPU, probes.OK)
	}
	s.addNamespace(s.pool)
	for range nodes {
		s.addLasting(s.pool)
	}
	s.awaitReady()
	return s
}

// addLasting is add for a Node that has no pod of the agent's, which no drain could evict.
func (s *repairScene) addLasting(pool string) {
	h := s.AddLasting(fmt.Sprintf("%s.%d", s.pool, len(s.hosts)), pool)
	s.hosts = append(s.hosts, h)
	s.agents = append(s.agents, h.Start(s.config))
}

func (s *repairScene) addNamespace(name string) {
	s.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	rig.Must(s.t, plane.Client.Post().Resource("namespaces").Body(namespace).Do(s.t.Context()).Error())
	rig.Await(s.t, "the namespace has its account", nil, func() error {
		return plane.Client.Get().Namespace(name).Resource("serviceaccounts").Name("default").Do(s.t.Context()).Error()
	})
}

// addPod puts a pod that is ready on a Node.
func addPod(ctx context.Context, namespace, node string) error {
	pod := cluster.NewPod("", "")
	pod.GenerateName = "replica-"
	pod.Labels = map[string]string{"app": "service"}
	pod.Spec.NodeName = node
	pod.Spec.NodeSelector = nil
	if err := plane.Client.Post().Namespace(namespace).Resource("pods").Body(pod).Do(ctx).Into(pod); err != nil {
		return err
	}
	ready := `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
	request := plane.Client.Patch(types.MergePatchType).Namespace(namespace).Resource("pods").Name(pod.Name).SubResource("status")
	return request.Body([]byte(ready)).Do(ctx).Error()
}

func (s *repairScene) addDisruptionBudget(namespace string, minAvailable int) {
	s.t.Helper()
	s.kubectl("create", "poddisruptionbudget", "service", "--namespace", namespace, "--selector", "app=service", fmt.Sprint("--min-available=", minAvailable))
}

// blockDrain gives a Node a pod that its disruption budget keeps there, and a fault.
func (s *repairScene) blockDrain(i int) {
	s.t.Helper()
	rig.Must(s.t, addPod(s.t.Context(), s.pool, s.hosts[i].Name))
	s.addDisruptionBudget(s.pool, 1)
	s.hosts[i].Set(fleet.GPU, probes.Critical)
	s.awaitRepair(i, repair.Draining, repair.DrainBlocked)
}

func (s *repairScene) deletePods() {
	s.t.Helper()
	rig.Must(s.t, plane.Client.Delete().Namespace(s.pool).Resource("pods").Do(s.t.Context()).Error())
}

// checkAction holds a reboot to what must be so in the cluster at that moment.
func (s *repairScene) checkAction(h *fleet.Host, kind repair.ActionKind) {
	if kind != repair.Reboot {
		return
	}
	ctx := context.WithoutCancel(s.t.Context())
	n, err := plane.Node(ctx, h.Name)
	if err != nil {
		s.t.Error(err)
		return
	}
	if stored := nodestate.Parse(n).State.Repair; stored.Episode == nil || stored.Episode.Intent == nil || !stored.Slot.Held {
		s.t.Errorf("%s reboots with the state %s", h.Name, n.Annotations[nodestate.StateAnnotation])
	}
	pods, err := kube.Decode[corev1.PodList](plane.Client.Get().Resource("pods").Param("fieldSelector", "spec.nodeName="+h.Name).Do(ctx))
	if err != nil || len(pods.Items) > 0 {
		s.t.Errorf("%s reboots with pods: %v, %v", h.Name, pods, err)
	}
}

// bootAll starts an agent on each Host that has shut down.
func (s *repairScene) bootAll() {
	for i, h := range s.hosts {
		if h.IsDown() {
			s.agents[i] = h.Start(s.config)
		}
	}
}

func (s *repairScene) stageOf(i int) string {
	status := s.agents[i].Status().Repair
	return strings.TrimSpace(string(status.Stage) + " " + string(status.Reason))
}

// awaitRepair waits for a stage and a reason. Hosts that shut down meanwhile come back.
func (s *repairScene) awaitRepair(i int, stage repair.Stage, reason repair.Reason) {
	s.t.Helper()
	want := strings.TrimSpace(string(stage) + " " + string(reason))
	rig.Await(s.t, s.hosts[i].Name+"'s repair", want, func() string {
		s.bootAll()
		return s.stageOf(i)
	})
}

// wantReboots checks how many reboots each Host has had, as in "1 0 2".
func (s *repairScene) wantReboots(want string) {
	s.t.Helper()
	var counts []string
	for _, h := range s.hosts {
		counts = append(counts, fmt.Sprint(len(h.Actions(repair.Reboot))))
	}
	if got := strings.Join(counts, " "); got != want {
		s.t.Errorf("the reboots are %s, want %s", got, want)
	}
}

func (s *repairScene) annotate(i int, key, value string) {
	s.t.Helper()
	rig.Must(s.t, plane.EditNode(s.t.Context(), s.hosts[i].Name, func(n *corev1.Node) {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value)
	}))
}

// audit goes through every stored version.
func (s *repairScene) audit(noSchedule, repairs int) {
	s.t.Helper()
	s.CatchUp()
	versions, err := s.Audit(func(_ string, effect budget.Effect) int {
		return map[budget.Effect]int{budget.NoSchedule: noSchedule, budget.Repair: repairs}[effect]
	})
	s.t.Logf("%d versions audited", versions)
	rig.Must(s.t, err)
}

// firstReboot returns when a Host first rebooted.
func firstReboot(h *fleet.Host) time.Time {
	return h.Actions(repair.Reboot)[0].At
}
