package steady

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

const pluginVersion = "client.authentication.k8s.io/v1"

// A serverFunc answers requests with a status code, and needs no connection.
type serverFunc func(*http.Request) int

func (f serverFunc) RoundTrip(request *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: f(request), Body: http.NoBody}, nil
}

func TestTheLastCredentialIsUsedWhileThePluginHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const (
			url      = "https://api.invalid"
			lifetime = 15 * time.Minute
		)
		var hangs atomic.Bool
		var runs atomic.Int64
		thaw := make(chan struct{})
		// A token is the time at which it expires.
		run := func(context.Context) (*credential, error) {
			runs.Add(1)
			if hangs.Load() {
				<-thaw
			}
			expires := time.Now().Add(lifetime)
			return &credential{token: expires.Format(time.RFC3339), expires: expires}, nil
		}
		server := serverFunc(func(request *http.Request) int {
			expires, err := time.Parse("Bearer "+time.RFC3339, request.Header.Get("Authorization"))
			if err != nil || time.Now().After(expires) {
				return http.StatusUnauthorized
			}
			return http.StatusOK
		})
		client := &http.Client{Transport: startCredentialSource(t.Context(), run, func() {}, silent).wrap(server)}

		// No request is made for a long time, and the hang begins just before a renewal.
		time.Sleep(4*lifetime - time.Second)
		hangs.Store(true)
		runsBefore := runs.Load()
		time.Sleep(lifetime / 2)
		wantCode(t, client, url, http.StatusOK)

		time.Sleep(time.Minute)
		for range 10 {
			if _, err := get(client, url); err == nil || !strings.Contains(err.Error(), "until the credential plugin gives another: no answer") {
				t.Fatalf("with an expired token: %v", err)
			}
		}
		if inFlight := runs.Load() - runsBefore; inFlight != 1 {
			t.Errorf("%d runs are in flight", inFlight)
		}

		close(thaw)
		synctest.Wait()
		wantCode(t, client, url, http.StatusOK)
	})
}

func TestAPluginThatRenewsOnlyAnExpiredTokenCostsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lifetime = time.Minute
		// The plugin has a cache, and a token is the time at which it expires.
		run := func(context.Context) (*credential, error) {
			expires := time.Now().Truncate(lifetime).Add(lifetime)
			return &credential{token: expires.Format(time.RFC3339), expires: expires}, nil
		}
		server := serverFunc(func(request *http.Request) int {
			if body, err := io.ReadAll(request.Body); err != nil || string(body) != "a taint" {
				return http.StatusBadRequest
			}
			expires, err := time.Parse("Bearer "+time.RFC3339, request.Header.Get("Authorization"))
			if err != nil || !time.Now().Before(expires) {
				return http.StatusUnauthorized
			}
			return http.StatusOK
		})
		client := &http.Client{Transport: startCredentialSource(t.Context(), run, func() {}, silent).wrap(server)}

		for second := range 200 {
			response, err := client.Post("https://api.invalid", "text/plain", strings.NewReader("a taint"))
			must(t, err)
			must(t, response.Body.Close())
			if response.StatusCode != http.StatusOK {
				t.Fatalf("after %d s: got %d", second, response.StatusCode)
			}
			time.Sleep(time.Second)
		}
	})
}

func shellPlugin(script string) *clientcmdapi.ExecConfig {
	return &clientcmdapi.ExecConfig{
		APIVersion:      pluginVersion,
		Command:         "sh",
		Args:            []string{"-c", script},
		InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode,
	}
}

func TestAPluginsTokenAndCertificateAreSentAndReplacedWhenRefused(t *testing.T) {
	var accepted atomic.Value
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := accepted.Load().(string)
		hasToken := strings.HasSuffix(r.Header.Get("Authorization"), name)
		if !hasToken || r.TLS.PeerCertificates[0].DNSNames[0] != name {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	dir := t.TempDir()
	issue := func(name string) {
		certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		must(t, err)
		var answer clientauthv1.ExecCredential
		answer.APIVersion = pluginVersion
		answer.Status = &clientauthv1.ExecCredentialStatus{
			Token:                 strings.Repeat("x", 8<<10) + name,
			ClientCertificateData: string(certificate),
			ClientKeyData:         string(key),
		}
		data, err := json.Marshal(answer)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "answer"), data, 0o600))
		accepted.Store(name)
	}
	config := configFor(server)
	config.ExecProvider = shellPlugin(`printf %s "$KUBERNETES_EXEC_INFO" >"$DIR/info"; cat "$DIR/answer"`)
	config.ExecProvider.Env = []clientcmdapi.ExecEnvVar{{Name: "DIR", Value: dir}}
	config.ExecProvider.ProvideClusterInfo = true

	issue("first.invalid")
	client := newClient(t, config)
	wantCode(t, client, server.URL, http.StatusOK)
	info, err := os.ReadFile(filepath.Join(dir, "info"))
	must(t, err)
	if want := fmt.Sprintf(`"server":%q`, server.URL); !strings.Contains(string(info), want) {
		t.Errorf("the plugin was told %s", info)
	}

	issue("second.invalid")
	wantCode(t, client, server.URL, http.StatusUnauthorized)
	// The client may not have noticed yet that the connection with the old certificate is closed.
	if _, err := get(client, server.URL); err != nil && !errors.Is(err, net.ErrClosed) {
		t.Fatal(err)
	}
	wantCode(t, client, server.URL, http.StatusOK)
}

func TestAPluginThatGivesNoCredentialIsNamedAndQuotesNoSecret(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	for script, want := range map[string]string{
		"echo hunter2; echo log in first >&2; exit 1": `sh has failed, and says "log in first"`,
		"true":            "its output is no ExecCredential",
		"echo '{hunter2'": "its output is no ExecCredential",
		"echo '{apiVersion: " + pluginVersion + ", status: {}}'":                       "neither a token nor a certificate",
		"echo '{apiVersion: " + pluginVersion + ", status: {clientKeyData: hunter2}}'": "certificate and key are of no use",
	} {
		config := configFor(server)
		config.ExecProvider = shellPlugin(script)
		_, err := get(newClient(t, config), server.URL)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", script, err, want)
		}
	}
}

func TestAPluginIsFoundOnTheAgentsPathAndNotOnItsOwn(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	dir := t.TempDir()
	script := "#!/bin/sh\necho '{apiVersion: " + pluginVersion + ", status: {token: good}}'\n"
	must(t, os.WriteFile(filepath.Join(dir, "log-in"), []byte(script), 0o700))
	t.Setenv("PATH", dir)

	config := configFor(server)
	config.ExecProvider = shellPlugin("")
	config.ExecProvider.Command = "log-in"
	config.ExecProvider.Env = []clientcmdapi.ExecEnvVar{{Name: "PATH", Value: t.TempDir()}}
	wantCode(t, newClient(t, config), server.URL, http.StatusNotFound)
}
