package writer

import (
	"slices"
	"testing"

	"k8s.io/utils/clock"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestTheNodesAreCountedOnceWhileTheSlotIsCreated(t *testing.T) {
	t.Parallel()
	h := newHost(t, "a")
	request := h.request()
	request.Config.NoSchedule = budget.Limit{Value: 100, Share: true}
	client, err := kube.NewClient(h.config)
	rig.Must(t, err)
	holder := budget.NewHolder(client, rig.Namespace, budget.DefaultTiming(), clock.RealClock{})
	rig.Must(t, holder.CheckPermissions(t.Context(), request))
	take := func() error {
		refusal, err := holder.Take(t.Context(), request, budget.NoSchedule, 0)
		if refusal != nil {
			t.Errorf("no slot: %+v", refusal)
		}
		return err
	}
	// The Holder guesses an index only once it knows the size of the pool.
	rig.Must(t, take())
	rig.Must(t, holder.Release(t.Context(), holder.Spare(request, nil)))
	h.skipRequests()

	counted := make(chan struct{})
	h.proxy.Once("POST lease", rig.Fate{Hold: func() {
		select {
		case <-counted:
		case <-t.Context().Done():
		}
	}})
	taken := make(chan error, 1)
	go func() { taken <- take() }()
	h.awaitRequest("LIST nodes")
	close(counted)
	rig.Must(t, rig.Receive(t, "the slot", taken))

	got := h.proxy.Requests()[h.seen:]
	slices.Sort(got[:2])
	if want := []string{"LIST nodes", "POST lease", "LIST leases"}; !slices.Equal(got, want) {
		t.Errorf("the requests were %q, want %q", got, want)
	}
}
