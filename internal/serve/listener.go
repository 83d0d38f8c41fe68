package serve

import (
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxConnections is how many connections are open at once.
	maxConnections = 64
	// The oldest sparedConnections are never closed for newer ones. A scraper that keeps
	// its connection is among them, and so outlasts a flood from its own address.
	sparedConnections = 8
	// A connection is not closed for a newer one before usualLifetime, so that a burst
	// of good clients is served in full. In a flood that falls to minLifetime, since
	// the kubelet may be waiting behind thousands in the kernel's queue.
	usualLifetime = time.Second
	minLifetime   = 50 * time.Millisecond
	// roomPollInterval is how often a new connection looks for room.
	roomPollInterval = 5 * time.Millisecond
	// It is a flood once new connections have found no room patienceBurst times, which
	// is a second of waiting. The count falls again by patiencePerSecond.
	patienceBurst     = 200
	patiencePerSecond = 10
)

// A boundedListener keeps at most maxConnections open. A plain limit would let a flood
// keep the kubelet out. So a new connection takes the place of the oldest one of the
// address that has the most, but for a few that are spared.
type boundedListener struct {
	net.Listener
	log      *slog.Logger
	warnings rate.Sometimes
	// patience is used up in a flood.
	patience *rate.Limiter
	// queueLength asks the kernel, but for tests.
	queueLength func() int
	// fullService is used up while the kernel's queue is long.
	fullService *rate.Limiter

	mu sync.Mutex
	// open has the oldest connection first.
	open      []*connection
	byAddress map[netip.Addr]int
}

func newBoundedListener(inner net.Listener, log *slog.Logger) *boundedListener {
	return &boundedListener{
		Listener:    inner,
		log:         log,
		warnings:    rate.Sometimes{Interval: time.Minute},
		patience:    rate.NewLimiter(patiencePerSecond, patienceBurst),
		queueLength: func() int { return queueLength(inner) },
		fullService: rate.NewLimiter(fullServicePerSecond, fullServiceBurst),
		byAddress:   map[netip.Addr]int{},
	}
}

// Accept implements net.Listener.
func (l *boundedListener) Accept() (net.Conn, error) {
	// The work on the last connection comes first, or a flood's would pile up ahead of the agent's own.
	runtime.Gosched()
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.makeRoom(conn) {
			return l.add(conn), nil
		}
		reset(conn)
	}
}

// makeRoom returns true once there is room for a new connection, or false if that
// should be refused.
func (l *boundedListener) makeRoom(conn net.Conn) bool {
	client := ipOf(conn.RemoteAddr())
	for {
		victim, clientHasMost := l.nextToClose(client)
		if victim == nil {
			return true
		}
		age := time.Since(victim.accepted)
		isFlood := !l.patience.Allow()
		if age < usualLifetime && !isFlood {
			time.Sleep(roomPollInterval)
			continue
		}
		l.warnings.Do(func() {
			l.log.Warn("too many HTTP connections, so some are closed", "limit", maxConnections, "client", victim.address)
		})
		switch {
		case isFlood && clientHasMost && !mayBeKubelet(conn):
			// To refuse costs next to nothing, so the kernel's queue stays short.
			return false
		case age < minLifetime:
			time.Sleep(roomPollInterval)
		default:
			victim.abort()
		}
	}
}

// nextToClose returns nil if there is room for another connection. It also reports
// whether no address has more connections than the client.
func (l *boundedListener) nextToClose(client netip.Addr) (victim *connection, clientHasMost bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) < maxConnections {
		return nil, false
	}
	// Of equal elements, MaxFunc returns the first.
	victim = slices.MaxFunc(l.open[sparedConnections:], func(a, b *connection) int {
		return l.byAddress[a.address] - l.byAddress[b.address]
	})
	return victim, l.byAddress[client] >= l.byAddress[victim.address]
}

func (l *boundedListener) add(conn net.Conn) *connection {
	c := newConnection(conn, l)
	c.probesOnly = !l.admitInFull(conn)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, c)
	l.byAddress[c.address]++
	return c
}

func (l *boundedListener) forget(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.open, c)
	if i < 0 {
		return
	}
	l.open = slices.Delete(l.open, i, i+1)
	l.byAddress[c.address]--
	if l.byAddress[c.address] == 0 {
		delete(l.byAddress, c.address)
	}
}

// mayBeKubelet reports whether a connection comes from the very address that it goes to, as a probe does.
func mayBeKubelet(conn net.Conn) bool {
	return ipOf(conn.RemoteAddr()) == ipOf(conn.LocalAddr())
}

// ipOf returns the zero address for one that is not TCP's.
func ipOf(address net.Addr) netip.Addr {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}

// reset closes a connection, and has the kernel drop what the client has not taken.
func reset(conn net.Conn) {
	// These fail only if the connection is closed already.
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
