package network

// This file lets what is remembered of an RDMA port follow its adapter to another address.

import (
	"cmp"
	"slices"

	"github.com/taintd/taintd/internal/host/rdma"
)

// followSwappedAdapters goes by the GUIDs, and then by the models, since a guest that is
// moved gets other GUIDs. A model does not tell a port from its twin that was never cabled.
func (r *rdmaRound) followSwappedAdapters(statuses []rdma.Status) {
	guids := map[string]string{}
	for id, identity := range r.identities {
		guids[id] = identity.GUID
	}
	followSwaps(r.memory.Ports, guids, func(known knownPort) string { return known.GUID })

	models := map[string]string{}
	for i, port := range r.ports {
		_, isKnown := r.memory.Ports[port.ID()]
		if isKnown || statuses[i].Active() {
			models[port.ID()] = r.identities[port.ID()].Model
		}
	}
	followSwaps(r.memory.Ports, models, func(known knownPort) string { return known.Model })
}

// followNewAddresses lets a new active port take the place of one that is gone, and was
// no faster. An adapter gets a new address in another slot, or when its guest is moved.
func (r *rdmaRound) followNewAddresses(statuses []rdma.Status) {
	for i, port := range r.ports {
		_, isKnown := r.memory.Ports[port.ID()]
		if isKnown || !statuses[i].Active() {
			continue
		}
		candidates := slices.DeleteFunc(r.unseenPorts(), func(id string) bool {
			return r.memory.Ports[id].Rate > statuses[i].Rate || rdma.FunctionAt(r.env.Root, addressOf(id)).Lent
		})
		if len(candidates) == 0 {
			continue
		}
		fastest := slices.MaxFunc(candidates, func(a, b string) int {
			return cmp.Compare(r.memory.Ports[a].Rate, r.memory.Ports[b].Rate)
		})
		delete(r.memory.Ports, fastest)
	}
}
