package steady

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// dialTimeout and keepAliveInterval are as in client-go.
	dialTimeout       = 30 * time.Second
	keepAliveInterval = 30 * time.Second
	// lookupWait is how long a lookup may take before the last addresses are dialled.
	lookupWait = time.Second
	// firstLookupWait applies while there are none. It is shorter than a request's
	// time-out, so that the request's error names the cause.
	firstLookupWait = 15 * time.Second
	// nextAddressDelay is how long an address has before the next is tried beside it.
	nextAddressDelay = 300 * time.Millisecond
)

// A dialer remembers the addresses of each name, which is that of the API server or
// of a proxy. It uses them when a lookup fails or hangs. TLS still proves who answers.
type dialer struct {
	lookupHost func(ctx context.Context, name string) ([]string, error)
	connect    func(ctx context.Context, network, address string) (net.Conn, error)

	mu    sync.Mutex
	names map[string]*lastGood[[]string]
}

func newDialer() *dialer {
	plain := &net.Dialer{Timeout: dialTimeout, KeepAlive: keepAliveInterval}
	return &dialer{
		lookupHost: net.DefaultResolver.LookupHost,
		connect:    plain.DialContext,
		names:      map[string]*lastGood[[]string]{},
	}
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return d.connect(ctx, network, address)
	}
	ips, err := d.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	return d.connectToAny(ctx, network, ips, port)
}

func (d *dialer) resolve(ctx context.Context, name string) ([]string, error) {
	addresses := d.addressesOf(name)
	maxWait := lookupWait
	if addresses.get() == nil {
		maxWait = firstLookupWait
	}
	err := addresses.refresh(ctx, maxWait)
	ips := addresses.get()
	switch {
	case ips != nil:
		return ips, nil
	case errors.Is(err, errNoAnswer):
		return nil, fmt.Errorf("lookup %s: %w; see to the DNS server, and to the disk that holds /etc", name, err)
	default:
		return nil, err
	}
}

func (d *dialer) addressesOf(name string) *lastGood[[]string] {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[name] == nil {
		// With a context that ends, the lookup would return and leave its thread stuck.
		lookup := func() ([]string, error) { return d.lookupHost(context.Background(), name) }
		d.names[name] = &lastGood[[]string]{fetch: lookup}
	}
	return d.names[name]
}

type dialResult struct {
	conn net.Conn
	err  error
}

// connectToAny tries the addresses in their order, and returns the first connection
// that is made. One that does not answer keeps the next waiting only for a moment.
func (d *dialer) connectToAny(ctx context.Context, network string, ips []string, port string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan dialResult)
	try := func(ip string) {
		conn, err := d.connect(ctx, network, net.JoinHostPort(ip, port))
		select {
		case results <- dialResult{conn: conn, err: err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}

	var firstErr error
	started := 0
	for failed := 0; failed < len(ips); {
		var nextIsDue <-chan time.Time
		if started < len(ips) {
			go try(ips[started])
			started++
			nextIsDue = time.After(nextAddressDelay)
		}
		select {
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			firstErr = cmp.Or(firstErr, result.err)
			failed++
		case <-nextIsDue:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}
