package history

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/repair"
)

func fixture(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/history-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

func parse(t *testing.T, encoded string) History {
	t.Helper()
	h, err := Parse(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestVersion1KeepsOpening(t *testing.T) {
	h := parse(t, fixture(t))
	if got := h.Encode(MaxSize); got != fixture(t) {
		t.Errorf("it is written back as\n%s", got)
	}
	wantEpisodes(t, h,
		"gpu.xid 0000:3b:00.0: XidNeedsReboot | drain, reboot, verify | repaired",
		"disk.space /var/lib/kubelet: LowSpace |  | ended, with no NoSchedule",
		"gpu.xid 0000:3b:00.0: XidNeedsReboot | drain (timed-out), reboot (in vain) | quarantined (TooManyStrikes)")
}

func TestWhatCannotBeRead(t *testing.T) {
	for encoded, newer := range map[string]bool{
		`{`: false, `[]`: false, `null`: false, `{"version":1,"episodes":[{}]}`: false, `{"version":1,"episodes":7}`: false,
		`{"version":1,"x":"` + strings.Repeat("x", MaxSize) + `"}`:                       false,
		`{"version":1,"episodes":[{"group":"gpu","start":"2026-01-01T00:00:00+24:00"}]}`: false,
		`{"version":2,"episodes":7}`:                                                     true,
	} {
		if h, err := Parse(encoded); err == nil || errors.Is(err, ErrNewer) != newer || h != nil {
			t.Errorf("%.40s gives %v, %v", encoded, h, err)
		}
	}
}

// fullHistory has twenty large episodes, of which the first lasts.
func fullHistory(t *testing.T) History {
	large := parse(t, fixture(t))[0]
	large.Finding.Message = strings.Repeat("<", maxText)
	for range maxActions {
		large.Actions = append(large.Actions, repair.Action{Kind: repair.Reset, At: large.Start, Detail: large.Finding.Message})
	}
	var h History
	for range MaxEpisodes {
		large.Start = large.Start.Add(time.Minute)
		h = append(h, large)
	}
	h[0].End = time.Time{}
	return h
}

func TestDetailsGoBeforeEpisodes(t *testing.T) {
	full := fullHistory(t)
	encoded := full.Encode(1 << 20)
	h := parse(t, encoded)
	if len(h) != MaxEpisodes || len(h[0].Parts) != 1 || h[0].Finding.Reason == "" {
		t.Errorf("%d bytes have %d episodes, and the first is %+v", len(encoded), len(h), h[0])
	}
	if !full.Equal(fullHistory(t)) {
		t.Error("Encode has changed its history")
	}

	for _, room := range []int{0, 100, 1000, 5000} {
		encoded := full.Encode(room)
		h := parse(t, encoded)
		if len(encoded) > room || (room >= 1000 && !h[0].Lasts()) {
			t.Errorf("with room for %d bytes: %s", room, encoded)
		}
	}
}

func TestARebootThatDidNotHelpStaysSoWhenRoomIsShort(t *testing.T) {
	quarantined := parse(t, fixture(t))[2:]
	short := parse(t, quarantined.Encode(len(quarantined.Encode(MaxSize))-1))
	wantEpisodes(t, short, "gpu.xid 0000:3b:00.0: XidNeedsReboot | drain (timed-out), reboot (in vain) | quarantined (TooManyStrikes)")

	ended := Step(short, Input{Now: short[0].Start.Add(time.Hour), Reported: true})
	if ended[0].Outcome != Ended {
		t.Errorf("its outcome is %s", ended[0].Outcome)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fixture(f))
	f.Fuzz(func(t *testing.T, encoded string) {
		h, err := Parse(encoded)
		if err != nil {
			return
		}
		h = Step(h, Input{Now: time.Unix(1e9, 0), Reported: true})
		if _, err := Parse(h.Encode(MaxSize)); err != nil {
			t.Error(err)
		}
	})
}
