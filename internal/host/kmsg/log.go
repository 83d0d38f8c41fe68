// Package kmsg follows the kernel log, from the start of this boot, and keeps
// the lines that checks care about.
//
// Lines are picked out in two ways. A Rule belongs to a built-in check, and sorts
// its lines into a Series for each device. A search is an operator's pattern, which
// can come and go with the configuration, and has one Series. A rule for a report of
// several lines has a Decoder. Rules run as each line is read. Searches run apart, so
// that no rule ever waits for one.
//
// A line's position is its sequence number plus one, so that 0 can mean no line.
package kmsg

import (
	"container/list"
	"errors"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/host/boot"
)

// ErrReplaying means that the log has not been read up to the present yet.
var ErrReplaying = errors.New("still reading this boot's kernel log")

// Log is the one reader that all checks share.
type Log struct {
	root     string
	matchers []matcher
	// snapshot returns what is read in place of the host's log, unless it is nil.
	snapshot func() Snapshot
	// now returns the time on the host's boot clock.
	now func() time.Duration
	// searchTurns shares the processor among the searchers.
	searchTurns turnQueue

	// mu guards the fields below.
	mu sync.Mutex
	// history has the lines that the rules have matched.
	history map[seriesKey]*historyEntry
	// evictionQueues has the history's keys by kind, the least recently written first.
	evictionQueues map[string]*list.List
	// queriedDevices has the devices that checks have asked about.
	queriedDevices map[string]bool
	// searches has the operator's patterns, and the lines that they have matched.
	searches []*search
	// mutedUntil has, by kind, the stamp up to which its lines are dropped. See Rule.Mutes.
	mutedUntil map[string]time.Duration
	// nextSeq is the sequence number that the next record should have, or 0 before the first.
	nextSeq uint64
	// lost is what Lost returns.
	lost uint64
	// incomplete is set once some line of this boot is known to be missing from the history.
	incomplete bool
	// err is what Err returns.
	err error
}

// New returns a Log of the host under root. It is empty until Follow runs.
func New(root string, rules []Rule) (*Log, error) {
	matchers, err := compileRules(rules)
	if err != nil {
		return nil, err
	}
	return &Log{
		root:           root,
		matchers:       matchers,
		now:            boot.Now,
		searchTurns:    turnQueue{taken: make(chan struct{}, 1)},
		history:        map[seriesKey]*historyEntry{},
		evictionQueues: map[string]*list.List{},
		queriedDevices: map[string]bool{},
		mutedUntil:     map[string]time.Duration{},
		err:            ErrReplaying,
	}, nil
}

// Err says why the log cannot be seen, or is nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Lost counts the records that the kernel overwrote before they were read.
func (l *Log) Lost() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// Complete reports whether the series have every matching line of this boot so far.
// They do not once the kernel has overwritten a record before it was read, or a
// flood has pushed a series out.
func (l *Log) Complete() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err == nil && !l.incomplete
}

// Position returns the position of the latest record read, or 0.
func (l *Log) Position() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.nextSeq
}

// Series returns the lines of one kind about one device. The device "" has the
// lines that name none. Asking about a device also protects its lines in a flood.
func (l *Log) Series(kind, device string) Series {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markQueried(device)
	entry := l.history[seriesKey{kind: kind, device: device}]
	if entry == nil {
		return Series{}
	}
	return entry.clone()
}

func (l *Log) setErr(err error) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed = !errors.Is(l.err, err)
	l.err = err
	return changed
}

// A stampConverter turns a record's stamp into a time on the boot clock. That costs
// a system call, so it is done only for a record that matches.
type stampConverter func(stamp time.Duration) time.Duration

// addRecord shows a record to the searches and the rules. It reports whether a
// rule kept it, and which device that found in it.
func (l *Log) addRecord(r record, bootTime stampConverter) (device string, matched bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nextSeq != 0 && r.seq > l.nextSeq {
		l.lost += r.seq - l.nextSeq
	}
	if r.seq > l.nextSeq {
		l.incomplete = true
	}
	if r.seq >= l.nextSeq {
		l.nextSeq = r.seq + 1
	}

	l.offerToSearches(r, bootTime)
	return l.applyRules(r, bootTime)
}

// applyRules adds a record to the history under the first rule that it matches.
func (l *Log) applyRules(r record, bootTime stampConverter) (device string, kept bool) {
	for i := range l.matchers {
		m := &l.matchers[i]
		device, count, ok := m.match(r.text)
		if !ok {
			continue
		}
		if m.decoder != nil {
			if device, kept := l.applyDecoder(m, r, bootTime); kept {
				return device, true
			}
			continue
		}
		if len(device) > maxDeviceLength {
			return "", false
		}
		if l.isMuted(m.Kind, r.stamp) {
			// A long report takes its time on a slow console.
			l.mutedUntil[m.Kind] = r.stamp + muteDuration
			return "", false
		}
		delete(l.mutedUntil, m.Unmutes)
		if m.Mutes != "" {
			l.mutedUntil[m.Mutes] = r.stamp + muteDuration
		}
		key := seriesKey{kind: m.Kind, device: device}
		l.addToHistory(key, r.event(bootTime, count), r.text)
		return device, true
	}
	return "", false
}

func (l *Log) isMuted(kind string, stamp time.Duration) bool {
	until, ok := l.mutedUntil[kind]
	return ok && stamp <= until
}
