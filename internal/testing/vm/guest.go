package vm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/vm/image"
	"github.com/taintd/taintd/internal/testing/vm/wire"
)

const (
	// stepTimeout bounds a boot, a command, and the start of taintd. It only ends what would otherwise hang.
	stepTimeout = 3 * time.Minute
	// pollInterval is the time between two reads of a condition.
	pollInterval = 250 * time.Millisecond
	// shownLines is how much of the end of each log a failed test shows.
	shownLines = 120
)

// A Guest is a running virtual machine. Use it only from the test's own goroutine.
type Guest struct {
	t       testing.TB
	dir     string
	monitor *monitor
	client  *client
	// bootID is that of the boot which the test believes to be running.
	bootID string
	config agentConfig
	// writtenConfig is the content of configFile in this boot.
	writtenConfig string

	started time.Time
	steps   []string
	// faultCount gives each injected disk fault a name of its own.
	faultCount int
	hasNetwork bool
	hasSystemd bool
	// makeRoom lets another guest start. It may be called more than once.
	makeRoom func()
}

func boot(t testing.TB, machine Machine, kernel image.Kernel) *Guest {
	t.Helper()
	g := &Guest{t: t, dir: t.TempDir(), config: defaultConfig(), started: time.Now()}
	g.hasSystemd = machine.systemd
	if err := machine.createDisks(g.dir); err != nil {
		g.NotMade("create the disks: %v", err)
	}
	qemu, err := startQEMU(g.dir, machine.qemuArgs(kernel))
	if err != nil {
		g.NotMade("start QEMU: %v", err)
	}
	g.client = newClient(qemu.guestd)
	t.Cleanup(func() {
		qemu.kill()
		if t.Failed() {
			g.showLogs()
		}
	})
	g.monitor, err = openMonitor(qemu.monitor)
	if err != nil {
		g.NotMade("connect to QEMU's monitor: %v", err)
	}
	g.AwaitBoot()
	return g
}

// AwaitBoot waits for the guest's next boot, after a fault that crashes or reboots it.
func (g *Guest) AwaitBoot() {
	g.t.Helper()
	booted := poll(stepTimeout, func() bool {
		bootID, closed := g.client.state()
		return bootID != g.bootID || closed
	})
	if !booted {
		g.NotMade("the guest has not booted after %s", stepTimeout)
	}
	g.bootID, _ = g.client.state()
	g.writtenConfig = ""
	g.mustBeRunning()
	g.note("booted as %s", g.bootID)
}

// Reboot syncs the disks and reboots the guest. Only the disks' content lasts.
func (g *Guest) Reboot() {
	g.t.Helper()
	g.Start("reboot -f")
	g.AwaitBoot()
}

// Await waits until a condition of the case holds, such as a fault's sign in sysfs.
func (g *Guest) Await(what string, condition func() bool) {
	g.t.Helper()
	g.note("await %s", what)
	held := poll(stepTimeout, func() bool {
		g.t.Helper()
		g.mustBeRunning()
		return condition()
	})
	if !held {
		g.NotMade("waited %s for %s", stepTimeout, what)
	}
}

// poll reports whether a condition came to hold before the timeout.
func poll(timeout time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(timeout)
	for !condition() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pollInterval)
	}
	return true
}

// NotMade ends a test whose fault could not be made.
func (g *Guest) NotMade(format string, args ...any) {
	g.t.Helper()
	g.t.Fatalf("FAULT NOT MADE: "+format, args...)
}

func (g *Guest) mustBeRunning() {
	g.t.Helper()
	bootID, closed := g.client.state()
	if closed {
		g.NotMade("QEMU has ended")
	}
	if bootID != g.bootID {
		g.NotMade("the guest has crashed or rebooted")
	}
}

// send starts an action in the guest.
func (g *Guest) send(action wire.Action, target string, data []byte) *Job {
	g.t.Helper()
	g.mustBeRunning()
	request := wire.Request{BootID: g.bootID, Action: action, Target: target, Data: data}
	return &Job{guest: g, target: target, answer: g.client.send(request)}
}

// note records a step, to be shown if the test fails.
func (g *Guest) note(format string, args ...any) {
	elapsed := time.Since(g.started).Seconds()
	g.steps = append(g.steps, fmt.Sprintf("[%8.3f] %s", elapsed, fmt.Sprintf(format, args...)))
}

func (g *Guest) showLogs() {
	g.showLines("The steps", g.steps)
	earlier, current := g.client.kernelLines()
	g.showLines("The kernel log of earlier boots", earlier)
	g.showLines("The kernel log", current)
	g.showFile("The console", consoleLog)
	g.showFile("The agent's log", agentLog)
	g.showFile("QEMU's own output", qemuLog)
}

func (g *Guest) showFile(title, name string) {
	content, _ := os.ReadFile(filepath.Join(g.dir, name)) // QEMU may have ended before it made the file.
	isLineEnd := func(r rune) bool { return r == '\r' || r == '\n' }
	g.showLines(title, strings.FieldsFunc(string(content), isLineEnd))
}

func (g *Guest) showLines(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	if len(lines) > shownLines {
		title += fmt.Sprintf(", without the first %d lines", len(lines)-shownLines)
		lines = lines[len(lines)-shownLines:]
	}
	g.t.Logf("%s:\n%s", title, strings.Join(lines, "\n"))
}
