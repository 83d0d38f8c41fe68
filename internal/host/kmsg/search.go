package kmsg

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
)

// A search is an operator's pattern. It sees every line, whatever the rules and
// the other searches make of it.
type search struct {
	pattern
	source string
	// before is the sequence number at which it ends.
	before uint64
	Series
	// err says why the lines from before the search began are not in it yet.
	err  error
	stop context.CancelFunc
}

func (s *search) matches(r record) bool {
	return r.seq < s.before && s.possible(r.text) && s.re.Match(r.text)
}

// Search replaces the set of patterns that are searched for. Those that stay
// keep their lines. For a new one the log is read again from its start, as far
// as the kernel still has it, and then notify is called.
func (l *Log) Search(ctx context.Context, sources []string, notify func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.searches = slices.DeleteFunc(l.searches, func(s *search) bool {
		dropped := !slices.Contains(sources, s.source)
		if dropped && s.stop != nil {
			s.stop()
		}
		return dropped
	})
	for _, source := range sources {
		if l.search(source) != nil {
			continue
		}
		s := &search{source: source, before: math.MaxUint64}
		if s.pattern, s.err = compilePattern(source); s.err != nil {
			s.before = 0
		} else if l.next > 0 {
			var wanted context.Context
			wanted, s.stop = context.WithCancel(ctx)
			s.err = ErrReplaying
			go l.replay(wanted, s, l.next, notify)
		}
		l.searches = append(l.searches, s)
	}
}

// Found returns the lines that match a pattern, and why there may be others.
func (l *Log) Found(source string) (Series, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.search(source)
	switch {
	case s == nil:
		return Series{}, fmt.Errorf("the kernel log is not searched for %q", source)
	case l.err != nil:
		return s.clone(), l.err
	}
	return s.clone(), s.err
}

func (l *Log) search(source string) *search {
	if i := slices.IndexFunc(l.searches, func(s *search) bool { return s.source == source }); i >= 0 {
		return l.searches[i]
	}
	return nil
}

// replay gives a search the lines before a sequence number, with a reader of its own.
func (l *Log) replay(ctx context.Context, s *search, before uint64, notify func()) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	earlier := &search{pattern: s.pattern, before: before}
	again := &Log{root: l.root, searches: []*search{earlier}, err: ErrReplaying}
	report := func(err error) {
		defer notify()
		l.mu.Lock()
		defer l.mu.Unlock()
		if s.err = err; err != nil {
			return
		}
		done()
		for _, event := range s.Events {
			earlier.Events, earlier.Text = Append(earlier.Events, event), s.Text
		}
		s.Series = earlier.clone()
	}
	// A pipe has no past, and a second reader would take lines from the first.
	if info, err := os.Stat(l.path()); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		report(nil)
		return
	}
	again.Follow(ctx, func(string) {
		if ctx.Err() == nil {
			report(again.Err())
		}
	})
}
