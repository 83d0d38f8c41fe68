package drain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

const (
	// overdueAfter is how long past its grace period a pod counts as gone. A kubelet
	// whose disk is dead never reports that a pod has ended.
	overdueAfter = time.Minute
	// timeResolution is that of the API server's times.
	timeResolution = time.Second
	// roundingMargin is the least gap that proves the order of two times that were rounded.
	roundingMargin = 2 * timeResolution
	// criticalPriority is that of the class system-cluster-critical. Only system-node-critical is higher.
	criticalPriority = 2_000_000_000
	// forever is a toleration with no limit.
	forever time.Duration = math.MaxInt64
)

// A disposition is what the drain does about a pod that is left.
type disposition int

const (
	// evictable is a pod whose turn has come.
	evictable disposition = iota
	// waiting is a pod that is on its way out, or whose turn will come.
	waiting
	// staying is a pod that is never evicted.
	staying
)

// An explanation says why a pod is still there.
type explanation struct {
	reason, message string
	// blocks is true if the pod will not go as things stand.
	blocks bool
}

var (
	whyEvicting    = explanation{reason: "Evicting", message: "Its eviction is under way."}
	whyTerminating = explanation{reason: "Terminating", message: "It is shutting down."}
	whyWaitFor     = explanation{reason: "WaitFor", message: "It matches repair.drain.waitFor, so it is left to finish."}
	whyCritical    = explanation{reason: "Critical", message: "It is a critical pod, so the others go first."}
	whyTolerates   = explanation{
		reason: "Tolerates", blocks: true,
		message: "It tolerates the NoExecute taint with no time limit, so it is never evicted.",
	}
	whyComesBack = explanation{
		reason: "ComesBack", blocks: true,
		message: "It came to the Node during the drain, by a toleration or spec.nodeName. Another would take its place, so it is not evicted.",
	}
)

// A judgedPod is a pod that must still go.
type judgedPod struct {
	namespace, name string
	uid             types.UID
	critical        bool
	disposition     disposition
	why             explanation
	// changesIn is when time alone changes the disposition, or 0 if it never does.
	changesIn time.Duration
}

func (p judgedPod) fullName() string {
	return p.namespace + "/" + p.name
}

// remaining has the pods that must still go, by name, and the version of their list.
type remaining struct {
	pods    []judgedPod
	version string
}

// rules is a Request, at one time of the API server's clock.
type rules struct {
	Request
	now     time.Time
	waitFor labels.Selector
}

func judgeAll(list podList, r Request) (remaining, error) {
	rules := rules{Request: r, now: list.serverTime, waitFor: labels.Nothing()}
	if r.WaitFor != "" {
		selector, err := labels.Parse(r.WaitFor)
		if err != nil {
			return remaining{}, fmt.Errorf("repair.drain.waitFor: %w", err)
		}
		rules.waitFor = selector
	}
	var pods []judgedPod
	for _, p := range list.pods {
		if !p.belongsToNode() && !rules.isOverdue(p) {
			pods = append(pods, rules.judge(p))
		}
	}
	holdCriticalPods(pods)
	slices.SortFunc(pods, func(a, b judgedPod) int { return cmp.Compare(a.fullName(), b.fullName()) })
	return remaining{pods: pods, version: list.version}, nil
}

func (r rules) judge(p pod) judgedPod {
	judged := judgedPod{
		namespace: p.Metadata.Namespace,
		name:      p.Metadata.Name,
		uid:       p.Metadata.UID,
		critical:  p.Spec.Priority >= criticalPriority,
	}
	tolerated := toleratedFor(p.Spec.Tolerations, r.Taints)
	switch {
	case p.isTerminating():
		judged.disposition = waiting
		judged.why = whyTerminating
		judged.changesIn = overdueAt(p).Sub(r.now)
	case r.waitFor.Matches(p.Metadata.Labels):
		judged.disposition = waiting
		judged.why = whyWaitFor
	case tolerated == forever:
		judged.disposition = staying
		judged.why = whyTolerates
	case p.Metadata.CreationTimestamp.After(r.closedSince().Add(roundingMargin)):
		judged.disposition = staying
		judged.why = whyComesBack
	case r.mayHaveComeBack(p):
		judged.disposition = waiting
		judged.why = whyEvicting
		judged.changesIn = timeResolution
	case tolerated > r.Elapsed:
		judged.disposition = waiting
		judged.why = explanation{reason: "TolerationSeconds", message: fmt.Sprintf("It tolerates the NoExecute taint for %s from the drain's start.", tolerated)}
		judged.changesIn = tolerated - r.Elapsed
	default:
		judged.disposition = evictable
		judged.why = whyEvicting
	}
	return judged
}

func (r rules) isOverdue(p pod) bool {
	return p.isTerminating() && !r.now.Before(overdueAt(p))
}

// overdueAt is when a terminating pod counts as gone. Its deletionTimestamp is the end
// of its grace period, rounded down.
func overdueAt(p pod) time.Time {
	return p.Metadata.DeletionTimestamp.Add(timeResolution + overdueAfter)
}

// closedSince is the time after which a new pod shows that the taints do not keep its
// kind away. That is the drain's start, or the arrival of a further taint.
func (r rules) closedSince() time.Time {
	since := r.now.Add(-r.Elapsed)
	for _, taint := range r.Taints {
		// The node's clock made this time. One in the future would allow a loop until then.
		if taint.TimeAdded != nil && taint.TimeAdded.After(since) && !taint.TimeAdded.After(r.now) {
			since = taint.TimeAdded.Time
		}
	}
	return since
}

// mayHaveComeBack reports whether a controller made the pod so close to closedSince that
// the order is in doubt. Such a pod waits until there could be no doubt about its successor.
func (r rules) mayHaveComeBack(p pod) bool {
	since := r.closedSince()
	isClose := p.Metadata.CreationTimestamp.After(since.Add(-timeResolution))
	return isClose && p.controllerKind() != "" && r.now.Before(since.Add(2*roundingMargin))
}

// toleratedFor returns how long a pod may stay under the NoExecute of all the taints. As
// in Kubernetes' own eviction, the first toleration that matches a taint counts for it.
func toleratedFor(tolerations []corev1.Toleration, taints []corev1.Taint) time.Duration {
	shortest := forever
	for _, taint := range taints {
		taint.Effect = corev1.TaintEffectNoExecute
		i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool {
			return t.ToleratesTaint(klog.Logger{}, &taint, false)
		})
		if i < 0 {
			return 0
		}
		// A limit that does not fit in a Duration is as good as none.
		if seconds := tolerations[i].TolerationSeconds; seconds != nil && *seconds < int64(forever/time.Second) {
			shortest = min(shortest, time.Duration(max(*seconds, 0))*time.Second)
		}
	}
	return shortest
}

// holdCriticalPods makes them wait while an ordinary pod, which may need them, is still to go.
func holdCriticalPods(pods []judgedPod) {
	if !slices.ContainsFunc(pods, func(p judgedPod) bool { return !p.critical && p.disposition != staying }) {
		return
	}
	for i, p := range pods {
		if p.critical && p.disposition == evictable {
			pods[i].disposition = waiting
			pods[i].why = whyCritical
		}
	}
}
