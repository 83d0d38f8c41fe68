package volumes

// Role is what Kubernetes keeps in a directory.
type Role string

// The roles. A directory that is only in the configuration has none.
const (
	Kubelet Role = "kubelet"
	Runtime Role = "runtime"
	PodLogs Role = "pod logs"
	Etcd    Role = "etcd"
)

// A Directory is a place where a distribution keeps its data.
type Directory struct {
	Path string
	Role Role
	// UsedBy names the layouts that have it.
	UsedBy string
}

// Known lists the directories that discovery looks for, those whose loss
// breaks every pod first.
func Known() []Directory {
	return []Directory{
		{"/var/lib/kubelet", Kubelet, "kubeadm, k3s, RKE2, Talos, Bottlerocket"},
		{"/var/lib/k0s/kubelet", Kubelet, "k0s"},
		{"/var/snap/microk8s/common/var/lib/kubelet", Kubelet, "MicroK8s"},
		{"/var/lib/containerd", Runtime, "containerd, Talos, Bottlerocket"},
		{"/var/lib/containers/storage", Runtime, "CRI-O"},
		{"/var/lib/docker", Runtime, "Docker"},
		{"/var/lib/rancher/k3s/agent/containerd", Runtime, "k3s"},
		{"/var/lib/rancher/rke2/agent/containerd", Runtime, "RKE2"},
		{"/var/lib/k0s/containerd", Runtime, "k0s"},
		{"/var/snap/microk8s/common/var/lib/containerd", Runtime, "MicroK8s"},
		{"/var/log/pods", PodLogs, "all"},
		{"/var/lib/etcd", Etcd, "kubeadm, Talos"},
		{"/var/lib/rancher/k3s/server/db", Etcd, "k3s"},
		{"/var/lib/rancher/rke2/server/db", Etcd, "RKE2"},
		{"/var/lib/k0s/etcd", Etcd, "k0s"},
		{"/var/snap/microk8s/current/var/kubernetes/backend", Etcd, "MicroK8s"},
	}
}
