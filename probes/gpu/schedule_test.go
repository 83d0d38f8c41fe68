package gpu

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/nvidia"
)

func TestTheDelayAfterAFailedPollDoublesUpToTheInterval(t *testing.T) {
	crash := errors.New("the child crashed")
	failed := &poll{err: crash}
	failedNonPersistent := &poll{err: crash, answer: nvidia.Answer{GPUs: []*nvidia.GPU{{}, nil}}}
	succeeded := &poll{answer: nvidia.Answer{GPUs: []*nvidia.GPU{{Persistent: true}}}}
	hung := &poll{err: crash, hung: true}

	var s schedule
	want := func(p *poll, seconds ...int) {
		t.Helper()
		var got []int
		for range seconds {
			s.onPollEnded(p, 0, true)
			got = append(got, int(s.nextPollAt()/time.Second))
		}
		if !slices.Equal(got, seconds) {
			t.Errorf("got delays of %v seconds, want %v", got, seconds)
		}
	}
	want(failed, 2, 4, 8, 16, 30, 30)
	// The limit follows the interval, both up and down.
	want(failedNonPersistent, 60, 120, 240, 300, 300)
	want(failed, 30)
	// A success, a hang and a reset each start the doubling again.
	want(succeeded, 30)
	want(failed, 2, 4)
	want(hung, 30)
	want(failed, 2, 4)
	s.reset()
	want(failed, 2)
}

func TestOnlyALineThatTaintsPutsOffThePollThatItTriggers(t *testing.T) {
	const now = time.Minute
	fatal := seriesKey{kind: kindXid, code: 48}
	harmless := seriesKey{kind: kindXid, code: 31}
	for _, line := range []seriesKey{harmless, {kind: kindModuleLoaded}} {
		var s schedule
		s.tryTrigger(line, check.GPUSettings{}, now)
		s.tryTrigger(fatal, check.GPUSettings{}, now)
		if at := s.nextPollAt(); at > now {
			t.Errorf("after %+v the poll waits for %s", line, at-now)
		}
	}

	var s schedule
	s.tryTrigger(fatal, check.GPUSettings{}, now)
	// More lines do not put it off further.
	s.tryTrigger(seriesKey{kind: kindXid, code: xidFellOffBus}, check.GPUSettings{}, now+taintHeadStart/2)
	if wait := s.nextPollAt() - now; wait != taintHeadStart {
		t.Errorf("after a fatal Xid the poll waits for %s, want %s", wait, taintHeadStart)
	}
}
