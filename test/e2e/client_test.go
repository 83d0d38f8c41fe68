//go:build e2e

package e2e

// In each of these tests the disk hangs under something that the agent needs on its way to the API server.

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

const pluginVersion = "client.authentication.k8s.io/v1"

// pluginOutput gives a token that is said to have expired, so there is always a reason to run the plugin.
func pluginOutput(token string) string {
	const output = `{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q,"expirationTimestamp":"2020-01-01T00:00:00Z"}}`
	return fmt.Sprintf(output, pluginVersion, token)
}

// usePlugin gives an agent a kubeconfig whose credentials come from a program.
func usePlugin(t *testing.T, a *rig.Agent, command string, args ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	rig.Must(t, cluster.WriteKubeconfig(path, plane.As("")))
	kubeconfig, err := clientcmd.LoadFromFile(path)
	rig.Must(t, err)
	kubeconfig.AuthInfos["local"].Exec = &clientcmdapi.ExecConfig{
		APIVersion:      pluginVersion,
		Command:         command,
		Args:            args,
		InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
	rig.Must(t, clientcmd.WriteToFile(*kubeconfig, path))
	a.Args = []string{"--kubeconfig", path}
}

func TestReadinessNamesAPluginThatHangsWhileItsCredentialIsRefused(t *testing.T) {
	t.Parallel()
	output := filepath.Join(t.TempDir(), "output")
	rig.Must(t, os.WriteFile(output, []byte(pluginOutput("lapsed")), 0o600))
	a := plane.NewNode(t).NewAgent(hosttest.New(t).Server().Root, "")
	usePlugin(t, a, "cat", output)
	a.Start()
	a.AwaitProblem("Unauthorized")
	hosttest.BlockReads(t, output)
	a.AwaitProblem("no taint can change until the credential plugin gives another: no answer")
}

func TestAHungCredentialPluginHoldsUpNoTaint(t *testing.T) {
	t.Parallel()
	programs := mountPoint(t)
	volume, backing := mountHangingVolume(t, programs)
	n := plane.NewNode(t)
	script := "#!/bin/sh\necho '" + pluginOutput(plane.TokenFor(t, n.Name)) + "'\n"
	rig.Must(t, os.WriteFile(backing+"/login", []byte(script), 0o700))
	dir := tmpfs(t, "size=8m")
	a := n.NewAgent("/", watching(dir))
	usePlugin(t, a, programs+"/login")
	a.Start().Ready()
	volume.hangs.Store(true)
	rig.Await(t, "the start of the plugin hangs", true, func() bool { return volume.waiting.Load() > 0 })
	fill(t, dir)
	n.Await(noSchedule("LowSpace"))
	a.Stop()
}

func TestAHungTimeZoneFileHoldsUpNoTaint(t *testing.T) {
	t.Parallel()
	zone := filepath.Join(t.TempDir(), "localtime")
	n := plane.NewNode(t)
	dir := tmpfs(t, "size=8m")
	a := n.NewAgent("/", watching(dir))
	a.Wrapper = []string{"env", "TZ=" + zone}
	// With a line at the start, the log would have the file read then.
	a.Args = []string{"--log-level", "warn"}
	a.Launch()
	rig.Await(t, "the agent has written", true, func() bool { return n.Get().Annotations[nodestate.StateAnnotation] != "" })

	hosttest.BlockReads(t, zone)
	fill(t, dir)
	n.Await(noSchedule("LowSpace"))
	a.AwaitLog("LowSpace")
	rig.Must(t, os.Remove(dir+"/ballast"))
	n.Await()
}
