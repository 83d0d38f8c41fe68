// Package kmsg follows the kernel log, from the start of this boot, and keeps
// the lines that its rules pick out.
package kmsg

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/text"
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
	muted   map[string]time.Duration
	next    uint64
	lost    uint64
	err     error
}

// New returns a Log of the host under root. It is empty until Follow runs.
func New(root string, rules []Rule) (*Log, error) {
	matchers, err := compile(rules)
	if err != nil {
		return nil, err
	}
	return &Log{root: root, matchers: matchers, history: history{}, muted: map[string]time.Duration{}, err: ErrReplaying}, nil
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
	s := l.history[seriesKey{kind, device}]
	if s == nil {
		return Series{}
	}
	s.wanted = true
	return Series{Events: slices.Clone(s.Events), Text: s.Text}
}

func (l *Log) setErr(err error) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed = !errors.Is(l.err, err)
	l.err = err
	return changed
}

// take files one record, which happened at the given time on the boot clock.
func (l *Log) take(r record, at time.Duration) (device string, matched bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next != 0 && r.seq > l.next {
		l.lost += r.seq - l.next
	}
	l.next = max(l.next, r.seq+1)

	for _, m := range l.matchers {
		device, count, ok := m.match(r.text)
		if !ok {
			continue
		}
		if until, muted := l.muted[m.Kind]; (muted && r.stamp <= until) || len(device) > maxDevice {
			return "", false
		}
		delete(l.muted, m.Unmutes)
		if m.Mutes != "" {
			l.muted[m.Mutes] = r.stamp + muteFor
		}
		// Clones, so that the history does not keep whole records alive.
		key := seriesKey{m.Kind, strings.Clone(device)}
		l.history.add(key, probes.Event{At: at, Position: r.seq + 1, Count: count}, strings.Clone(text.Cut(r.text, maxText)))
		return key.device, true
	}
	return "", false
}

func (l *Log) position() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next
}
