package budget

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/policy"
)

const (
	// anyVersion lets the API server answer with whatever its cache holds.
	anyVersion = "0"
	// latestVersion asks for all that has been stored by now.
	latestVersion = ""

	persistentRetries = 10
)

// api makes the requests of the budget.
type api struct {
	client    rest.Interface
	namespace string
	// retries is how often client-go may send a request again. It is 0 for most
	// requests: client-go retries with no jitter, and the second try of a create
	// that was stored would fail as if another Node had the slot. Only a later list shows that slot.
	retries int
}

// persistent returns an api that asks a busy server again, whenever that says it may.
func (a api) persistent() api {
	a.retries = persistentRetries
	return a
}

func (a api) leases(verb string) *rest.Request {
	return a.client.Verb(verb).
		AbsPath("/apis/coordination.k8s.io/v1").
		Namespace(a.namespace).
		Resource("leases").
		SetHeader("Content-Type", "application/json").
		MaxRetries(a.retries)
}

// listLeases reads the Leases that a selector matches, as they were at
// the given version or later. It sees every slot made before that version, and
// yet is served from the server's cache.
func (a api) listLeases(selector, version string) *rest.Request {
	request := a.leases("GET").Param("labelSelector", selector)
	if version == latestVersion {
		return request
	}
	return request.
		Param("resourceVersion", version).
		Param("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan))
}

// oneOf returns the selector for a label that has one of the values.
func oneOf(label string, values ...string) string {
	return label + " in (" + strings.Join(values, ",") + ")"
}

// noneOf returns the selector for a label that has none of the values, or is missing.
func noneOf(label string, values ...string) string {
	return label + " notin (" + strings.Join(values, ",") + ")"
}

func (a api) listNodes() *rest.Request {
	return a.client.Get().Resource("nodes").MaxRetries(a.retries)
}

func (a api) get(ctx context.Context, name string) (*coordinationv1.Lease, error) {
	return kube.Decode[coordinationv1.Lease](a.leases("GET").Name(name).Do(ctx))
}

func (a api) create(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	return sendLease(ctx, a.leases("POST"), lease)
}

// createDryRun returns an error if the Lease could not be created even under a name that is free.
func (a api) createDryRun(ctx context.Context, lease *coordinationv1.Lease) error {
	_, err := sendLease(ctx, a.leases("POST").Param("dryRun", metav1.DryRunAll), lease)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// renew writes a slot again, which gives it a new version and its labels, and restores its owner.
func (a api) renew(ctx context.Context, s Slot, now time.Time) (*coordinationv1.Lease, error) {
	lease := s.lease.DeepCopy()
	setRank(lease.Labels, s.Rank)
	setSection(lease.Labels, s.Name)
	lease.TypeMeta = leaseType
	lease.OwnerReferences = owner(s.Node, s.NodeUID)
	// A write that changes nothing would leave the version as it was.
	now = now.Truncate(time.Microsecond)
	if last := lease.Spec.RenewTime; last != nil && last.Time.Equal(now) {
		now = now.Add(time.Microsecond)
	}
	lease.Spec.RenewTime = &metav1.MicroTime{Time: now}
	return sendLease(ctx, a.leases("PUT").Name(s.Name), lease)
}

// remove deletes a Lease, unless it has changed since it was read.
func (a api) remove(ctx context.Context, lease *coordinationv1.Lease) error {
	unchanged := &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: unchanged})
	if err != nil {
		return err
	}
	return a.leases("DELETE").Name(lease.Name).Body(body).Do(ctx).Error()
}

// listNodeLeases lists the slots and the claims of the request's Node, in whatever pool.
func (a api) listNodeLeases(ctx context.Context, r Request, version string) ([]Slot, []Claim, error) {
	selector := oneOf(nodeLabel, string(r.UID), claimMark+string(r.UID))
	list, err := kube.Decode[coordinationv1.LeaseList](a.listLeases(selector, version).Do(ctx))
	if err != nil {
		return nil, nil, err
	}
	var slots []Slot
	var claims []Claim
	for i := range list.Items {
		lease := &list.Items[i]
		if holderOf(lease) != r.Node {
			continue
		}
		if strings.HasPrefix(lease.Name, claimPrefix) {
			claims = append(claims, ClaimOf(lease))
		} else {
			slots = append(slots, SlotOf(lease))
		}
	}
	return slots, claims, nil
}

// listPool lists the slots and claims in a view of a pool, and the fleet's pause. With
// IncludeMetadata it also finds the slots that have no owner.
func (a api) listPool(ctx context.Context, part view, version string, include metav1.IncludeObjectPolicy) (poolSlots, error) {
	hash := part.pool.hash()
	selector := part.narrow(oneOf(poolLabel, hash, claimMark+hash, wholeFleet))
	list, err := readTable(ctx, a.listLeases(selector, version), include)
	if err != nil {
		return poolSlots{}, fmt.Errorf("list the pool's Leases: %w", err)
	}
	pool := parsePool(part, list)
	if version == latestVersion {
		// This list may have etcd's own version, which the server's cache reaches only once some Lease changes.
		pool.version = latestVersion
	}
	return pool, nil
}

// listClaimWithSlots lists a claim, and what slots its claimant and the request's Node have in the pool.
func (a api) listClaimWithSlots(ctx context.Context, r Request, claim Claim) (poolSlots, error) {
	hash := r.Pool.hash()
	nodes := oneOf(nodeLabel, string(r.UID), string(claim.NodeUID), claimMark+string(claim.NodeUID))
	selector := oneOf(poolLabel, hash, claimMark+hash) + "," + nodes
	list, err := readTable(ctx, a.listLeases(selector, claim.lease.ResourceVersion), metav1.IncludeNone)
	if err != nil {
		return poolSlots{}, fmt.Errorf("list the Leases of the claim %s: %w", claim.Name, err)
	}
	return parsePool(wholePool(r.Pool), list), nil
}

// listRanked lists the names of the slots that have one of the ranks, in the same view of the pool.
func (a api) listRanked(ctx context.Context, pool poolSlots, ranks ...string) ([]string, error) {
	onlyDrills := len(ranks) == 1 && ranks[0] == RankName(policy.RankDrill)
	if onlyDrills && !pool.mayHaveDrill() {
		return nil, nil
	}
	selector := pool.narrow(oneOf(poolLabel, pool.pool.hash()) + "," + oneOf(rankLabel, ranks...))
	list, err := readTable(ctx, a.listLeases(selector, pool.version), metav1.IncludeNone)
	if err != nil {
		return nil, fmt.Errorf("list the Leases of lesser faults: %w", err)
	}
	var names []string
	for _, row := range list.Rows {
		names = append(names, row.name())
	}
	return names, nil
}

// countNodes counts the Nodes of a pool.
func (a api) countNodes(ctx context.Context, pool Pool) (int, error) {
	if pool == allNodes {
		nodes, exact, err := countAll(ctx, a.listNodes())
		if err != nil {
			return 0, fmt.Errorf("count the Nodes: %w", err)
		}
		if exact {
			return nodes, nil
		}
	}
	request := a.listNodes().Param("labelSelector", string(pool)).Param("resourceVersion", anyVersion)
	list, err := readTable(ctx, request, metav1.IncludeNone)
	if err != nil {
		return 0, fmt.Errorf("count the Nodes: %w", err)
	}
	// The cache may not have seen this agent's own Node yet.
	return max(len(list.Rows), 1), nil
}

// nodeExists reports whether there is a Node of this name and UID.
func (a api) nodeExists(ctx context.Context, name string, uid types.UID) (bool, error) {
	node, err := kube.Decode[metav1.PartialObjectMetadata](a.client.Get().Resource("nodes").Name(name).Do(ctx))
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return node.UID == uid, nil
}

func sendLease(ctx context.Context, request *rest.Request, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	body, err := json.Marshal(lease)
	if err != nil {
		return nil, err
	}
	return kube.Decode[coordinationv1.Lease](request.Body(body).Do(ctx))
}
