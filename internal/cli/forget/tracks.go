package forget

import (
	"cmp"
	"slices"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

// A memory describes what one check remembers.
type memory struct {
	what string
	// reason is that of the fault which rests on the memory, if one can. then says what
	// becomes of that fault.
	reason string
	then   string
}

const presenceCheck = "gpu.presence"

// memories has each built-in check that remembers something, by its name.
var memories = map[string]memory{
	"disk.writable": {
		what:   "that the mount has taken writes",
		reason: "ReadOnly",
		then:   "a read-only data directory may now count as meant to be so",
	},
	"gpu.driver": {what: "the UUID and serial of each GPU"},
	"gpu.memory": {
		what:   "that a row remap has failed",
		reason: "RemapFailed",
		then:   "the fault ends while MIG hides it",
	},
	"gpu.nvlink": {
		what:   "which NVLinks have been up",
		reason: "NVLinkDown",
		then:   "a link that is down may now count as normal",
	},
	"gpu.pcie": {
		what:   "how wide the PCIe link has been",
		reason: "NarrowLink",
		then:   "the narrow link counts as normal",
	},
	presenceCheck: {
		reason: "GPUMissing",
		then:   "fewer GPUs count as normal, unless gpu.expected is set",
	},
	"gpu.xid":       {what: "which Xids a reset has mended"},
	"kernel.stalls": {what: "the recent stalls"},
	"memory.ecc":    {what: "which errors are from an earlier boot"},
	linkCheck:       {what: "which links have had a carrier"},
	rdmaCheck:       {what: "which RDMA ports have been active, and how fast"},
}

// itemsOf returns what is forgotten of one track.
func itemsOf(track policy.Track) []Item {
	var items []Item
	for _, hold := range worstHolds(track.Holds) {
		items = append(items, holdItem(hold))
	}
	if track.Memo != "" {
		items = append(items, memoItem(track))
	}
	if item, found := portItem(track); found {
		items = append(items, item)
	}
	if track.Held >= probes.Warning && !endsWithClear(track) {
		const then = "it ends, unless it is still measured"
		items = append(items, Item{Kind: Fault, What: "the fault " + track.Reason, Then: then, Message: track.Message})
	}
	for i := range items {
		items[i].Check = track.Check
		items[i].Subject = track.Subject
	}
	return items
}

// worstHolds leaves out a hold if the same evidence has also reached a worse status.
func worstHolds(holds []policy.Hold) []policy.Hold {
	return slices.DeleteFunc(slices.Clone(holds), func(hold policy.Hold) bool {
		isWorse := func(other policy.Hold) bool { return other.Source == hold.Source && other.Status > hold.Status }
		return slices.ContainsFunc(holds, isWorse)
	})
}

func holdItem(hold policy.Hold) Item {
	// A hold with no end is a latch.
	if hold.Until == 0 {
		return Item{Kind: Latch, What: "the latch " + hold.Reason, Then: "it counts as repaired", Message: hold.Message}
	}
	return Item{Kind: Events, What: "the errors behind " + hold.Reason, Then: "only new errors count", Message: hold.Message}
}

func memoItem(track policy.Track) Item {
	known := memories[track.Check]
	item := Item{Kind: Remembered, What: cmp.Or(known.what, "what the check has seen before")}
	if track.Check == presenceCheck {
		item.What = "the count of GPUs, " + track.Memo
	}
	if !restsOnMemo(track) {
		item.Then = "it is learnt again"
		item.Routine = true
		return item
	}
	item.Message = cmp.Or(track.Message, track.Reason)
	item.Then = known.then
	return item
}

// restsOnMemo reports whether the track's fault is one that a comparison with its memo finds.
func restsOnMemo(track policy.Track) bool {
	if _, found := portItem(track); found {
		return true
	}
	if track.Memo == "" || track.Held < probes.Warning || track.Reason != memories[track.Check].reason {
		return false
	}
	switch track.Check {
	case presenceCheck:
		// A GPU that is on the bus, or that only gpu.expected misses, has another remedy.
		return track.Remedy == probes.RemedyReplace || track.Message == ""
	case "disk.writable":
		// The kubelet's and the runtime's directories must take writes, whatever is remembered.
		return track.Held < probes.Fatal
	}
	return true
}

// endsWithClear reports whether the track's fault rests on something that is forgotten.
func endsWithClear(track policy.Track) bool {
	givesFault := func(hold policy.Hold) bool { return hold.Reason == track.Reason }
	return slices.ContainsFunc(track.Holds, givesFault) || restsOnMemo(track)
}
