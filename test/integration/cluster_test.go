package integration

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

func awaitProblem(t *testing.T, a *rig.Agent, words string) {
	t.Helper()
	a.AwaitProblem(words)
	if code, _ := a.Get("/healthz"); code != http.StatusOK {
		t.Errorf("/healthz answers %d", code)
	}
}

func TestAnOutageOfTheAPIServer(t *testing.T) {
	h, n, a := setUp(t, strings.Replace(evicting, "2s", "4s", 1))
	proxy := n.NewProxy()
	a.Use(proxy.Config)
	proxy.SetDown(true)
	awaitProblem(t, a.Start(), "watch Node")
	proxy.SetDown(false)
	a.Ready()

	proxy.SetDown(true)
	starve(h)
	a.AwaitMetric(`taintd_taint{effect="NoSchedule",group="memory",reason="LowMemory",state="wanted"}`, "1")
	a.Rounds("memory.available", 4)
	if a.Metric(`taintd_api_errors_total{operation="taints"}`) == "0" {
		t.Error("no error is counted")
	}
	proxy.SetDown(false)
	n.Await(noSchedule, noExecute)
	a.Ready()
	// The outage was longer than evictAfter, and did not count towards it.
	n.WantHistory("", noSchedule, noExecute+" "+noSchedule)
	wantEvictionAfter(t, n, 4*time.Second)
}

func TestAWriteWhoseAnswerIsLost(t *testing.T) {
	h, n, a := setUp(t, quick)
	proxy := n.NewProxy()
	a.Use(proxy.Config)
	a.Start().Ready()
	proxy.Once("PATCH node", rig.Fate{Mute: true})
	starve(h)
	rig.Await(t, "the condition", "LowMemory", func() string { return n.Condition("MemoryUnhealthy").Reason })
	a.Ready().Stop()
	n.WantHistory("", noSchedule)
	if got := n.Events(); strings.Count(got, "TaintAdded") != 1 {
		t.Errorf("the Events are:\n%s", got)
	}
}

func TestANodeThatComesLateAndIsReplaced(t *testing.T) {
	t.Parallel()
	h, n := hosttest.New(t), plane.FutureNode(t, "")
	starve(h)
	a := n.NewAgent(h.Root, quick).Start()
	for range 2 {
		awaitProblem(t, a, "does not exist")
		n.Register(gate)
		n.Await(noSchedule)
		rig.Must(t, plane.Client.Delete().Resource("nodes").Name(n.Name).Do(t.Context()).Error())
	}
}

func TestCredentialsThatMayNotTaint(t *testing.T) {
	t.Parallel()
	n := plane.FutureNode(t, cluster.KubeletNode)
	n.Register()
	a := n.NewAgent(hosttest.New(t).Root, "")
	a.Use(plane.As(plane.KubeletToken))
	// The host is healthy: the operator must learn of this before the first fault.
	awaitProblem(t, a.Start(), "these credentials may not change the taints of Node "+n.Name)
	a.AwaitLog("not the kubelet's")
	a.Stop()

	token, err := plane.Kubectl(t.Context(), "create", "token", "default")
	rig.Must(t, err)
	a.Use(plane.As(token))
	awaitProblem(t, a.Start(), "these credentials may not list and watch Node")
}
