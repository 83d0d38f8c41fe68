package integration

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

// The test has a control plane of its own, since it changes the agents' rights.
func TestADrainWaitsForItsRightsAndThenForADisruptionBudget(t *testing.T) {
	t.Parallel()
	const taint = "taintd.io/gpu=XidNeedsReboot:NoSchedule"
	own := rig.StartInstalled(t, cluster.Options{})
	own.Binary = plane.Binary
	pods := func() string {
		return own.MustKubectl(t, "get pods --field-selector spec.nodeName!=elsewhere -o jsonpath={.items[*].metadata.name}")
	}
	runPod := func(name, app, node string, toleratedKeys ...string) {
		t.Helper()
		p := cluster.NewPod(name, node)
		p.Labels = map[string]string{"app": app}
		p.Spec.NodeName = node
		for _, key := range toleratedKeys {
			p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
		}
		rig.Must(t, own.CreatePod(t.Context(), p))
		rig.Must(t, own.Client.Patch(types.MergePatchType).Namespace("default").Resource("pods").Name(name).SubResource("status").
			Body([]byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)).Do(t.Context()).Error())
	}

	h := hosttest.New(t)
	n := own.NewNode(t)
	runPod("db-0", "db", n.Name)
	runPod("web", "web", n.Name)
	own.MustKubectl(t, "create poddisruptionbudget quorum --selector app=db --min-available 1")
	a := n.NewAgent(h.Root, "policy: {evictAfter: never}\nrepair: {drain: {enabled: true, after: 0s}}\n")
	// The rig's pod for a token is no DaemonSet's, so the drain would wait for it.
	a.Use(own.As(own.HostTokenFor(t, n.Name)))
	own.MustKubectl(t, "delete pods --namespace taintd --all --force")
	stage := func() string {
		status := a.Status().Repair
		words := []string{string(status.Stage), string(status.Reason)}
		if status.Drain != nil {
			for _, p := range status.Drain.Pods {
				words = append(words, p.Name+":"+p.Reason)
			}
		}
		return strings.Join(words, " ")
	}

	t.Log("Without the rights the node stays tainted, and says what is missing.")
	h.Log("NVRM: Xid (PCI:0000:11:00): 79, GPU has fallen off the bus.")
	a.Start()
	n.Await(taint)
	rig.Await(t, "the repair", "tainted MissingRights", stage)
	rig.Contains(t, a.Status().Repair.Message, "list pods", "drainRights.enabled", "deploy/drain-policy.yaml")
	n.AwaitEvents("list pods")
	if a.Status().Repair.HoldsSlot {
		t.Error("a node that cannot be drained has a repair slot")
	}
	if got := pods(); got != "db-0 web" {
		t.Fatalf("the pods are %q", got)
	}

	t.Log("With them, it evicts the pod that has no budget, and waits for the other.")
	const blocked = "draining DrainBlocked default/db-0:DisruptionBudget"
	rig.Must(t, own.InstallDrainPolicy(t.Context(), rig.DrainPolicy))
	rig.Await(t, "the repair", blocked, stage)
	n.AwaitEvents("default/db-0")
	rig.Contains(t, a.Status().Repair.Drain.Pods[0].Message, "budget quorum")

	t.Log("A new agent carries on. A replica on another node makes room in the budget.")
	a.Kill()
	a.Start()
	rig.Await(t, "the repair", blocked, stage)
	if got := pods(); got != "db-0" {
		t.Fatalf("the pods are %q", got)
	}
	runPod("db-1", "db", "elsewhere")
	rig.Await(t, "the repair", "draining Drained", stage)
	if got := pods(); got != "" {
		t.Errorf("the pods are %q", got)
	}
	n.WantHistory("", taint)

	t.Log("For a custom check in a group, the drain and the audit go by the key of the group.")
	n = own.FutureNode(t, "grouped")
	n.Register()
	runPod("by-group", "web", n.Name, "taintd.io/nic")
	runPod("by-check", "web", n.Name, "taintd.io/nic.stalls", "taintd.io/stalls")
	h = hosttest.New(t)
	h.Write("stalled", "")
	a = n.NewAgent(h.Root, "budget: {noSchedule: 2, repair: 2}\nrepair: {drain: {enabled: true, after: 0s}}\n"+
		"custom: [{name: stalls, group: nic, file: /stalled, remedy: replace}]")
	a.Use(own.As(own.HostTokenFor(t, n.Name)))
	own.MustKubectl(t, "delete pods --namespace taintd --all --force")
	a.Start()
	n.Await("taintd.io/nic=FileExists:NoSchedule")
	rig.Await(t, "the repair", "draining DrainBlocked default/by-group:Tolerates", stage)
	rig.Await(t, "the pods", "by-group", pods)

	own.MustKubectl(t, "apply -f "+file(t, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cilium}, spec: {selector: {matchLabels: {app: net}},
  template: {metadata: {labels: {app: net}}, spec: {nodeSelector: {team: none}, containers: [{name: main, image: cilium}]}}}}`))
	advice, _ := taintd(t, "audit", "--kubeconfig", own.Kubeconfig)
	if !strings.Contains(advice, "taintd.io/nic") || strings.Contains(advice, "stalls") {
		t.Errorf("the audit says:\n%s", advice)
	}
}
