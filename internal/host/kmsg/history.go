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
	// maxSeries is how many series the history keeps.
	maxSeries = 1024
	// maxEvents is how many events one series keeps.
	maxEvents = 128
	// maxQueriedDevices is how many devices are remembered as having been asked about.
	maxQueriedDevices = 4 * maxSeries
	// maxTextLength is the length to which the latest line of a series is cut.
	maxTextLength = 200
	// maxDeviceLength is the longest device name that a series may have.
	maxDeviceLength = 64
)

// eventRetention is the age after which a full series drops an event, rather than
// merge younger ones.
const eventRetention = time.Hour

// A Series is the lines of one kind about one device.
type Series struct {
	// Events has an entry for each line, the oldest first. See Append for its limit.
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
	s.Events = Append(s.Events, event)
	// A long line is not copied whole. One byte over the limit shows text.Cut that there was more.
	if len(line) > maxTextLength+1 {
		line = line[:maxTextLength+1]
	}
	s.Text = text.Cut(string(line), maxTextLength)
}

func (s Series) clone() Series {
	return Series{
		Events: slices.Clone(s.Events),
		Text:   s.Text,
	}
}

// A seriesKey names a series. Each device's lines are kept apart, so that a flood
// about a pod's volume cannot push out the one line about the system disk.
type seriesKey struct {
	kind   string
	device string
}

// A historyEntry is a series as the Log stores it.
type historyEntry struct {
	Series
	// total counts every event, even those that have aged out of Events.
	total int64
	// queueElement is the entry's element in the eviction queue of its kind.
	queueElement *list.Element
}

// addToHistory adds a line to its series. The caller holds the mutex.
func (l *Log) addToHistory(key seriesKey, event probes.Event, line []byte) {
	queue := l.evictionQueues[key.kind]
	if queue == nil {
		queue = list.New()
		l.evictionQueues[key.kind] = queue
	}
	entry := l.history[key]
	if entry == nil {
		if len(l.history) >= maxSeries {
			l.evictSeries()
		}
		entry = &historyEntry{queueElement: queue.PushBack(key)}
		l.history[key] = entry
	}
	queue.MoveToBack(entry.queueElement)
	entry.add(event, line)
	entry.total += event.Count
}

// evictSeries drops one series of the kind that has the most, since that kind is
// the one which floods. It takes the least recently written, but spares the devices
// that checks ask about if it can. A flood can replace the whole history between
// two probes, so a series must be safe before any check has seen it.
func (l *Log) evictSeries() {
	var longest *list.List
	for _, queue := range l.evictionQueues {
		if longest == nil || queue.Len() > longest.Len() {
			longest = queue
		}
	}
	victim := longest.Front()
	for element := longest.Front(); element != nil; element = element.Next() {
		key := element.Value.(seriesKey)
		if !l.queriedDevices[key.device] {
			victim = element
			break
		}
	}
	key := longest.Remove(victim).(seriesKey)
	delete(l.history, key)
	l.incomplete = true
}

// markQueried has evictSeries spare a device. The caller holds the mutex.
func (l *Log) markQueried(device string) {
	if len(l.queriedDevices) >= maxQueriedDevices {
		// The devices that are still watched are soon asked about again.
		clear(l.queriedDevices)
	}
	l.queriedDevices[device] = true
}

// Append adds an event to a list of bounded length. A full list drops its oldest
// event if that is over an hour old. Otherwise the two events that are closest in
// time become one, which keeps the count.
func Append(events []probes.Event, event probes.Event) []probes.Event {
	if len(events) < maxEvents {
		return append(events, event)
	}
	if event.At-events[0].At > eventRetention {
		events = slices.Delete(events, 0, 1)
	} else {
		events = mergeClosestEvents(events)
	}
	return append(events, event)
}

// mergeClosestEvents shortens a list by one. It finds the two neighbours that are
// closest in time, and adds the count of the later one to the earlier one.
func mergeClosestEvents(events []probes.Event) []probes.Event {
	earlier := 0
	smallestGap := events[1].At - events[0].At
	for i := range len(events) - 1 {
		gap := events[i+1].At - events[i].At
		if gap < smallestGap {
			earlier = i
			smallestGap = gap
		}
	}
	later := earlier + 1
	events[earlier].Count += events[later].Count
	return slices.Delete(events, later, later+1)
}
