package worker

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestARepairLeavesAnOverloadedServerAlone(t *testing.T) {
	w := &Worker{failures: newFailureDelays(), overloads: newOverloadDelays()}
	busy := apierrors.NewTooManyRequests("busy", 1)
	for _, seconds := range []int{10, 20, 40, 80, 160, 160} {
		least := time.Duration(seconds) * time.Second
		if delay := w.delayAfter(busy); delay < least || delay > 2*least {
			t.Errorf("the delay is %s, want %s to %s", delay, least, 2*least)
		}
	}
	if delay := w.delayAfter(errors.New("connection refused")); delay > time.Second {
		t.Errorf("the delay after another failure is %s", delay)
	}
}
