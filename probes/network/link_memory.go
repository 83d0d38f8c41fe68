package network

import (
	"encoding/json"
	"time"

	"github.com/taintd/taintd/internal/host/netdev"
)

// linkMemory is the memo of network.link. It changes only when a link does, and at a boot.
// The host's finding carries it, since that of a starting link is unknown, and stores nothing.
//
//	{"boot":"…","links":{"0000:3b:00.1/0":{"model":"8086:1593","past":"up","index":3}}}
type linkMemory struct {
	// Boot is the ID of the boot that the times and the indexes belong to.
	Boot string `json:"boot"`
	// Links are by ID.
	Links map[string]knownLink `json:"links"`
}

// A linkPast says whether a link should have a carrier. It is empty for a link that has
// never had one. The values are stored.
type linkPast string

const (
	pastUp linkPast = "up"
	// pastBonded says that the link's bond has had a carrier too.
	pastBonded linkPast = "bonded"
	// pastForgotten says that the link has had no carrier since its fault was cleared.
	pastForgotten linkPast = "forgotten"
)

// A knownLink is what must outlast a restart of the agent. Its times are on the boot clock.
type knownLink struct {
	// Model is that of the link's adapter.
	Model string   `json:"model,omitempty"`
	Past  linkPast `json:"past,omitempty"`
	// Index is the interface's index. It is 0 until the link has been read in this boot.
	Index uint64 `json:"index,omitempty"`
	// Disabled is true while the link is down by command.
	Disabled bool `json:"disabled,omitempty"`
	// AwaitsBond is true while the link's bond has been started, and has not come up yet.
	AwaitsBond bool `json:"awaitsBond,omitempty"`
	// StartedAt is when the link was started. It is 0 once the link has come up.
	StartedAt time.Duration `json:"startedAt,omitempty"`
	// GoneAt is when the link was first missed. It is 0 while the host has it.
	GoneAt time.Duration `json:"goneAt,omitempty"`
}

// atBoot is the start of a link that is taken to have been started by the boot.
const atBoot = time.Nanosecond

// recallLinks decodes a memo. It returns false if there is none, or none that can be read.
func recallLinks(memo, bootID string, now time.Duration) (links map[string]knownLink, found bool) {
	var memory linkMemory
	if err := json.Unmarshal([]byte(memo), &memory); err != nil || memory.Links == nil {
		return nil, false
	}
	for id, known := range memory.Links {
		if memory.Boot != bootID {
			// A boot may bring a link up, and then start it again for its bond or its MTU.
			known = knownLink{Model: known.Model, Past: known.Past, StartedAt: atBoot}
		}
		// Anyone may have edited the Node, and a time in the future would be a wait with no end.
		known.StartedAt = min(known.StartedAt, now)
		known.GoneAt = min(known.GoneAt, now)
		memory.Links[id] = known
	}
	return memory.Links, true
}

// memo encodes the memory. It is empty if there is nothing to remember.
func (m linkMemory) memo() string {
	if len(m.Links) == 0 {
		return ""
	}
	// Nothing in it can fail to encode.
	data, _ := json.Marshal(m)
	return string(data)
}

// wasStopped reports whether anything but its cable has taken the link down since it was last read.
func (k *knownLink) wasStopped(link netdev.Link) bool {
	isNewInterface := k.Index != 0 && k.Index != link.Index
	return isNewInterface || k.GoneAt != 0 || k.Disabled || !link.Enabled || link.WasDisabled
}

// record takes in a reading. hasComeUp says whether the link has a carrier of its present start.
func (k *knownLink) record(link netdev.Link, hasComeUp bool, now time.Duration) {
	awaitsBond := link.Bond != nil && link.Bond.Down && !link.Bond.WasUp
	isFirstStart := k.Index == 0 && link.Ups == 0
	if k.wasStopped(link) || isFirstStart || (awaitsBond && !k.AwaitsBond) {
		k.StartedAt = now
	}
	isWorking := hasComeUp && (link.Bond == nil || !link.Bond.Down)
	if isWorking || !link.Enabled {
		k.StartedAt = 0
	}
	k.Model = link.Model
	k.Index = link.Index
	k.Disabled = !link.Enabled
	k.AwaitsBond = awaitsBond
	k.GoneAt = 0
}
