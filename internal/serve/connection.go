package serve

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/taintd/taintd/internal/serve/metrics"
)

// sendBufferBytes bounds what the kernel keeps for a client that does not read.
const sendBufferBytes = 64 << 10

// Each connection is slowed to these rates, so that it can use little of the
// agent's one processor, and can fill no buffer of TLS or HTTP/2.
const (
	requestBurst       = 10
	requestsPerSecond  = 50
	readBurstBytes     = 16 << 10
	readBytesPerSecond = 4 << 10
)

// A connection is one that a boundedListener has accepted.
type connection struct {
	net.Conn
	listener *boundedListener
	address  netip.Addr
	accepted time.Time
	// probesOnly is set in a flood from the kubelet's address. It has no effect without TLS.
	probesOnly bool
	// ctx ends when the connection is closed, and with it all that waits on its behalf.
	ctx    context.Context
	cancel context.CancelFunc

	reads    *rate.Limiter
	requests *rate.Limiter
	// idle closes the connection. It is stopped while a request is in flight.
	idle *time.Timer
	// idledOut is set once it has done so.
	idledOut atomic.Bool
}

// connectionKey is the key under which a request's context has its connection.
type connectionKey struct{}

func newConnection(inner net.Conn, l *boundedListener) *connection {
	c := &connection{
		Conn:     inner,
		listener: l,
		address:  ipOf(inner.RemoteAddr()),
		accepted: time.Now(),
		reads:    rate.NewLimiter(readBytesPerSecond, readBurstBytes),
		requests: rate.NewLimiter(requestsPerSecond, requestBurst),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.idle = time.AfterFunc(idleTimeout, func() {
		c.idledOut.Store(true)
		_ = inner.Close()
	})
	if tcp, ok := inner.(*net.TCPConn); ok {
		// This fails only if the client has gone.
		_ = tcp.SetWriteBuffer(sendBufferBytes)
	}
	return c
}

// Read implements net.Conn.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), readBytesPerSecond)])
	if c.reads.WaitN(c.ctx, n) != nil {
		return 0, net.ErrClosed
	}
	return n, err
}

// Close implements net.Conn.
func (c *connection) Close() error {
	c.cancel()
	c.listener.forget(c)
	return c.Conn.Close()
}

// CloseWrite lets net/http end an answer before it closes on a request that it has not read.
func (c *connection) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

// isAbandoned reports whether the connection has ended, for another reason than that its client is slow to come back.
func (c *connection) isAbandoned() bool {
	return c.ctx.Err() != nil && !c.idledOut.Load()
}

// abort is Close for a connection that has to make room.
func (c *connection) abort() {
	reset(c.Conn)
	_ = c.Close()
}

// underlying returns the connection beneath one that net/http has been given.
func underlying(conn net.Conn) *connection {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return conn.(*connection)
}

// trackIdleTime is for http.Server.ConnState. It has a connection closed after
// idleTimeout with no request.
func trackIdleTime(conn net.Conn, state http.ConnState) {
	c := underlying(conn)
	switch state {
	case http.StateIdle:
		c.idle.Reset(idleTimeout)
	case http.StateActive, http.StateClosed:
		c.idle.Stop()
	}
}

// connectionContext is for http.Server.ConnContext. By itself net/http does not always
// end a request's context when its connection is closed, so requests could pile up.
func connectionContext(ctx context.Context, conn net.Conn) context.Context {
	c := underlying(conn)
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(c.ctx, cancel)
	ctx = metrics.WithConnection(ctx, c.isAbandoned)
	return context.WithValue(ctx, connectionKey{}, c)
}

// limitRequests holds each request back until its connection's rate allows it, and
// drops one that has too many header fields or that its connection does not serve.
func limitRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.Header) > maxHeaderFields {
			// An answer would let the client keep the request in memory.
			panic(http.ErrAbortHandler)
		}
		c := r.Context().Value(connectionKey{}).(*connection)
		if !c.serves(r) {
			c.abort()
			return
		}
		if err := c.requests.Wait(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}
