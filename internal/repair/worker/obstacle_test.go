package worker

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/serve/metrics"
)

func TestARepairLeavesAnOverloadedServerAlone(t *testing.T) {
	w := &Worker{Options: Options{Counters: metrics.NewCounters(nil)}}
	wantDelay := func(err error, longest time.Duration) {
		t.Helper()
		delay := w.withObstacle(t.Context(), repair.Result{}, err).RetryAfter
		if delay < longest/2 || delay > longest {
			t.Errorf("after %q the delay is %s, want %s to %s", err, delay, longest/2, longest)
		}
	}
	busy := apierrors.NewTooManyRequests("busy", 1)
	for _, seconds := range []int{20, 40, 80, 160, 320, 320} {
		wantDelay(busy, time.Duration(seconds)*time.Second)
	}
	down := errors.New("connection refused")
	wantDelay(down, time.Minute)

	w.withObstacle(t.Context(), repair.Result{}, nil)
	wantDelay(down, time.Second)
}
