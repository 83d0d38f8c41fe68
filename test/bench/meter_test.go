//go:build bench

package bench

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// A meter counts what agents send and receive, at their own end: a proxy or an
// audit log would take much of the CPU that a storm is short of.
type meter struct {
	// bytes are those on the wire in both directions, TLS and watches included.
	bytes atomic.Int64

	mu      sync.Mutex
	byAgent map[string]int
	// byKind is by verb and noun, and failures by that and what went wrong.
	byKind, failures map[string]int
}

func (m *meter) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes.Store(0)
	m.byAgent, m.byKind, m.failures = map[string]int{}, map[string]int{}, map[string]int{}
}

// attach also gives the agent a connection of its own, as it has on a real node.
func (m *meter) attach(config *rest.Config, agent string) *rest.Config {
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return meteredConn{conn, m}, nil
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meteredTransport{next, m, agent} })
	return config
}

type meteredConn struct {
	net.Conn
	meter *meter
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.bytes.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.meter.bytes.Add(int64(n))
	return n, err
}

type meteredTransport struct {
	next  http.RoundTripper
	meter *meter
	agent string
}

func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	m, noun := t.meter, path.Base(request.URL.Path)
	if parent := path.Base(path.Dir(request.URL.Path)); parent == "nodes" || parent == "leases" {
		noun = strings.TrimSuffix(parent, "s")
	}
	kind := request.Method + " " + noun
	m.mu.Lock()
	m.byAgent[t.agent]++
	m.byKind[kind]++
	m.mu.Unlock()

	response, err := t.next.RoundTrip(request)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.failures[kind+" (no answer)"]++
	} else if response.StatusCode >= http.StatusBadRequest {
		m.failures[fmt.Sprintf("%s (%d)", kind, response.StatusCode)]++
	}
	return response, err
}

// A reading is a meter since its reset.
type reading struct {
	requests, most  int
	bytes           int64
	kinds, failures string
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := reading{bytes: m.bytes.Load(), kinds: tally(m.byKind), failures: tally(m.failures)}
	for _, n := range m.byAgent {
		r.requests, r.most = r.requests+n, max(r.most, n)
	}
	return r
}

func tally(counts map[string]int) string {
	if len(counts) == 0 {
		return "none"
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[key], " ", key))
	}
	return strings.Join(parts, ", ")
}
