package operator

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/cli/audit"
	"github.com/taintd/taintd/internal/cli/episodes"
	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

// large starts an API server with no controllers, and fills it. Every Node has
// a pod, and every tenth has no agent. Every hundredth has a taint and its slot.
func large(t testing.TB, nodes, images int) *rig.Rig {
	t.Helper()
	r := rig.StartEmpty(t, cluster.Options{APIOnly: true})
	r.MustKubectl(t, "create serviceaccount default")

	const workers = 32
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := w; i < nodes && !t.Failed(); i += workers {
				equal(t, "filling the cluster", populate(t, r.Cluster, i, images), nil)
			}
		})
	}
	rig.Must(t, bounded.Call(bounded.WorkTimeout, wg.Wait))
	return r
}

func populate(t testing.TB, c *cluster.Cluster, i, images int) error {
	n, tracks := cluster.NewNode(fmt.Sprintf("node-%04d", i)), ""
	n.Labels["team"] = fmt.Sprint("team-", i%2)
	for j := range images {
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("app.images.invalid/app-%d@sha256:%064d", j, i), fmt.Sprintf("app.images.invalid/app-%d:1", j)}})
	}
	if i%100 == 0 {
		n.Spec.Taints = []corev1.Taint{{Key: "taintd.io/memory", Value: "LowMemory", Effect: "NoSchedule"}}
		tracks = `{"check":"memory.available","held":"critical","reason":"LowMemory"}`
		slot, err := json.Marshal(budget.NewLease(budget.NoSchedule, "", i, n.Name, "1"))
		if err == nil {
			err = c.Client.Post().AbsPath("/apis/coordination.k8s.io/v1/namespaces/default/leases").Body(slot).Do(t.Context()).Error()
		}
		if err != nil {
			return err
		}
	}
	if i%10 != 9 {
		n.Annotations = map[string]string{"taintd.io/state": `{"version":1,"outlook":{"prefix":"taintd.io/","budget":{"noSchedule":"33%","noExecute":"10%"}},"tracks":[` + tracks + `]}`}
	}
	if i%10 == 0 {
		stored, err := os.ReadFile("../../internal/history/testdata/history-v1.json")
		if err != nil {
			return err
		}
		n.Annotations["taintd.io/history"] = string(stored)
	}
	// With no controller, a Node keeps the not-ready taint that admission gives it.
	pod := cluster.NewPod(n.Name, n.Name, corev1.Toleration{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists})
	pod.Spec.NodeName = n.Name
	if err := c.CreateNode(t.Context(), n); err != nil {
		return err
	}
	return c.CreatePod(t.Context(), pod)
}

// checkLarge wants complete answers, in pages, and tables that a person can read.
func checkLarge(t testing.TB, r *rig.Rig, nodes int) {
	t.Helper()
	proxy, through := proxied(t, r)
	s := ask[status.Report](t, "status", through)
	equal(t, "the counts", s.Counts, status.Counts{Nodes: nodes, Tainted: nodes / 100, NoAgent: nodes / 10})
	equal(t, "slots used, and the limit", fmt.Sprint(s.Budget[0].Used, *s.Budget[0].Limit), fmt.Sprint(nodes/100, nodes*33/100))
	equal(t, "the requests", fmt.Sprint(proxy.Requests()), fmt.Sprint(append(slices.Repeat([]string{"LIST nodes"}, (nodes+499)/500), "LIST pods", "LIST leases")))

	past := ask[episodes.Report](t, "history", through)
	equal(t, "the counts of history", past.Counts, episodes.Counts{Nodes: nodes, WithEpisodes: nodes / 10, Episodes: 3 * nodes / 10})
	rig.Contains(t, succeed(t, "history", "-l", "team=team-0", through).out, fmt.Sprint(nodes/10-20, " more are left out"))

	rules := map[audit.Rule]int{}
	for _, f := range ask[audit.Report](t, "audit", through).Findings {
		rules[f.Rule]++
	}
	equal(t, "the findings", fmt.Sprint(rules), fmt.Sprint(map[audit.Rule]int{audit.NoAgent: nodes / 10, audit.NothingFits: nodes / 100}))
	equal(t, "lines of the audit", strings.Count(succeed(t, "audit", through).out, "\n"), 5)
	rig.Contains(t, succeed(t, "explain", "node", "--all", "--taint", "k:NoExecute", through).out, fmt.Sprintf("Node:     node-%04d\n", nodes-1))
}

func TestALargeClusterIsReadInPages(t *testing.T) {
	t.Parallel()
	const nodes = 1100
	r := large(t, nodes, 0)
	checkLarge(t, r, nodes)

	to := kubeconfig(t, r.Admin)
	succeed(t, "pause", "--all", to)
	rig.Contains(t, succeed(t, "status", to).out, "1100 paused", "node-0002 and 1097 more")
	succeed(t, "resume", "-l", "team=team-1", to)
	equal(t, "still paused", ask[status.Report](t, "status", to).Counts.Paused, nodes/2)
}

// BenchmarkFiveThousandNodes gives each Node the 50 images that a kubelet reports at most.
func BenchmarkFiveThousandNodes(b *testing.B) {
	const nodes = 5000
	r := large(b, nodes, 50)
	checkLarge(b, r, nodes)
	to := kubeconfig(b, r.Admin)
	for _, call := range []string{"status", "history", "audit", "explain pod node-0001", "pause --all", "cleanup"} {
		began := time.Now()
		usage := succeed(b, append(strings.Fields(call), to)...).usage
		b.Logf("%-22s %5.1f s, of which %4.1f s of its own CPU; at most %d MiB", call, time.Since(began).Seconds(),
			time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds(), usage.Maxrss>>10)
	}
}
