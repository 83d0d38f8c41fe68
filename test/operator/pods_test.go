package operator

import (
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

func tolerate(key string, seconds int64) corev1.Toleration {
	return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &seconds}
}

// bind puts a pod of the default namespace on a Node.
func bind(t *testing.T, name, node string, tolerations ...corev1.Toleration) {
	t.Helper()
	pod := cluster.NewPod(name, node, tolerations...)
	pod.Spec.NodeName = node
	rig.Must(t, plane.CreatePod(t.Context(), pod))
}

// bindReady puts a Ready pod on a Node, with a disruption budget that allows no loss.
func bindReady(t *testing.T, namespace, name, node string) {
	t.Helper()
	kubectl(t, "create", "namespace", namespace)
	kubectl(t, "create", "serviceaccount", name, "-n", namespace)
	kubectl(t, "run", name, "-n", namespace, "--image=none", `--overrides={"spec":{"nodeName":"`+node+`","serviceAccountName":"`+name+`"}}`)
	kubectl(t, "patch", "pod", name, "-n", namespace, "--subresource=status", "-p", `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
	kubectl(t, "create", "pdb", name, "-n", namespace, "--selector", "run="+name, "--min-available", "1")
	rig.Await(t, "the budget's healthy pods", "1", func() string {
		return kubectl(t, "get", "pdb", name, "-n", namespace, "-o", "jsonpath={.status.currentHealthy}")
	})
}

// awaitAgentPod returns the DaemonSet's pod on a Node, as pod/NAME. The label
// tells it from the pods to which the tests' tokens are bound.
func awaitAgentPod(t *testing.T, node string) (pod string) {
	t.Helper()
	rig.Await(t, "the agent's pod", true, func() bool {
		pod = kubectl(t, "get", "pods", "-n", rig.Namespace, "-l", "app.kubernetes.io/name=taintd", "--field-selector", "spec.nodeName="+node, "-o", "name")
		return pod != ""
	})
	return pod
}

// A podRecord follows the pods of the default namespace.
type podRecord struct {
	mu    sync.Mutex
	place map[string]string
	gone  map[string]time.Time
}

func watchPods(t *testing.T) *podRecord {
	t.Helper()
	w, err := plane.Client.Get().Namespace("default").Resource("pods").Param("watch", "true").Param("resourceVersion", "0").Watch(t.Context())
	rig.Must(t, err)
	p := &podRecord{place: map[string]string{}, gone: map[string]time.Time{}}
	go func() {
		for event := range w.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				continue
			}
			p.mu.Lock()
			p.place[pod.Name] = pod.Spec.NodeName
			if event.Type == watch.Deleted {
				p.gone[pod.Name] = time.Now()
			} else if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
				p.place[pod.Name] = cluster.Unschedulable
			}
			p.mu.Unlock()
		}
	}()
	return p
}

func (p *podRecord) placed(t *testing.T, name string) (place string) {
	t.Helper()
	rig.Await(t, "the scheduler has seen "+name, true, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		place = p.place[name]
		return place != ""
	})
	return place
}

func (p *podRecord) deleted(name string) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gone[name]
}

func (p *podRecord) awaitDeletion(t *testing.T, name, why string) time.Time {
	t.Helper()
	rig.Await(t, name+" is evicted: "+why, true, func() bool { return !p.deleted(name).IsZero() })
	return p.deleted(name)
}
