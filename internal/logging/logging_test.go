package logging

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestABlockedOutputBlocksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		log, err := New(w, "json", slog.LevelInfo)
		if err != nil {
			t.Fatal(err)
		}
		log.Info("first", "text", "a\nb")
		synctest.Wait()
		for range queueLines + 7 {
			log.Info("more")
		}
		log.Flush(time.Second)

		var out strings.Builder
		go func() { _, _ = io.Copy(&out, r) }()
		log.Flush(time.Second)
		close(log.queue.lines)
		_ = w.Close()
		synctest.Wait()
		if got := out.String(); !strings.Contains(got, `"text":"a\nb"`) || !strings.Contains(got, `"lines":7`) || strings.Count(got, "\n") != queueLines+2 {
			t.Errorf("got %.300s", got)
		}
	})
}
