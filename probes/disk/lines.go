package disk

import (
	"cmp"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/probes"
)

const (
	// Lines no further apart than burstGap tell of the same trouble, but not for ever.
	burstGap, burstLimit = 2 * time.Second, 10 * time.Second
	// A device that has left is forgotten once no window can hold its lines.
	forgetAfter = 24 * time.Hour
)

// members are the devices that have been beneath one mount, and when. A device
// that dies leaves sysfs, and its name may then go to a pod's volume.
type members struct {
	mountID int
	device  string
	spans   map[string]span
	seen    time.Duration
}

// A span is open at an end that is 0.
type span struct{ from, until time.Duration }

func (m *members) update(names []string, now time.Duration) {
	if m.spans == nil {
		m.spans = map[string]span{}
	}
	for name, s := range m.spans {
		switch present := slices.Contains(names, name); {
		case s.until == 0 && !present:
			m.spans[name] = span{s.from, now}
		case s.until != 0 && (present || now-s.until > forgetAfter):
			delete(m.spans, name)
		}
	}
	for _, name := range names {
		if _, ok := m.spans[name]; !ok {
			m.spans[name] = span{from: m.seen}
		}
	}
	m.seen = now
}

type line struct {
	probes.Event
	kind string
	// text is that of the latest line of this kind about the device.
	text string
}

// lines returns, in order, those after a position that were logged about a
// device while it was a member.
func (m *members) lines(log *kmsg.Log, after uint64, kinds ...string) []line {
	var lines []line
	for name, s := range m.spans {
		for _, kind := range kinds {
			series := log.Series(kind, name)
			for _, e := range series.Events {
				if e.Position > after && (s.from == 0 || e.At >= s.from) && (s.until == 0 || e.At <= s.until) {
					lines = append(lines, line{e, kind, series.Text})
				}
			}
		}
	}
	slices.SortFunc(lines, func(a, b line) int { return cmp.Compare(a.Position, b.Position) })
	return lines
}

// countFailures keeps one line for each failure. In each burst the block
// layer's lines count if there are any, since it logs each request once. A
// reset or a halt is one failure, however many lines it takes.
func countFailures(lines []line) []line {
	var kept []line
	for len(lines) > 0 {
		end := 1
		for end < len(lines) && lines[end].At-lines[end-1].At <= burstGap && lines[end].At-lines[0].At <= burstLimit {
			end++
		}
		burst := lines[:end]
		lines = lines[end:]
		for _, kind := range []string{requestFailed, reset, filesystemFailed, bufferFailed, filesystemHalted} {
			layer := slices.DeleteFunc(slices.Clone(burst), func(l line) bool { return l.kind != kind })
			if len(layer) == 0 {
				continue
			}
			if kind == reset || kind == filesystemHalted {
				layer = layer[:1]
				layer[0].Count = 1
			}
			kept = append(kept, layer...)
			break
		}
	}
	return kept
}
