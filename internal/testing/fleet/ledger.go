package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/rig"
)

// Leases is the path of the slots.
const Leases = "/apis/coordination.k8s.io/v1/namespaces/" + rig.Namespace + "/leases"

// Foreign is a taint's key, and that of an annotation which another writer keeps
// at the same value. If the two ever differ, a taint was lost or brought back.
const Foreign = "example.com/foreign"

// A Ledger records every stored version of some Nodes and their slots.
type Ledger struct {
	t      testing.TB
	rig    *rig.Rig
	prefix string
	mu     sync.Mutex
	// entries from the two watches share etcd's one sequence of versions.
	entries []entry
	now     books
}

// An entry is a version of a Node or of a slot. A claim is kept as a slot with no effect.
type entry struct {
	version uint64
	deleted bool
	node    *nodeFacts
	slot    *budget.Slot
}

type nodeFacts struct {
	name, pool string
	uid        types.UID
	// effects has those of the agent's taints. A True condition counts as NoSchedule, and
	// a state that relies on a repair slot as Repair.
	effects      []budget.Effect
	foreignWrong bool
}

type books struct {
	nodes map[string]*nodeFacts
	slots map[string]*budget.Slot
}

func newBooks() books { return books{map[string]*nodeFacts{}, map[string]*budget.Slot{}} }

func (b books) enter(e entry) {
	switch {
	case e.node != nil && e.deleted:
		delete(b.nodes, e.node.name)
	case e.node != nil:
		b.nodes[e.node.name] = e.node
	case e.deleted:
		delete(b.slots, e.slot.Name)
	default:
		b.slots[e.slot.Name] = e.slot
	}
}

func (b books) count(pool string, effect budget.Effect) (n int) {
	for _, facts := range b.nodes {
		if facts.pool == pool && slices.Contains(facts.effects, effect) {
			n++
		}
	}
	return n
}

func (b books) holds(n *nodeFacts, effect budget.Effect) bool {
	for _, s := range b.slots {
		if s.NodeUID == n.uid && s.Effect == effect {
			return true
		}
	}
	return false
}

// NewLedger follows the Nodes whose names have a prefix. They must not exist yet.
func NewLedger(t testing.TB, r *rig.Rig, prefix string) *Ledger {
	t.Helper()
	l := &Ledger{t: t, rig: r, prefix: prefix, now: newBooks()}
	follow(l, r, "/api/v1/nodes", func(n *corev1.Node) (entry, bool) {
		return entry{node: factsOf(n)}, strings.HasPrefix(n.Name, prefix)
	})
	follow(l, r, Leases, func(lease *coordinationv1.Lease) (entry, bool) {
		s := budget.SlotOf(lease)
		return entry{slot: &s}, strings.HasPrefix(s.Node, prefix)
	})
	return l
}

// follow resumes a watch that the server ends, from the last version seen.
func follow[T metav1.Object](l *Ledger, r *rig.Rig, path string, read func(T) (entry, bool)) {
	ctx := l.t.Context()
	list, err := kube.Decode[struct{ Metadata metav1.ListMeta }](r.Client.Get().AbsPath(path).Param("resourceVersion", "0").Do(ctx))
	rig.Must(l.t, err)
	done := make(chan struct{})
	l.t.Cleanup(func() {
		_, err := bounded.Receive(done)
		rig.Must(l.t, err)
	})
	go func() {
		defer close(done)
		for version := list.Metadata.ResourceVersion; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			stream, err := r.Client.Get().AbsPath(path).Param("watch", "true").Param("resourceVersion", version).Stream(ctx)
			if err != nil {
				continue
			}
			for events := json.NewDecoder(stream); ; {
				var event struct {
					Type   watch.EventType
					Object T
				}
				err := events.Decode(&event)
				if event.Type == watch.Error {
					l.t.Errorf("the ledger lost its place in %s", path)
					return
				} else if err != nil {
					break
				}
				version = event.Object.GetResourceVersion()
				if e, ours := read(event.Object); ours {
					e.version, _ = strconv.ParseUint(version, 10, 64) // it is etcd's revision
					e.deleted = event.Type == watch.Deleted
					l.mu.Lock()
					l.entries = append(l.entries, e)
					l.now.enter(e)
					l.mu.Unlock()
				}
			}
			_ = stream.Close()
		}
	}()
}

func factsOf(n *corev1.Node) *nodeFacts {
	facts, foreign := &nodeFacts{name: n.Name, uid: n.UID, pool: n.Labels[cluster.PoolLabel]}, ""
	for _, taint := range n.Spec.Taints {
		if taint.Key == Foreign {
			foreign = taint.Value
		} else if strings.HasPrefix(taint.Key, "taintd.io/") {
			facts.effects = append(facts.effects, budget.Effect(taint.Effect))
		}
	}
	for _, c := range n.Status.Conditions {
		if nodestate.IsOwnCondition(c.Type) && c.Status == corev1.ConditionTrue {
			facts.effects = append(facts.effects, budget.NoSchedule)
		}
	}
	if nodestate.Parse(n).State.Repair.Slot.Held {
		facts.effects = append(facts.effects, budget.Repair)
	}
	slices.Sort(facts.effects)
	facts.effects, facts.foreignWrong = slices.Compact(facts.effects), foreign != n.Annotations[Foreign]
	return facts
}

// CatchUp waits until the record has all that is stored.
func (l *Ledger) CatchUp() {
	l.t.Helper()
	nodes, err := kube.Decode[corev1.NodeList](l.rig.Client.Get().Resource("nodes").Do(l.t.Context()))
	rig.Must(l.t, err)
	var newest uint64
	for _, n := range nodes.Items {
		if version, _ := strconv.ParseUint(n.ResourceVersion, 10, 64); strings.HasPrefix(n.Name, l.prefix) {
			newest = max(newest, version)
		}
	}
	rig.Await(l.t, "the ledger has caught up", true, func() bool {
		leases, err := kube.Decode[coordinationv1.LeaseList](l.rig.Client.Get().AbsPath(Leases).Do(l.t.Context()))
		rig.Must(l.t, err)
		held := slices.DeleteFunc(leases.Items, func(lease coordinationv1.Lease) bool { return !strings.HasPrefix(budget.SlotOf(&lease).Node, l.prefix) })
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(held) == len(l.now.slots) && slices.ContainsFunc(l.entries, func(e entry) bool { return e.node != nil && e.version >= newest })
	})
}

// Count returns how many Nodes of a pool have an effect now.
func (l *Ledger) Count(pool string, effect budget.Effect) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.now.count(pool, effect)
}

// Effects returns those that a Node has now, such as "NoExecute NoSchedule".
func (l *Ledger) Effects(name string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.now.nodes[name] == nil {
		return "(no Node)"
	}
	return strings.Trim(fmt.Sprint(l.now.nodes[name].effects), "[]")
}

// Slots returns those that are held now.
func (l *Ledger) Slots() []*budget.Slot {
	return slices.DeleteFunc(l.leases(), isClaim)
}

// Claimants returns the Node of each claim that there is now.
func (l *Ledger) Claimants() []string {
	var nodes []string
	for _, lease := range l.leases() {
		if isClaim(lease) {
			nodes = append(nodes, lease.Node)
		}
	}
	return nodes
}

func isClaim(lease *budget.Slot) bool {
	return lease.Effect == ""
}

func (l *Ledger) leases() []*budget.Slot {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.now.slots), func(a, b *budget.Slot) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Effect, b.Effect))
	})
}

// Audit goes through every version in order. It tells of a taint added beyond
// the limit, a Node out of service with no slot, and a foreign taint lost.
func (l *Ledger) Audit(limit func(pool string, effect budget.Effect) int) (versions int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var breaches []error
	b := newBooks()
	for _, e := range slices.SortedFunc(slices.Values(l.entries), func(a, b entry) int { return cmp.Compare(a.version, b.version) }) {
		breach := func(format string, args ...any) {
			breaches = append(breaches, fmt.Errorf("at version %d, %s", e.version, fmt.Sprintf(format, args...)))
		}
		n, before := e.node, &nodeFacts{}
		if n == nil {
			n = b.nodes[e.slot.Node]
		}
		if n != nil {
			before = cmp.Or(b.nodes[n.name], before)
		}
		b.enter(e)
		if n == nil || b.nodes[n.name] == nil {
			continue
		}
		if n.foreignWrong {
			breach("%s lost a foreign taint, or got one back", n.name)
		}
		for _, effect := range []budget.Effect{budget.NoSchedule, budget.NoExecute, budget.Repair} {
			if !slices.Contains(n.effects, effect) {
				continue
			}
			if !b.holds(n, effect) {
				breach("%s has %s and no slot", n.name, effect)
			}
			if !slices.Contains(before.effects, effect) && b.count(n.pool, effect) > limit(n.pool, effect) {
				breach("%s is the %dth of its pool with %s, over the limit of %d", n.name, b.count(n.pool, effect), effect, limit(n.pool, effect))
			}
		}
	}
	return len(l.entries), errors.Join(breaches[:min(len(breaches), 10)]...)
}
