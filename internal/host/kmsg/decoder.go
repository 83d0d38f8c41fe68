package kmsg

import (
	"slices"
	"time"

	"github.com/taintd/taintd/probes"
)

// A Decoder makes events of the lines that match a Rule, where a pattern cannot:
// when one report takes several lines, or its meaning is in the bits of a number.
//
// A Log calls its decoder for one line at a time, in order. The reader waits for
// each call, so a decoder must be quick, and what it remembers must be bounded.
type Decoder interface {
	// Decode is given a line, and the time that the kernel stamped on it. It returns
	// false if the line completes no event. The later rules then get to see the line.
	Decode(line string, stamp time.Duration) (Report, bool)
}

// A Report is an event that a Decoder has found.
type Report struct {
	// Kind and Device name the series that the event belongs to.
	Kind   string
	Device string
	// Count says how many events the report tells of.
	Count int64
	// Text becomes the Text of the series.
	Text string
	// Amends has the report take the place of the decoder's previous one. A decoder
	// can so report an event at once, and add a detail that a later line may bring.
	Amends bool
}

// applyDecoder shows a record to a rule's decoder, and adds what that reports to
// the history. The caller holds the mutex.
func (l *Log) applyDecoder(m *matcher, r record, bootTime stampConverter) (device string, kept bool) {
	report, ok := m.decoder.Decode(string(r.text), r.stamp)
	if !ok || len(report.Device) > maxDeviceLength {
		return "", false
	}
	if report.Amends {
		l.removeEvent(m.lastKey, m.lastEvent)
	}
	m.lastKey = seriesKey{kind: report.Kind, device: report.Device}
	m.lastEvent = r.event(bootTime, report.Count)
	l.addToHistory(m.lastKey, m.lastEvent, []byte(report.Text))
	return report.Device, true
}

// removeEvent takes an event out of its series, unless it has since been merged
// with another or dropped. The caller holds the mutex.
func (l *Log) removeEvent(key seriesKey, event probes.Event) {
	entry := l.history[key]
	if entry == nil {
		return
	}
	i := slices.Index(entry.Events, event)
	if i < 0 {
		return
	}
	entry.Events = slices.Delete(entry.Events, i, i+1)
	entry.total -= event.Count
	if len(entry.Events) == 0 {
		l.evictionQueues[key.kind].Remove(entry.queueElement)
		delete(l.history, key)
	}
}
