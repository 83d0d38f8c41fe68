package forget

import (
	"cmp"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

const (
	linkCheck = "network.link"
	rdmaCheck = "network.rdma"
)

// portItem returns what is forgotten of a link or an RDMA port that has a fault. Such a fault
// rests on the memo of the host, and the port's own track has none.
func portItem(track policy.Track) (item Item, found bool) {
	isPort := track.Check == linkCheck || track.Check == rdmaCheck
	if !isPort || track.Held < probes.Warning {
		return Item{}, false
	}
	item = Item{Kind: Remembered, Message: cmp.Or(track.Message, track.Reason)}
	switch track.Reason {
	case "LinkDown", "BondDegraded":
		item.What = "that the link has had a carrier"
		item.Then = "it counts as not in use, until it has one again"
	case "PortDown", "PortMissing":
		item.What = "that the port has been active"
		item.Then = "fewer ports count as normal, unless network.rdmaPorts is set"
	case "PortSlow":
		item.What = "how fast the port has been"
		item.Then = "the slower rate counts as normal, unless network.rdmaRate is set"
	default:
		return Item{}, false
	}
	return item, true
}
