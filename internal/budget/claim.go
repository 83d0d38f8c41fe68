package budget

import (
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/policy"
)

const (
	// ClaimLabel is on every claim, and on no other Lease. Its value is the name of the slot.
	ClaimLabel = "taintd.io/claim"

	// claimMark starts the values of a claim's pool and Node labels. So one list can
	// find both slots and claims, while an agent that predates claims finds none.
	claimMark = "claim-"
	// claimPrefix starts a claim's name. The rest is as in the name of the slot.
	claimPrefix = "taintd-claim-"
)

// A Claim asks the holder of one NoSchedule slot to give it to a Node with a worse fault.
type Claim struct {
	Name string
	// Slot is the name of the slot that is asked for.
	Slot string
	// Rank, Pool, Node and NodeUID are those of the Node that asks.
	Rank    policy.Rank
	Pool    Pool
	Node    string
	NodeUID types.UID

	lease *coordinationv1.Lease
}

// ClaimOf reads a Lease that has ClaimLabel.
func ClaimOf(lease *coordinationv1.Lease) Claim {
	return Claim{
		Name:    lease.Name,
		Slot:    slotOfClaim(lease.Name),
		Rank:    rankOf(lease.Labels),
		Pool:    Pool(lease.Annotations[poolAnnotation]),
		Node:    holderOf(lease),
		NodeUID: types.UID(strings.TrimPrefix(lease.Labels[nodeLabel], claimMark)),
		lease:   lease,
	}
}

// NewClaimLease returns the Lease by which a Node claims the named slot.
func NewClaimLease(slot string, r Request) *coordinationv1.Lease {
	labels := map[string]string{
		ClaimLabel: slot,
		poolLabel:  claimMark + r.Pool.hash(),
		nodeLabel:  claimMark + string(r.UID),
	}
	setRank(labels, r.Rank)
	setSection(labels, slot)
	return &coordinationv1.Lease{
		TypeMeta: leaseType,
		ObjectMeta: metav1.ObjectMeta{
			Name:            claimOfSlot(slot),
			Labels:          labels,
			Annotations:     map[string]string{poolAnnotation: string(r.Pool)},
			OwnerReferences: owner(r.Node, r.UID),
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &r.Node},
	}
}

// claimOfSlot returns the name that a claim on a slot has. Since there is only
// one such name, a slot is claimed by one Node at a time.
func claimOfSlot(slot string) string {
	return claimPrefix + strings.TrimPrefix(slot, namePrefix(NoSchedule))
}

func slotOfClaim(claim string) string {
	return namePrefix(NoSchedule) + strings.TrimPrefix(claim, claimPrefix)
}
