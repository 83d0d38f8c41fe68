package steady

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

const (
	// pluginWait is how long a request that has no good credential waits for the plugin.
	pluginWait = 5 * time.Second
	// minRenewalDelay bounds how often the plugin is run for a credential that is about to expire.
	minRenewalDelay = 10 * time.Second
)

// A credentialSource keeps a plugin's latest credential. It asks for the next one when
// half of the remaining life has passed, so that a fault finds one with time to spare.
// While the plugin fails or hangs, the last one is used, even if it is said to have expired.
type credentialSource struct {
	latest lastGood[*credential]
	run    pluginRunner
	// closeConnections ends those that were made with an earlier certificate.
	closeConnections func()
	log              *slog.Logger

	// Only the run in flight uses the fields below.
	renewal *time.Timer
	failing bool
}

// startCredentialSource starts the plugin's first run. There is no run after ctx has ended.
func startCredentialSource(ctx context.Context, run pluginRunner, closeConnections func(), log *slog.Logger) *credentialSource {
	s := &credentialSource{run: run, closeConnections: closeConnections, log: log}
	s.latest.fetch = func() (*credential, error) { return s.renew(ctx) }
	s.latest.onReplace = s.dropOldCertificate
	s.latest.start()
	return s
}

// renew runs the plugin, and schedules its next run.
func (s *credentialSource) renew(ctx context.Context) (*credential, error) {
	next, err := s.run(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil && !s.failing {
		s.log.Warn("the credential plugin gives no credential; any earlier one stays in use", "error", err)
	}
	s.failing = err != nil
	s.scheduleRenewal(cmp.Or(next, s.latest.get()))
	return next, err
}

func (s *credentialSource) scheduleRenewal(inUse *credential) {
	if s.renewal != nil {
		s.renewal.Stop()
	}
	if inUse == nil || inUse.expires.IsZero() {
		// The plugin is next run for a request that has no credential, or is refused.
		return
	}
	delay := max(time.Until(inUse.expires)/2, minRenewalDelay)
	s.renewal = time.AfterFunc(delay, func() { s.latest.start() })
}

// dropOldCertificate has new connections made, since a connection keeps the certificate of its handshake.
func (s *credentialSource) dropOldCertificate(old, next *credential) {
	if old != nil && !bytes.Equal(old.leaf(), next.leaf()) {
		s.closeConnections()
	}
}

// certificate is called in each handshake, which only a request with a credential begins.
func (s *credentialSource) certificate() (*tls.Certificate, error) {
	return s.latest.get().certificate, nil
}

func (s *credentialSource) wrap(next http.RoundTripper) http.RoundTripper {
	return credentialTransport{source: s, next: next}
}

// A credentialTransport puts the latest credential on each request, and has it renewed when it is refused.
type credentialTransport struct {
	source *credentialSource
	next   http.RoundTripper
}

func (t credentialTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	latest := &t.source.latest
	if latest.get() == nil {
		if err := latest.refresh(request.Context(), pluginWait); err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, fmt.Errorf("the credential plugin has given no credential: %w", err)
		}
	}
	used := latest.get()
	response, err := t.send(request, used)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	if latest.get() == used {
		if err := latest.refresh(request.Context(), pluginWait); err != nil {
			_ = response.Body.Close()
			return nil, fmt.Errorf("the API server refuses the last credential, and no taint can change until the credential plugin gives another: %w", err)
		}
	}

	// A plugin with a cache gives a new token only once the old one has expired. The
	// caller would take the refusal for a lack of rights, so it is spared that. A new
	// certificate has closed the connections, and the caller must make another.
	next := latest.get()
	hasOnlyNewToken := next.token != used.token && bytes.Equal(next.leaf(), used.leaf())
	if !hasOnlyNewToken {
		return response, nil
	}
	again, rewound := rewind(request)
	if !rewound {
		return response, nil
	}
	_ = response.Body.Close()
	return t.send(again, next)
}

func (t credentialTransport) send(request *http.Request, c *credential) (*http.Response, error) {
	if c.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return t.next.RoundTrip(request)
}

// rewind returns a request that has been sent, ready to be sent again. It returns
// false if the body cannot be read a second time.
func rewind(sent *http.Request) (*http.Request, bool) {
	if sent.GetBody == nil {
		return sent, sent.Body == nil
	}
	body, err := sent.GetBody()
	again := sent.Clone(sent.Context())
	again.Body = body
	return again, err == nil
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t credentialTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}
