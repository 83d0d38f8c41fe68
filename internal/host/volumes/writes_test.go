package volumes

import (
	"slices"
	"syscall"
	"testing"

	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/host/fsworker"
)

// dirsOn returns a directory on each of the disks. Their Watcher makes no calls.
func dirsOn(disks ...string) *Watcher {
	w := NewWatcher("/nowhere", "test")
	for _, disk := range disks {
		d := newWatchedDir(w, "/data", "")
		d.writesEnabled = true
		d.location.stack.Names = []string{disk}
		w.watched = append(w.watched, d)
	}
	return w
}

func TestDirectoriesOnOneDiskTakeTurnsToWrite(t *testing.T) {
	w := dirsOn("sda", "sdb", "sda", "sda", "sda")
	for range 2 {
		w.scheduleWrites()
		var rounds []int
		for _, d := range w.watched {
			for round := range roundsPerWriteInterval {
				d.countDownToWrite()
				if d.writeDue {
					rounds = append(rounds, round)
				}
				d.writeDue = false
			}
		}
		if !slices.Equal(rounds, []int{0, 0, 3, 6, 9}) {
			t.Errorf("the writes are in the rounds %v", rounds)
		}
	}
}

func TestAKernelLineSetsOffNoSyncedWrite(t *testing.T) {
	w := dirsOn("sda", "sda", "sdb")
	w.watched[1].write.last.Err = syscall.EIO
	w.MeasureDevice("sda")
	for i, wantCreate := range []bool{true, false, false} {
		d := w.watched[i]
		if d.writeDue || d.createDue != wantCreate {
			t.Errorf("directory %d is due a write: %t, and a create: %t", i, d.writeDue, d.createDue)
		}
	}
}

func TestACreateShowsAFaultButNoRecovery(t *testing.T) {
	tests := []struct {
		name         string
		before       error
		create       error
		want         error
		wantWriteDue bool
	}{
		{name: "a healthy filesystem"},
		{name: "it has just aborted", create: syscall.EROFS, want: syscall.EROFS},
		{name: "it has no room for data", before: syscall.ENOSPC, want: syscall.ENOSPC},
		{name: "it was mounted again", before: syscall.EROFS, want: syscall.EROFS, wantWriteDue: true},
	}
	for _, test := range tests {
		d := dirsOn("sda").watched[0]
		d.write.last = Call{Ended: 1, Err: test.before}
		d.onWriteReply(d.write.start(), fsworker.Create, result{err: test.create})
		if !change.SameError(d.write.last.Err, test.want) || d.writeDue != test.wantWriteDue || d.write.pending != nil {
			t.Errorf("%s: got %+v, and a write is due: %t", test.name, d.write, d.writeDue)
		}
	}
}
