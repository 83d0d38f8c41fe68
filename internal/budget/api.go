package budget

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/kube"
)

// A table is a list as `kubectl get` sees it, at a tenth of the bytes or less.
type table struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Rows     []struct {
		// Cells holds the name alone, which is the first of them.
		Cells  [1]string `json:"cells"`
		Object *struct {
			Metadata struct {
				OwnerReferences []struct{} `json:"ownerReferences"`
			} `json:"metadata"`
		} `json:"object"`
	} `json:"rows"`
}

func readTable(ctx context.Context, request *rest.Request, include metav1.IncludeObjectPolicy) (*table, error) {
	request.SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").Param("includeObject", string(include))
	return kube.Decode[table](request.Do(ctx))
}

// api makes the requests of the budget.
type api struct {
	client    rest.Interface
	namespace string
	// retries is how often client-go may send a request again, which it does with no
	// jitter. The second try of a create that was stored would look like another's slot.
	retries int
}

func (a api) leases(verb string) *rest.Request {
	return a.client.Verb(verb).AbsPath("/apis/coordination.k8s.io/v1").Namespace(a.namespace).Resource("leases").
		SetHeader("Content-Type", "application/json").MaxRetries(a.retries)
}

// anyVersion lets the API server answer with whatever its cache holds.
const anyVersion = "0"

// list reads Leases as they were at the given version, or later. It sees every
// slot made before that version, and yet is served from the server's cache.
func (a api) list(label, value, version string) *rest.Request {
	return a.leases("GET").Param("labelSelector", label+"="+value).
		Param("resourceVersion", version).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan))
}

func send(ctx context.Context, request *rest.Request, lease *coordinationv1.Lease) (Slot, error) {
	body, err := json.Marshal(lease)
	if err != nil {
		return Slot{}, err
	}
	return receive(request.Body(body).Do(ctx))
}

func receive(result rest.Result) (Slot, error) {
	lease, err := kube.Decode[coordinationv1.Lease](result)
	if err != nil {
		return Slot{}, err
	}
	return SlotOf(lease), nil
}

func (a api) create(ctx context.Context, lease *coordinationv1.Lease) (Slot, error) {
	return send(ctx, a.leases("POST"), lease)
}

func (a api) get(ctx context.Context, name string) (Slot, error) {
	return receive(a.leases("GET").Name(name).Do(ctx))
}

// touch gives a slot a new version, so that a deletion still on its way fails.
func (a api) touch(ctx context.Context, s Slot) (Slot, error) {
	lease := s.lease.DeepCopy()
	lease.APIVersion, lease.Kind = coordinationv1.SchemeGroupVersion.String(), "Lease"
	lease.OwnerReferences = owner(s.Node, s.NodeUID)
	// A write that changes nothing leaves the version as it was.
	now := time.Now().Truncate(time.Microsecond)
	if last := lease.Spec.RenewTime; last != nil && last.Time.Equal(now) {
		now = now.Add(time.Microsecond)
	}
	lease.Spec.RenewTime = &metav1.MicroTime{Time: now}
	return send(ctx, a.leases("PUT").Name(s.Name), lease)
}

// remove deletes a slot only as it was when it was read.
func (a api) remove(ctx context.Context, s Slot) error {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &s.lease.UID, ResourceVersion: &s.lease.ResourceVersion}})
	if err != nil {
		return err
	}
	return a.leases("DELETE").Name(s.Name).Body(body).Do(ctx).Error()
}

// heldBy lists a Node's slots, in whatever pool.
func (a api) heldBy(ctx context.Context, c Claim, version string) ([]Slot, error) {
	list, err := kube.Decode[coordinationv1.LeaseList](a.list(nodeLabel, string(c.UID), version).Do(ctx))
	if err != nil {
		return nil, err
	}
	var slots []Slot
	for i := range list.Items {
		if s := SlotOf(&list.Items[i]); s.Node == c.Node {
			slots = append(slots, s)
		}
	}
	return slots, nil
}

// A census is the slots of a pool.
type census struct {
	names map[string]bool
	// ownerless is filled only on request.
	ownerless []string
}

func (c census) held(effect Effect) int {
	n, prefix := 0, namePrefix(effect)
	for name := range c.names {
		if strings.HasPrefix(name, prefix) {
			n++
		}
	}
	return n
}

// census reads the slots of a pool.
func (a api) census(ctx context.Context, pool Pool, version string, include metav1.IncludeObjectPolicy) (census, error) {
	t, err := readTable(ctx, a.list(poolLabel, pool.hash(), version), include)
	if err != nil {
		return census{}, fmt.Errorf("list the pool's Leases: %w", err)
	}
	c := census{names: make(map[string]bool, len(t.Rows))}
	for _, row := range t.Rows {
		c.names[row.Cells[0]] = true
		if row.Object != nil && len(row.Object.Metadata.OwnerReferences) == 0 {
			c.ownerless = append(c.ownerless, row.Cells[0])
		}
	}
	return c, nil
}

// size counts the Nodes of a pool.
func (a api) size(ctx context.Context, pool Pool) (int, error) {
	nodes := func() *rest.Request { return a.client.Get().Resource("nodes").MaxRetries(a.retries) }
	// A page of one tells how many remain, unless there is a selector.
	if pool == "" {
		t, err := readTable(ctx, nodes().Param("limit", "1"), metav1.IncludeNone)
		switch {
		case err != nil:
			return 0, fmt.Errorf("count the Nodes: %w", err)
		case t.Metadata.Continue == "":
			return len(t.Rows), nil
		case t.Metadata.RemainingItemCount != nil:
			return len(t.Rows) + int(*t.Metadata.RemainingItemCount), nil
		}
	}
	t, err := readTable(ctx, nodes().Param("labelSelector", string(pool)).Param("resourceVersion", anyVersion), metav1.IncludeNone)
	if err != nil {
		return 0, fmt.Errorf("count the Nodes: %w", err)
	}
	// The cache may not have seen this agent's own Node yet.
	return max(len(t.Rows), 1), nil
}
