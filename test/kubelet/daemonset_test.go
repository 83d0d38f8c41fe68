//go:build e2e

// Package kubelet runs the image from the Dockerfile, under the shipped manifest, on a real kubelet.
package kubelet

import (
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/kubelet"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

var plane rig.Rig

func TestMain(m *testing.M) { os.Exit(kubelet.Main(m, &plane)) }

const (
	controlPlane = "node-role.kubernetes.io/control-plane"
	agentURL     = "http://" + kubelet.IP + ":20258"
	etcd         = "/var/lib/etcd"

	noSchedule = "taintd.io/disk=FilesystemCorrupt:NoSchedule"
	both       = "taintd.io/disk=FilesystemCorrupt:NoExecute " + noSchedule

	evicting = `config={"policy": {"clearAfter": "2s", "evictAfter": "3s", "evictControlPlane": true}, "checks": {"disk.errors": {"evict": true}}}`
)

func TestTheDaemonSet(t *testing.T) {
	n := kubelet.Start(t, &plane, kubelet.Options{Taints: []corev1.Taint{
		{Key: controlPlane, Effect: corev1.TaintEffectNoSchedule}, {Key: "taintd.io/unverified", Effect: corev1.TaintEffectNoSchedule},
	}})
	n.Edit(func(n *corev1.Node) { n.Labels[controlPlane] = "" })
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.Logs(rig.Namespace))
		}
	})

	t.Log("The manifest, as it is shipped, starts on a control-plane node that is not ready.")
	first := awaitAgent(t, kubelet.AgentImage)
	rig.Await(t, "the startup gate", false, func() bool { return tainted(n, "taintd.io/unverified") })
	if !tainted(n, controlPlane) || !tainted(n, corev1.TaintNodeNotReady) || n.Condition(corev1.NodeReady).Status != corev1.ConditionFalse {
		t.Fatalf("the Node is %+v", n.Get())
	}
	pod := plane.MustKubectl(t, "get pods -n taintd -o jsonpath={.items[0].metadata.name}")
	rig.Contains(t, plane.MustKubectl(t, "get --raw /api/v1/namespaces/taintd/pods/"+pod+":20258/proxy/metrics"), kubelet.Version)
	awaitFinding(t, "disk.writable", "/var/lib/kubelet", "ok Healthy")
	for _, f := range status(t).Findings {
		// Virtual disks may have no SMART data. And the PID 1 of this node stays in the machine's
		// network, which is not the node's. The VM suite shows that a pod sees a real host's connections.
		isLimitOfTheRig := f.Check == "disk.smart" || (f.Subject == "conntrack" && f.Reason == "OtherNamespace")
		if f.Status == probes.Unknown && !isLimitOfTheRig {
			t.Errorf("the pod cannot see all of the host: %+v", f)
		}
	}
	if other, err := new(net.Dialer).DialContext(t.Context(), "tcp", "127.0.0.1:20258"); err == nil {
		_ = other.Close()
		t.Error("the agent listens on more than the node's address")
	}

	t.Log("A disk is mounted, pods start, and the ConfigMap is edited.")
	device := attach(t)
	run(t, "mount", "-o", "errors=remount-ro", device, etcd)
	apply(t, "--set-json", evicting)
	n.BecomeReady()
	startPod(t, "smartctl", kubelet.AgentImage, corev1.PodSucceeded, "smartctl", "--version")
	startPod(t, "victim", kubelet.IdleImage, corev1.PodRunning)
	awaitFinding(t, "disk.errors", etcd, "ok Healthy")
	rig.Await(t, "the reload", true, func() bool {
		return strings.Contains(get(t, agentURL+"/metrics"), `taintd_config_reloads_total{result="success"} 1`)
	})
	logUsage(t)

	t.Log("The filesystem fails: the running pod is evicted, and the agent stays.")
	rig.Must(t, os.WriteFile("/sys/fs/ext4/"+filepath.Base(device)+"/trigger_fs_error", []byte("test"), 0))
	rig.Await(t, "the taints", both, func() string { return diskTaints(rig.Taints(n.Get())) })
	rig.Await(t, "the pod", cluster.Gone, func() string {
		place, err := plane.Placement(t.Context(), "victim")
		rig.Must(t, err)
		return place
	})
	if now := awaitAgent(t, kubelet.AgentImage); now != first {
		t.Errorf("the agent was %s, and is now %s", first, now)
	}

	t.Log("An upgrade in mid-fault, to a pod that has only the API server's own address.")
	sick := n.Condition("DiskUnhealthy")
	server, err := url.Parse(plane.Admin.Host)
	rig.Must(t, err)
	n.StopService()
	apply(t, "--set-json", evicting, "--set", "image.tag=next,apiServer.host="+server.Hostname()+",apiServer.port="+server.Port())
	awaitAgent(t, kubelet.NextImage)
	awaitFinding(t, "disk.writable", etcd, "critical ReadOnly")
	if now := n.Condition("DiskUnhealthy"); now.Status != corev1.ConditionTrue || !now.LastTransitionTime.Equal(&sick.LastTransitionTime) {
		t.Errorf("the condition was %+v, and is now %+v", sick, now)
	}
	wantHistory(t, n, "", noSchedule, both)

	t.Log("A repair clears it.")
	rig.Await(t, "unmount", nil, func() error { return syscall.Unmount(etcd, 0) })
	rig.Await(t, "a clean check, once no pod holds the filesystem", nil, func() error { return bounded.Run(exec.Command("e2fsck", "-fy", device)) })
	run(t, "mount", device, etcd)
	rig.Await(t, "the taints", "", func() string { return diskTaints(rig.Taints(n.Get())) })
	startPod(t, "successor", kubelet.IdleImage, corev1.PodRunning)

	apiServer := "apiServer.host=" + server.Hostname() + ",apiServer.port=" + server.Port()
	runAPlugin(t, apiServer)
	drainTheNode(t, n, device, apiServer)

	t.Log("With TLS on, the kubelet's probes still pass.")
	web := filepath.Join(t.TempDir(), "web.yaml")
	rig.Must(t, os.WriteFile(web, []byte("tls_server_config: {cert_file: apiserver.crt, key_file: apiserver.key}"), 0o600))
	plane.MustKubectl(t, "create secret generic web -n taintd --from-file "+web+" --from-file "+filepath.Dir(plane.Admin.CAFile))
	apply(t, "--set", "metrics.webConfigSecret=web,metrics.tls=true,apiServer.host="+server.Hostname()+",apiServer.port="+server.Port())
	awaitAgent(t, kubelet.AgentImage)
	rig.Contains(t, get(t, agentURL+"/status"), "HTTPS server")

	t.Log("An uninstall leaves nothing on the Node.")
	plane.MustKubectl(t, "delete --wait=false -f ../../deploy/daemonset.yaml")
	plane.MustKubectl(t, "--namespace taintd wait --for=delete pods --all --timeout=90s")
	run(t, plane.Binary, "cleanup", "--kubeconfig", plane.Kubeconfig)
	if left := n.Get(); left.Annotations["taintd.io/state"] != "" || n.Condition("DiskUnhealthy").Status != "" {
		t.Errorf("the Node is %+v", left)
	}
}
