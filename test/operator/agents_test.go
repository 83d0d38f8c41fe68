package operator

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cli/audit"
	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

const mistyped = "mode: observe\npolcy: {evictAfter: never}\n"

// agentTrouble returns what status and audit make of a Node's agent. It is empty for a healthy one.
func agentTrouble(t *testing.T, n *rig.Node) string {
	t.Helper()
	var words []string
	report := ask[status.Report](t, "status", n.Name)
	if trouble := report.Nodes[0].Agent; trouble != nil {
		words = append(words, fmt.Sprintf("%s, %d with no agent", trouble.Cause, report.Counts.NoAgent))
	}
	for _, finding := range ask[audit.Report](t, "audit", n.Name).Findings {
		if finding.Name == n.Name && finding.Rule != audit.NothingFits {
			words = append(words, string(finding.Rule))
		}
	}
	return strings.Join(words, ", ")
}

func awaitAgentTrouble(t *testing.T, n *rig.Node, want string) {
	t.Helper()
	rig.Await(t, "the agent's trouble", want, func() string { return agentTrouble(t, n) })
}

// stateWithoutExit returns each field of the stored state but the exit.
func stateWithoutExit(t *testing.T, n *rig.Node) string {
	t.Helper()
	var fields map[string]json.RawMessage
	rig.Must(t, json.Unmarshal([]byte(n.Get().Annotations[nodestate.StateAnnotation]), &fields))
	delete(fields, "exit")
	encoded, err := json.Marshal(fields)
	rig.Must(t, err)
	return string(encoded)
}

func TestAnAgentWithABadFileShowsWhetherItRunsOrNot(t *testing.T) {
	t.Parallel()
	config := fatal("evictAfter: never")
	_, n, a := sick(t, "mistyped", "mistyped", config)
	n.Await(noSchedule)
	a.Ready()
	equal(t, "a healthy agent", agentTrouble(t, n), "")

	a.Configure(mistyped)
	awaitAgentTrouble(t, n, "BadConfig, 0 with no agent, BadConfig")
	rig.Contains(t, table(t, "status", "-l", "team=mistyped"), "0 with no agent, 1 with a bad file", "mistyped bad file - the agent goes on in enforce mode", "polcy")

	// One that is started by hand beside it says nothing about the agent that runs.
	equal(t, "the exit code", n.NewAgent(hosttest.New(t).Root, mistyped).Fail(), 64)
	equal(t, "the exit", nodestate.Parse(n.Get()).State.Exit, nil)

	before := stateWithoutExit(t, n)
	a.Stop()
	equal(t, "a stopped agent", agentTrouble(t, n), "Stopped, 1 with no agent, NoAgent")
	rig.Contains(t, table(t, "status", "-l", "team=mistyped"), "the agent was stopped", "stays: no agent")

	equal(t, "the exit code", a.Fail(), 64)
	equal(t, "an agent that does not start", agentTrouble(t, n), "BadConfig, 1 with no agent, NoAgent")
	rig.Contains(t, table(t, "audit", n.Name), "the agent does not start", "polcy")
	equal(t, "the rest of the state", stateWithoutExit(t, n), before)

	proxy := n.NewProxy()
	a.Use(proxy.Config)
	a.Fail()
	a.Fail()
	equal(t, "the requests of two more rounds", strings.Join(proxy.Requests(), ", "), "GET node, GET node")
	a.Configure("mode: enfroce\n")
	a.Fail()
	rig.Contains(t, table(t, "status", n.Name), "enfroce")

	a.Configure(config)
	a.Start()
	awaitAgentTrouble(t, n, "")
	n.WantHistory("", noSchedule)
}

func TestAnAgentThatHasNeverStartedShowsItsMistake(t *testing.T) {
	t.Parallel()
	n := newNode(t, "stillborn", "stillborn")
	a := n.NewAgent(hosttest.New(t).Root, mistyped)
	a.Args = []string{"--dry-run"}
	equal(t, "the exit code", a.Fail(), 64)
	equal(t, "the annotations after a dry run", len(n.Get().Annotations), 0)

	a.Args = nil
	equal(t, "the exit code", a.Fail(), 64)
	equal(t, "the trouble", agentTrouble(t, n), "BadConfig, 1 with no agent, NoAgent")
	equal(t, "the warnings", succeed(t, "status", n.Name).complaints, "")

	a.Configure("")
	a.Start().Ready()
	equal(t, "the trouble", agentTrouble(t, n), "")
}

func TestAnAgentThatIsKilledAgainAndAgainShows(t *testing.T) {
	t.Parallel()
	n := newNode(t, "killed", "killed")
	a := n.NewAgent(hosttest.New(t).Root, "").Start().Ready()
	a.Kill()
	a.Start().Ready()
	equal(t, "after one kill", agentTrouble(t, n), "")
	a.Kill()
	a.Start().Ready()
	equal(t, "after two", agentTrouble(t, n), "Crashing, 0 with no agent, AgentCrashing")
	rig.Contains(t, table(t, "status", "-l", "team=killed"), "1 crashing", "killed 2 times in a row")

	a.Stop()
	a.Start().Ready()
	equal(t, "after an orderly restart", agentTrouble(t, n), "")
}

func TestAStopLeavesAloneWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	h, n := hosttest.New(t), newNode(t, "replaced", "replaced")
	older := n.NewAgent(h.Root, "").Start().Ready()
	younger := n.NewAgent(h.Root, "")
	proxy := n.NewProxy()
	younger.Use(proxy.Config)
	younger.Start().Ready()
	older.AwaitMetric("taintd_yielded", "1")
	dryRun := n.NewAgent(h.Root, "")
	dryRun.Args = []string{"--dry-run"}
	dryRun.Start().Ready()

	version := n.Get().ResourceVersion
	older.Stop()
	equal(t, "the Node after the older agent's stop", n.Get().ResourceVersion, version)

	// The server takes each request, and never answers.
	proxy.SetRule(func(rig.Request) rig.Fate {
		<-t.Context().Done()
		return rig.Fate{Drop: true}
	})
	younger.Stop()
	younger.AwaitLog("the Node was not told that the agent has ended")

	dryRun.Stop()
	equal(t, "the Node after a dry run's stop", n.Get().ResourceVersion, version)
}

func TestTheAgentsPodShowsWhatTheStateCannot(t *testing.T) {
	t.Parallel()
	n := newNode(t, "podded", "podded")
	a := n.NewAgent(hosttest.New(t).Root, "")
	// The pod of an operator's own DaemonSet may lack the label by which the commands find it.
	a.Wrapper = []string{"env", "KUBERNETES_SERVICE_HOST=127.0.0.1", "POD_APP_NAME=node-health"}
	a.Start().Ready()
	equal(t, "in a pod with another label", agentTrouble(t, n), "")
	a.Stop()

	a.Wrapper = []string{"env", "KUBERNETES_SERVICE_HOST=127.0.0.1", "POD_APP_NAME=taintd"}
	a.Start().Ready().Kill()
	equal(t, "with no pod", agentTrouble(t, n), "PodGone, 1 with no agent, NoAgent")

	grant(t, "node-reader", "get,list", "nodes")
	rig.Await(t, "the warning to one who may not list pods", true, func() bool {
		r := taintd(t, "status", n.Name, "--as", "node-reader")
		return strings.Contains(r.out, "0 with no agent") && strings.Contains(r.complaints, "an agent whose pod is gone or does not start may not show")
	})

	n.Edit(func(n *corev1.Node) { n.Labels[corev1.LabelOSStable] = "linux" })
	pod := awaitAgentPod(t, n.Name)
	source := kubectl(t, "get", pod, "-n", rig.Namespace, "-o", `jsonpath={.spec.containers[0].env[?(@.name=="POD_APP_NAME")].valueFrom.fieldRef.fieldPath}`)
	equal(t, "the source of POD_APP_NAME", source, "metadata.labels['app.kubernetes.io/name']")
	const backOff = `"state":{"waiting":{"reason":"CrashLoopBackOff"}},`
	for _, c := range []struct{ container, trouble, words string }{
		{`"state":{"waiting":{"reason":"ImagePullBackOff"}}`, "CannotStart", "has not started (ImagePullBackOff)"},
		{backOff + `"lastState":{"terminated":{"exitCode":137,"reason":"OOMKilled"}}`, "Crashing", "status 137 (OOMKilled)"},
		{backOff + `"lastState":{"terminated":{"exitCode":64,"message":"a log line\ntaintd: polcy is unknown\n"}}`, "BadConfig", "does not start: polcy is unknown\n"},
	} {
		setContainer(t, pod, c.container)
		equal(t, c.container, agentTrouble(t, n), c.trouble+", 1 with no agent, NoAgent")
		rig.Contains(t, table(t, "status", "-l", "team=podded"), c.words)
	}
	setContainer(t, pod, `"state":{"running":{}}`)
	equal(t, "with a pod that runs", ask[status.Report](t, "status", n.Name).Counts.NoAgent, 0)
}

// setContainer reports the agent's container as a kubelet would.
func setContainer(t *testing.T, pod, fields string) {
	t.Helper()
	patch := `{"status":{"containerStatuses":[{"name":"taintd","image":"none","imageID":"",` + fields + `}]}}`
	kubectl(t, "patch", pod, "-n", rig.Namespace, "--subresource=status", "--type=merge", "-p", patch)
}
