// Package steady gives a running agent a way to the API server that no disk can hold up.
//
// In the course of a request, client-go may read a token or a certificate again, read
// the resolver's files, or start a credential plugin. Their disk may be the very fault
// that the request is to report. Here each of those is done beside the requests, with
// one attempt in flight at most, and the requests go on with the last good result.
package steady

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"github.com/taintd/taintd/internal/host/memfile"
)

// filesInterval is how often the files that a kubeconfig names are read again.
const filesInterval = 10 * time.Second

// Config returns a client configuration for the same server and identity. All clients
// that are made from it share their connections. It is kept up to date until ctx ends.
func Config(ctx context.Context, loaded *rest.Config, log *slog.Logger) (*rest.Config, error) {
	config := rest.CopyConfig(loaded)
	mirrorFiles(ctx, config)
	if config.ExecProvider != nil && config.ExecProvider.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode {
		// Such a plugin asks a person, so it needs the terminal that client-go gives it.
		return config, nil
	}
	// Without a scheme, the server's address would be completed from the TLS settings.
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	config.Transport, err = newTransport(ctx, config, log)
	if err != nil {
		return nil, err
	}
	config.Host = server.String()
	config.TLSClientConfig = rest.TLSClientConfig{}
	config.ExecProvider = nil
	return config, nil
}

// mirrorFiles has a configuration name copies in memory of its token and certificates.
func mirrorFiles(ctx context.Context, config *rest.Config) {
	for _, path := range []*string{&config.BearerTokenFile, &config.CAFile, &config.CertFile, &config.KeyFile} {
		// A path that is not set, or cannot be copied, is left for client-go to judge.
		if copied, err := memfile.Mirror(ctx, *path, filesInterval); err == nil {
			*path = copied
		}
	}
}

// newTransport returns a transport that takes care of TLS, and of the credential plugin if there is one.
func newTransport(ctx context.Context, config *rest.Config, log *slog.Logger) (http.RoundTripper, error) {
	whole, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	if rest.IsConfigTransportTLS(*config) && !whole.HasCA() && !whole.TLS.Insecure {
		// The host's authorities are read only once. A handshake reports any error.
		_, _ = x509.SystemCertPool()
	}
	connections := connrotation.NewDialer(newDialer().dial)
	own := &transport.Config{
		TLS:                whole.TLS,
		Proxy:              whole.Proxy,
		DisableCompression: whole.DisableCompression,
		DialHolder:         &transport.DialHolder{Dial: connections.DialContext},
	}
	// client-go sets this callback for a plugin, unless the kubeconfig has other credentials too.
	if whole.HasCertCallback() {
		run, err := newPluginRunner(config)
		if err != nil {
			return nil, err
		}
		source := startCredentialSource(ctx, run, connections.CloseAll, log)
		own.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: source.certificate}
		own.Wrap(source.wrap)
	}
	return transport.New(own)
}
