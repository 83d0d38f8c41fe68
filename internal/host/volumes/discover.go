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

// A Directory is where a Kubernetes distribution keeps some of its data.
type Directory struct {
	// Path is as the host names it.
	Path string
	// Role is what is kept there.
	Role Role
	// UsedBy names the distributions and runtimes that have the directory.
	UsedBy string
}

// Known lists the directories that discovery tries. Those whose loss breaks every
// pod come first.
func Known() []Directory {
	return []Directory{
		{Path: "/var/lib/kubelet", Role: Kubelet, UsedBy: "kubeadm, k3s, RKE2, Talos, Bottlerocket"},
		{Path: "/var/lib/k0s/kubelet", Role: Kubelet, UsedBy: "k0s"},
		{Path: "/var/snap/microk8s/common/var/lib/kubelet", Role: Kubelet, UsedBy: "MicroK8s"},
		{Path: "/var/lib/containerd", Role: Runtime, UsedBy: "containerd, Talos, Bottlerocket"},
		{Path: "/var/lib/containers/storage", Role: Runtime, UsedBy: "CRI-O"},
		{Path: "/var/lib/docker", Role: Runtime, UsedBy: "Docker"},
		{Path: "/var/lib/rancher/k3s/agent/containerd", Role: Runtime, UsedBy: "k3s"},
		{Path: "/var/lib/rancher/rke2/agent/containerd", Role: Runtime, UsedBy: "RKE2"},
		{Path: "/var/lib/k0s/containerd", Role: Runtime, UsedBy: "k0s"},
		{Path: "/var/snap/microk8s/common/var/lib/containerd", Role: Runtime, UsedBy: "MicroK8s"},
		{Path: "/var/log/pods", Role: PodLogs, UsedBy: "all"},
		{Path: "/var/lib/etcd", Role: Etcd, UsedBy: "kubeadm, Talos"},
		{Path: "/var/lib/rancher/k3s/server/db", Role: Etcd, UsedBy: "k3s"},
		{Path: "/var/lib/rancher/rke2/server/db", Role: Etcd, UsedBy: "RKE2"},
		{Path: "/var/lib/k0s/etcd", Role: Etcd, UsedBy: "k0s"},
		{Path: "/var/snap/microk8s/current/var/kubernetes/backend", Role: Etcd, UsedBy: "MicroK8s"},
	}
}

// presence says whether a directory exists, by the last stat that could tell.
type presence int

const (
	neverSeen presence = iota
	absent
	present
)

// A candidate is a watched directory, which discover may or may not report.
type candidate struct {
	Volume
	presence presence
}

// discover picks the directories to report. A filesystem that is dead or hung
// cannot say which of the known directories it has, and it may have none: a
// broken /var/snap does not matter to a host that does not run MicroK8s.
func discover(all []candidate, isFaulty func(path string) bool) []Volume {
	// covered has the IDs of the unresponsive mounts on which some directory is reported.
	covered := map[int]bool{}
	for _, c := range all {
		if !covered[c.Mount.ID] && c.isInUse(isFaulty) && c.isUnresponsive() {
			covered[c.Mount.ID] = true
		}
	}

	reported := make([]Volume, 0, len(all))
	for _, c := range all {
		// One directory is enough to report the fault of a whole filesystem.
		if !covered[c.Mount.ID] && c.isLikelyInUse(all, isFaulty) {
			covered[c.Mount.ID] = true
			reported = append(reported, c.Volume)
			continue
		}
		if c.isInUse(isFaulty) || c.awaitsFirstStat() {
			reported = append(reported, c.Volume)
		}
	}
	return reported
}

// isInUse reports whether it is certain that the host uses the directory.
func (c candidate) isInUse(isFaulty func(path string) bool) bool {
	if c.Configured || c.presence == present {
		return true
	}
	if !c.isUnresponsive() {
		return false
	}
	// The filesystem cannot say. But a mount on the very directory shows that it
	// is used, and so does a fault that is already held against it.
	return c.Mount.Point == c.Path || isFaulty(c.Path)
}

// isLikelyInUse guesses for a directory whose filesystem has never answered.
// Every node has a kubelet, a runtime and pod logs, though not etcd. If no other
// directory can have the same role, it must be this one.
func (c candidate) isLikelyInUse(all []candidate, isFaulty func(path string) bool) bool {
	if c.presence != neverSeen || !c.isUnresponsive() || c.Role == Etcd {
		return false
	}
	for _, other := range all {
		if other.Role != c.Role {
			continue
		}
		if other.isInUse(isFaulty) || other.awaitsFirstStat() {
			return false
		}
	}
	return true
}

// awaitsFirstStat reports whether it is too early to say anything of the directory.
func (c candidate) awaitsFirstStat() bool {
	return c.Stat.Ended == 0 && !c.isUnresponsive()
}
