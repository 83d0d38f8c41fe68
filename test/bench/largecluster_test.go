//go:build bench

package bench

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	// nodesPerFault makes one Node in fifty sick.
	nodesPerFault = 50
	// imagesPerNode is the most that a kubelet reports by default.
	imagesPerNode = 50
)

// fillCluster stores Nodes as a cluster in use has them. Each has its agent's pod, state and history.
func fillCluster(t *testing.T, plane *rig.Rig, size int) {
	healthy, sick := recordAgent(t, plane)
	history, err := os.ReadFile("../../internal/history/testdata/history-v1.json")
	rig.Must(t, err)
	daemonSet, err := kube.Decode[struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}](plane.Client.Get().AbsPath("/apis/apps/v1/namespaces", rig.Namespace, "daemonsets/taintd").Do(t.Context()))
	rig.Must(t, err)

	forEach(t, size, func(i int) {
		isSick := i%nodesPerFault == 0
		written := healthy
		if isSick {
			written = sick
		}
		n := usedNode(i)
		n.Spec.Taints = written.Spec.Taints
		n.Status.Conditions = slices.Concat(n.Status.Conditions, written.Status.Conditions)
		maps.Copy(n.Annotations, written.Annotations)
		// Each Node has had a GPU of its own fail.
		n.Annotations[nodestate.HistoryAnnotation] = strings.ReplaceAll(string(history), "000000000001", fmt.Sprintf("%012d", i))
		stored := &corev1.Node{}
		rig.Must(t, plane.Client.Post().Resource("nodes").Body(n).Do(t.Context()).Into(stored))

		addAgentPod(t, plane, daemonSet.Spec.Template, n.Name)
		if isSick {
			slot, err := json.Marshal(budget.NewLease(budget.NoSchedule, "", i, n.Name, stored.UID))
			rig.Must(t, err)
			rig.Must(t, plane.Client.Post().AbsPath(fleet.Leases).Body(slot).Do(t.Context()).Error())
		}
	})
}

// recordAgent returns a Node as the real agent leaves it, before a fault and after. It then deletes the Node.
func recordAgent(t *testing.T, plane *rig.Rig) (healthy, sick *corev1.Node) {
	const name = "model"
	register(t, plane, name)
	h := newHost(t, layout{GPUs: true, Pipe: true})
	a := h.startAgent(plane, name, everythingOn)
	record := func(conditionStatus corev1.ConditionStatus) (n *corev1.Node) {
		rig.Await(t, "GPUUnhealthy is "+string(conditionStatus), true, func() bool {
			var err error
			n, err = plane.Node(t.Context(), name)
			rig.Must(t, err)
			return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == "GPUUnhealthy" && c.Status == conditionStatus
			})
		})
		return n
	}
	healthy = record(corev1.ConditionFalse)
	rig.Must(t, h.log(fatalXid))
	sick = record(corev1.ConditionTrue)
	a.Kill()
	rig.Must(t, plane.Client.Delete().Resource("nodes").Name(name).Do(t.Context()).Error())
	rig.Must(t, plane.Client.Delete().AbsPath(fleet.Leases).Do(t.Context()).Error())
	return healthy, sick
}

// usedNode has what a kubelet and a cloud's controllers write, but for the condition Ready.
func usedNode(i int) *corev1.Node {
	name := fmt.Sprintf("node-%04d", i)
	n := cluster.NewNode(name)
	n.Labels = map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelInstanceTypeStable: "gpu-8x", corev1.LabelTopologyRegion: "north", corev1.LabelTopologyZone: fmt.Sprint("north-", i%3),
	}
	for j := range 20 {
		n.Labels[fmt.Sprint("features.invalid/cpu-feature-", j)] = "true"
	}
	n.Annotations = map[string]string{
		"node.alpha.kubernetes.io/ttl":                           "60",
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
		"csi.volume.kubernetes.io/nodeid":                        `{"disks.invalid":"` + name + `"}`,
	}
	n.Spec.ProviderID = "cloud://machines.invalid/" + name
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeInternalDNS, Address: name + ".nodes.invalid"}}
	n.Status.NodeInfo = corev1.NodeSystemInfo{
		MachineID: digest(name)[:32], SystemUUID: digest(name)[32:], KernelVersion: "6.12.0", OSImage: "Debian GNU/Linux 13 (trixie)",
		ContainerRuntimeVersion: "containerd://2.1.0", KubeletVersion: "v1.34.0", OperatingSystem: "linux", Architecture: "amd64",
	}
	n.Status.Conditions = nil
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable} {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			Reason: "KubeletHasNo" + string(kind), Message: "kubelet has no " + string(kind),
		})
	}
	for j := range imagesPerNode {
		image := fmt.Sprint("images.invalid/team/application-", (i+j)%500)
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{image + "@sha256:" + digest(image), image + ":1.2.3"}, SizeBytes: 1 << 28})
	}
	return n
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// addAgentPod stores a running pod of the DaemonSet.
func addAgentPod(t *testing.T, plane *rig.Rig, template corev1.PodTemplateSpec, node string) {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = "taintd-" + node
	pod.Spec.NodeName = node
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "taintd", UID: "1", Controller: new(true)}}
	stored := &corev1.Pod{}
	rig.Must(t, plane.Client.Post().Namespace(rig.Namespace).Resource("pods").Body(pod).Do(t.Context()).Into(stored))

	stored.Status.Phase = corev1.PodRunning
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		stored.Status.Conditions = append(stored.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
	}
	container := stored.Spec.Containers[0]
	stored.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: container.Name, Image: container.Image, ContainerID: "containerd://" + digest(node), Ready: true, Started: new(true),
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
	}}
	rig.Must(t, plane.Client.Put().Namespace(rig.Namespace).Resource("pods").Name(stored.Name).SubResource("status").Body(stored).Do(t.Context()).Error())
}
