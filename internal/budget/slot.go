package budget

import (
	"fmt"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/taintd/taintd/internal/policy"
)

// An Effect is what a slot allows.
type Effect string

// These effects need a slot.
const (
	NoSchedule Effect = "NoSchedule"
	NoExecute  Effect = "NoExecute"
	// Repair is no effect of a taint. Its slot lets a Node be drained, reset and rebooted.
	Repair Effect = "Repair"
)

// These are the labels and the annotation of a slot's Lease. Together with its
// name, its holder and its owner, they are a released format.
const (
	// EffectLabel is on every slot, and on no other Lease.
	EffectLabel    = "taintd.io/effect"
	poolLabel      = "taintd.io/pool"
	nodeLabel      = "taintd.io/node-uid"
	poolAnnotation = "taintd.io/pool-selector"
)

var leaseType = metav1.TypeMeta{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}

// A Slot lets one Node have one effect.
type Slot struct {
	Name   string
	Effect Effect
	// Rank is NoRank for a NoExecute slot, and for that of an agent that predates ranks.
	Rank    policy.Rank
	Pool    Pool
	Node    string
	NodeUID types.UID

	lease *coordinationv1.Lease
}

// SlotOf reads a Lease that has EffectLabel.
func SlotOf(lease *coordinationv1.Lease) Slot {
	return Slot{
		Name:    lease.Name,
		Effect:  Effect(lease.Labels[EffectLabel]),
		Rank:    rankOf(lease.Labels),
		Pool:    Pool(lease.Annotations[poolAnnotation]),
		Node:    holderOf(lease),
		NodeUID: types.UID(lease.Labels[nodeLabel]),
		lease:   lease,
	}
}

func holderOf(lease *coordinationv1.Lease) string {
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func slotName(effect Effect, pool Pool, index int) string {
	return fmt.Sprintf("%s%s-%d", namePrefix(effect), pool.hash(), index)
}

// indexOf returns the index in a slot's name, or 0 if it has none.
func indexOf(slot string) int {
	index, err := strconv.Atoi(slot[strings.LastIndex(slot, "-")+1:])
	if err != nil {
		return 0
	}
	return index
}

func namePrefix(effect Effect) string {
	return "taintd-" + strings.ToLower(string(effect)) + "-"
}

func owner(node string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: uid}}
}

// NewLease returns the Lease by which a Node holds a slot.
func NewLease(effect Effect, pool Pool, index int, node string, uid types.UID) *coordinationv1.Lease {
	now := metav1.NowMicro()
	return &coordinationv1.Lease{
		TypeMeta: leaseType,
		ObjectMeta: metav1.ObjectMeta{
			Name:            slotName(effect, pool, index),
			Labels:          map[string]string{EffectLabel: string(effect), poolLabel: pool.hash(), nodeLabel: string(uid)},
			Annotations:     map[string]string{poolAnnotation: string(pool)},
			OwnerReferences: owner(node, uid),
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node, AcquireTime: &now, RenewTime: &now},
	}
}
