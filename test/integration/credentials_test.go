package integration

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

func issueCredentials(t *testing.T, node, path string, flags ...string) {
	t.Helper()
	if out, code := taintd(t, append([]string{"credentials", node, "--kubeconfig", plane.Kubeconfig, "--output", path}, flags...)...); code != 0 {
		t.Fatalf("exit %d: %s", code, out)
	}
}

// withCredentials is setUp for an agent that has a kubeconfig from `taintd credentials`.
func withCredentials(t *testing.T) (h *hosttest.Host, n *rig.Node, a *rig.Agent, kubeconfig string) {
	t.Helper()
	h, n, a = setUp(t, quick)
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	issueCredentials(t, n.Name, kubeconfig)
	a.Args = []string{"--kubeconfig", kubeconfig}
	return h, n, a, kubeconfig
}

func wantPrivate(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	rig.Must(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("%s has mode %s", path, info.Mode())
	}
}

func TestCredentialsStandAlone(t *testing.T) {
	t.Parallel()
	n, dir := plane.NewNode(t), t.TempDir()
	cmd := command(t, "credentials", n.Name, "--kubeconfig", plane.Kubeconfig)
	cmd.Dir = dir
	rig.Must(t, bounded.Run(cmd))
	redirected, err := os.Create(filepath.Join(dir, "redirected"))
	rig.Must(t, err)
	defer redirected.Close()
	cmd = command(t, "credentials", n.Name, "--kubeconfig", plane.Kubeconfig, "--output", "-", "--agent-server", "https://127.0.0.1:1")
	cmd.Stdout = redirected
	rig.Must(t, bounded.Run(cmd))

	for path, server := range map[string]string{filepath.Join(dir, n.Name+".kubeconfig"): plane.Admin.Host, redirected.Name(): "https://127.0.0.1:1"} {
		wantPrivate(t, path)
		config, err := clientcmd.BuildConfigFromFlags("", path)
		rig.Must(t, err)
		if config.Host != server || config.CAFile != "" || len(config.CAData) == 0 {
			t.Errorf("%s leads to %s, with the authority in %q", path, config.Host, config.CAFile)
		}
		who, err := plane.Kubectl(t.Context(), "auth", "whoami", "--token", config.BearerToken)
		rig.Must(t, err)
		rig.Contains(t, who, "system:serviceaccount:taintd:taintd", "["+n.Name+"]", string(n.Get().UID))
	}
}

func TestCredentialsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	n, dir := plane.NewNode(t), t.TempDir()
	kubelet, fresh := filepath.Join(dir, "kubelet.conf"), filepath.Join(dir, "new")
	rig.Must(t, cluster.WriteKubeconfig(kubelet, plane.As(plane.KubeletToken)))
	for _, test := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"no-such-node"}, 1, "the kubelet must register the Node first"},
		{[]string{n.Name, "--namespace", "kube-public"}, 1, "apply deploy/rbac.yaml"},
		{[]string{n.Name, "--kubeconfig", kubelet}, 1, "may create serviceaccounts/token"},
		{[]string{n.Name, "--output", filepath.Join(dir, "no/dir")}, 1, "no such file or directory"},
		{[]string{n.Name, "--output", kubelet}, 64, "is left as it is"},
		{[]string{n.Name, "--output", dir}, 64, "not a regular file"},
		{[]string{n.Name, "--agent-server", "127.0.0.1:1"}, 64, "is not a URL"},
		{[]string{n.Name, "--output", "json"}, 64, "names a file, not a format"},
		{[]string{n.Name, "--server", "http://127.0.0.1:1"}, 64, "a token is sent only over https"},
		{[]string{n.Name, "--output", "-", "--insecure-skip-tls-verify"}, 0, "warning: the agent will not verify"},
		{[]string{"../x"}, 64, "cannot be the name of a Node"},
	} {
		out, code := taintd(t, append([]string{"credentials", "--kubeconfig", plane.Kubeconfig, "--output", fresh}, test.args...)...)
		if code != test.code || !strings.Contains(out, test.want) {
			t.Errorf("%q: exit %d, want %d and %q: %s", test.args, code, test.code, test.want, out)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || rig.TokenIn(t, kubelet) != plane.KubeletToken {
		t.Errorf("files were written: %v", entries)
	}
}

func TestTheAgentOutlivesItsFirstToken(t *testing.T) {
	h, n, a, kubeconfig := withCredentials(t)
	first := plane.Backdate(t, kubeconfig, -30*time.Second)
	a.Start().Ready()
	rig.Await(t, "a new token is saved", true, func() bool { return rig.TokenIn(t, kubeconfig) != first })
	wantPrivate(t, kubeconfig)

	client, err := kube.NewClient(plane.As(first))
	rig.Must(t, err)
	rig.AwaitEvery(t, time.Second, "the first token is refused", true, func() bool {
		return apierrors.IsUnauthorized(client.Get().Resource("nodes").Name(n.Name).Do(t.Context()).Error())
	})
	starve(h)
	n.Await(noSchedule)
	a.Stop()
	heal(h)
	a.Start()
	n.Await()
	if log := a.Log(); strings.Count(log, "token renewed") != 1 || strings.Contains(log, "no taint can change") {
		t.Errorf("want one renewal and no lapse:\n%s", log)
	}
}

func TestALapsedTokenIsReplacedWithoutARestart(t *testing.T) {
	h, n, a, kubeconfig := withCredentials(t)
	plane.Backdate(t, kubeconfig, -time.Hour)
	starve(h)
	a.Start()
	a.AwaitLog("the token has expired; no taint can change until an administrator runs `taintd credentials " + n.Name)
	daysLeft := func() float64 {
		expiry, err := strconv.ParseFloat(a.Metric("taintd_token_expiry_timestamp_seconds"), 64)
		rig.Must(t, err)
		return math.Round(time.Until(time.Unix(int64(expiry), 0)).Hours() / 24)
	}
	rig.Await(t, "days left of the lapsed token", 0, daysLeft)
	issueCredentials(t, n.Name, kubeconfig)
	n.Await(noSchedule)
	rig.Await(t, "days left of the new token", 30, daysLeft)
}

func TestANodeRegisteredAgainNeedsNewCredentials(t *testing.T) {
	h, n, a, kubeconfig := withCredentials(t)
	a.Start().Ready()
	rig.Must(t, plane.Client.Delete().Resource("nodes").Name(n.Name).Do(t.Context()).Error())
	n.Register()
	// The API server remembers for ten seconds that a token was good.
	client, err := kube.NewClient(plane.As(rig.TokenIn(t, kubeconfig)))
	rig.Must(t, err)
	rig.Await(t, "the token is refused", true, func() bool {
		return apierrors.IsUnauthorized(client.Get().Resource("nodes").Name(n.Name).Do(t.Context()).Error())
	})
	starve(h)
	a.AwaitLog("has been deleted or made anew")
	issueCredentials(t, n.Name, kubeconfig)
	n.Await(noSchedule)
}

func TestADryRunLeavesTheTokenAlone(t *testing.T) {
	_, _, a, kubeconfig := withCredentials(t)
	first := plane.Backdate(t, kubeconfig, time.Hour)
	a.Args = append(a.Args, "--dry-run")
	a.Start().Ready().Rounds("memory.available", 2)
	if rig.TokenIn(t, kubeconfig) != first || strings.Contains(a.Log(), "renew") {
		t.Errorf("the token was renewed:\n%s", a.Log())
	}
}
