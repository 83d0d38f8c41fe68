// Package budget bounds how many Nodes of a pool are out of service at once.
//
// # The model
//
// A Node needs a slot for NoSchedule, and a second one for NoExecute. A slot is
// a Lease whose name holds the effect, the pool and an index. The API server
// lets only one client create a given name, so the agents need no leader.
//
// To take a slot, an agent creates a Lease at a random free index, and then
// counts the slots of the pool. If the others already fill the limit, it is
// refused and gives its own back. Of all the agents that race, the last to
// write sees every other, so they never pass the limit together.
//
// A slot has no expiry, because a taint outlives its agent. The Node owns the
// Lease, so deleting the Node frees the slot.
//
// # Ranks and claims
//
// A NoSchedule slot shows the rank of its holder's fault. A Node that finds the
// pool full creates a [Claim] on one slot of a lower rank. The holder watches for
// that, removes its NoSchedule, and gives the slot back. Other Nodes count a
// claimed slot as held, so the claimant gets it. It takes that slot like any
// other, so the limit rests on no claim.
//
// A drill has the lowest rank, and takes no slot where claims are refused. Its slot
// has a very high index, so that the list of the pool shows whether there is one.
//
// A claim is obeyed only for a short time, so a dead claimant keeps no slot from
// being used. A holder deletes a claim that it does not obey. One that stays
// therefore marks a holder that does not answer: nobody claims that slot again,
// and the storm brake counts it whatever its rank.
//
// # Samples
//
// A large pool is often read as a sample, which hides most NoSchedule slots and counts
// every hidden index as held. That costs the API server little, and cannot count too few.
//
// # Repair
//
// A Node needs a third slot to be drained, reset or rebooted. It is taken in the
// same way, by a [RepairHolder]. It is never claimed, and never made over the limit.
//
// # What the caller must do
//
// A request that got no answer can still take effect later. A taint could then
// land after its slot was given back. Two rules prevent that:
//
//   - The write that adds a taint is conditional on the Node's fence being as it
//     was before [Holder.Take].
//   - Between [Holder.Spare] and [Holder.Release], the caller changes that fence,
//     so that every write which was planned earlier fails with a conflict.
package budget
