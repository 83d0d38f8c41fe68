package operator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/taintd/taintd/internal/cli/explain"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	mixNodes, mixesPerNode = 40, 8
	// No test is about speed, so a time is told by a lower bound alone: a pod
	// with a brief time goes, and one with a long time is still counting down.
	brief, long = 5, 3600
)

// A mix is one pod's tolerations, and the taints of its Node.
type mix struct {
	name, node  string
	taints      []corev1.Taint
	tolerations []corev1.Toleration
}

// orderMatters reports whether tolerations that disagree on the time match the same taint.
func (m mix) orderMatters() bool {
	backward := slices.Clone(m.tolerations)
	slices.Reverse(backward)
	return fmt.Sprint(explain.Evicts(m.tolerations, m.taints)) != fmt.Sprint(explain.Evicts(backward, m.taints))
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomTaint(r *rand.Rand) corev1.Taint {
	return corev1.Taint{
		Key: pick(r, "dedicated", "nvidia.com/gpu", "taintd.io/disk"), Value: pick(r, "", "a", "b"),
		Effect: pick[corev1.TaintEffect](r, "NoExecute", "NoExecute", "NoSchedule", "PreferNoSchedule"),
	}
}

// randomToleration mostly starts from a taint that is there, or few would match.
func randomToleration(r *rand.Rand, taints []corev1.Taint, short int64) corev1.Toleration {
	like := pick(r, pick(r, taints...), pick(r, taints...), pick(r, taints...), randomTaint(r))
	t := corev1.Toleration{Key: like.Key, Operator: corev1.TolerationOpExists, Effect: pick(r, like.Effect, like.Effect, "")}
	switch r.IntN(4) {
	case 0:
		t.Key = ""
	case 1, 2:
		t.Operator, t.Value = pick(r, corev1.TolerationOpEqual, ""), pick(r, like.Value, like.Value, like.Value, "b")
	}
	if t.Effect == corev1.TaintEffectNoExecute {
		t.TolerationSeconds = pick(r, nil, &short, new(int64(long)))
	}
	return t
}

func randomMixes(r *rand.Rand) (mixes []mix) {
	for i := range mixNodes {
		var taints []corev1.Taint
		for range 1 + r.IntN(4) {
			if t := randomTaint(r); !slices.ContainsFunc(taints, func(have corev1.Taint) bool { return have.MatchTaint(&t) }) {
				taints = append(taints, t)
			}
		}
		for j := range mixesPerNode {
			m, short := mix{name: fmt.Sprintf("mix-%d-%d", i, j), node: fmt.Sprint("mix-", i), taints: taints}, pick[int64](r, -1, 0, brief, brief)
			for range r.IntN(7) {
				m.tolerations = append(m.tolerations, randomToleration(r, taints, short))
			}
			mixes = append(mixes, m)
		}
	}
	return mixes
}

func setTaints(t *testing.T, node string, taints []corev1.Taint) {
	t.Helper()
	rig.Must(t, plane.EditNode(t.Context(), node, func(n *corev1.Node) { n.Spec.Taints = taints }))
}

// cancelled returns the pods whose countdown the eviction controller has called off.
func cancelled(t *testing.T) (names []string) {
	t.Helper()
	var events corev1.EventList
	rig.Must(t, plane.Client.Get().Namespace("default").Resource("events").Param("fieldSelector", "reason=TaintManagerEviction").Do(t.Context()).Into(&events))
	for _, e := range events.Items {
		if strings.HasPrefix(e.Message, "Cancel") {
			names = append(names, e.InvolvedObject.Name)
		}
	}
	return names
}

func TestExplainAgreesWithKubernetes(t *testing.T) {
	t.Parallel()
	mixes, seen, tally := randomMixes(rand.New(rand.NewPCG(7, 300))), watchPods(t), map[string]int{}
	byNode := slices.Collect(slices.Chunk(mixes, mixesPerNode))
	for _, on := range byNode {
		rig.Must(t, plane.CreateNode(t.Context(), cluster.NewNode(on[0].node)))
	}
	fates, tainted := map[string]explain.Resident{}, map[string]time.Time{}
	for _, on := range byNode {
		node, taints := on[0].node, on[0].taints
		setTaints(t, node, nil) // admission has added not-ready
		for _, m := range on {
			bind(t, m.name, node, m.tolerations...)
		}
		bind(t, node+"-witness", node)
		args := []string{"explain", "node", node}
		for _, taint := range taints {
			args = append(args, "--taint", taint.ToString())
		}
		for _, p := range ask[explain.NodeReport](t, args...).Nodes[0].Pods {
			fates[p.Name] = p
		}
		tainted[node] = time.Now()
		setTaints(t, node, taints)
	}

	compareScheduling(t, mixes, seen, tally)

	var counting []string
	for _, m := range mixes {
		// Once its witness has gone, the controller has dealt with the Node.
		if fates[m.node+"-witness"].Fate == explain.Evicted {
			seen.awaitDeletion(t, m.node+"-witness", "it tolerates nothing")
		}
		if m.orderMatters() {
			tally["the order of tolerations matters"]++
		}
		e := fates[m.name].Eviction
		switch {
		case e == nil:
			tally[string(fates[m.name].Fate)]++
			continue
		case e.Seconds == long:
			counting = append(counting, m.name)
		default:
			if stayed := seen.awaitDeletion(t, m.name, fmt.Sprintf("%+v", m)).Sub(tainted[m.node]); stayed < time.Duration(e.Seconds)*time.Second {
				t.Errorf("%+v stayed %s, and explain said %d s", m, stayed, e.Seconds)
			}
		}
		tally[fmt.Sprintf("evicted after %d s, tolerated %t", e.Seconds, e.Tolerated)]++
	}

	// The test is that no other pod is evicted, so the taints must outlast the brief toleration.
	// Nothing shows when that has run out, so this span is deliberate.
	time.Sleep(time.Until(tainted[mixes[len(mixes)-1].node].Add((brief + 1) * time.Second)))
	for _, on := range byNode {
		// What was said of supposed taints holds for the real ones.
		for _, p := range ask[explain.NodeReport](t, "explain", "node", on[0].node).Nodes[0].Pods {
			if before, ok := fates[p.Name]; ok {
				equal(t, p.Name, fmt.Sprint(p.Fate, p.Eviction), fmt.Sprint(before.Fate, before.Eviction))
			}
		}
		setTaints(t, on[0].node, nil)
	}
	slices.Sort(counting)
	rig.Await(t, "the pods with a countdown", fmt.Sprint(counting), func() string {
		// The controller may also call off an eviction that it has just carried out.
		names := slices.DeleteFunc(cancelled(t), func(name string) bool { return fates[name].Name == "" || !seen.deleted(name).IsZero() })
		slices.Sort(names)
		return fmt.Sprint(slices.Compact(names))
	})
	for _, m := range mixes {
		if e := fates[m.name].Eviction; (e == nil || e.Seconds == long) && !seen.deleted(m.name).IsZero() {
			t.Errorf("%+v was evicted, and explain said %v", m, e)
		}
	}
	t.Logf("%d mixes: %v", len(mixes), tally)
	if len(tally) != 9 || slices.Min(slices.Collect(maps.Values(tally))) < 10 {
		t.Errorf("the mixes do not cover every outcome: %v", tally)
	}
}

// compareScheduling sends two pods for each mix. One must go to the mix's Node.
// The other only prefers it to a spare, and the scheduler weighs a taint above that.
func compareScheduling(t *testing.T, mixes []mix, seen *podRecord, tally map[string]int) {
	t.Helper()
	spare := cluster.NewNode("mix-spare")
	spare.Status.Allocatable["pods"], spare.Status.Allocatable["cpu"] = resource.MustParse("1000"), resource.MustParse("1000")
	rig.Must(t, plane.CreateNode(t.Context(), spare))
	setTaints(t, spare.Name, nil)
	pools := func(names ...string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: cluster.PoolLabel, Operator: "In", Values: names}}}
	}
	newPod := func(m mix, suffix string) *corev1.Pod {
		pod := cluster.NewPod(m.name+suffix, m.node, slices.Clone(m.tolerations)...)
		for i, toleration := range pod.Spec.Tolerations {
			if toleration.TolerationSeconds != nil { // it has to stay to be explained
				pod.Spec.Tolerations[i].TolerationSeconds = new(int64(long))
			}
		}
		return pod
	}
	for _, m := range mixes {
		rig.Must(t, plane.CreatePod(t.Context(), newPod(m, "-must")))
	}
	verdicts := map[string]explain.Verdict{}
	for _, m := range mixes {
		verdicts[m.name] = ask[explain.PodReport](t, "explain", "pod", m.name+"-must", m.node).Nodes[0].Verdict
		if seen.placed(t, m.name+"-must") == m.node {
			pod := newPod(m, "-may")
			pod.Spec.NodeSelector, pod.Spec.Affinity = nil, &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution:  &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{pools(m.node, spare.Name)}},
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: pools(m.node)}},
			}}
			rig.Must(t, plane.CreatePod(t.Context(), pod))
		}
	}
	for _, m := range mixes {
		actual := explain.Blocked
		if seen.placed(t, m.name+"-must") == m.node {
			actual = map[string]explain.Verdict{m.node: explain.Allowed, spare.Name: explain.Discouraged}[seen.placed(t, m.name+"-may")]
		}
		equal(t, fmt.Sprintf("%+v", m), verdicts[m.name], actual)
		tally[string(actual)]++
	}
}
