package loopback

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestAReservedPortIsOnlyForAServerThatNamesIt(t *testing.T) {
	// The kernel picks ports at random from a few thousand, so these would hardly all differ by chance.
	reserved := map[string]bool{}
	for range 500 {
		port, err := ReservePort()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(port.Release)
		if reserved[port.Address()] {
			t.Fatalf("%s was given out twice", port.Address())
		}
		reserved[port.Address()] = true
	}

	for address := range reserved {
		server, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := net.Listen("tcp", address); !errors.Is(err, syscall.EADDRINUSE) {
			t.Fatalf("a second server on %s got %v", address, err)
		}
		_ = server.Close()
	}

	for range 500 {
		stranger, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		_ = stranger.Close()
		if reserved[stranger.Addr().String()] {
			t.Fatalf("a stranger got %s", stranger.Addr())
		}
	}
}
