package nodestate

import (
	"cmp"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

const (
	// MaxStateSize is the most bytes that the state takes. It is a quarter of what
	// Kubernetes allows all the annotations of a Node.
	MaxStateSize = 64 << 10
	// shortMessage is the bytes that a stored message keeps when the state is too large.
	shortMessage = 120
)

// RoomForState returns how many bytes the state may take beside a Node's other annotations.
func RoomForState(n *corev1.Node) int {
	return min(roomFor(n, StateAnnotation), MaxStateSize)
}

// roomFor returns how many bytes the values of some annotations may take together, beside a Node's others.
func roomFor(n *corev1.Node, keys ...string) int {
	room := validation.TotalAnnotationSizeLimitB
	for _, key := range keys {
		room -= len(key)
	}
	for key, value := range n.Annotations {
		if !slices.Contains(keys, key) {
			room -= len(key) + len(value)
		}
	}
	return room
}

// Bare returns the state without its tracks, but with all of Repair. The next agent then still knows the
// taints as its own, and keeps each until its checks have been measured.
func (s State) Bare() State {
	s.Tracks = nil
	return s
}

// EncodeWithin is Encode for a state that may take at most limit bytes. One that is
// larger is cut down: its messages are shortened first, and then the tracks that
// matter least are left out. It returns "" if not even the Bare state fits.
func (s State) EncodeWithin(limit int) (encoded string, cut bool, err error) {
	encoded, err = s.Encode()
	if err != nil || len(encoded) <= limit {
		return encoded, false, err
	}

	tracks := withShortMessages(s.Tracks)
	slices.SortStableFunc(tracks, func(a, b policy.Track) int { return cmp.Compare(importance(b), importance(a)) })
	encodeFirst := func(count int) string {
		s.Tracks = tracks[:count]
		// The whole state could be encoded, so a part of it can.
		part, _ := s.Encode()
		return part
	}
	tooMany := sort.Search(len(tracks)+1, func(count int) bool { return len(encodeFirst(count)) > limit })
	if tooMany == 0 {
		return "", true, nil
	}
	return encodeFirst(tooMany - 1), true, nil
}

func withShortMessages(tracks []policy.Track) []policy.Track {
	tracks = slices.Clone(tracks)
	for i := range tracks {
		holds := slices.Clone(tracks[i].Holds)
		for j := range holds {
			holds[j].Message = text.Cut(holds[j].Message, shortMessage)
		}
		tracks[i].Holds = holds
		tracks[i].Message = text.Cut(tracks[i].Message, shortMessage)
	}
	return tracks
}

// importance says how much a restart would lose without a track. What can be
// measured again matters less than what cannot, and a fault that is only observed less than one behind a taint.
func importance(track policy.Track) int {
	isFault := track.Held >= probes.Critical && !track.Observed
	switch {
	case isFault && len(track.Holds) > 0:
		return 4
	case len(track.Cleared) > 0, track.ClearedAt != 0, track.Memo != "":
		return 3
	case isFault:
		return 2
	case len(track.Holds) > 0:
		return 1
	default:
		return 0
	}
}
