package disk

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taintd/taintd/internal/check"
)

// slowFstab returns a reader whose every read takes so long, and finds what content held at its start.
func slowFstab(takes time.Duration, content *string) *fstabReader {
	booted := time.Now().Add(-time.Hour)
	return &fstabReader{env: check.Env{
		Now: func() time.Duration { return time.Since(booted) },
		ReadFile: func(ctx context.Context, _ string) (string, error) {
			found := *content
			select {
			case <-time.After(takes):
			case <-ctx.Done():
			}
			return found, ctx.Err()
		},
	}}
}

func TestAReadOnlyMountIsJudgedInTimeHoweverSlowFstabIs(t *testing.T) {
	for takes := 50 * time.Millisecond; takes < 5*time.Second; takes += 250 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			r := slowFstab(takes, new("entries"))
			// A probe that waits is called once a second.
			calls := time.Tick(time.Second)
			for range 1 + fstabTimeout/time.Second {
				r.onProbe(t.Context())
				if _, ok := r.read(t.Context()); ok {
					return
				}
				<-calls
			}
			t.Errorf("with reads that take %s, the mount still waits after %s", takes, fstabTimeout)
		})
	}
}

func TestAReadOfFstabThatIsNoLongerAwaitedIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		content := "before the edit"
		r := slowFstab(time.Second/2, &content)
		r.onProbe(t.Context())
		r.read(t.Context())
		// The mount is writable again, so this call of the probe needs no fstab.
		r.onProbe(t.Context())
		synctest.Wait()
		content = "after the edit"
		<-time.After(time.Minute)

		r.onProbe(t.Context())
		if got, ok := r.read(t.Context()); ok {
			t.Errorf("the mount is judged at once, by %q", got.content)
		}
		<-time.After(time.Second)
		r.onProbe(t.Context())
		if got, ok := r.read(t.Context()); !ok || got.content != content {
			t.Errorf("got %q and %t, want %q", got.content, ok, content)
		}
	})
}

func TestTheLastOfRoAndRwInFstabWins(t *testing.T) {
	for options, want := range map[string]bool{
		"defaults":          false,
		"errors=remount-ro": false,
		"ro,noatime":        true,
		"rw,ro":             true,
		"ro,rw":             false,
		"ro,rw,ro":          true,
		"rw,ro,rw":          false,
	} {
		listed, readOnly := findInFstab("/dev/sda1 /data ext4 "+options+" 0 2\n", "/data")
		if !listed || readOnly != want {
			t.Errorf("with %s, listed is %t and readOnly is %t, want true and %t", options, listed, readOnly, want)
		}
	}
}

func TestAnFstabThatHasBeenEmptiedStillCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		content := "entries"
		r := slowFstab(0, &content)
		for _, next := range []string{"\n", "", ""} {
			r.onProbe(t.Context())
			if got, ok := r.read(t.Context()); !ok || got.content != "entries" {
				t.Errorf("while the file has %q, got %q and %t", content, got.content, ok)
			}
			content = next
		}
	})
}
