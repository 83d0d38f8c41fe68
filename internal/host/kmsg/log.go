// Package kmsg follows the kernel log, from the start of this boot, and keeps
// the lines that its rules pick out.
package kmsg

import (
	"container/list"
	"errors"
	"sync"
	"time"

	"github.com/taintd/taintd/probes"
)

// ErrReplaying means that the log has not been read up to the present yet.
var ErrReplaying = errors.New("still reading this boot's kernel log")

// Log is the one reader that all checks share.
type Log struct {
	root     string
	matchers []matcher

	mu      sync.Mutex
	history history
	// queues has the history's keys by kind, the quietest first.
	queues map[string]*list.List
	// wanted has the devices that checks have asked about.
	wanted   map[string]bool
	searches []*search
	muted    map[string]time.Duration
	next     uint64
	lost     uint64
	err      error
}

// New returns a Log of the host under root. It is empty until Follow runs.
func New(root string, rules []Rule) (*Log, error) {
	matchers, err := compile(rules)
	if err != nil {
		return nil, err
	}
	l := &Log{
		root: root, matchers: matchers, err: ErrReplaying,
		history: history{}, queues: map[string]*list.List{}, wanted: map[string]bool{}, muted: map[string]time.Duration{},
	}
	for _, rule := range rules {
		l.queues[rule.Kind] = list.New()
	}
	return l, nil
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

// Series returns the lines of one kind about one device, or about none.
func (l *Log) Series(kind, device string) Series {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.want(device)
	s := l.history[seriesKey{kind, device}]
	if s == nil {
		return Series{}
	}
	return s.clone()
}

func (l *Log) setErr(err error) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed = !errors.Is(l.err, err)
	l.err = err
	return changed
}

// take files one record. when gives its time on the boot clock, which costs a
// system call and so is asked only of a record that matches.
func (l *Log) take(r record, when func(stamp time.Duration) time.Duration) (device string, matched bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next != 0 && r.seq > l.next {
		l.lost += r.seq - l.next
	}
	l.next = max(l.next, r.seq+1)

	for _, s := range l.searches {
		if s.matches(r) {
			s.add(probes.Event{At: when(r.stamp), Position: r.seq + 1, Count: 1}, r.text)
			matched = true
		}
	}
	for i := range l.matchers {
		m := &l.matchers[i]
		device, count, ok := m.match(r.text)
		if !ok {
			continue
		}
		if until, muted := l.muted[m.Kind]; (muted && r.stamp <= until) || len(device) > maxDevice {
			break
		}
		delete(l.muted, m.Unmutes)
		if m.Mutes != "" {
			l.muted[m.Mutes] = r.stamp + muteFor
		}
		l.remember(seriesKey{m.Kind, device}, probes.Event{At: when(r.stamp), Position: r.seq + 1, Count: count}, r.text)
		return device, true
	}
	return "", matched
}

// Position returns that of the latest record read, or 0.
func (l *Log) Position() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next
}
