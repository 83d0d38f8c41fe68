//go:build e2e

package kubelet

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/taintd/taintd/internal/testing/kubelet"
	"github.com/taintd/taintd/internal/testing/rig"
)

const pluginDirectory = "/run/taintd-plugins"

// runAPlugin is a part of TestTheDaemonSet, since a test binary can have only one node.
func runAPlugin(t *testing.T, apiServer string) {
	const program = pluginDirectory + "/check"
	t.Log("A plugin's ConfigMap does not exist yet. The agent starts all the same.")
	apply(t, "--set", apiServer, "--set", "plugins.configMap=plugins",
		"--set-json", `config={"custom": [{"name": "site", "exec": "`+program+`", "interval": "1s", "mode": "observe"}]}`)
	plane.MustKubectl(t, "rollout status daemonset/taintd -n taintd --timeout=90s")
	agent := awaitAgent(t, kubelet.AgentImage)
	awaitFinding(t, "site", program, "unknown CannotRun")

	t.Log("The plugin runs once it is there, with the host's files, and follows an edit.")
	// Only the host has this file.
	const marker = "/run/site-is-well"
	rig.Must(t, os.WriteFile(marker, nil, 0o600))
	writePlugin(t, "test -e "+marker)
	awaitFinding(t, "site", program, "ok Healthy")
	writePlugin(t, "exit 1")
	awaitFinding(t, "site", program, "critical CheckFailed")

	if now := awaitAgent(t, kubelet.AgentImage); now != agent {
		t.Errorf("the agent was %s, and is now %s", agent, now)
	}
	if onHost, err := os.ReadDir(pluginDirectory); err != nil || len(onHost) > 0 {
		t.Errorf("the host is to have only an empty directory, and has %v: %v", onHost, err)
	}
}

func writePlugin(t *testing.T, command string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plugins.yaml")
	manifest := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: plugins}, data: {check: %q}}", "#!/bin/sh\n"+command+"\n")
	rig.Must(t, os.WriteFile(path, []byte(manifest), 0o600))
	plane.MustKubectl(t, "apply -n taintd -f "+path)
}
