package kmsg

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/host/boot"
)

// A searcher is the goroutine that works through one search's backlog. It ends when
// that is empty, so a search costs no goroutine and no wake-up while the log is quiet.
type searcher struct {
	*search
	log  *Log
	turn turn
}

// startSearcher hands a search's backlog to a new searcher. The caller holds the mutex.
func (l *Log) startSearcher(s *search) {
	w := &searcher{search: s, log: l, turn: turn{queue: &l.searchTurns}}
	go w.run(w.takeBacklog())
}

// takeBacklog leaves the search an empty backlog. The caller holds the mutex.
func (w *searcher) takeBacklog() *backlog {
	taken := w.waiting
	taken.gapEnd = w.log.nextSeq
	w.waiting = backlog{}
	w.taken = &taken
	return w.taken
}

func (w *searcher) run(b *backlog) {
	w.turn.await()
	defer w.turn.end()
	if w.ctx.Err() != nil {
		return
	}
	// After an error the backlog stays taken, so that no other searcher starts.
	if err := w.compile(); err != nil {
		w.setErr(err)
		return
	}
	for b != nil && w.ctx.Err() == nil {
		w.searchBacklog(b)
		wasUnsure := b.hasPast || b.hasGap || b.isLate()
		b = w.nextBacklog()
		if wasUnsure {
			w.notify()
		}
	}
}

// compile compiles the pattern, unless an earlier searcher has. Even that can be slow.
func (w *searcher) compile() error {
	if w.compiled != nil {
		return nil
	}
	compiled, err := compilePattern(w.source)
	if err != nil {
		return err
	}
	quick := compiled.shortened()
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	w.compiled = &compiled
	w.filter = &quick
	return nil
}

// nextBacklog takes the lines that have come meanwhile. If there are none it returns
// nil, and the next line starts a new searcher.
func (w *searcher) nextBacklog() *backlog {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	if w.waiting.isEmpty() {
		w.taken = nil
		return nil
	}
	return w.takeBacklog()
}

func (w *searcher) searchBacklog(b *backlog) {
	for _, line := range b.lines {
		if w.ctx.Err() != nil {
			return
		}
		if w.matches(line.text) {
			w.addMatch(line)
		}
	}
	if b.hasGap {
		w.searchGap(b)
	}
}

// searchGap reads the lines that the backlog had no room for. It tries until the log can be read.
func (w *searcher) searchGap(b *backlog) {
	g := &gap{next: b.gapStart, end: b.gapEnd, onLoss: w.noteLoss}
	g.onRecord = func(r record, bootTime stampConverter) {
		if !w.matches(r.text) {
			return
		}
		event := r.event(bootTime, 1)
		if !b.hasPast {
			// The log's clock drifts, but the line cannot have come before its backlog began.
			event.At = max(event.At, b.since)
		}
		w.addMatch(pendingLine{text: r.text, event: event})
	}
	for {
		err := w.log.readGap(w.ctx, g)
		if err == nil || w.ctx.Err() != nil {
			w.setErr(nil)
			return
		}
		w.setErr(fmt.Errorf("cannot read the kernel log: %w", err))
		w.turn.end()
		select {
		case <-w.ctx.Done():
		case <-time.After(reopenDelay):
		}
		w.turn.await()
	}
}

// matches runs the pattern on a line, once the searcher may have the processor.
func (w *searcher) matches(text []byte) bool {
	w.turn.pace()
	return w.compiled.mayMatch(text) && w.compiled.re().Match(text)
}

func (w *searcher) addMatch(line pendingLine) {
	w.log.mu.Lock()
	w.found.add(line.event, line.text)
	w.found.Total++
	w.log.mu.Unlock()
	w.notify()
}

func (w *searcher) noteLoss() {
	w.log.mu.Lock()
	w.found.LostAt = boot.Now()
	w.log.mu.Unlock()
	w.notify()
}

func (w *searcher) setErr(err error) {
	w.log.mu.Lock()
	w.err = err
	w.log.mu.Unlock()
	w.notify()
}
