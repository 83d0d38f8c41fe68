package kmsg

import (
	"container/list"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

// These bound the history at about 4 MiB, whatever floods the log.
const (
	maxSeries = 1024
	maxEvents = 128
	maxWanted = 4 * maxSeries
	maxText   = 200
	maxDevice = 64
	// An event older than this is dropped before younger ones are merged.
	keepFor = time.Hour
)

type seriesKey struct{ kind, device string }

// A Series is the lines of one kind about one device.
type Series struct {
	Events []probes.Event
	// Text is the latest line.
	Text string
}

// Last returns the position of the latest line, or 0 if there is none.
func (s Series) Last() uint64 {
	if len(s.Events) == 0 {
		return 0
	}
	return s.Events[len(s.Events)-1].Position
}

func (s *Series) add(event probes.Event, line []byte) {
	s.Events, s.Text = Append(s.Events, event), text.Cut(string(line[:min(len(line), maxText+1)]), maxText)
}

func (s Series) clone() Series { return Series{Events: slices.Clone(s.Events), Text: s.Text} }

type series struct {
	Series
	// total counts every event, even those that have aged out of Events.
	total int64
	// turn is its place in the queue of its kind.
	turn *list.Element
}

// history keeps each device's lines apart, so that a flood about a pod's
// volume cannot push out the one line about the system disk.
type history map[seriesKey]*series

func (l *Log) remember(key seriesKey, event probes.Event, line []byte) {
	s, queue := l.history[key], l.queues[key.kind]
	if s == nil {
		if len(l.history) >= maxSeries {
			l.evict()
		}
		s = &series{turn: queue.PushBack(key)}
		l.history[key] = s
	}
	queue.MoveToBack(s.turn)
	s.add(event, line)
	s.total += event.Count
}

// evict drops the quietest series of the kind that floods, sparing the devices
// that checks ask about. A flood can turn the history over between two probes,
// so a series must be safe before any check has seen it.
func (l *Log) evict() {
	var longest *list.List
	for _, queue := range l.queues {
		if longest == nil || queue.Len() > longest.Len() {
			longest = queue
		}
	}
	victim := longest.Front()
	for e := victim; e != nil; e = e.Next() {
		if !l.wanted[e.Value.(seriesKey).device] {
			victim = e
			break
		}
	}
	delete(l.history, longest.Remove(victim).(seriesKey))
}

func (l *Log) want(device string) {
	if len(l.wanted) >= maxWanted {
		clear(l.wanted) // those that are still watched are soon asked about again
	}
	l.wanted[device] = true
}

// Append adds an event to a list of bounded length. In a full list the two
// events closest in time become one, which keeps the count.
func Append(events []probes.Event, event probes.Event) []probes.Event {
	if len(events) < maxEvents {
		return append(events, event)
	}
	if event.At-events[0].At > keepFor {
		return append(slices.Delete(events, 0, 1), event)
	}
	closest := 0
	for i := range len(events) - 1 {
		if events[i+1].At-events[i].At < events[closest+1].At-events[closest].At {
			closest = i
		}
	}
	events[closest].Count += events[closest+1].Count
	return append(slices.Delete(events, closest+1, closest+2), event)
}
