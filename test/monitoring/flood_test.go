//go:build e2e

package monitoring

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/flood"
	"github.com/taintd/taintd/internal/testing/rig"
)

// These tests load the machine, so they do not run beside the others. How long each
// answer takes, and the agent's memory, are in test/bench.

func TestAFloodOfClientsHoldsUpNothing(t *testing.T) {
	m := newMember(t, "flooded", "")
	m.agent.Start()
	outlastFlood(t, m, flood.Target{Address: m.agent.Address}, flood.Plain, "")
}

func TestAFloodOfClientsHoldsUpNothingBehindTLS(t *testing.T) {
	m := newMember(t, "flooded-tls", "")
	target, certificate := flood.StartProtected(t, m.agent)
	outlastFlood(t, m, target, flood.Protected, protectedJobKeys(target, certificate))
}

func TestPrometheusOutlastsATLSFloodFromItsOwnAddress(t *testing.T) {
	m := newMember(t, "flooded-nearby", "")
	target, certificate := flood.StartProtected(t, m.agent)
	p := startScraping(t, target, protectedJobKeys(target, certificate))
	p.awaitScrape(t, "before the flood")

	clients := flood.Start(t, target, flood.Protected...)
	rig.Await(t, "the flood is under way", true, func() bool { return clients.Sent() >= flood.Clients })
	p.awaitScrape(t, "during the flood")
	p.awaitScrape(t, "later in the flood")
	m.agent.AwaitLog("too many HTTP connections", "stand-in certificate")
}

// protectedJobKeys returns the keys of a scrape configuration that Prometheus needs to get in.
func protectedJobKeys(target flood.Target, certificate string) string {
	const keys = "scheme: https, tls_config: {ca_file: %q}, basic_auth: {username: %s, password: %q},"
	return fmt.Sprintf(keys, certificate, target.User, target.Password)
}

func startScraping(t *testing.T, target flood.Target, jobKeys string) prometheus {
	return startPrometheus(t, fmt.Sprintf("- {job_name: taintd, %s static_configs: [{targets: [%q], labels: {instance: a}}]}", jobKeys, target.Address))
}

// awaitScrape waits for a scrape that begins from now on, and succeeds.
func (p prometheus) awaitScrape(t *testing.T, when string) {
	t.Helper()
	query := fmt.Sprintf("timestamp(taintd_ready) > %d", time.Now().Unix()+1)
	rig.Await(t, "a scrape "+when, "a", func() string { return p.instances(t, query) })
}

// outlastFlood floods an agent from another loopback address.
func outlastFlood(t *testing.T, m member, target flood.Target, kinds []flood.Kind, jobKeys string) {
	// The agent keeps 64 connections, and has files of its own open.
	const maxDescriptors = 64 + 50
	p := startScraping(t, target, jobKeys)
	wantAnswers := func() {
		t.Helper()
		for _, route := range []string{"/healthz", "/readyz", "/metrics", "/status"} {
			rig.Must(t, target.Get(t.Context(), route, bounded.Timeout))
		}
	}
	rig.Await(t, "/readyz", nil, func() error { return target.Get(t.Context(), "/readyz", bounded.Timeout) })

	target.From = net.IP{127, 0, 0, 2}
	clients := flood.Start(t, target, kinds...)
	rig.Await(t, "the flood is under way", true, func() bool { return clients.Sent() >= flood.Clients })
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.agent.Process.Pid))
	rig.Must(t, err)
	if len(descriptors) > maxDescriptors {
		t.Fatalf("the agent has %d descriptors open", len(descriptors))
	}
	wantAnswers()
	m.poison()
	m.node.Await("taintd.io/memory=UncorrectedError:NoSchedule")
	p.awaitScrape(t, "during the flood")

	clients.Stop()
	wantAnswers()
	p.awaitScrape(t, "after the flood")
	m.agent.AwaitLog("too many HTTP connections", "127.0.0.2")
	if log := m.agent.Log(); len(log) > 20<<10 {
		t.Errorf("the flood has filled the log with %d bytes", len(log))
	}
}
