package network_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/change"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

// An rdmaNode is a host, with a clock and the memo that its Node would have.
type rdmaNode struct {
	*hosttest.Host
	t        *testing.T
	settings *check.Settings
	now      time.Duration
	boots    int
	memo     string
	findings []probes.Finding
	// nodeErr says why the agent cannot see its Node.
	nodeErr error
	// lastingProbe is used for every call, if it is set.
	lastingProbe probes.Probe
	// woken gets a value each time that a probe asks for another call, until it is full.
	woken chan struct{}
}

func newRDMANode(t *testing.T, yaml string) *rdmaNode {
	t.Helper()
	cfg, err := config.Parse("test.yaml", []byte(yaml), catalog.Checks())
	if err != nil {
		t.Fatal(err)
	}
	return &rdmaNode{
		Host:     hosttest.New(t),
		t:        t,
		settings: cfg.Settings(),
		now:      hosttest.Uptime,
		woken:    make(chan struct{}, 10),
	}
}

// infiniBand adds the adapter with an index, or puts it back as new.
func (n *rdmaNode) infiniBand(i int) *hosttest.Adapter {
	return n.InfiniBand(hosttest.AdapterAddress(i), fmt.Sprint("mlx5_", i))
}

// roce adds the adapter with an index, or puts it back as new.
func (n *rdmaNode) roce(i int) *hosttest.Adapter {
	return n.RoCE(hosttest.AdapterAddress(i), fmt.Sprint("mlx5_", i), fmt.Sprint("eth", i))
}

func (n *rdmaNode) reboot() {
	n.boots++
	n.Write("proc/sys/kernel/random/boot_id", fmt.Sprintf("33333333-0000-4000-8000-%012d\n", n.boots))
	n.now = 30 * time.Second
}

func (n *rdmaNode) newProbe() probes.Probe {
	specs := catalog.Checks()
	spec := specs[slices.IndexFunc(specs, func(s check.Spec) bool { return s.Name == "network.rdma" })]
	return spec.New(check.Env{
		Name:       spec.Name,
		Root:       n.Root,
		ReadFile:   func(_ context.Context, path string) (string, error) { return sysfs.Text(path) },
		Settings:   func() *check.Settings { return n.settings },
		Memo:       func(string) string { return n.memo },
		Held:       func(string) string { return "" },
		Conditions: func() (map[string]check.Condition, error) { return nil, n.nodeErr },
		Wake:       func() { change.Signal(n.woken) },
		Now:        func() time.Duration { return n.now },
	})
}

// wantAfter moves the clock, and compares the findings that are worse than ok with want.
// By default it builds a new probe each time, so a test also shows that a restart changes nothing.
func (n *rdmaNode) wantAfter(elapsed time.Duration, want string, words ...string) {
	n.t.Helper()
	n.now += elapsed
	n.Write("proc/uptime", fmt.Sprintf("%.2f 1.00\n", n.now.Seconds()))
	probe := n.lastingProbe
	if probe == nil {
		probe = n.newProbe()
	}
	n.findings = probe.Probe(n.t.Context())

	var trouble, messages []string
	for _, f := range n.findings {
		if f.Subject == check.Host && f.Status != probes.Unknown {
			n.memo = f.Memo
		}
		if f.Status > probes.OK {
			trouble = append(trouble, strings.TrimSpace(fmt.Sprint(f.Subject, " ", f.Status, " ", f.Reason)))
		}
		messages = append(messages, f.Message)
	}
	all := strings.Join(messages, "\n")
	if got := strings.Join(trouble, "; "); got != want {
		n.t.Fatalf("got %q, want %q, with the messages\n%s", got, want, all)
	}
	for _, word := range words {
		if !strings.Contains(all, word) {
			n.t.Errorf("%q is in none of the messages\n%s", word, all)
		}
	}
}

func (n *rdmaNode) want(want string, words ...string) {
	n.t.Helper()
	n.wantAfter(0, want, words...)
}
