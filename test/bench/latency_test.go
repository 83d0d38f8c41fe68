//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestExt4Abort(t *testing.T) {
	measureLatency(t, "ext4 abort", layout{}, diskTaint, func(h *host) func() error {
		trigger := "/sys/fs/ext4/" + h.device() + "/trigger_fs_error"
		return func() error { return os.WriteFile(trigger, []byte("bench"), 0) }
	})
}

func TestXid(t *testing.T) {
	measureLatency(t, "Xid line", layout{GPUs: true, Pipe: true}, gpuTaint, func(h *host) func() error {
		return func() error { return h.log(fatalXid) }
	})
}

const latencyNodes = 100

// restOfStart is how long an agent's start goes on after it is ready. It reads its
// configuration file a second time, which no sample should share the cores with.
const restOfStart = 1500 * time.Millisecond

// A trial is one fault, on a Node and a host of its own: an agent paces its writes, and remembers a flap.
type trial struct {
	node  string
	fault time.Time
	took  time.Duration
}

func measureLatency(t *testing.T, name string, l layout, key string, prepare func(*host) (fault func() error)) {
	begin(t)
	plane := newPlane(t, true)
	node := func(i int) string { return fmt.Sprint("node-", i) }
	for i := range latencyNodes {
		register(t, plane, node(i))
	}
	w, bare := newWatcher(t, plane), node(latencyNodes-1)
	asAgent, err := kube.NewClient(plane.As(plane.TokenFor(t, bare)))
	rig.Must(t, err)
	// A Node costs more to patch once it has an agent's state and conditions.
	twin := node(latencyNodes - 2)
	if !t.Run("twin", func(t *testing.T) { newHost(t, l).startAgent(plane, twin, everythingOn) }) {
		t.FailNow()
	}
	patch := func(client rest.Interface, node, taints string) {
		rig.Must(t, client.Patch(types.MergePatchType).Resource("nodes").Name(node).Body([]byte(`{"spec":{"taints":[`+taints+`]}}`)).Do(t.Context()).Error())
	}
	// Each timed step follows a deliberate delay, so that none finds the machine warmer than another does.
	delay := func() { time.Sleep(150*time.Millisecond + rand.N(200*time.Millisecond)) }
	barePatch := func(client rest.Interface, node string) time.Duration {
		delay()
		sent := time.Now()
		patch(client, node, `{"key":"`+key+`","value":"Bare","effect":"NoSchedule"}`)
		took := w.await(node, key, sent)
		patch(client, node, "")
		w.awaitGone(node, key)
		return took
	}
	barePatch(asAgent, bare) // opens its connection

	var admin, adminOnTwin, agent, faults []time.Duration
	var trials []trial
	for i := range scaled(50, 5) {
		tr := trial{node: node(i)}
		// The host and its agent end with the subtest.
		if !t.Run(tr.node, func(t *testing.T) {
			h := newHost(t, l)
			h.startAgent(plane, tr.node, everythingOn)
			fault := prepare(h)
			w.t = t
			time.Sleep(restOfStart)
			admin = append(admin, barePatch(plane.Client, bare))
			adminOnTwin = append(adminOnTwin, barePatch(plane.Client, twin))
			agent = append(agent, barePatch(asAgent, bare))
			delay()
			tr.fault = time.Now()
			rig.Must(t, fault())
			tr.took = w.await(tr.node, key, tr.fault)
		}) {
			t.FailNow()
		}
		trials, faults = append(trials, tr), append(faults, tr.took)
		rig.Must(t, plane.Client.Delete().AbsPath(fleet.Leases).Do(t.Context()).Error())
	}

	times := ratio(faults, admin)
	report(t, row{name + " to `NoSchedule`", "an admin's patch: " + spread(admin),
		fmt.Sprintf("%s: %.1f times", spread(faults), times), "at most 3.5 times", times <= 3.5})
	report(t, row{Measure: "the same", Baseline: "with the agent's token: " + spread(agent), Result: fmt.Sprintf("%.1f times", ratio(faults, agent))})
	report(t, row{Measure: "the same", Baseline: "an admin's patch of a Node like the agent's: " + spread(adminOnTwin),
		Result: fmt.Sprintf("%.1f times", ratio(faults, adminOnTwin))})
	note(t, "%s, medians of %d trials from the audit log: %s.", name, len(trials), breakDown(trials, audited(t, plane)))
}

// breakDown tells when each kind of request first came between a fault and its taint, and how long it took.
func breakDown(trials []trial, requests map[string][]request) string {
	starts, lengths := map[string][]time.Duration{}, map[string][]time.Duration{}
	for _, tr := range trials {
		met := map[string]bool{}
		for _, r := range requests[tr.node] {
			kind, start := r.Verb+" "+path.Join(r.ObjectRef.Resource, r.ObjectRef.Subresource), r.Received.Sub(tr.fault)
			if start >= 0 && start < tr.took && !met[kind] {
				met[kind], starts[kind], lengths[kind] = true, append(starts[kind], start), append(lengths[kind], r.Answered.Sub(r.Received))
			}
		}
	}
	var steps []string
	for _, kind := range slices.SortedFunc(maps.Keys(starts), func(a, b string) int { return cmp.Compare(median(starts[a]), median(starts[b])) }) {
		if len(starts[kind]) > len(trials)/2 {
			steps = append(steps, fmt.Sprintf("%s at %s for %s", kind, brief(median(starts[kind])), brief(median(lengths[kind]))))
		}
	}
	return strings.Join(steps, "; ")
}
