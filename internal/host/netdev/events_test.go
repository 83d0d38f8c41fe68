package netdev

import (
	"fmt"
	"testing"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/netns"
)

// eventsDuring subscribes, runs the commands, and only then starts to read the events.
func eventsDuring(t *testing.T, commands ...string) (next func() event) {
	t.Helper()
	s, err := subscribe()
	if err != nil {
		t.Fatal(err)
	}
	netns.IP(t, commands...)
	events := make(chan event, len(commands)+100)
	go s.follow(t.Context(), func(e event) { events <- e })
	return func() event {
		e, err := bounded.Receive(events)
		if err != nil {
			t.Fatalf("the next event: %v", err)
		}
		return e
	}
}

func TestEventsOfVethsAreDropped(t *testing.T) {
	netns.Run(t, func() {
		next := eventsDuring(t,
			"link add name br0 up type bridge",
			"link add name veth0 up type veth peer name veth1",
			"link set dev veth0 master br0",
			"link set dev veth1 up",
			"link set dev veth1 down",
			"link delete dev veth0",
			"link set dev lo up",
		)
		if got := next(); got != (event{index: netns.LoopbackIndex}) {
			t.Errorf("the first event is %+v, want that of the loopback", got)
		}
	})
}

func TestEventsGoOnAfterAnOverrun(t *testing.T) {
	netns.Run(t, func() {
		var flood []string
		for n := range 10_000 {
			flood = append(flood, fmt.Sprint("link set dev lo mtu ", 2000+n))
		}
		next := eventsDuring(t, flood...)
		if got := next(); got != (event{}) {
			t.Fatalf("the first event is %+v, want the empty one of an overrun", got)
		}
		// The kernel drops events until the socket has been read to its end.
		for next().disabled {
			netns.IP(t, "link set dev lo down", "link set dev lo up")
		}
	})
}

func TestABriefCommandIsNotMissed(t *testing.T) {
	netns.Run(t, func() {
		netns.IP(t, "link set dev lo up")
		host := hosttest.New(t)
		nic := host.AddNIC("eth0", "0000:01:00.0")
		host.Write(nic.Dir+"/ifindex", fmt.Sprintln(netns.LoopbackIndex))
		woken := make(chan struct{}, 100)
		reader := NewReader(host.Root, func() { woken <- struct{}{} })
		wantWasDisabled := func(want bool) {
			t.Helper()
			links, err := reader.Links(t.Context())
			if err != nil || len(links) != 1 || links[0].WasDisabled != want {
				t.Fatalf("got %+v and %v, want one link with WasDisabled %t", links, err, want)
			}
		}
		wantWasDisabled(false)

		netns.IP(t, "link set dev lo down", "link set dev lo up")
		if _, err := bounded.Receive(woken); err != nil {
			t.Fatalf("the wake-up: %v", err)
		}
		wantWasDisabled(true)
		wantWasDisabled(false)
	})
}
