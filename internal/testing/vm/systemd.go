package vm

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/vm/image"
)

const (
	// RootDisk is the disk that holds the root filesystem of a guest with systemd.
	// In the guest, that is the device-mapper device "root".
	RootDisk = "disk0"

	shippedUnit = sourceTree + "/systemd/taintd.service"
	// repairTimeout bounds a stage of a repair, even a shutdown that hangs on a busy machine.
	repairTimeout = 10 * time.Minute
)

// A Restart is the way in which a boot has ended. Its value is the kernel's last line.
type Restart string

// The ways.
const (
	Orderly Restart = "reboot: Restarting system"
	Forced  Restart = "sysrq: Resetting"
)

var restartLine = regexp.MustCompile(string(Orderly) + "|" + string(Forced))

// RunSystemd is Run for a guest that has systemd as PID 1, on the newest kernel only.
// Its root filesystem is writable, lasts through reboots, and holds taintd and KubeletDir.
func RunSystemd(t *testing.T, testCase func(t *testing.T, g *Guest)) {
	t.Helper()
	machine := Machine{
		Devices:    []string{"virtio-blk-pci,drive=" + RootDisk + ",werror=report"},
		KernelArgs: []string{"first_process=systemd", "systemd.unit=multi-user.target", "systemd.log_target=kmsg", "printk.devkmsg=on"},
		systemd:    true,
	}
	runOn(t, image.Kernels[len(image.Kernels)-1:], machine, testCase)
}

// StartService installs the shipped unit with these credentials, enables it and starts
// it. So systemd also starts it after each reboot. The guest must be connected to the
// credentials' server. StartService waits until every check has reported.
func (g *Guest) StartService(nodeName string, credentials *rest.Config) *Agent {
	g.t.Helper()
	const units = "/etc/systemd/system/"
	unit, err := os.ReadFile(shippedUnit)
	if err != nil {
		g.NotMade("%v", err)
	}
	g.Run("mkdir -p /etc/default " + units + "taintd.service.d")
	g.WriteFile(units+"taintd.service", string(unit))
	g.WriteFile(units+"taintd.service.d/log.conf", "[Service]\nStandardError=file:"+agentOutput+"\n")
	g.WriteFile("/etc/default/taintd", "NODE_NAME="+nodeName+"\n")
	g.WriteFile("/etc/taintd/kubeconfig", g.kubeconfig(credentials))
	g.writeConfig()
	g.Run("systemctl enable --now taintd; sync")
	pid := g.Run("systemctl show --value --property MainPID taintd")
	return g.awaitAgent(pid)
}

func (g *Guest) kubeconfig(credentials *rest.Config) string {
	g.t.Helper()
	authority, err := os.ReadFile(credentials.CAFile)
	if err != nil {
		g.NotMade("%v", err)
	}
	const name = "taintd"
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: "https://" + cluster.ServiceAddress, CertificateAuthorityData: authority}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: credentials.BearerToken}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	config.CurrentContext = name
	content, err := clientcmd.Write(*config)
	if err != nil {
		g.NotMade("%v", err)
	}
	return string(content)
}

// Console returns all that the guest has printed on its console, in every boot.
func (g *Guest) Console() string {
	g.t.Helper()
	content, err := os.ReadFile(filepath.Join(g.dir, consoleLog))
	if err != nil {
		g.NotMade("%v", err)
	}
	return string(content)
}

// Restarts returns how each boot so far has ended.
func (g *Guest) Restarts() []Restart {
	g.t.Helper()
	var restarts []Restart
	for _, line := range restartLine.FindAllString(g.Console(), -1) {
		restarts = append(restarts, Restart(line))
	}
	return restarts
}

// AwaitRestart waits until the guest has restarted for the nth time, and returns how
// it did. It does not need the guest to answer. Call AwaitBoot next.
func (g *Guest) AwaitRestart(n int) Restart {
	g.t.Helper()
	g.note("await restart %d", n)
	if !poll(repairTimeout, func() bool { return len(g.Restarts()) >= n }) {
		g.t.Fatalf("WRONG VERDICT: the guest has not restarted after %s", repairTimeout)
	}
	restart := g.Restarts()[n-1]
	g.note("%s", strings.ToLower(string(restart)))
	return restart
}

// AwaitRepair waits until read, which asks the cluster about the repair, gives want.
func (g *Guest) AwaitRepair(want string, read func() string) {
	g.t.Helper()
	g.note("await %q", want)
	var got string
	isRight := func() bool {
		got = read()
		return got == want
	}
	if !poll(repairTimeout, isRight) {
		g.t.Fatalf("WRONG VERDICT: waited %s for %q, and it is still %q", repairTimeout, want, got)
	}
}

// Idle says that the guest will do little for minutes, so that another can start meanwhile.
func (g *Guest) Idle() {
	g.makeRoom()
}
