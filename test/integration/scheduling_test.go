package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestTheSchedulerAndTheEvictionController(t *testing.T) {
	h, sick, a := setUp(t, strings.Replace(evicting, "2s", "never", 1))
	well := plane.FutureNode(t, "well")
	well.Register()
	for _, n := range []*rig.Node{sick, well} {
		n.Edit(func(n *corev1.Node) { n.Labels["both"] = "yes" })
	}
	create := func(name string, selector map[string]string, tolerations ...corev1.Toleration) {
		t.Helper()
		pod := cluster.NewPod(name, sick.Name, tolerations...)
		if selector != nil {
			pod.Spec.NodeSelector = selector
		}
		rig.Must(t, plane.CreatePod(t.Context(), pod))
	}
	placement := func(name string) string {
		where, err := plane.Placement(t.Context(), name)
		rig.Must(t, err)
		return where
	}
	await := func(name, want string) {
		t.Helper()
		rig.Await(t, "the pod "+name, want, func() string { return placement(name) })
	}
	tolerate := func(effect corev1.TaintEffect, seconds *int64) corev1.Toleration {
		return corev1.Toleration{Key: "taintd.io/memory", Operator: corev1.TolerationOpExists, Effect: effect, TolerationSeconds: seconds}
	}
	const grace = 8

	// PreferNoSchedule: pods go elsewhere if they can, and here if they must.
	strain(h)
	a.Start()
	sick.Await(prefer)
	create("plain", nil)
	create("briefly", nil, tolerate(corev1.TaintEffectNoExecute, new(int64(grace))))
	await("plain", sick.Name)
	await("briefly", sick.Name)
	for i := range 6 {
		name := fmt.Sprint("free-", i)
		create(name, map[string]string{"both": "yes"})
		await(name, well.Name)
	}

	// NoSchedule: only a pod that tolerates it comes, and nobody has to go.
	starve(h)
	sick.Await(noSchedule)
	create("tolerant", nil, tolerate("", nil))
	await("tolerant", sick.Name)
	create("late", nil)
	create("only-noexecute", nil, tolerate(corev1.TaintEffectNoExecute, nil))
	await("late", cluster.Unschedulable)
	if placement("plain") != sick.Name {
		t.Error("NoSchedule evicted a pod")
	}

	// NoExecute: at once, after tolerationSeconds, or never.
	a.Configure(evicting)
	sick.Await(noSchedule, noExecute)
	added := sick.TimeAdded(corev1.TaintEffectNoExecute)
	await("plain", cluster.Gone)
	await("briefly", cluster.Gone)
	if stayed := time.Since(added); stayed < grace*time.Second {
		t.Errorf("a pod that tolerates %d s stayed %s", grace, stayed)
	}
	await("tolerant", sick.Name)
	await("only-noexecute", cluster.Unschedulable)

	heal(h)
	await("late", sick.Name)
}

func TestTheDaemonSetRunsOnEveryTaintedNode(t *testing.T) {
	t.Parallel()
	n := plane.NewNode(t)
	n.Edit(func(n *corev1.Node) {
		n.Labels["kubernetes.io/os"] = "linux"
		for _, key := range []string{"node-role.kubernetes.io/control-plane", "taintd.io/unverified", "taintd.io/disk", "other.example/gpu"} {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: "NoSchedule"}, corev1.Taint{Key: key, Effect: "NoExecute"})
		}
	})
	kubectl := func(args ...string) string {
		out, err := plane.Kubectl(t.Context(), append(args, "--namespace", "taintd")...)
		rig.Must(t, err)
		return out
	}
	rig.Await(t, "the agent's pod", n.Name, func() string {
		return kubectl("get", "pods", "-l", "app.kubernetes.io/name=taintd", "--field-selector", "spec.nodeName="+n.Name, "-o", "jsonpath={.items[*].spec.nodeName}")
	})

	config := file(t, kubectl("get", "configmap", "taintd", "-o", `jsonpath={.data.config\.yaml}`))
	if out, code := taintd(t, "config", "validate", config); code != 0 {
		t.Errorf("the ConfigMap is not valid: %s", out)
	}
}
