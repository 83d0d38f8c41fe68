package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	// MaxEpisodes is how many episodes are kept.
	MaxEpisodes = 20
	// MaxSize is the most bytes that a stored history takes.
	MaxSize = 16 << 10

	version = 1
	// briefCount is how many actions, and how many parts, an episode keeps when room is short.
	briefCount = 3
)

// ErrNewer is in the error for a history that a later release has written.
var ErrNewer = errors.New("a later release has written it")

// stored is the JSON of a history.
type stored struct {
	Version  int     `json:"version"`
	Episodes History `json:"episodes"`
}

// Parse reads a stored history. The empty string is a history with no episodes.
func Parse(encoded string) (History, error) {
	if encoded == "" {
		return nil, nil
	}
	var s stored
	err := json.Unmarshal([]byte(encoded), &s)
	switch {
	case s.Version > version:
		return nil, fmt.Errorf("the history is of version %d, and this is version %d: %w", s.Version, version, ErrNewer)
	case err != nil:
		return nil, fmt.Errorf("the history is malformed: %w", err)
	case s.Version != version:
		return nil, errors.New("the history is malformed: it has no version")
	case len(encoded) > MaxSize:
		return nil, fmt.Errorf("the history is malformed: it has more than %d bytes", MaxSize)
	case slices.ContainsFunc(s.Episodes, func(e Episode) bool { return e.Group == "" || e.Start.IsZero() }):
		return nil, errors.New("the history is malformed: an episode has no group or no start")
	}
	// A time in the zone +24:00 can be read and not written, and would break the JSON of a whole fleet.
	if _, err := json.Marshal(s.Episodes); err != nil {
		return nil, fmt.Errorf("the history is malformed: %w", err)
	}
	return s.Episodes.latest(MaxEpisodes), nil
}

// Encode returns the history in at most room bytes, and never more than MaxSize.
// Old episodes lose their messages first, then most of their actions and parts, and
// then they are left out. It returns "" if no episode is left.
func (h History) Encode(room int) string {
	episodes := slices.Clone(h)
	var encoded []byte
	fits := func() bool {
		var err error
		encoded, err = json.Marshal(stored{Version: version, Episodes: episodes})
		return err == nil && len(encoded) <= min(room, MaxSize)
	}
	for _, shorten := range []func(Episode) Episode{withoutMessages, inBrief} {
		for i := range episodes {
			if fits() {
				return string(encoded)
			}
			episodes[i] = shorten(episodes[i])
		}
	}
	for len(episodes) > 0 {
		if fits() {
			return string(encoded)
		}
		episodes = episodes.latest(len(episodes) - 1)
	}
	return ""
}

func withoutMessages(e Episode) Episode {
	e.Finding.Message = ""
	e.Quarantine.Message = ""
	e.Actions = slices.Clone(e.Actions)
	for i, action := range e.Actions {
		e.Actions[i].Detail = ""
		if action.WasInVain() {
			// With no detail it would pass for one that helped.
			e.Actions[i].Detail = inVain
		}
	}
	return e
}

func inBrief(e Episode) Episode {
	e.Actions = e.Actions[max(len(e.Actions)-briefCount, 0):]
	e.Parts = e.Parts[:min(len(e.Parts), briefCount)]
	return e
}
