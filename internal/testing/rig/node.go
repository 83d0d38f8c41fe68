package rig

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/testing/cluster"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// A Node is one of the test's own, and a record of every change of its taints.
type Node struct {
	Name string
	rig  *Rig
	t    testing.TB

	mu      sync.Mutex
	latest  *corev1.Node
	history []Change
}

// A Change is the taints that a Node came to have, and when that was seen.
type Change struct {
	Taints string
	At     time.Time
}

// Taints writes a Node's taints in order, but for those of Kubernetes itself.
func Taints(n *corev1.Node) string {
	var all []string
	for _, taint := range n.Spec.Taints {
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			all = append(all, taint.ToString())
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// NewNode registers a Node named after the test.
func (r *Rig) NewNode(t testing.TB, taints ...corev1.Taint) *Node {
	t.Helper()
	n := r.FutureNode(t, "")
	n.Register(taints...)
	return n
}

// FutureNode starts the record of a Node that does not exist yet. With no name
// given it has the test's.
func (r *Rig) FutureNode(t testing.TB, name string) *Node {
	t.Helper()
	if name == "" {
		name = notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
		name = strings.Trim(name[max(len(name)-50, 0):], "-")
	}
	n := &Node{Name: name, rig: r, t: t}
	w, err := r.Client.Get().Resource("nodes").Param("fieldSelector", "metadata.name="+name).
		Param("watch", "true").Param("resourceVersion", "0").Watch(t.Context())
	Must(t, err)
	go func() {
		for event := range w.ResultChan() {
			if seen, ok := event.Object.(*corev1.Node); ok {
				n.record(seen)
			}
		}
	}()
	return n
}

func (n *Node) record(seen *corev1.Node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.latest == nil || Taints(n.latest) != Taints(seen) {
		n.history = append(n.history, Change{Taints(seen), time.Now()})
	}
	n.latest = seen
}

// Register creates the Node, and waits until the control plane takes it for Ready.
func (n *Node) Register(taints ...corev1.Taint) {
	n.t.Helper()
	Must(n.t, n.rig.CreateNode(n.t.Context(), cluster.NewNode(n.Name, taints...)))
	Await(n.t, "the not-ready taint", false, func() bool {
		return slices.ContainsFunc(n.Get().Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
	})
}

// Get reads the Node.
func (n *Node) Get() *corev1.Node {
	n.t.Helper()
	got, err := n.rig.Node(n.t.Context(), n.Name)
	Must(n.t, err)
	return got
}

// Edit changes the Node by hand.
func (n *Node) Edit(edit func(*corev1.Node)) {
	n.t.Helper()
	Must(n.t, n.rig.EditNode(n.t.Context(), n.Name, edit))
}

// History returns every set of taints that the Node has had, up to now.
func (n *Node) History() []Change {
	n.t.Helper()
	Await(n.t, "the record has caught up", true, func() bool {
		now := n.Get()
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.latest != nil && n.latest.ResourceVersion == now.ResourceVersion
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.history)
}

// Await waits until the Node has these taints, in any order, and no other.
func (n *Node) Await(taints ...string) {
	n.t.Helper()
	Await(n.t, "taints", strings.Join(slices.Sorted(slices.Values(taints)), " "), func() string { return Taints(n.Get()) })
}

// WantHistory fails the test unless the Node has had exactly these sets of taints.
func (n *Node) WantHistory(want ...string) {
	n.t.Helper()
	var got []string
	for _, change := range n.History() {
		got = append(got, change.Taints)
	}
	if !slices.Equal(got, want) {
		n.t.Errorf("the Node's taints were\n%q, want\n%q", got, want)
	}
}

// Condition returns one of the Node's conditions.
func (n *Node) Condition(kind corev1.NodeConditionType) corev1.NodeCondition {
	n.t.Helper()
	for _, c := range n.Get().Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// Events returns the messages of the agent's Events about the Node, a line each.
func (n *Node) Events() string {
	n.t.Helper()
	events, err := n.rig.Events(n.t.Context(), n.Name)
	Must(n.t, err)
	var b strings.Builder
	for _, event := range events {
		b.WriteString(event.Reason + " " + event.Message + "\n")
	}
	return b.String()
}

// AwaitEvents waits until the agent's Events have all the words.
func (n *Node) AwaitEvents(words ...string) {
	n.t.Helper()
	AwaitText(n.t, "the Events", n.Events, words...)
}

// TimeAdded returns the time that the Node's first taint with an effect bears. Unlike
// the times of History, it does not depend on how soon the test saw the taint.
func (n *Node) TimeAdded(effect corev1.TaintEffect) time.Time {
	n.t.Helper()
	for _, taint := range n.Get().Spec.Taints {
		if taint.Effect == effect && taint.TimeAdded != nil {
			return taint.TimeAdded.Time
		}
	}
	n.t.Fatalf("the Node has no %s taint with a time", effect)
	return time.Time{}
}
