package operator

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/internal/cli/explain"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestExplainNodeUnderARealAgent(t *testing.T) {
	t.Parallel()
	_, n, a := sick(t, "explained", "explained", fatal("evictAfter: never"))
	n.Await(noSchedule)
	for _, name := range []string{"web-a", "web-b", "web-unready", "db-a"} {
		bind(t, name, n.Name)
		kubectl(t, "label", "pod", name, "app="+strings.Split(name, "-")[0])
		if name != "web-unready" {
			kubectl(t, "patch", "pod", name, "--subresource=status", "-p", `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
		}
	}
	bind(t, "patient", n.Name, tolerate("taintd.io/memory", 600))
	bind(t, "tolerant", n.Name, corev1.Toleration{Operator: corev1.TolerationOpExists})
	bind(t, "finished", n.Name)
	kubectl(t, "patch", "pod", "finished", "--subresource=status", "-p", `{"status":{"phase":"Succeeded"}}`)
	for name, flags := range map[string]string{"web-strict": "app=web 1", "web-loose": "app=web 0", "db": "app=db 0", "other": "app=other 1"} {
		selector, least, _ := strings.Cut(flags, " ")
		kubectl(t, "create", "pdb", name, "--selector", selector, "--min-available", least)
	}
	rig.Await(t, "the disruptions allowed", "1 0 2 1", func() string {
		return kubectl(t, "get", "pdb", "db", "other", "web-loose", "web-strict", "-o", "jsonpath={.items[*].status.disruptionsAllowed}")
	})

	rig.Contains(t, table(t, "explain", "node", n.Name, "-n", "default"), "Pods: 0 evicted, 6 staying", "web-a - stays a replacement would be kept out by "+noSchedule)
	out := table(t, "explain", "node", n.Name, "--taint", noExecute)
	rig.Contains(t, out, "Supposed: "+noExecute, "Pods: 5 evicted",
		"web-a - evicted at once does not tolerate "+noExecute+"; nothing will replace it", "patient - evicted after 10m tolerates", "tolerant - stays -\n",
		"web-strict 2 1 2 BROKEN", "web-loose 2 0 2 holds", "db 1 0 1 holds")
	if strings.Contains(out, "other") || strings.Contains(out, "finished") {
		t.Error("a budget that loses nothing, or a finished pod, is listed")
	}
	n.WantHistory("", noSchedule)

	a.Configure(fatal("evictAfter: 1s"))
	rig.Await(t, "the pods left", "patient tolerant", func() string {
		return kubectl(t, "get", "pods", "--field-selector", "spec.nodeName="+n.Name, "-o", "jsonpath={.items[*].metadata.name}")
	})
	added := n.TimeAdded(corev1.TaintEffectNoExecute)
	equal(t, "seconds from the taint to the eviction", ask[explain.NodeReport](t, "explain", "node", n.Name).Nodes[0].Pods[0].Due.Sub(added).Seconds(), 600)
}

func TestALaterTaintDoesNotShortenACountdown(t *testing.T) {
	t.Parallel()
	n, seen := newNode(t, "countdown", "countdown"), watchPods(t)
	bind(t, "counting", n.Name, tolerate("first", long), tolerate("second", 0))
	bind(t, "first-witness", n.Name)
	bind(t, "second-witness", n.Name, tolerate("first", long))
	kubectl(t, "taint", "node", n.Name, "first:NoExecute")
	seen.awaitDeletion(t, "first-witness", "it tolerates nothing")
	rig.Contains(t, table(t, "explain", "node", n.Name, "--taint", "second:NoExecute"), "counting - evicted after 60m", "second-witness - evicted at once")

	kubectl(t, "taint", "node", n.Name, "second:NoExecute")
	seen.awaitDeletion(t, "second-witness", "it does not tolerate the second")
	setTaints(t, n.Name, nil)
	rig.Await(t, "its countdown was still running", true, func() bool { return slices.Contains(cancelled(t), "counting") })
	equal(t, "still there", seen.deleted("counting").IsZero(), true)
}

func TestExplainPodAndTheTolerationsThatItOffers(t *testing.T) {
	t.Parallel()
	_, faulty, _ := sick(t, "fit-faulty", "fit", fatal("evictAfter: never"))
	newNode(t, "fit-gpu", "fit", corev1.Taint{Key: "nvidia.com/gpu", Value: "true", Effect: "NoSchedule"})
	newNode(t, "fit-master", "fit", corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"})
	newNode(t, "fit-cordoned", "fit").Edit(func(n *corev1.Node) { n.Spec.Unschedulable = true })
	newNode(t, "fit-old", "fit").Edit(func(n *corev1.Node) { n.Labels["old"] = "yes" })
	newNode(t, "fit-theirs", "theirs")
	faulty.Await(noSchedule)
	apply(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: cart, namespace: shop}}
---
apiVersion: v1
kind: Pod
metadata: {name: cart, namespace: shop}
spec:
  serviceAccountName: cart
  containers: [{name: main, image: none}]
  nodeSelector: {team: fit}
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: old, operator: DoesNotExist}]}]}}}
`)
	out := table(t, "explain", "pod", "cart", "-n", "shop", "-l", "team in (fit,theirs)")
	rig.Contains(t, out, "shop/cart, on no Node", "0 allowed, 0 discouraged, 6 blocked",
		"fit-faulty blocked does not tolerate "+noSchedule, "fit-cordoned blocked does not tolerate node.kubernetes.io/unschedulable:NoSchedule\n",
		"fit-old blocked node affinity wants old DoesNotExist", `fit-theirs blocked nodeSelector wants team=fit, not "theirs"`,
		`- {key: "taintd.io/memory", operator: Exists, effect: NoSchedule} # fit-faulty`)
	equal(t, "with the namespace in the name", table(t, "explain", "pod", "shop/cart", "-l", "team in (fit,theirs)"), out)

	// Each line, pasted as it is printed, gets a pod onto its Node.
	seen, pasted := watchPods(t), 0
	for line := range strings.Lines(out) {
		if _, node, ok := strings.Cut(strings.TrimSpace(line), " # "); ok {
			var tolerations []corev1.Toleration
			rig.Must(t, yaml.UnmarshalStrict([]byte(line), &tolerations))
			rig.Must(t, plane.CreatePod(t.Context(), cluster.NewPod("onto-"+node, node, tolerations...)))
			equal(t, line, seen.placed(t, "onto-"+node), node)
			pasted++
		}
	}
	equal(t, "tolerations offered", pasted, 4)
}
