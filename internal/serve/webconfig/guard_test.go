package webconfig

import (
	"crypto/tls"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/hosttest"
)

var (
	anyone  = visit{route: "/metrics"}
	scraper = visit{route: "/metrics", user: "prometheus", password: "right"}
)

func TestPasswords(t *testing.T) {
	for scheme, config := range map[string]string{"http": "", "https": withTLS} {
		s := newSite(t, config+withPassword(t, "right")).serve(scheme)
		for range 2 { // the second time, the right password is remembered
			s.want(anyone, 401, false)
			s.want(visit{route: "/status", user: "prometheus", password: "wrong"}, 401, false)
			s.want(visit{route: "/metrics", user: "prometheus"}, 401, false)
			s.want(visit{route: "/metrics", user: "stranger", password: "right"}, 401, false)
			s.want(visit{route: "/healthz/../metrics"}, 401, false)
			s.want(scraper, 200, true)
		}
		s.want(visit{route: "/healthz"}, 200, false)
		s.want(visit{route: "/readyz"}, 503, false)
		s.want(visit{route: "/readyz", user: "prometheus", password: "right"}, 503, true)

		s.write("web.yaml", config+withPassword(t, "new"))
		s.await("the old password is refused", scraper, func(a answer) bool { return a.code == 401 })
		s.want(visit{route: "/metrics", user: "prometheus", password: "new"}, 200, true)
	}
}

func TestClientCertificates(t *testing.T) {
	s := newSite(t, withTLS+"  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: ca.crt\n  client_allowed_sans: [prometheus]\n")
	allowed, otherName, otherCA := s.issue("a", "prometheus"), s.issue("b", "other"), s.issue("c", "prometheus")
	s.write("ca.crt", s.read("a.crt")+s.read("b.crt"))
	s.serve("https")
	s.want(visit{route: "/metrics", certificate: allowed}, 200, true)
	s.want(visit{route: "/metrics", certificate: otherName}, 0, false)
	s.want(visit{route: "/metrics", certificate: otherCA}, 0, false)
	s.want(anyone, 403, false)
	s.want(visit{route: "/healthz"}, 200, false)

	for kind, code := range map[string]int{"RequireAndVerifyClientCert": 403, "RequireAnyClientCert": 403, "VerifyClientCertIfGiven": 200, "NoClientCert": 200} {
		s := newSite(t, withTLS+"  client_auth_type: "+kind+"\n").serve("https")
		s.want(anyone, code, code == 200)
		s.want(visit{route: "/readyz"}, 503, code == 200)
	}
}

func TestCertificateRotation(t *testing.T) {
	s := newSite(t, withTLS).serve("https")
	s.issue("next", "second")
	s.write("server.crt", s.read("next.crt"))
	s.await("half of a rotation is logged", anyone, func(answer) bool { return strings.Contains(s.read("log"), "does not match") })
	if got := s.get(anyone); got.server != "first" {
		t.Errorf("with a key that does not match: %+v", got)
	}
	s.write("server.key", s.read("next.key"))
	s.await("the new certificate", anyone, func(a answer) bool { return a.server == "second" })
}

func TestOtherSettings(t *testing.T) {
	if got := newSite(t, withTLS).serve("https").get(visit{route: "/", maxVersion: tls.VersionTLS12}); got.protocol != 2 || got.framing != "" {
		t.Errorf("by default: %+v", got)
	}
	s := newSite(t, withTLS+"  min_version: TLS13\nhttp_server_config: {http2: false, headers: {X-Frame-Options: deny}}\nrate_limit: {interval: 1h, burst: 1}\n").serve("https")
	s.want(visit{route: "/metrics", maxVersion: tls.VersionTLS12}, 0, false)
	if got := s.get(anyone); got.code != 200 || got.protocol != 1 || got.framing != "deny" {
		t.Errorf("got %+v", got)
	}
	s.want(anyone, 429, false)
	s.want(visit{route: "/healthz"}, 200, true)
	newSite(t, "").serve("http").want(anyone, 200, true)
}

func TestABadChangeKeepsTheListenerClosed(t *testing.T) {
	const verifying = withTLS + "  client_auth_type: RequireAnyClientCert\n"
	user := withPassword(t, "right")
	s := newSite(t, verifying+user).serve("https")
	certificate := s.issue("client", "prometheus")
	for config, complaint := range map[string]string{"{": "yaml:", "": "turning TLS on or off", verifying: "last user", withTLS + user: "no certificate"} {
		s.write("web.yaml", config)
		s.await(complaint, anyone, func(answer) bool { return strings.Contains(s.read("log"), complaint) })
		s.want(scraper, 403, false)
		s.want(visit{route: "/metrics", certificate: certificate}, 401, false)
		s.want(visit{route: "/metrics", certificate: certificate, user: "prometheus", password: "right"}, 200, true)
		if n := strings.Count(s.read("log"), complaint); n != 1 {
			t.Errorf("%q was logged %d times", complaint, n)
		}
	}
}

func TestAHungFileSilencesNothing(t *testing.T) {
	s := newSite(t, withTLS+withPassword(t, "right")).serve("https")
	// To open a FIFO that has no writer blocks, as a hung disk does.
	hosttest.BlockReads(t, s.path("server.key"))
	defer s.write("server.key", "")
	for range 5 {
		s.want(scraper, 200, true)
		s.want(anyone, 401, false)
	}
	stacks := make([]byte, 1<<20)
	if n := strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "webconfig.readFile("); n != 1 {
		t.Errorf("%d readings are in flight", n)
	}
}

func TestBadFiles(t *testing.T) {
	for config, want := range map[string]string{
		"tls_config: {}":                                                           "line 1: field tls_config not found",
		withTLS + "  keyfile: x":                                                   "line 4: field keyfile not found",
		"{}\n---\n" + withTLS:                                                      "second YAML document",
		"tls_server_config: {cert_file: server.crt}":                               "missing one of key or key_file",
		"tls_server_config: {cert_file: gone}":                                     "cert_file: open ",
		"tls_server_config: {cert_file: empty}":                                    "is empty",
		"tls_server_config: {cert_file: /dev/zero}":                                "larger than 1 MiB",
		"tls_server_config: {cert: a, key: b}":                                     "PEM",
		"tls_server_config: {client_allowed_sans: [a]}":                            "TLS config is not present",
		withTLS + "  min_version: TLS14":                                           "TLS14",
		withTLS + "  max_version: TLS11":                                           "min_version is above max_version",
		withTLS + "  client_auth_type: Always":                                     "Always",
		withTLS + "  client_ca_file: server.crt":                                   "without a Client Auth Policy",
		withTLS + "  client_allowed_sans: [a]":                                     "needs client_auth_type",
		withTLS + "  client_auth_type: RequireAndVerifyClientCert\n  client_ca: x": "no PEM certificate",
		"basic_auth_users: {prometheus: hunter2}":                                  `"prometheus" is not a bcrypt hash`,
		"rate_limit: {interval: 1s}":                                               "no burst",
	} {
		s := newSite(t, config)
		s.write("empty", "")
		_, err := Load(s.path("web.yaml"), slog.Default())
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), s.path("web.yaml")) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
	}
}
