package chart

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/helm"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

// TestInstalls has its own cluster, with nothing installed at first. Each part builds on the last.
func TestInstalls(t *testing.T) {
	t.Parallel()
	plane := startPlane(t, cluster.Options{})
	_ = t.Run("an upgrade passes dead nodes", func(t *testing.T) { upgradeTheFirstRelease(t, plane) }) &&
		t.Run("Helm takes it over", func(t *testing.T) { takeOver(t, plane) }) &&
		t.Run("the policy follows the prefix", func(t *testing.T) { changeThePrefix(t, plane) })
}

// startPlane starts a cluster with nothing installed, and builds taintd.
func startPlane(t *testing.T, options cluster.Options) *rig.Rig {
	t.Helper()
	plane := rig.StartEmpty(t, options)
	plane.Binary = filepath.Join(plane.Dir, "taintd")
	rig.Must(t, rig.Build(t.Context(), repository, plane.Binary))
	return plane
}

func release(t *testing.T, plane *rig.Rig, args ...string) (output string) {
	t.Helper()
	output, err := helm.Run(t, append([]string{"upgrade", "--install", "taintd", helm.Chart, "--kubeconfig", plane.Kubeconfig}, args...)...)
	rig.Must(t, err)
	return output
}

// Of five nodes, four never run a pod. The one whose agent is ready must still get the new one.
func upgradeTheFirstRelease(t *testing.T, plane *rig.Rig) {
	plane.MustKubectl(t, "apply -f testdata/first-release.yaml")
	for i := range 5 {
		n := cluster.NewNode(fmt.Sprint("node-", i))
		n.Labels[corev1.LabelOSStable] = "linux"
		rig.Must(t, plane.CreateNode(t.Context(), n))
	}
	pods := &corev1.PodList{}
	rig.Await(t, "the pods on the live node", 1, func() int {
		rig.Must(t, plane.Client.Get().Namespace(rig.Namespace).Resource("pods").Param("fieldSelector", "spec.nodeName=node-0").Do(t.Context()).Into(pods))
		return len(pods.Items)
	})
	old := pods.Items[0].Name
	rig.Must(t, plane.Client.Patch(types.StrategicMergePatchType).Namespace(rig.Namespace).Resource("pods").Name(old).SubResource("status").
		Body([]byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)).Do(t.Context()).Error())
	rig.Await(t, "ready agents", "1", func() string {
		return plane.MustKubectl(t, "get daemonset taintd -n taintd -o jsonpath={.status.numberAvailable}")
	})

	_, err := plane.Install(t.Context(), rig.Manifest)
	rig.Must(t, err)
	rig.Await(t, "the old agent is told to go", true, func() bool {
		return plane.MustKubectl(t, "get pod "+old+" -n taintd -o jsonpath={.metadata.deletionTimestamp}") != ""
	})
	if rights := plane.MustKubectl(t, "get clusterrole taintd -o yaml"); strings.Contains(rights, "- events") {
		t.Errorf("a right of the first release has stayed:\n%s", rights)
	}
}

func takeOver(t *testing.T, plane *rig.Rig) {
	const identity = "get daemonset taintd -n taintd -o jsonpath={.metadata.uid},{.metadata.generation}"
	before := plane.MustKubectl(t, identity)
	release(t, plane, "--take-ownership", "--server-side=false")
	if after := plane.MustKubectl(t, identity); after != before {
		t.Errorf("the DaemonSet was %s, and is now %s", before, after)
	}
}

func changeThePrefix(t *testing.T, plane *rig.Rig) {
	const quick = "policy: {clearAfter: 0s}\nchecks: {memory.available: {for: 0s}}\ntaintPrefix: "
	under := func(prefix string) string { return prefix + "memory=LowMemory:NoSchedule" }
	h, n := hosttest.New(t), plane.NewNode(t)
	client, err := kube.NewClient(plane.As(plane.TokenFor(t, n.Name)))
	rig.Must(t, err)
	mayAdd := func(prefix string) func() bool {
		return func() bool {
			return client.Patch(types.MergePatchType).Resource("nodes").Name(n.Name).Param("dryRun", metav1.DryRunAll).
				Body(fmt.Appendf(nil, `{"spec": {"taints": [{"key": "%sgpu", "effect": "NoSchedule"}]}}`, prefix)).Do(t.Context()).Error() == nil
		}
	}

	h.Memory(100<<30, 1<<30)
	a := n.NewAgent(h.Root, quick+"one.example/").Start()
	a.AwaitProblem("must be in this policy")
	release(t, plane, "--set", "taintPrefix=one.example/")
	n.Await(under("one.example/"))

	// The agent misses one change, as on a node that is down.
	a.Kill()
	release(t, plane, "--set", "taintPrefix=two.example/")
	release(t, plane, "--set", "taintPrefix=three.example/health-")
	rig.Await(t, "the new prefix is allowed", true, mayAdd("three.example/health-"))
	if mayAdd("one.example/")() || mayAdd("three.example/")() {
		t.Error("the agent may add a taint that is not under its prefix")
	}
	a.Configure(quick + "three.example/health-")
	a.Start()
	n.Await(under("three.example/health-"))
	n.WantHistory("", under("one.example/"), under("three.example/health-"))
	a.Kill()

	t.Log("In another namespace, the policy holds that namespace's account.")
	_, err = helm.Run(t, "uninstall", "taintd", "--kubeconfig", plane.Kubeconfig)
	rig.Must(t, err)
	release(t, plane, "--set", "namespace.name=health,admissionPolicy.formerTaintPrefixes={three.example/health-}")
	token, err := plane.PodToken(t.Context(), "health", n.Name)
	rig.Must(t, err)
	client, err = kube.NewClient(plane.As(token))
	rig.Must(t, err)
	rig.Await(t, "the policy is in force", true, func() bool { return mayAdd("taintd.io/")() && !mayAdd("three.example/health-")() })
	a.Use(plane.As(token))
	a.Configure(quick + "taintd.io/")
	a.Args = []string{"--namespace", "health"}
	a.Start().Ready()
	n.Await(under("taintd.io/"))
}
