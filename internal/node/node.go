package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/tainter"
)

const (
	// requestTimeout outlasts the 15 s for which a busy server queues a request.
	// To give up sooner would waste the work of every request that it gets to.
	requestTimeout = 30 * time.Second
	// slotTimeout covers the several requests that one job of the budget makes.
	slotTimeout = time.Minute
)

// These are the operations by which failed requests are counted.
const (
	opWatch      = "watch"
	opTaints     = "taints"
	opConditions = "conditions"
	opEvents     = "events"
	opSlots      = "slots"
	opHistory    = "history"
)

// Operations returns every operation that Counters.RequestFailed may be given.
func Operations() []string {
	return []string{opWatch, opTaints, opConditions, opEvents, opSlots, opHistory}
}

// Counters is told what happens, for the metrics. Several goroutines call it.
type Counters interface {
	TaintAdded(taint policy.Taint)
	ActionEnded(kind repair.ActionKind, outcome repair.Outcome)
	RequestFailed(operation string)
}

// Options is what a Watcher and a Writer need.
type Options struct {
	Config *rest.Config
	// Name is the Node's.
	Name string
	// Namespace is the agent's own, which holds the slots.
	Namespace string
	Timing    budget.Timing
	// Clock times retries and rate limits. Requests time out by the real clock.
	Clock    clock.Clock
	Log      *slog.Logger
	Counters Counters
}

// New returns the Watcher and the Writer of one Node. Neither makes a request
// until its Run is called.
func New(o Options) (*Watcher, *Writer, error) {
	turns := &stormTurns{clock: o.Clock}
	o.Config = rest.CopyConfig(o.Config)
	o.Config.Wrap(turns.wrap)
	restClient, err := kube.NewClient(o.Config)
	if err != nil {
		return nil, nil, err
	}
	nodeTainter, err := tainter.New(withoutRetries(o.Config), o.Name)
	if err != nil {
		return nil, nil, err
	}
	c := &client{Options: o, rest: restClient, turns: turns}
	return newWatcher(c), newWriter(c, nodeTainter), nil
}

// A client is what all the requests about one Node share.
type client struct {
	Options
	rest  rest.Interface
	turns *stormTurns
}

// patchOnce sends a JSON patch to the Node, and does not try again.
func (c *client) patchOnce(ctx context.Context, operations ...kube.Operation) error {
	patch, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	request := c.rest.Patch(types.JSONPatchType).Resource("nodes").Name(c.Name)
	return request.Timeout(requestTimeout).MaxRetries(0).Body(patch).Do(ctx).Error()
}

// reportFailure counts a failed request. It returns the error, with advice if
// the credentials are the cause. action completes "these credentials may not".
func (c *client) reportFailure(operation, action string, err error) error {
	c.Counters.RequestFailed(operation)
	if apierrors.IsUnauthorized(err) {
		return explainUnauthorized(err)
	}
	if lacksRights(err) {
		return fmt.Errorf("these credentials may not %s Node %s; use those of the service account %s/taintd, "+
			"not the kubelet's: %w", action, c.Name, c.Namespace, err)
	}
	return err
}

func (c *client) reportTaintFailure(err error) error {
	return c.reportFailure(opTaints, "change the taints of", err)
}

// reportSlotFailure is reportFailure for the budget's requests. It returns nil for no error.
func (c *client) reportSlotFailure(err error) error {
	if err == nil {
		return nil
	}
	c.Counters.RequestFailed(opSlots)
	if apierrors.IsUnauthorized(err) {
		return explainUnauthorized(err)
	}
	if lacksRights(err) {
		return fmt.Errorf("these credentials may not use the budget's Leases in the namespace %s; apply this version's "+
			"manifest or chart, and check --namespace: %w", c.Namespace, err)
	}
	return fmt.Errorf("cannot use the budget in the namespace %s: %w", c.Namespace, err)
}

// explainUnauthorized adds advice to a 401, which no grant of rights would mend.
func explainUnauthorized(err error) error {
	return fmt.Errorf("the API server does not accept these credentials, so they may have expired or been revoked; "+
		"issue new ones, on a systemd host with `taintd credentials`: %w", err)
}

// isRejected reports whether the server has certainly not stored a write, and
// would answer the same again. A webhook may refuse with any of these codes.
func isRejected(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	switch status.Status().Code {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	default:
		// This is how etcd refuses an object that is over its limit.
		return strings.Contains(err.Error(), "request is too large")
	}
}

// lacksRights is false for a refusal by the admission policy, whose own message names the cause.
func lacksRights(err error) bool {
	return apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
}
