//go:build e2e

package kubelet

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/kubelet"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	kubeletDisk = "/var/lib/kubelet"

	draining = `config={"policy": {"clearAfter": "2s", "evictAfter": "never", "evictControlPlane": true},
		"checks": {"disk.errors": {"remedy": "reboot"}}, "repair": {"drain": {"enabled": true, "after": "0s"}}}`
)

// drainTheNode is a part of TestTheDaemonSet, since a test binary can have only one node.
// The device has the filesystem of etcd, and the pod "successor" runs.
func drainTheNode(t *testing.T, n *kubelet.Node, device, apiServer string) {
	t.Log("The drain is turned on, and one pod has a disruption budget.")
	startPod(t, "guarded", kubelet.IdleImage, corev1.PodRunning)
	plane.MustKubectl(t, "label pod guarded app=guarded")
	plane.MustKubectl(t, "create poddisruptionbudget guard --selector app=guarded --min-available 1")
	apply(t, "--kube-version", "1.34.0", "--set-json", draining, "--set", apiServer)
	agent := awaitAgent(t, kubelet.AgentImage)
	awaitFinding(t, "disk.errors", etcd, "ok Healthy")
	awaitFinding(t, "disk.writable", kubeletDisk, "ok Healthy")

	t.Log("A filesystem fails. The kubelet stops the other pod, and the guarded one runs on.")
	rig.Must(t, os.WriteFile("/sys/fs/ext4/"+filepath.Base(device)+"/trigger_fs_error", []byte("test"), 0))
	awaitDrain(t, "draining DrainBlocked default/guarded:DisruptionBudget")
	rig.Await(t, "the pod", cluster.Gone, func() string {
		place, err := plane.Placement(t.Context(), "successor")
		rig.Must(t, err)
		return place
	})
	if got := plane.MustKubectl(t, "get pod guarded -o jsonpath={.status.phase},{.metadata.deletionTimestamp}"); got != "Running," {
		t.Fatalf("the guarded pod is %s", got)
	}

	t.Log("The kubelet's own disk turns read-only, so it cannot finish the guarded pod. The drain still ends.")
	rig.Await(t, "the remount", nil, func() error { return syscall.Mount("", kubeletDisk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "") })
	awaitFinding(t, "disk.writable", kubeletDisk, "fatal ReadOnly")
	plane.MustKubectl(t, "delete poddisruptionbudget guard")
	rig.Await(t, "the eviction", true, func() bool {
		return plane.MustKubectl(t, "get pod guarded -o jsonpath={.metadata.deletionTimestamp}") != ""
	})
	awaitDrain(t, "draining Drained")
	// kubectl would fail if the pod had gone.
	t.Log("The pod is still there, and its phase is", plane.MustKubectl(t, "get pod guarded -o jsonpath={.status.phase}"))
	if now := awaitAgent(t, kubelet.AgentImage); now != agent {
		t.Errorf("the agent was %s, and is now %s", agent, now)
	}
	if taints := rig.Taints(n.Get()); strings.Contains(taints, "NoExecute") {
		t.Errorf("only the drain was to evict, and the taints are %s", taints)
	}
	rig.Must(t, syscall.Mount("", kubeletDisk, "", syscall.MS_REMOUNT, ""))
}

func awaitDrain(t *testing.T, want string) {
	t.Helper()
	rig.Await(t, "the repair", want, func() string {
		repair := status(t).Repair
		words := []string{string(repair.Stage), string(repair.Reason)}
		if repair.Drain != nil {
			for _, p := range repair.Drain.Pods {
				words = append(words, p.Name+":"+p.Reason)
			}
		}
		return strings.Join(words, " ")
	})
}
