package rig

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// A Proxy stands between an agent and the real API server. It counts requests,
// and can break the connection.
type Proxy struct {
	// Config leads through it, with the agent's token.
	Config *rest.Config
	server *httptest.Server

	mu         sync.Mutex
	requests   []string
	down, mute bool
}

// NewProxy starts one.
func (r *Rig) NewProxy(t testing.TB) *Proxy {
	t.Helper()
	target, err := url.Parse(r.Admin.Host)
	Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(r.As(""))
	Must(t, err)

	p := &Proxy{}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch down, mute := p.note(request); {
		case down:
			panic(http.ErrAbortHandler)
		case mute:
			forward.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, request)
	}))
	p.server.Config.ErrorLog = forward.ErrorLog
	p.server.StartTLS()
	t.Cleanup(func() { p.SetDown(true); p.server.Close() })
	p.Config = &rest.Config{Host: p.server.URL, BearerToken: r.Token}
	p.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p
}

func (p *Proxy) note(request *http.Request) (down, mute bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	verb := request.Method
	if query := request.URL.Query(); query.Has("watch") {
		verb = "WATCH"
	} else if query.Has("dryRun") {
		verb = "TRY"
	}
	what := "node"
	if path := request.URL.Path; strings.HasSuffix(path, "/status") || strings.HasSuffix(path, "/events") {
		what = path[strings.LastIndex(path, "/")+1:]
	}
	p.requests = append(p.requests, verb+" "+what)
	if mute = p.mute && verb == http.MethodPatch && what == "node"; mute {
		p.mute = false
	}
	return p.down, mute
}

// Requests returns those so far, such as "PATCH status". A dry run is a "TRY".
func (p *Proxy) Requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// SetDown starts or ends an outage.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	p.down = down
	p.mu.Unlock()
	if down {
		p.server.CloseClientConnections()
	}
}

// LoseNextAnswer lets the next patch of the Node through, and drops its answer.
func (p *Proxy) LoseNextAnswer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mute = true
}
