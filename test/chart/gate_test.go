package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	gateKey = "startup-taint.cluster-autoscaler.kubernetes.io/health"
	gate    = gateKey + ":NoSchedule"
	// poolKey is the key of a taint that is not the agent's.
	poolKey = "pool.example/reserved"
)

func noSchedule(key string) corev1.Taint {
	return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
}

// taintd runs one of the operator's commands, and returns all that it prints.
func taintd(t *testing.T, plane *rig.Rig, args ...string) string {
	t.Helper()
	out, err := bounded.CombinedOutput(loopback.Command(t.Context(), plane.Binary, append(args, "--kubeconfig", plane.Kubeconfig)...))
	if err != nil {
		t.Fatalf("taintd %v: %v: %s", args, err, out)
	}
	return string(out)
}

func nameTheGate(t *testing.T, plane *rig.Rig) {
	const lowMemory = "taintd.io/memory=LowMemory:NoSchedule"
	host := hosttest.New(t)
	host.Memory(100<<30, 1<<30)
	n := plane.NewNode(t, noSchedule(gateKey), noSchedule(poolKey))

	t.Log("While the policy lacks the key, the gate stays shut, and holds up no taint.")
	agent := n.NewAgent(host.Root, "checks: {memory.available: {for: 0s}}\nstartupTaint: "+gateKey).Start()
	n.Await(gate, poolKey+":NoSchedule", lowMemory)
	agent.AwaitProblem("cannot remove the startup gate " + gateKey)

	t.Log("With the chart's value the same agent opens it.")
	release(t, plane, "--reuse-values", "--set", "startupTaint="+gateKey)
	rig.Contains(t, plane.MustKubectl(t, "get configmap taintd -n taintd -o jsonpath={.data}"), "startupTaint: "+gateKey)
	n.Await(poolKey+":NoSchedule", lowMemory)
	agent.Ready().Stop()
	wantGateCannotBeAdded(t, plane, n)
	wantAuditAsksForGate(t, plane, n)

	t.Log("The commands know the gate of a Node on which no agent has ever run.")
	fresh := plane.FutureNode(t, "fresh")
	fresh.Register(noSchedule(gateKey), noSchedule(poolKey))
	rig.Contains(t, taintd(t, plane, "status", fresh.Name), "the startup gate")
	taintd(t, plane, "cleanup", fresh.Name)
	fresh.Await(poolKey + ":NoSchedule")

	t.Log("They do not take a state's word that another taint is the gate.")
	fresh.Edit(func(node *corev1.Node) {
		forged := `{"version": 1, "outlook": {"startupTaint": "` + poolKey + `"}}`
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodestate.StateAnnotation, forged)
	})
	status := taintd(t, plane, "status", fresh.Name)
	rig.Contains(t, status, "not confirmed")
	if strings.Contains(status, "the startup gate") {
		t.Errorf("status believes the state:\n%s", status)
	}
	if audit := taintd(t, plane, "audit", fresh.Name); strings.Contains(audit, `key: "`+poolKey) {
		t.Errorf("audit believes the state:\n%s", audit)
	}
	rig.Contains(t, taintd(t, plane, "cleanup", "--dry-run", fresh.Name), "the taint "+poolKey+" stays")

	t.Log("An operator's word is enough.")
	rig.Contains(t, taintd(t, plane, "cleanup", "--dry-run", "--startup-taint", poolKey, fresh.Name), poolKey+":NoSchedule")

	changeTheGate(t, plane)
}

func changeTheGate(t *testing.T, plane *rig.Rig) {
	const (
		nextKey    = "ops.invalid/starting"
		profileKey = "ops.invalid/gpu-starting"
	)
	t.Log("Helm tells of a key that an upgrade drops.")
	rig.Contains(t, release(t, plane, "--reuse-values", "--set", "startupTaint="+nextKey), "no longer open the startup gate "+gateKey)

	t.Log("A gate with that key stays on record, and the agent does not take the record's word.")
	n := plane.FutureNode(t, "earlier")
	n.Register(noSchedule(gateKey), noSchedule(nextKey), noSchedule(poolKey))
	n.Edit(func(node *corev1.Node) {
		earlier := `{"version": 1, "outlook": {"startupTaint": "` + gateKey + `"}}`
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodestate.StateAnnotation, earlier)
	})
	agent := n.NewAgent(hosttest.New(t).Root, "startupTaint: "+nextKey).Start()
	n.Await(gate, poolKey+":NoSchedule")
	rig.Contains(t, taintd(t, plane, "cleanup", "--dry-run", n.Name), "the taint "+gateKey+" stays")

	t.Log("Once the configuration lists the key, the policy has it, and the agent opens that gate too.")
	profile := `config.profiles=[{"name": "gpu", "selector": "pool=gpu", "startupTaint": "` + profileKey + `"}]`
	release(t, plane, "--reuse-values", "--set", "config.formerStartupTaints[0]="+gateKey, "--set-json", profile)
	rig.Contains(t, plane.MustKubectl(t, "get validatingadmissionpolicy taintd-node -o jsonpath={.spec.variables}"), gateKey, nextKey, profileKey)
	agent.Configure("startupTaint: " + nextKey + "\nformerStartupTaints: [" + gateKey + "]")
	n.Await(poolKey + ":NoSchedule")
	agent.Stop()
}

func wantGateCannotBeAdded(t *testing.T, plane *rig.Rig, n *rig.Node) {
	t.Helper()
	client, err := kube.NewClient(plane.As(plane.TokenFor(t, n.Name)))
	rig.Must(t, err)
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/spec/taints/-", "value": {"key": %q, "effect": "NoSchedule"}}]`, gateKey)
	err = client.Patch(types.JSONPatchType).Resource("nodes").Name(n.Name).Body(patch).Do(t.Context()).Error()
	if err == nil || !strings.Contains(err.Error(), "may change only its own taints") {
		t.Errorf("adding the gate gave %v", err)
	}
}

// The Node's gate is open, so only its state and the policy tell of the key.
func wantAuditAsksForGate(t *testing.T, plane *rig.Rig, n *rig.Node) {
	t.Helper()
	manifest := filepath.Join(t.TempDir(), "kube-proxy.yaml")
	rig.Must(t, os.WriteFile(manifest, []byte(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  template:
    metadata: {labels: {k8s-app: kube-proxy}}
    spec: {containers: [{name: kube-proxy, image: registry.invalid/kube-proxy}]}
`), 0o600))
	plane.MustKubectl(t, "apply -f "+manifest)
	rig.Contains(t, taintd(t, plane, "audit", n.Name), `key: "`+gateKey)
}
