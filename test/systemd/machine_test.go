//go:build e2e

package systemd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/debian"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	configFile = "/etc/taintd/config.yaml"
	kubeconfig = "/etc/taintd/kubeconfig"
	kubeletDir = "/var/lib/kubelet"

	// The machines share this one's kernel log and memory, whose state must not taint.
	// They share a control plane too, and must not compete for slots.
	onlyOurDisk = rig.OwnPool + "mode: observe\npolicy: {clearAfter: 0s}\nchecks:\n  disk.writable: {mode: enforce}\n" +
		"  disk.space: {mode: enforce, for: 0s, warning: 20%, critical: 20%}\n"
	lowSpace = "taintd.io/disk=LowSpace:NoSchedule"
)

// A machine is a booted Debian with the packages under /dist, and its Node. It
// shares the network, so the control plane is on its loopback.
type machine struct {
	t       *testing.T
	node    *rig.Node
	init    string
	address string
}

func boot(t *testing.T) *machine {
	t.Helper()
	t.Parallel()
	base, err := debian.Root(context.Background(), debian.Systemd...)
	rig.Must(t, err)
	dist, err := packages()
	rig.Must(t, err)

	var console strings.Builder
	cmd := loopback.Command(context.WithoutCancel(t.Context()), "testdata/boot.sh", base, t.TempDir(), "--bind-ro", dist+":/dist")
	cmd.SysProcAttr, cmd.Stderr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Setpgid: true}, &console
	power, err := cmd.StdinPipe()
	rig.Must(t, err)
	out, err := cmd.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	m := &machine{t: t, node: plane.NewNode(t), address: rig.ReserveAddress(t)}
	t.Cleanup(func() {
		if t.Failed() && m.init != "" {
			t.Logf("the journal:\n%s", m.journal())
		}
		_ = power.Close()
		if err := bounded.Wait(cmd); err != nil || t.Failed() {
			t.Errorf("the machine ended with %v:\n%s", err, console.String())
		}
	})

	var nspawn int
	rig.Must(t, bounded.Call(bounded.Timeout, func() { _, err = fmt.Fscan(out, &nspawn) }))
	rig.Must(t, err)
	rig.Await(t, "systemd runs", "systemd\n", func() string {
		children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", nspawn))
		rig.Must(t, err)
		m.init, _, _ = strings.Cut(string(children), " ")
		name, _ := os.ReadFile("/proc/" + m.init + "/comm")
		return string(name)
	})
	m.await("systemctl is-active multi-user.target", "active")
	m.write("/etc/default/taintd", fmt.Sprintf("NODE_NAME=%s\nTAINTD_ARGS=--listen %s\n", m.node.Name, m.address))
	return m
}

func (m *machine) try(script string) (string, error) {
	return try("nsenter", "--target", m.init, "--all", "env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "sh", "-ec", script)
}

func (m *machine) sh(script string) string {
	m.t.Helper()
	out, err := m.try(script)
	rig.Must(m.t, err)
	return out
}

func (m *machine) await(script, want string) {
	m.t.Helper()
	rig.Await(m.t, script, want, func() string { out, _ := m.try(script); return out })
}

// path is how this process reaches one of the machine's files.
func (m *machine) path(name string) string { return filepath.Join("/proc", m.init, "root", name) }

func (m *machine) write(name, content string) {
	m.t.Helper()
	rig.Must(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	rig.Must(m.t, os.WriteFile(m.path(name), []byte(content), 0o644))
}

func (m *machine) property(name string) string {
	m.t.Helper()
	return m.sh("systemctl show --value --property " + name + " taintd")
}

func (m *machine) journal() string {
	out, _ := m.try("journalctl --no-pager --unit taintd")
	return out
}

func (m *machine) awaitJournal(words string) {
	m.t.Helper()
	rig.Await(m.t, "the journal says "+words, true, func() bool { return strings.Contains(m.journal(), words) })
}

// enrol does what docs/systemd.md asks of the administrator.
func (m *machine) enrol(flags ...string) {
	m.t.Helper()
	file := filepath.Join(m.t.TempDir(), "kubeconfig")
	run(m.t, append([]string{plane.Binary, "credentials", m.node.Name, "--kubeconfig", plane.Kubeconfig, "--output", file}, flags...)...)
	run(m.t, "install", "-m", "600", file, m.path(kubeconfig))
}

// install sets the .deb up, and starts nothing.
func (m *machine) install(flags ...string) {
	m.t.Helper()
	m.sh("dpkg --install /dist/taintd_1.0.0*.deb")
	m.write(configFile, onlyOurDisk)
	m.enrol(flags...)
}

func (m *machine) fillDisk() {
	m.t.Helper()
	m.sh("fallocate --length $(($(stat -f -c '%a * %S' " + kubeletDir + ") * 9 / 10)) " + kubeletDir + "/filler")
}

func (m *machine) get(route string) string {
	m.t.Helper()
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, "http://"+m.address+route, nil)
	rig.Must(m.t, err)
	request.Close = true
	response, err := rig.HTTPClient.Do(request)
	rig.Must(m.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rig.Must(m.t, err)
	return string(body)
}

func (m *machine) awaitReady() {
	m.t.Helper()
	rig.Await(m.t, "/readyz", "ok\n", func() string { return m.get("/readyz") })
}

// findings maps "check subject" to "status Reason".
func (m *machine) findings(document string) map[string]string {
	m.t.Helper()
	var r report.Report
	rig.Must(m.t, json.Unmarshal([]byte(document), &r))
	all := map[string]string{}
	for _, f := range r.Findings {
		all[strings.TrimSpace(f.Check+" "+f.Subject)] = f.Status.String() + " " + f.Reason
	}
	return all
}

func (m *machine) awaitFinding(about, want string) {
	m.t.Helper()
	rig.Await(m.t, about, want, func() string { return m.findings(m.get("/status"))[about] })
}
