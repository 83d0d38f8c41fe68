package nodestate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/history"
)

// HistoryAnnotation holds the Node's past episodes, as package history encodes them.
const HistoryAnnotation = "taintd.io/history"

// RoomForHistory returns how many bytes a Node's annotations have to spare, if the
// state should grow as large as it may.
func RoomForHistory(n *corev1.Node) int {
	room := roomFor(n, StateAnnotation, HistoryAnnotation) - MaxStateSize
	return max(room, 0)
}

// LastEpisode returns the latest episode in the Node's history, if it has one that can be read.
func (v View) LastEpisode() (history.Episode, bool) {
	// `taintd history` tells of a history that cannot be read.
	episodes, _ := history.Parse(v.Annotations[HistoryAnnotation])
	return episodes.Last()
}
