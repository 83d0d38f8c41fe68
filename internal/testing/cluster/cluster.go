// Package cluster runs a real Kubernetes control plane on free loopback ports,
// with no root and no kubelet. It reads no kubeconfig of the user's.
package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/loopback"
)

// KubeletNode is the Node whose kubelet KubeletToken stands for.
const KubeletNode = "kubelet-owned"

// ServiceAddress is where pods are told to find the API server. Only package kubelet
// runs pods, and it gives this address to the loopback of its own network namespace.
const ServiceAddress = "10.96.0.1:443"

const auditPolicy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: Metadata}]\n"

var controllers = []string{
	"node-lifecycle-controller", "taint-eviction-controller", "serviceaccount-controller", "daemonset-controller",
	"garbage-collector-controller", "disruption-controller", "root-ca-certificate-publisher-controller",
}

// A Cluster is a running control plane.
type Cluster struct {
	// Dir holds its data and logs, and is removed by Stop.
	Dir string
	// Admin, Kubeconfig and Client all have every right. A client that is made from
	// Admin, or from a copy of it, refuses any server that is not on loopback.
	Admin        *rest.Config
	Kubeconfig   string
	Client       rest.Interface
	KubeletToken string

	options   Options
	binaries  Binaries
	apiFlags  []string
	etcdFlags []string
	ports     []*loopback.Port
	processes []process
}

// Options change what is started.
type Options struct {
	// APIOnly starts no scheduler and no controllers.
	APIOnly bool
	// Audit has the API server write a line of JSON to AuditLog for each request.
	Audit bool
	// AdmissionConfig is the path of a file with settings for the admission plugins, if any.
	AdmissionConfig string
}

// Start returns once pods can be created and scheduled.
func Start(ctx context.Context, binaries Binaries) (*Cluster, error) {
	return Options{}.Start(ctx, binaries)
}

// Start returns once all that the options ask for is ready.
func (o Options) Start(ctx context.Context, binaries Binaries) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "taintd-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, options: o, binaries: binaries, Kubeconfig: filepath.Join(dir, "admin.conf"), KubeletToken: rand.Text()}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop ends every process and removes the data.
func (c *Cluster) Stop() {
	for _, p := range slices.Backward(c.processes) {
		p.kill()
	}
	for _, port := range c.ports {
		port.Release()
	}
	c.ports = nil
	_ = os.RemoveAll(c.Dir)
}

func (c *Cluster) start(ctx context.Context) error {
	for range 3 {
		port, err := loopback.ReservePort()
		if err != nil {
			return err
		}
		c.ports = append(c.ports, port)
	}
	etcd := "http://" + c.ports[0].Address()
	peer := "http://" + c.ports[1].Address()
	apiPort := strconv.Itoa(c.ports[2].Number)
	file := func(name string) string { return filepath.Join(c.Dir, name) }
	c.Admin = adminConfig(apiPort)
	c.Admin.CAFile = file("pki/apiserver.crt")
	tokens := fmt.Sprintf("%s,admin,1,system:masters\n%s,system:node:%s,2,system:nodes\n", c.Admin.BearerToken, c.KubeletToken, KubeletNode)

	if err := errors.Join(writeKey(file("sa.key")), os.WriteFile(file("tokens.csv"), []byte(tokens), 0o600), WriteKubeconfig(c.Kubeconfig, c.Admin)); err != nil {
		return err
	}
	c.apiFlags = []string{
		"--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--secure-port", apiPort,
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/24",
		"--cert-dir", file("pki"), "--token-auth-file", file("tokens.csv"), "--allow-privileged",
		"--authorization-mode", "Node,RBAC", "--enable-admission-plugins", "NodeRestriction",
		"--service-account-issuer", "https://issuer.invalid",
		"--service-account-key-file", file("sa.key"), "--service-account-signing-key-file", file("sa.key"),
	}
	if c.options.AdmissionConfig != "" {
		c.apiFlags = append(c.apiFlags, "--admission-control-config-file", c.options.AdmissionConfig)
	}
	if c.options.Audit {
		c.apiFlags = append(c.apiFlags, "--audit-policy-file", file("audit.yaml"), "--audit-log-path", c.AuditLog())
		if err := os.WriteFile(file("audit.yaml"), []byte(auditPolicy), 0o600); err != nil {
			return err
		}
	}
	c.etcdFlags = []string{
		"--data-dir", file("etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}
	if err := c.spawn("etcd", c.etcdFlags...); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil || c.options.APIOnly {
		return err
	}
	common := []string{"--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port", "0", "--kube-api-qps", "500", "--kube-api-burst", "500"}
	if err := errors.Join(
		// With no kubelet to renew them, Nodes stay Ready only for the grace period.
		c.spawn("kube-controller-manager", append(common, "--node-monitor-grace-period", "24h", "--node-startup-grace-period", "24h",
			"--root-ca-file", c.Admin.CAFile, "--controllers", strings.Join(controllers, ","))...),
		c.spawn("kube-scheduler", common...),
	); err != nil {
		return err
	}
	return c.await(ctx, "/api/v1/namespaces/default/serviceaccounts/default")
}

func adminConfig(port string) *rest.Config {
	return &rest.Config{
		Host:          "https://127.0.0.1:" + port,
		BearerToken:   rand.Text(),
		QPS:           -1,
		WrapTransport: loopback.Guard,
	}
}

// AuditLog is the file that Options.Audit fills.
func (c *Cluster) AuditLog() string { return filepath.Join(c.Dir, "audit.log") }

// StopAPIServer kills it, and leaves the rest running.
func (c *Cluster) StopAPIServer() {
	c.kill("kube-apiserver")
}

func (c *Cluster) kill(name string) {
	if i := slices.IndexFunc(c.processes, func(p process) bool { return p.name == name }); i >= 0 {
		c.processes[i].kill()
		c.processes = slices.Delete(c.processes, i, i+1)
	}
}

// StartAPIServer starts it on the port that it had, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	if err := c.spawn("kube-apiserver", c.apiFlags...); err != nil {
		return err
	}
	return c.await(ctx, "/readyz")
}

// Kubectl runs kubectl as the administrator, and returns its standard output.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, bounded.WorkTimeout)
	defer cancel()
	env := []string{"HOME=" + c.Dir, "KUBECONFIG=" + c.Kubeconfig}
	cmd := loopback.CommandWithEnv(ctx, env, c.binaries["kubectl"], args...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, complaints.String())
	}
	return strings.TrimSpace(string(out)), nil
}

// As returns a way to the cluster with another token.
func (c *Cluster) As(token string) *rest.Config {
	config := rest.CopyConfig(c.Admin)
	config.BearerToken = token
	return config
}

// WriteKubeconfig saves a config that has a token. It refuses a server that is not on loopback.
func WriteKubeconfig(path string, config *rest.Config) error {
	if err := loopback.CheckServer(config.Host); err != nil {
		return err
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: config.Host, CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"local": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "local"}},
		CurrentContext: "local",
	}, path)
}

func writeKey(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600)
}
