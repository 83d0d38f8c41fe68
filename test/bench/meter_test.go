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
	"testing"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/testing/rig"
)

// A meter counts what agents send and receive, at their own end: a proxy or an
// audit log would take much of the CPU that a storm is short of.
type meter struct {
	// bytes are those on the wire in both directions, TLS and watches included.
	bytes atomic.Int64

	mu sync.Mutex
	// byAgent has the kind of each request, in the order of sending, and what went wrong with it.
	byAgent map[string][]*string
	// byKind is by verb and noun, and failures by that and what went wrong.
	byKind, failures map[string]int
}

func (m *meter) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes.Store(0)
	m.byAgent = map[string][]*string{}
	m.byKind = map[string]int{}
	m.failures = map[string]int{}
}

// attach also gives the agent one connection of its own, which all its clients share, as they do on a real node.
func (m *meter) attach(t *testing.T, config *rest.Config, agent string) *rest.Config {
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return meteredConn{conn, m}, nil
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meteredTransport{next, m, agent} })
	shared, err := rest.TransportFor(config)
	rig.Must(t, err)
	return &rest.Config{Host: config.Host, Transport: shared}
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
	if request.URL.Query().Has("watch") {
		kind = "WATCH " + noun
	}
	m.mu.Lock()
	m.byAgent[t.agent] = append(m.byAgent[t.agent], &kind)
	m.byKind[kind]++
	m.mu.Unlock()

	response, err := t.next.RoundTrip(request)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		kind += " (no answer)"
		m.failures[kind]++
	} else if response.StatusCode >= http.StatusBadRequest {
		kind += fmt.Sprintf(" (%d)", response.StatusCode)
		m.failures[kind]++
	}
	return response, err
}

// A reading is a meter since its reset.
type reading struct {
	requests        int
	bytes           int64
	kinds, failures string
	// busiest has the requests of the agent that sent the most.
	busiest []string
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := reading{bytes: m.bytes.Load(), kinds: tally(m.byKind), failures: tally(m.failures)}
	var busiest []*string
	for _, sent := range m.byAgent {
		r.requests += len(sent)
		if len(sent) > len(busiest) {
			busiest = sent
		}
	}
	for _, kind := range busiest {
		r.busiest = append(r.busiest, *kind)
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
