package volumes

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

type watching struct {
	*Watcher
	t    *testing.T
	news chan struct{}
}

func start(t *testing.T, h *hosttest.Host, config Config) watching {
	news := make(chan struct{}, 1)
	w := watching{NewWatcher(h.Root, "test"), t, news}
	w.OnChange(func() { change.Signal(news) })
	w.Watch(t.Context(), config)
	return w
}

// await returns the volumes once all have had a stat, and satisfy done.
func (w watching) await(done func(Volume) bool) []Volume {
	w.t.Helper()
	for deadline := time.After(time.Minute); ; {
		all := w.Volumes(func(string) bool { return false })
		if !slices.ContainsFunc(all, func(v Volume) bool { return v.Stat.Ended == 0 || !done(v) }) {
			return all
		}
		select {
		case <-w.news:
		case <-time.After(100 * time.Millisecond): // a call that went as the last did is no news
		case <-deadline:
			w.t.Fatalf("still %+v", all)
		}
	}
}

func always(Volume) bool { return true }

func TestDiscovery(t *testing.T) {
	for name, want := range map[string]string{
		"kubeadm, Talos, Bottlerocket": "kubelet=/var/lib/kubelet runtime=/var/lib/containerd pod logs=/var/log/pods etcd=/var/lib/etcd",
		"CRI-O":                        "kubelet=/var/lib/kubelet runtime=/var/lib/containers/storage",
		"Docker":                       "kubelet=/var/lib/kubelet runtime=/var/lib/docker",
		"k3s":                          "kubelet=/var/lib/kubelet runtime=/var/lib/rancher/k3s/agent/containerd etcd=/var/lib/rancher/k3s/server/db",
		"RKE2":                         "kubelet=/var/lib/kubelet runtime=/var/lib/rancher/rke2/agent/containerd etcd=/var/lib/rancher/rke2/server/db",
		"k0s":                          "kubelet=/var/lib/k0s/kubelet runtime=/var/lib/k0s/containerd etcd=/var/lib/k0s/etcd",
		"MicroK8s":                     "kubelet=/var/snap/microk8s/common/var/lib/kubelet runtime=/var/snap/microk8s/common/var/lib/containerd",
		"no Kubernetes":                "",
	} {
		t.Run(name, func(t *testing.T) {
			h := hosttest.New(t)
			for part := range strings.FieldsSeq(want) {
				if _, dir, ok := strings.Cut(part, "="); ok {
					h.Mkdir(dir)
				}
			}
			var got []string
			for _, v := range start(t, h, Config{Discover: true}).await(always) {
				got = append(got, string(v.Role)+"="+v.Path)
			}
			if strings.Join(got, " ") != want {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestWhoSpeaksForADeadFilesystem(t *testing.T) {
	const kubeadm = "/var/lib/kubelet /var/lib/containerd /var/log/pods"
	for name, c := range map[string]struct {
		// The filesystem at dead answers EIO. Elsewhere, healthy are there.
		dead, healthy, faulty, want string
		before                      presence
	}{
		"another layout's":              {dead: "/var/snap", healthy: kubeadm, want: kubeadm},
		"one that was seen to be empty": {dead: "/var/snap", before: absent},
		"all of /var":                   {dead: "/var", want: "/var/lib/kubelet"},
		"the only runtime's":            {dead: "/var/lib/rancher", healthy: "/var/lib/kubelet", want: "/var/lib/kubelet /var/lib/rancher/k3s/agent/containerd"},
		"one mounted on the directory":  {dead: "/var/lib/containerd", healthy: "/var/lib/docker", want: "/var/lib/containerd /var/lib/docker"},
		"one faulty before a restart":   {dead: "/var/lib/k0s", healthy: "/var/lib/kubelet", faulty: "/var/lib/k0s/etcd", want: "/var/lib/kubelet /var/lib/k0s/etcd"},
	} {
		var all []candidate
		for _, dir := range Known() {
			next := candidate{Volume{Path: dir.Path, Role: dir.Role, Stat: Call{Ended: 1, Err: syscall.ENOENT}}, absent}
			if strings.HasPrefix(dir.Path, c.dead) {
				next.Stat.Err, next.Mount.ID, next.Mount.Point, next.presence = syscall.EIO, 1, c.dead, c.before
			} else if slices.Contains(strings.Fields(c.healthy), dir.Path) {
				next.Stat.Err, next.presence = nil, present
			}
			all = append(all, next)
		}
		var got []string
		for _, v := range discover(all, func(path string) bool { return path == c.faulty }) {
			got = append(got, v.Path)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSymlinksResolveAsOnTheHost(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Symlink("data", "/var/log/pods")
	h.Symlink("out", "../../../../../../var/lib/containerd")
	all := start(t, h, Config{Paths: []string{"/data", "/out", "/missing"}}).await(always)
	if all[0].Mount.Source != "/dev/md127" || all[1].Mount.Type != "xfs" || all[1].Missing() || !all[2].Missing() {
		t.Errorf("got %+v", all)
	}
}

func TestFollowsMountsAndRequests(t *testing.T) {
	h := hosttest.New(t).Server()
	w := start(t, h, Config{Paths: []string{"/var/log/pods"}, Write: true})
	first := w.await(func(v Volume) bool { return v.Write.Ended != 0 })[0]

	w.MeasureDevice("sdk")
	w.mu.Lock()
	due := w.watched[0].statRequested
	w.mu.Unlock()
	if due {
		t.Error("a line about another device asks for a stat")
	}
	w.MeasureDevice("sdb")
	w.await(func(v Volume) bool { return v.Stat.Ended > first.Stat.Ended })

	h.Mount("/var/log/pods", "8:160", "ext4", "/dev/sdk", "rw", "rw")
	w.await(func(v Volume) bool { return slices.Equal(v.Stack.Top, []string{"sdk"}) && v.Write.Ended != 0 })
}

func TestAFloodOfRequestsIsBoundedAndItsLastIsAnswered(t *testing.T) {
	w := start(t, hosttest.New(t).Server(), Config{Paths: []string{"/var/log/pods"}, Write: true})
	w.await(func(v Volume) bool { return v.Write.Ended != 0 })
	began, stats := time.Now(), map[time.Duration]bool{}
	for range 500 {
		w.MeasureDevice("sdb")
		time.Sleep(2 * time.Millisecond) // This sets the rate of the flood, and waits for nothing.
		stats[w.await(always)[0].Stat.Ended] = true
	}
	if took := time.Since(began); len(stats) > requestBurst+int(took/requestInterval+took/statInterval)+4 {
		t.Errorf("%d stats in %s", len(stats), took)
	}
	last := boot.Now()
	w.MeasureDevice("sdb")
	w.await(func(v Volume) bool { return v.Stat.Ended > last })
}

func TestCapturedMountsAreReadAgainOnlyWhenTheyChange(t *testing.T) {
	h := hosttest.New(t).Server()
	file, long := h.Path("proc/1/mountinfo"), time.Now().Add(-time.Hour)
	if err := os.Chtimes(file, long, long); err != nil {
		t.Fatal(err)
	}
	l, dir := newLocator(h.Root), h.Path("/var/log/pods")
	defer l.close()
	source := func() string { return l.locate([]fsIdentity{{dir: dir}}, false)[dir].mount.Source }
	if got := source(); got != "/dev/md127" || l.hostFile.PollForChange() {
		t.Errorf("got %s, or the file is to be read again", got)
	}
	h.Mount("/var/log/pods", "8:160", "ext4", "/dev/sdk", "rw", "rw")
	if got := source(); got != "/dev/sdk" {
		t.Errorf("got %s", got)
	}
}

func TestRequestsAreAnsweredBetweenRoundsUntilTheBurstIsSpent(t *testing.T) {
	w := NewWatcher(hosttest.New(t).Root, "test")
	p := newWatchedDir(w, "/missing", "")
	w.watched = []*watchedDir{p}
	never := periodic{next: time.Now().Add(time.Hour)}
	began, answered := time.Now(), 0
	for range 3 * requestBurst {
		w.mu.Lock()
		p.stat, p.statRequested = callTracker{}, true
		w.mu.Unlock()
		wait := w.runRound(t.Context(), &schedule{never, never, never, never})
		w.mu.Lock()
		if !p.statRequested {
			answered++
		} else if wait > requestInterval {
			t.Errorf("a request waits for %s", wait)
		}
		w.mu.Unlock()
	}
	if answered < requestBurst || answered > requestBurst+1+int(time.Since(began)/requestInterval) {
		t.Errorf("%d requests were answered at once", answered)
	}
}
