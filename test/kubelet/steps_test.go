//go:build e2e

package kubelet

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/helm"
	"github.com/taintd/taintd/internal/testing/kubelet"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

func run(t *testing.T, args ...string) string {
	t.Helper()
	// Cleanups call this too, when the test's context has ended.
	ctx := context.WithoutCancel(t.Context())
	out, err := bounded.CombinedOutput(loopback.Command(ctx, args[0], args[1:]...))
	if err != nil {
		t.Fatalf("%v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// attach returns a loop device with ext4, which detaches itself when the node is gone.
func attach(t *testing.T) string {
	t.Helper()
	const image = "/run/etcd.img"
	run(t, "mkfs.ext4", "-q", image, "256M")
	device := run(t, "losetup", "--find", "--show", image)
	_, err := syscall.Open(device, syscall.O_RDONLY|syscall.O_CLOEXEC, 0) // held until this process ends
	run(t, "losetup", "--detach", device)
	rig.Must(t, err)
	return device
}

// apply changes the install to what the chart gives for some values.
func apply(t *testing.T, values ...string) {
	t.Helper()
	manifest, err := helm.Run(t, append([]string{"template", "taintd", helm.Chart}, values...)...)
	rig.Must(t, err)
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	rig.Must(t, os.WriteFile(path, []byte(manifest), 0o600))
	_, err = plane.Install(t.Context(), path)
	rig.Must(t, err)
}

// awaitAgent waits for the only pod to be ready with an image, and returns its container's ID.
func awaitAgent(t *testing.T, image string) (container string) {
	t.Helper()
	rig.Await(t, "the agent's pod", image, func() string {
		pods := &corev1.PodList{}
		rig.Must(t, plane.Client.Get().Namespace(rig.Namespace).Resource("pods").Do(t.Context()).Into(pods))
		if len(pods.Items) != 1 {
			return "not one pod"
		}
		pod := pods.Items[0]
		if all := pod.Status.ContainerStatuses; len(all) != 1 || !all[0].Ready || all[0].RestartCount > 0 || pod.DeletionTimestamp != nil {
			return pod.Status.String()
		}
		container = pod.Status.ContainerStatuses[0].ContainerID
		return pod.Spec.Containers[0].Image
	})
	return container
}

func startPod(t *testing.T, name, image string, want corev1.PodPhase, command ...string) {
	t.Helper()
	pod := cluster.NewPod(name, "", corev1.Toleration{Key: controlPlane, Operator: corev1.TolerationOpExists})
	pod.Spec.NodeName, pod.Spec.NodeSelector, pod.Spec.HostNetwork = cluster.KubeletNode, nil, true
	pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Command, pod.Spec.RestartPolicy = image, command, corev1.RestartPolicyNever
	// With a grace period, the pod goes only when the kubelet has stopped it.
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	rig.Must(t, plane.CreatePod(t.Context(), pod))
	rig.Await(t, "the pod "+name, want, func() corev1.PodPhase {
		rig.Must(t, plane.Client.Get().Namespace("default").Resource("pods").Name(name).Do(t.Context()).Into(pod))
		return pod.Status.Phase
	})
}

func tainted(n *kubelet.Node, key string) bool {
	return slices.ContainsFunc(n.Get().Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// diskTaints leaves out the rest, since the node's memory and kernel log are those of a shared machine.
func diskTaints(all string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(all), func(taint string) bool { return !strings.HasPrefix(taint, "taintd.io/disk") }), " ")
}

func wantHistory(t *testing.T, n *kubelet.Node, want ...string) {
	t.Helper()
	var got []string
	for _, change := range n.History() {
		got = append(got, diskTaints(change.Taints))
	}
	got = slices.Compact(got)
	// disk.writable sees an abort too, and may report it a moment before disk.errors does.
	if len(got) > 1 && got[1] == "taintd.io/disk=ReadOnly:NoSchedule" {
		got = slices.Delete(got, 1, 2)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the disk's taints were %q, want %q", got, want)
	}
}

func get(t *testing.T, address string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), bounded.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	rig.Must(t, err)
	request.Close = true
	response, err := new(http.Transport).RoundTrip(request) // not through the environment's proxy
	rig.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return string(body)
}

func status(t *testing.T) (s report.Status) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(get(t, agentURL+"/status")), &s))
	return s
}

func awaitFinding(t *testing.T, check, subject, want string) {
	t.Helper()
	rig.Await(t, check+" "+subject, want, func() string {
		all := status(t).Findings
		if i := slices.IndexFunc(all, func(f probes.Finding) bool { return f.Check == check && f.Subject == subject }); i >= 0 {
			return all[i].Status.String() + " " + all[i].Reason
		}
		return "no finding"
	})
}
