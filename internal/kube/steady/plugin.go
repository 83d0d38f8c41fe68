package steady

// This file runs a kubeconfig's credential plugin. client-go would start it from the
// agent's own process, all of which stands still while that start waits for a disk.

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/internal/host/plugin"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/yamllimit"
)

const (
	pluginTimeout = time.Minute
	// maxPluginOutput leaves room for a chain of certificates.
	maxPluginOutput = 256 << 10
	// maxComplaint is how much of a plugin's standard error goes into a message.
	maxComplaint = 300

	execCredentialKind = "ExecCredential"
)

// A credential is what a plugin has given. It has a token, a certificate, or both.
type credential struct {
	token       string
	certificate *tls.Certificate
	// expires is zero if the plugin has not said.
	expires time.Time
}

// leaf returns the client's own certificate, or nil.
func (c *credential) leaf() []byte {
	if c.certificate == nil {
		return nil
	}
	return c.certificate.Certificate[0]
}

// A pluginRunner runs a plugin once. Its calls must not overlap.
type pluginRunner func(context.Context) (*credential, error)

func newPluginRunner(config *rest.Config) (pluginRunner, error) {
	spec := config.ExecProvider
	info, err := execInfo(config)
	if err != nil {
		return nil, err
	}
	// The kubeconfig may give the plugin a PATH of its own, which must not decide what is run.
	command, err := exec.LookPath(spec.Command)
	if err != nil {
		// The plugin may be installed later. Until then each run says that it is missing.
		command = spec.Command
	}
	program := &plugin.Program{
		Root:      "/",
		Args:      append([]string{command}, spec.Args...),
		Timeout:   pluginTimeout,
		MaxOutput: maxPluginOutput,
	}
	for _, variable := range spec.Env {
		program.Env = append(program.Env, variable.Name+"="+variable.Value)
	}
	program.Env = append(program.Env, "KUBERNETES_EXEC_INFO="+string(info))

	return func(ctx context.Context) (*credential, error) {
		exit, err := program.Run(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", spec.Command, err)
		}
		if exit.Status != 0 {
			complaint := text.Cut(text.Plain(strings.TrimSpace(exit.Stderr)), maxComplaint)
			return nil, fmt.Errorf("%s has failed, and says %q", spec.Command, complaint)
		}
		return parseCredential(exit.Stdout, spec.APIVersion)
	}, nil
}

// execInfo returns what a plugin is told about its call. Versions v1 and v1beta1 have the same fields.
func execInfo(config *rest.Config) ([]byte, error) {
	var info clientauthv1.ExecCredential
	info.APIVersion = config.ExecProvider.APIVersion
	info.Kind = execCredentialKind
	if config.ExecProvider.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(config)
		if err != nil {
			return nil, err
		}
		info.Spec.Cluster = new(clientauthv1.Cluster)
		if err := clientauthv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, info.Spec.Cluster, nil); err != nil {
			return nil, err
		}
	}
	return json.Marshal(info)
}

// parseCredential parses a plugin's output, which may be YAML too. It does not pass on
// the parser's errors, which may quote a secret. This is such an output:
//
//	{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential",
//	 "status":{"token":"…","expirationTimestamp":"2026-01-01T00:15:00Z"}}
func parseCredential(output, apiVersion string) (*credential, error) {
	if err := yamllimit.Check([]byte(output)); err != nil {
		return nil, err
	}
	var answer clientauthv1.ExecCredential
	err := yaml.Unmarshal([]byte(output), &answer)
	if err != nil || answer.APIVersion != apiVersion || answer.Status == nil {
		return nil, fmt.Errorf("its output is no %s of %s with a status", execCredentialKind, apiVersion)
	}
	status := answer.Status
	c := &credential{token: status.Token}
	if status.ExpirationTimestamp != nil {
		c.expires = status.ExpirationTimestamp.Time
	}
	if status.ClientCertificateData != "" || status.ClientKeyData != "" {
		certificate, err := tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
		if err != nil {
			return nil, fmt.Errorf("its certificate and key are of no use: %w", err)
		}
		c.certificate = &certificate
	}
	if c.token == "" && c.certificate == nil {
		return nil, errors.New("its output has neither a token nor a certificate")
	}
	return c, nil
}
