// Package operator tests the operator's commands against a real control plane
// and real agents. It has a control plane of its own, since some of them act on
// every Node; the tests of those do not run in parallel.
package operator

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

var plane = rig.Rig{DrainRights: true}

// The binary is started hundreds of times, which the race detector would make slow.
func TestMain(m *testing.M) { os.Exit(rig.Main(m, &plane)) }

const (
	prefer     = "taintd.io/memory=LowMemory:PreferNoSchedule"
	noSchedule = "taintd.io/memory=LowMemory:NoSchedule"
	noExecute  = "taintd.io/memory=LowMemory:NoExecute"
)

// fatal is a configuration in which a lack of memory is fatal at once.
func fatal(policy string) string {
	return "policy: {" + policy + "}\nchecks: {memory.available: {for: 0s, evict: true}}\n"
}

func heal(h *hosttest.Host)   { h.Memory(100<<30, 50<<30) }
func starve(h *hosttest.Host) { h.Memory(100<<30, 1<<30) }

// newNode registers a Node with the label team.
func newNode(t *testing.T, name, team string, taints ...corev1.Taint) *rig.Node {
	t.Helper()
	n := plane.FutureNode(t, name)
	n.Register(taints...)
	n.Edit(func(n *corev1.Node) { n.Labels["team"] = team })
	return n
}

// sick returns a Node that is short of memory, and its agent, which is started.
func sick(t *testing.T, name, team, config string, taints ...corev1.Taint) (*hosttest.Host, *rig.Node, *rig.Agent) {
	t.Helper()
	h, n := hosttest.New(t), newNode(t, name, team, taints...)
	starve(h)
	a := n.NewAgent(h.Root, config)
	if strings.Contains(config, "taintPrefix") {
		a.Use(plane.Admin) // the manifest's admission policy knows only the usual prefixes
	}
	return h, n, a.Start()
}

type result struct {
	out, complaints string
	code            int
	usage           *syscall.Rusage
}

// run has no way to any cluster but the test's.
func run(t testing.TB, program string, args ...string) result {
	t.Helper()
	env := []string{"HOME=" + plane.Dir, "KUBECONFIG=" + plane.Kubeconfig, "PATH=" + filepath.Dir(program)}
	cmd := loopback.CommandWithEnv(t.Context(), env, program, args...)
	var out, complaints strings.Builder
	cmd.Stdout = &out
	cmd.Stderr = &complaints
	if err := bounded.Run(cmd); errors.Is(err, bounded.ErrTimeout) || cmd.ProcessState == nil {
		t.Fatal(err)
	}
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return result{out.String(), complaints.String(), cmd.ProcessState.ExitCode(), usage}
}

func taintd(t testing.TB, args ...string) result {
	t.Helper()
	return run(t, plane.Binary, args...)
}

func succeed(t testing.TB, args ...string) result {
	t.Helper()
	r := taintd(t, args...)
	if r.code != 0 {
		t.Fatalf("taintd %s: %+v", strings.Join(args, " "), r)
	}
	return r
}

// table returns the output with its padding taken out.
func table(t testing.TB, args ...string) string {
	t.Helper()
	out := succeed(t, args...).out
	t.Logf("taintd %s\n%s", strings.Join(args, " "), out)
	var lines []string
	for line := range strings.Lines(out) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n") + "\n"
}

func ask[R any](t testing.TB, args ...string) (report R) {
	t.Helper()
	out := succeed(t, append(args, "-o", "json")...).out
	if strings.Contains(out, ": null") {
		t.Errorf("a null is in %s", out)
	}
	rig.Must(t, json.Unmarshal([]byte(out), &report))
	return report
}

func kubectl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := plane.Kubectl(t.Context(), args...)
	rig.Must(t, err)
	return out
}

func apply(t testing.TB, manifest string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	rig.Must(t, os.WriteFile(path, []byte(manifest), 0o600))
	kubectl(t, "apply", "-f", path)
}

func kubeconfig(t testing.TB, config *rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	rig.Must(t, cluster.WriteKubeconfig(path, config))
	return "--kubeconfig=" + path
}

// proxied returns a proxy, and the flag that leads the administrator through it.
func proxied(t testing.TB, r *rig.Rig) (*rig.Proxy, string) {
	t.Helper()
	p := r.NewProxy(t)
	p.Config.BearerToken = r.Admin.BearerToken
	return p, kubeconfig(t, p.Config)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// slots returns the effects of the slots that a Node holds.
func slots(t testing.TB, node string) string {
	t.Helper()
	return kubectl(t, "get", "leases", "-A", "-l", "taintd.io/effect", "-o",
		`jsonpath={.items[?(@.spec.holderIdentity=="`+node+`")].metadata.labels.taintd\.io/effect}`)
}
