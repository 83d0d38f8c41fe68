package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/text"
)

// A StuckCause says why a slot's holder will not give it back by itself.
type StuckCause string

// These are the causes, in the order in which they are looked for.
const (
	NodeGone        StuckCause = "NodeGone"
	NodeNotReady    StuckCause = "NodeNotReady"
	NoAgent         StuckCause = "NoAgent"
	RebootOverdue   StuckCause = "RebootOverdue"
	ClaimUnanswered StuckCause = "ClaimUnanswered"
)

// stuckPhrases explain the causes in the table.
var stuckPhrases = map[StuckCause]string{
	NodeGone:        "the Node is gone",
	NodeNotReady:    "the Node is not Ready",
	NoAgent:         "it has no agent",
	RebootOverdue:   "its agent has not reported since it asked for a reboot",
	ClaimUnanswered: "its agent does not answer the claim: it is stopped, cut off or too old",
}

// A Slot is one Node's leave to have one effect.
type Slot struct {
	Name      string        `json:"name"`
	Namespace string        `json:"namespace"`
	Pool      budget.Pool   `json:"pool"`
	Effect    budget.Effect `json:"effect"`
	Node      string        `json:"node"`
	// Rank is empty for a slot that is never given to a worse fault.
	Rank  string    `json:"rank,omitempty"`
	Since time.Time `json:"since"`
	Claim *Claim    `json:"claim,omitempty"`
	// Stuck is empty unless the holder seems to be dead. Free is then the command that frees the slot.
	Stuck StuckCause `json:"stuck,omitempty"`
	Free  string     `json:"free,omitempty"`
}

// A Claim is a Node's request for the slot of one with a lesser fault.
type Claim struct {
	Node  string    `json:"node"`
	Rank  string    `json:"rank"`
	Since time.Time `json:"since"`
}

// AddSlots adds the slots that the selected Nodes hold or claim, and for the
// whole cluster all of them.
func (r *Report) AddSlots(selected, allNodes []nodestate.View, leases apiclient.Leases, now time.Time) {
	wholeCluster := len(selected) == len(allNodes)
	selectedByName := byName(selected)
	allByName := byName(allNodes)
	poolSlots := map[budget.Pool]int{}
	for _, stored := range leases.Slots {
		if stored.Effect == budget.NoSchedule {
			poolSlots[stored.Pool]++
		}
	}
	for _, stored := range leases.Slots {
		slot := Slot{
			Name:      stored.Name,
			Namespace: stored.Stored.Namespace,
			Pool:      stored.Pool,
			Effect:    stored.Effect,
			Node:      stored.Node,
			Rank:      budget.RankName(stored.Rank),
			Since:     stored.Stored.Created,
		}
		isSelected := wholeCluster || selectedByName[slot.Node] != nil
		// A claim that is older than the slot was made on an earlier holder.
		claim, isClaimed := leases.ClaimOn(stored)
		if isClaimed && claim.Node != slot.Node && !claim.Stored.Created.Before(slot.Since) {
			slot.Claim = &Claim{Node: claim.Node, Rank: budget.RankName(claim.Rank), Since: claim.Stored.Created}
			isSelected = isSelected || selectedByName[claim.Node] != nil
		}
		if !isSelected {
			continue
		}
		claimLife := budget.DefaultTiming().ClaimLifeIn(poolSlots[slot.Pool])
		slot.Stuck = whyStuck(slot, allByName[slot.Node], claimLife, now)
		if slot.Stuck != "" {
			slot.Free = freeCommand(r.program, []Slot{slot})
		}
		r.Slots = append(r.Slots, slot)
	}
	slices.SortFunc(r.Slots, func(a, b Slot) int {
		byEffect := cmp.Compare(slices.Index(budgetEffects, a.Effect), slices.Index(budgetEffects, b.Effect))
		return cmp.Or(cmp.Compare(a.Node, b.Node), byEffect, cmp.Compare(a.Name, b.Name))
	})
}

func byName(nodes []nodestate.View) map[string]*nodestate.View {
	found := make(map[string]*nodestate.View, len(nodes))
	for i := range nodes {
		found[nodes[i].Name] = &nodes[i]
	}
	return found
}

// whyStuck returns "" if the holder seems to be alive. The holder is nil if there is no such Node.
func whyStuck(slot Slot, holder *nodestate.View, claimLife time.Duration, now time.Time) StuckCause {
	if holder == nil {
		return NodeGone
	}
	switch {
	case isRebooting(holder.RepairStatus(), now):
		// The Node is meant to be down.
		return ""
	case holder.NotReady():
		return NodeNotReady
	case holder.Rebooted():
		return NoAgent
	case holder.State.Exit != nil && now.Sub(holder.State.Exit.At) > overdueAfter:
		// An agent that is being replaced is back sooner.
		return NoAgent
	case isRebootOverdue(holder.RepairStatus(), now):
		return RebootOverdue
	case slot.Claim != nil && slot.isClaimable() && now.Sub(slot.Claim.Since) > claimLife:
		return ClaimUnanswered
	}
	return ""
}

// isClaimable reports whether the slot has a rank that gives way. The holder of any other answers no claim.
func (s Slot) isClaimable() bool {
	return s.Rank != "" && s.Rank != budget.RankName(policy.RankFatal)
}

// isStuckRepair reports whether the slot is a stuck repair slot of a Node that exists.
// Its Lease can simply be deleted, since an agent looks for it before each action.
func (s Slot) isStuckRepair() bool {
	return s.Effect == budget.Repair && s.Stuck != "" && s.Stuck != NodeGone
}

// freeCommand returns the command that frees some slots. They are of one namespace,
// and their Nodes are either all gone or all there. A repair slot comes alone.
func freeCommand(program string, slots []Slot) string {
	var leases, nodes []string
	for _, slot := range slots {
		leases = append(leases, slot.Name)
		nodes = append(nodes, slot.Node)
	}
	namespace := slots[0].Namespace
	if slots[0].Stuck == NodeGone || slots[0].isStuckRepair() {
		return fmt.Sprintf("kubectl delete lease -n %s %s", namespace, strings.Join(leases, " "))
	}
	// Cleanup removes the taints, so the cordon keeps pods off a Node that may still be faulty.
	names := strings.Join(slices.Compact(nodes), " ")
	return fmt.Sprintf("kubectl cordon %s && %s cleanup -n %s %s", names, program, namespace, names)
}

// addSlotTable lists the slots that are claimed or stuck, or all of them, and says how to free the stuck ones.
func (r Report) addSlotTable(page *text.Page, now time.Time, listAll bool) {
	var rows [][]string
	for _, slot := range r.Slots {
		if listAll || slot.Claim != nil || slot.Stuck != "" {
			rows = append(rows, slot.row(now))
		}
	}
	page.Table("NODE HOLDS RANK CLAIMED-BY STUCK", rows)

	batches := r.stuckBatches()
	if len(batches) > 0 {
		page.Paragraph("A dead node keeps its slots. To free them, start its agent, delete its Node, or run:")
	}
	for _, batch := range batches {
		page.Line("  " + freeCommand(r.program, batch))
	}

	var commands []string
	for _, slot := range r.Slots {
		if slot.isStuckRepair() {
			commands = append(commands, slot.Free)
		}
	}
	addCommands(page, "A node that has not come back keeps its repair slot. To free only that, and leave its taints on, run:", commands)
}

// stuckBatches groups the stuck slots that one command can free.
func (r Report) stuckBatches() [][]Slot {
	var batches [][]Slot
	for _, slot := range r.Slots {
		if slot.Stuck == "" || slot.isStuckRepair() {
			continue
		}
		i := slices.IndexFunc(batches, func(batch []Slot) bool {
			return batch[0].Namespace == slot.Namespace && (batch[0].Stuck == NodeGone) == (slot.Stuck == NodeGone)
		})
		if i < 0 {
			batches = append(batches, []Slot{slot})
		} else {
			batches[i] = append(batches[i], slot)
		}
	}
	return batches
}

func (s Slot) row(now time.Time) []string {
	claimedBy := ""
	if s.Claim != nil {
		claimedBy = fmt.Sprintf("%s (%s), %s ago", s.Claim.Node, s.Claim.Rank, age(s.Claim.Since, now))
	}
	return []string{s.Node, string(s.Effect), s.Rank, claimedBy, stuckPhrases[s.Stuck]}
}
