// Package drain moves the pods off one Node through the Eviction API, so that their
// disruption budgets hold.
//
// The caller makes one Pass after another, and waits between them for the time that
// Pass names, or for Changed. A pass lists the pods, judges each, and evicts those
// whose turn has come.
//
// Whether a pod must go, and whether it has gone, follows from the list and the Request
// alone. Times in a pod are compared with the API server's clock, which made them, and
// never with the node's. A Drainer remembers only when to ask again, so a new one
// carries on where a killed one stopped.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/repair"
)

const (
	// A refused eviction is tried again after a time between these two.
	shortestRetry = 5 * time.Second
	longestRetry  = 15 * time.Second
	// shortestWait is the least time between two passes, however fast the pods change.
	shortestWait = 500 * time.Millisecond
	// longestWait is the time between two passes when nothing is due.
	longestWait = time.Minute
)

// failurePace gives the times between passes that fail.
var failurePace = kube.Pace{First: time.Second, Longest: longestRetry, FirstOverload: 20 * time.Second, LongestOverload: 160 * time.Second}

// A Request says what the Node is drained for.
type Request struct {
	// Taints are the Node's NoSchedule taints that it is drained for, as they are stored.
	// A pod is left only if it tolerates the NoExecute of all of them.
	Taints []corev1.Taint
	// Elapsed is the time since the drain began.
	Elapsed time.Duration
	// WaitFor is a label selector for the pods that are left to finish. It may be empty.
	WaitFor string
}

// A Drainer drains one Node. Its methods are for one goroutine.
type Drainer struct {
	api   *api
	clock clock.PassiveClock
	// attempts has the last eviction of each pod that is still there.
	attempts map[types.UID]attempt
	// version is the resource version of the last pass, or empty if that failed.
	version string
	delays  kube.RetryDelays
}

// New returns the Drainer of a Node. It makes no request. The clock only times retries.
func New(config *rest.Config, nodeName string, clock clock.PassiveClock) (*Drainer, error) {
	api, err := newAPI(config, nodeName)
	if err != nil {
		return nil, err
	}
	return &Drainer{api: api, clock: clock, attempts: map[types.UID]attempt{}}, nil
}

// CheckRights returns an error unless the Node's pods can be listed. It costs the server little.
func (d *Drainer) CheckRights(ctx context.Context) error {
	_, err := d.podsLeft(ctx, Request{}, cached)
	return err
}

// Inspect says which pods are left, by a consistent read, and evicts nothing. It is the
// last check before a reset or a reboot.
func (d *Drainer) Inspect(ctx context.Context, r Request) (repair.Progress, error) {
	left, err := d.podsLeft(ctx, r, consistent)
	if err != nil {
		return repair.Progress{}, err
	}
	return d.progress(left.pods), nil
}

// Pass evicts the pods whose turn has come. It calls mayEvict before each eviction; an
// error from that ends the pass, and is returned as it is. next is the time until the
// next pass, after an error too. With an error, the progress may be empty though pods are left.
func (d *Drainer) Pass(ctx context.Context, r Request, mayEvict func(context.Context) error) (progress repair.Progress, next time.Duration, err error) {
	d.version = ""
	if len(r.Taints) == 0 {
		return repair.Progress{}, longestWait, errors.New("the Node has no taint to be drained for, so its pods would come back")
	}
	left, err := d.listForPass(ctx, r)
	if err != nil {
		return repair.Progress{}, d.delays.Next(failurePace, err), err
	}
	d.forgetAllBut(left.pods)
	due := d.duePods(left.pods)
	if err := d.evictAll(ctx, due, mayEvict); err != nil {
		return d.progress(left.pods), d.delays.Next(failurePace, err), err
	}
	d.delays = kube.RetryDelays{}
	d.version = left.version
	return d.progress(left.pods), d.untilNextPass(left.pods), nil
}

// Changed returns a channel that is closed when the next pass should come early: a pod
// has ended, arrived or begun to terminate since the last one. It watches until then,
// or until ctx ends. After a pass that failed, the channel is never closed.
func (d *Drainer) Changed(ctx context.Context) <-chan struct{} {
	changed := make(chan struct{})
	if d.version == "" {
		return changed
	}
	go func(version string) {
		earliest := time.After(shortestWait)
		if err := d.api.awaitChange(ctx, version); err != nil {
			// With no watch, only another pass can tell.
			earliest = time.After(retryDelay())
		}
		select {
		case <-earliest:
			close(changed)
		case <-ctx.Done():
		}
	}(d.version)
	return changed
}

// listForPass reads from the API server's cache, which has an index by Node. A
// consistent read may go through every pod of the cluster, so it only confirms the end.
func (d *Drainer) listForPass(ctx context.Context, r Request) (remaining, error) {
	left, err := d.podsLeft(ctx, r, cached)
	if err != nil || len(left.pods) > 0 {
		return left, err
	}
	return d.podsLeft(ctx, r, consistent)
}

func (d *Drainer) podsLeft(ctx context.Context, r Request, from source) (remaining, error) {
	list, err := d.api.list(ctx, from)
	if err != nil {
		return remaining{}, fmt.Errorf("list the Node's pods: %w", err)
	}
	return judgeAll(list, r)
}

func (d *Drainer) forgetAllBut(pods []judgedPod) {
	kept := map[types.UID]attempt{}
	for _, p := range pods {
		if last, tried := d.attempts[p.uid]; tried {
			kept[p.uid] = last
		}
	}
	d.attempts = kept
}

// duePods returns the pods to evict now. Those that have waited longest come first, so
// that a pod whose eviction always ends the pass holds up no other.
func (d *Drainer) duePods(pods []judgedPod) []judgedPod {
	now := d.clock.Now()
	var due []judgedPod
	for _, p := range pods {
		if p.disposition == evictable && !now.Before(d.attempts[p.uid].retryAt) {
			due = append(due, p)
		}
	}
	slices.SortStableFunc(due, func(a, b judgedPod) int {
		return d.attempts[a.uid].retryAt.Compare(d.attempts[b.uid].retryAt)
	})
	return due
}

func (d *Drainer) evictAll(ctx context.Context, pods []judgedPod, mayEvict func(context.Context) error) error {
	var tried []types.UID
	defer func() { d.scheduleRetry(tried) }()
	for _, p := range pods {
		if err := mayEvict(ctx); err != nil {
			return err
		}
		answer := d.api.evict(ctx, p)
		result, err := d.attempts[p.uid].after(answer)
		d.attempts[p.uid] = result
		tried = append(tried, p.uid)
		if err != nil {
			return fmt.Errorf("evict the pod %s: %w", p.fullName(), err)
		}
	}
	return nil
}

// scheduleRetry gives the pods of one pass one time, so that one pass tries them all again.
func (d *Drainer) scheduleRetry(pods []types.UID) {
	at := d.clock.Now().Add(retryDelay())
	for _, uid := range pods {
		last := d.attempts[uid]
		last.retryAt = at
		d.attempts[uid] = last
	}
}

func (d *Drainer) untilNextPass(pods []judgedPod) time.Duration {
	now := d.clock.Now()
	next := longestWait
	for _, p := range pods {
		switch {
		case p.disposition == evictable:
			next = min(next, d.attempts[p.uid].retryAt.Sub(now))
		case p.changesIn > 0:
			next = min(next, p.changesIn)
		}
	}
	return max(next, shortestWait)
}

func (d *Drainer) progress(pods []judgedPod) repair.Progress {
	var blocked, others []repair.RemainingPod
	terminating := 0
	for _, p := range pods {
		why := p.why
		last := d.attempts[p.uid]
		if p.disposition == evictable && last.why.reason != "" {
			why = last.why
		}
		if why == whyTerminating {
			terminating++
		}
		shown := repair.RemainingPod{Name: p.fullName(), Reason: why.reason, Message: why.message}
		if why.blocks {
			blocked = append(blocked, shown)
		} else {
			others = append(others, shown)
		}
	}
	all := slices.Concat(blocked, others)
	return repair.Progress{Left: len(all), Blocked: len(blocked), Terminating: terminating, Pods: all[:min(len(all), repair.MaxShownPods)]}
}

func retryDelay() time.Duration {
	return wait.Jitter(shortestRetry, float64(longestRetry-shortestRetry)/float64(shortestRetry))
}
