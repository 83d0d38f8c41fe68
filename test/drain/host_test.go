package drain

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/repair/drain"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	gpuKey  = "taintd.io/gpu"
	diskKey = "taintd.io/disk"
	// longestRetry is the most time between two evictions of a pod that is refused.
	longestRetry = 15 * time.Second
)

// A host is a Node with a namespace of the same name, and its Drainer.
type host struct {
	t     *testing.T
	plane *rig.Rig
	name  string
	proxy *rig.Proxy
	// config has the token of a systemd host, and leads through the proxy.
	config *rest.Config
	clock  *clocktesting.FakeClock
	// serverAhead is added to the API server's clock, as the Drainer sees it.
	serverAhead atomic.Int64

	drainer *drain.Drainer
	// keys are those of the taints, which are always new unless taintedAt is set.
	keys      []string
	taintedAt time.Time
	elapsed   time.Duration
	waitFor   string

	// evictions counts the calls of mayEvict. progress and next are from the last pass.
	evictions int
	progress  repair.Progress
	next      time.Duration
}

// newHost is for a parallel test on the shared control plane.
func newHost(t *testing.T) *host {
	t.Helper()
	t.Parallel()
	return newHostOn(t, &plane, "")
}

var hosts atomic.Int64

func newHostOn(t *testing.T, r *rig.Rig, suffix string) *host {
	t.Helper()
	name := fmt.Sprintf("host-%d%s", hosts.Add(1), suffix)
	h := &host{t: t, plane: r, name: name, proxy: r.NewProxy(t), clock: clocktesting.NewFakeClock(time.Now()), keys: []string{gpuKey}}
	rig.Must(t, r.CreateNode(t.Context(), cluster.NewNode(name)))
	h.create("/api/v1/namespaces", `{"metadata": {"name": %q}}`, name)
	h.create("/api/v1/namespaces/"+name+"/serviceaccounts", `{"metadata": {"name": "default"}}`)
	h.config = rest.CopyConfig(h.proxy.Config)
	h.config.BearerToken = r.HostTokenFor(t, name)
	h.config.QPS = -1
	h.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateShifter{next, &h.serverAhead} })
	h.restart()
	return h
}

type dateShifter struct {
	next http.RoundTripper
	by   *atomic.Int64
}

func (d dateShifter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	date, err := http.ParseTime(response.Header.Get("Date"))
	response.Header.Set("Date", date.Add(time.Duration(d.by.Load())).Format(http.TimeFormat))
	return response, err
}

// restart is a kill -9 of the agent.
func (h *host) restart() {
	h.t.Helper()
	drainer, err := drain.New(h.config, h.name, h.clock)
	rig.Must(h.t, err)
	h.drainer = drainer
}

func (h *host) request() drain.Request {
	added := metav1.NewTime(h.taintedAt)
	if added.IsZero() {
		added = metav1.Now().Rfc3339Copy()
	}
	r := drain.Request{Elapsed: h.elapsed, WaitFor: h.waitFor}
	for _, key := range h.keys {
		r.Taints = append(r.Taints, corev1.Taint{Key: key, Value: "Fault", Effect: corev1.TaintEffectNoSchedule, TimeAdded: &added})
	}
	return r
}

// pass makes one pass, and returns its error.
func (h *host) pass() (err error) {
	h.progress, h.next, err = h.drainer.Pass(h.t.Context(), h.request(), func(context.Context) error {
		h.evictions++
		return nil
	})
	return err
}

// await makes passes until the pods that are left are as wanted, such as "a:Terminating b:WaitFor".
// The API server's caches lag behind its writes, so one pass would not always do.
func (h *host) await(want string) {
	h.t.Helper()
	rig.Await(h.t, "the pods that are left", want, func() string {
		h.clock.Step(longestRetry)
		if err := h.pass(); err != nil {
			return err.Error()
		}
		return describe(h.progress)
	})
}

func (h *host) look() string {
	h.t.Helper()
	progress, err := h.drainer.Inspect(h.t.Context(), h.request())
	rig.Must(h.t, err)
	return describe(progress)
}

func describe(progress repair.Progress) string {
	var pods []string
	for _, p := range progress.Pods {
		_, name, _ := strings.Cut(p.Name, "/")
		pods = append(pods, name+":"+p.Reason)
	}
	return strings.Join(pods, " ")
}

func (h *host) wantCounts(left, blocked int) {
	h.t.Helper()
	if h.progress.Left != left || h.progress.Blocked != blocked {
		h.t.Errorf("the progress is %+v, want %d left and %d blocked", h.progress, left, blocked)
	}
}

// wantPods checks the names of the namespace's pods that have not been evicted.
func (h *host) wantPods(want string) {
	h.t.Helper()
	list := &corev1.PodList{}
	rig.Must(h.t, h.plane.Client.Get().Namespace(h.name).Resource("pods").Do(h.t.Context()).Into(list))
	var names []string
	for _, p := range list.Items {
		if p.DeletionTimestamp == nil {
			names = append(names, p.Name)
		}
	}
	if got := strings.Join(names, " "); got != want {
		h.t.Errorf("the pods that stay are %q, want %q", got, want)
	}
}

// create posts JSON as the administrator.
func (h *host) create(path, format string, args ...any) {
	h.t.Helper()
	request := h.plane.Client.Post().AbsPath(path).SetHeader("Content-Type", "application/json")
	rig.Must(h.t, request.Body(fmt.Appendf(nil, format, args...)).Do(h.t.Context()).Error())
}

// patch merges JSON as the administrator.
func (h *host) patch(path, format string, args ...any) {
	h.t.Helper()
	request := h.plane.Client.Patch(types.MergePatchType).AbsPath(path)
	rig.Must(h.t, request.Body(fmt.Appendf(nil, format, args...)).Do(h.t.Context()).Error())
}

// addPod adds one that goes at once when it is evicted. It has the label app, with its name.
func (h *host) addPod(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	h.t.Helper()
	p := cluster.NewPod(name, h.name)
	p.Labels = map[string]string{"app": name}
	p.Spec.NodeName = h.name
	for _, edit := range edits {
		edit(p)
	}
	rig.Must(h.t, h.plane.Client.Post().Namespace(h.name).Resource("pods").Body(p).Do(h.t.Context()).Into(p))
	// A pass reads the API server's cache. A read at a version waits until the cache has that version.
	read := h.plane.Client.Get().Namespace(h.name).Resource("pods").Param("resourceVersion", p.ResourceVersion)
	rig.Await(h.t, "the pod in the API server's cache", nil, func() error { return read.Do(h.t.Context()).Error() })
	return p
}

func (h *host) setPhase(name string, phase corev1.PodPhase) {
	h.t.Helper()
	h.patch("/api/v1/namespaces/"+h.name+"/pods/"+name+"/status", `{"status": {"phase": %q, "conditions": [{"type": "Ready", "status": "True"}]}}`, phase)
}

// removePod does what a kubelet does once a pod has stopped.
func (h *host) removePod(name string) {
	h.t.Helper()
	request := h.plane.Client.Delete().Namespace(h.name).Resource("pods").Name(name).Param("gracePeriodSeconds", "0")
	rig.Must(h.t, request.Do(h.t.Context()).Error())
}

func (h *host) budgets() string {
	return "/apis/policy/v1/namespaces/" + h.name + "/poddisruptionbudgets"
}

// addBudget adds one that allows no disruption of a pod, and has the pod run.
func (h *host) addBudget(name, pod string) {
	h.t.Helper()
	h.create(h.budgets(), `{"metadata": {"name": %q}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": %q}}}}`, name, pod)
	h.allow(name, 0)
	h.setPhase(pod, corev1.PodRunning)
}

func (h *host) allow(budget string, disruptions int) {
	h.t.Helper()
	h.patch(h.budgets()+"/"+budget+"/status",
		`{"status": {"observedGeneration": 1, "disruptionsAllowed": %d, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}}`, disruptions)
}

func withGrace(seconds int64) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = &seconds }
}

func ownedBy(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", UID: "owner", Controller: new(true)}}
	}
}

// tolerating adds a toleration of a key. The seconds may be nil.
func tolerating(key string, effect corev1.TaintEffect, seconds *int64) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect, TolerationSeconds: seconds}
		p.Spec.Tolerations = append(p.Spec.Tolerations, toleration)
	}
}
