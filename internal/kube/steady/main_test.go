package steady

import (
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/host/child"
	"github.com/taintd/taintd/internal/host/plugin"
	"github.com/taintd/taintd/internal/testing/bounded"
)

var silent = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	child.Serve(plugin.SupervisorRole)
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// configFor returns the way to a server that has been started with TLS.
func configFor(server *httptest.Server) *rest.Config {
	config := &rest.Config{Host: server.URL}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return config
}

func newClient(t *testing.T, loaded *rest.Config) *http.Client {
	t.Helper()
	config, err := Config(t.Context(), loaded, silent)
	must(t, err)
	config.Timeout = bounded.Timeout
	client, err := rest.HTTPClientFor(config)
	must(t, err)
	return client
}

// get returns the status code of a request.
func get(client *http.Client, url string) (int, error) {
	response, err := client.Get(url)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func wantCode(t *testing.T, client *http.Client, url string, want int) {
	t.Helper()
	if code, err := get(client, url); code != want {
		t.Fatalf("got %d and %v, want %d", code, err, want)
	}
}
