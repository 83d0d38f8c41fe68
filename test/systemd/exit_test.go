//go:build e2e

package systemd

import (
	"testing"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/rig"
)

// awaitStatus waits until the operator's command has some words on the machine's Node.
func (m *machine) awaitStatus(command, words string) {
	m.t.Helper()
	read := func() string { return run(m.t, plane.Binary, command, m.node.Name, "--kubeconfig", plane.Kubeconfig) }
	rig.AwaitText(m.t, command, read, words)
}

// kill ends the agent with a signal, and waits until systemd has dealt with that.
func (m *machine) kill(signal string) {
	m.t.Helper()
	m.sh("systemctl kill --kill-whom main --signal " + signal + " taintd")
	m.await("systemctl show --value --property SubState taintd", "auto-restart")
}

// awaitInCharge waits until the Node has the state of the agent that now runs.
func (m *machine) awaitInCharge() {
	m.t.Helper()
	m.await("systemctl is-active taintd", "active")
	m.awaitReady()
}

func TestStatusShowsHowTheServiceHasEnded(t *testing.T) {
	const healthy = "0 with no agent\n"
	m := boot(t)
	m.install()
	// The test starts the service itself, so that it can look at the Node between two rounds.
	m.write("/etc/systemd/system/taintd.service.d/test.conf", "[Service]\nRestartSec=1h\n")
	m.sh("systemctl daemon-reload; systemctl start taintd")
	m.fillDisk()
	m.node.Await(lowSpace)
	restart := func() {
		t.Helper()
		m.sh("systemctl restart taintd")
		m.awaitInCharge()
	}

	m.sh("systemctl stop taintd")
	want(t, "the result of a stop", m.property("Result"), "success")
	m.awaitStatus("status", "1 with no agent")
	m.awaitStatus("audit", "the agent was stopped")
	restart()
	m.awaitStatus("status", healthy)

	m.kill("KILL")
	m.awaitStatus("status", "the agent has crashed, and none has reported since: it was ended by signal KILL")
	restart()
	m.awaitStatus("status", healthy)

	// Go ends on this signal as it does on a panic.
	m.kill("QUIT")
	m.awaitStatus("audit", "it exited with status 2")
	restart()
	m.awaitStatus("status", "killed 2 times in a row")
	m.kill("KILL")
	if exit := nodestate.Parse(m.node.Get()).State.Exit; exit != nil {
		t.Errorf("a further round of a crash loop has written %+v", exit)
	}

	m.write(configFile, "polcy: {}\n")
	if _, err := m.try("systemctl restart taintd"); err == nil {
		t.Error("it starts with a bad file")
	}
	want(t, "the exit status", m.property("ExecMainStatus"), "64")
	m.awaitStatus("status", "the agent does not start: "+configFile)

	m.write(configFile, onlyOurDisk)
	restart()
	m.awaitStatus("status", healthy)
	m.node.WantHistory("", lowSpace)

	m.write("/etc/default/taintd", "NODE_NAME="+m.node.Name+"\nTAINTD_ARGS=--dry-run --listen "+m.address+"\n")
	restart()
	version := m.node.Get().ResourceVersion
	m.kill("KILL")
	want(t, "the Node after a dry run has crashed", m.node.Get().ResourceVersion, version)
}

func TestStatusShowsAHangAndAStopDuringAnOutage(t *testing.T) {
	const retryState = "systemctl is-active taintd-report-exit"
	m := boot(t)
	m.install()
	m.write("/etc/systemd/system/taintd.service.d/test.conf", "[Service]\nRestartSec=1h\nWatchdogSec=8s\n")
	m.sh("systemctl daemon-reload; systemctl start taintd")
	m.awaitInCharge()
	m.awaitStatus("status", "0 with no agent\n")

	m.sh("kill -STOP " + m.property("MainPID"))
	m.awaitStatus("status", "it stopped answering, so systemd ended it")

	m.enrol("--agent-server", "https://127.0.0.1:1")
	m.sh("systemctl restart taintd; systemctl stop taintd")
	m.await(retryState, "active")
	m.enrol()
	m.awaitStatus("status", "the agent was stopped")
	m.await(retryState, "inactive")
}
