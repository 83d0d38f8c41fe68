package rig

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/loopback"
)

// OwnPool is a line of configuration that gives each Node a budget of its own.
const OwnPool = "budget: {poolLabel: " + cluster.PoolLabel + "}\n"

// HTTPClient reaches only loopback, and has a deadline for each request.
var HTTPClient = &http.Client{
	Transport: loopback.Guard(http.DefaultTransport),
	Timeout:   bounded.Timeout,
}

// scrapeInterval is the poll interval of Rounds. A scrape wakes the agent's loop,
// so it is longer than that of other waits.
const scrapeInterval = 500 * time.Millisecond

var listening = regexp.MustCompile(`listen\W+(127\.0\.0\.1:\d+)`)

// An Agent is `taintd run` for one Node. It can be started again and again.
type Agent struct {
	// Wrapper is a command that runs the agent's, and Args are further flags.
	Wrapper, Args []string
	// Binary is the program that the next start runs. At first it is the Rig's.
	Binary string
	// Config is the configuration file.
	Config string
	// Output takes the standard output and error in place of the log, if set.
	Output  *os.File
	Process *os.Process
	// Address is where it listens, at every start.
	Address string

	t          testing.TB
	command    []string
	kubeconfig string
	log        string
	exited     chan struct{}
	exit       error
}

// NewAgent prepares an agent with the rights that the manifest gives it.
func (n *Node) NewAgent(root, config string) *Agent {
	n.t.Helper()
	dir := n.t.TempDir()
	a := &Agent{
		Binary:     n.rig.Binary,
		Config:     filepath.Join(dir, "config.yaml"),
		Address:    ReserveAddress(n.t),
		t:          n.t,
		kubeconfig: filepath.Join(dir, "kubeconfig"),
		log:        filepath.Join(dir, "log"),
	}
	a.command = []string{"run", "--node-name", n.Name, "--host-root", root, "--config", a.Config, "--kubeconfig", a.kubeconfig}
	a.Configure(config)
	a.Use(n.rig.As(n.rig.TokenFor(n.t, n.Name)))
	n.t.Cleanup(func() {
		if a.Process != nil {
			a.Kill()
		}
		if strings.Contains(a.Log(), "DATA RACE") || n.t.Failed() {
			n.t.Errorf("the agent's log:\n%s", a.Log())
		}
	})
	return a
}

// Use sets the way to the cluster, for the next start.
func (a *Agent) Use(config *rest.Config) { Must(a.t, cluster.WriteKubeconfig(a.kubeconfig, config)) }

// Configure writes the configuration file. Tests share the cluster, so unless
// the file has a budget, the agent is given a pool of its own.
func (a *Agent) Configure(config string) {
	if !strings.Contains(config, "budget:") {
		config += "\n" + OwnPool
	}
	Must(a.t, os.WriteFile(a.Config, []byte(config), 0o600))
}

// Launch starts the process, and waits for nothing.
func (a *Agent) Launch() {
	a.t.Helper()
	log, err := os.OpenFile(a.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(a.t, err)
	defer log.Close()
	args := slices.Concat(a.Wrapper, []string{a.Binary}, a.command, []string{"--listen", a.Address}, a.Args)
	// The test's context would kill the agent before the test's cleanups have run.
	cmd := loopback.Command(context.Background(), args[0], args[1:]...)
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if a.Output != nil {
		cmd.Stdout, cmd.Stderr = a.Output, a.Output
	}
	Must(a.t, cmd.Start())
	a.Process, a.exited = cmd.Process, make(chan struct{})
	go func() {
		a.exit = cmd.Wait()
		close(a.exited)
	}()
}

// Start starts the process, and waits until it answers. A later start is on the
// same port, so it fails if anything of the last still holds that.
func (a *Agent) Start() *Agent {
	a.t.Helper()
	before := len(a.Log())
	a.Launch()
	Await(a.t, "the agent listens", true, func() bool { return listening.MatchString(a.Log()[before:]) })
	a.Address = listening.FindStringSubmatch(a.Log()[before:])[1]
	return a
}

// Fail starts a process that is not to run, and returns its exit code.
func (a *Agent) Fail() int {
	a.t.Helper()
	a.Launch()
	Receive(a.t, "the agent ends by itself", a.exited)
	var exit *exec.ExitError
	if !errors.As(a.exit, &exit) {
		a.t.Fatalf("the agent did not fail: %v", a.exit)
	}
	return exit.ExitCode()
}

// Ready waits for /readyz.
func (a *Agent) Ready() *Agent {
	a.t.Helper()
	Await(a.t, "/readyz", "ok\n", func() string { _, body := a.Get("/readyz"); return body })
	return a
}

// Kill is kill -9.
func (a *Agent) Kill() {
	a.t.Helper()
	_ = a.Process.Kill()
	Receive(a.t, "the agent ends after SIGKILL", a.exited)
}

// Stop sends SIGTERM, and expects a clean exit.
func (a *Agent) Stop() {
	a.t.Helper()
	Must(a.t, a.Process.Signal(syscall.SIGTERM))
	Receive(a.t, "the agent ends after SIGTERM", a.exited)
	Must(a.t, a.exit)
}

// Log returns all that the agent has logged.
func (a *Agent) Log() string {
	log, _ := os.ReadFile(a.log)
	return string(log)
}

// AwaitLog waits until the log has all the words. The agent writes it in the
// background, so a line may come after the change that it tells of.
func (a *Agent) AwaitLog(words ...string) {
	a.t.Helper()
	AwaitText(a.t, "the log", a.Log, words...)
}

// AwaitProblem waits until the agent is not ready, and /readyz has the words.
func (a *Agent) AwaitProblem(words string) {
	a.t.Helper()
	Await(a.t, "/readyz says "+words, true, func() bool {
		code, body := a.Get("/readyz")
		return code == http.StatusServiceUnavailable && strings.Contains(body, words)
	})
}

// Get asks the agent for a route.
func (a *Agent) Get(route string) (code int, body string) {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodGet, "http://"+a.Address+route, nil)
	Must(a.t, err)
	request.Close = true
	response, err := HTTPClient.Do(request)
	Must(a.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	Must(a.t, err)
	return response.StatusCode, string(data)
}

// Status returns /status.
func (a *Agent) Status() (status report.Status) {
	a.t.Helper()
	_, body := a.Get("/status")
	Must(a.t, json.Unmarshal([]byte(body), &status))
	return status
}

// AwaitFinding waits until a check says "status Reason" about a subject.
func (a *Agent) AwaitFinding(check, subject, want string) {
	a.t.Helper()
	Await(a.t, check+" "+subject, want, func() string {
		for _, f := range a.Status().Findings {
			if f.Check == check && f.Subject == subject {
				return f.Status.String() + " " + f.Reason
			}
		}
		return "no finding"
	})
}

// Metric returns the value of a series, written with its labels, or "".
func (a *Agent) Metric(series string) string {
	a.t.Helper()
	_, body := a.Get("/metrics")
	_, after, _ := strings.Cut(body, "\n"+series+" ")
	value, _, _ := strings.Cut(after, "\n")
	return value
}

// AwaitMetric waits for a series to have a value.
func (a *Agent) AwaitMetric(series, want string) {
	a.t.Helper()
	Await(a.t, series, want, func() string { return a.Metric(series) })
}

// Rounds waits until a check has been probed with success n more times. It is
// how a test gives the agent its chance to do something wrong.
func (a *Agent) Rounds(check string, n int) {
	a.t.Helper()
	series := `taintd_check_last_success_timestamp_seconds{check="` + check + `"}`
	for range n {
		last := a.Metric(series)
		AwaitEvery(a.t, scrapeInterval, "another round of "+check, true, func() bool { return a.Metric(series) != last })
	}
}
