package compat

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/release"
	"github.com/taintd/taintd/internal/testing/rig"
)

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		wantKept(t, commandFacts(t, c.released), commandFacts(t, c.current),
			`as taintd: taintd run --namespace has the default "taintd"`,
			"as taintd: taintd status --server has the shorthand -s",
			"as kubectl-taintd: taintd explain node is a command",
		)
	})
}

// commandFacts builds a version with testdata/describe.go added, and runs it.
func commandFacts(t *testing.T, v version) facts {
	t.Helper()
	describer, err := filepath.Abs("testdata/describe.go")
	rig.Must(t, err)
	added := filepath.Join(v.sources, "cmd/agent/compat_describe.go")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {added: describer}})
	rig.Must(t, err)
	flags := append([]string{"-overlay", writeFile(t, "overlay.json", string(overlay))}, release.BuildFlags...)
	binary := filepath.Join(t.TempDir(), "taintd")
	rig.Must(t, rig.Build(t.Context(), v.sources, binary, flags...))

	// Under this name, the same binary is a plugin of kubectl.
	plugin := filepath.Join(t.TempDir(), "kubectl-taintd")
	rig.Must(t, os.Symlink(binary, plugin))

	found := facts{}
	for _, program := range []string{binary, plugin} {
		for line := range strings.Lines(succeed(t, program, "__complete", "--describe-commands", "")) {
			found.add("as %s: %s", filepath.Base(program), strings.TrimSpace(line))
		}
	}
	return found
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		hostWith := func(available uint64) *hosttest.Host {
			h := hosttest.New(t)
			h.Memory(100*gibibyte, available)
			return h
		}
		blind := hosttest.New(t)
		blind.Remove("proc/meminfo")
		// The calls are written with these placeholders, so that the facts read well.
		placeholders := strings.NewReplacer(
			"HEALTHY", hostWith(50*gibibyte).Root,
			"STRAINED", hostWith(4*gibibyte).Root,
			"STARVED", hostWith(gibibyte).Root,
			"BLIND", blind.Root,
			"EVICTING", writeFile(t, "config.yaml", "checks: {memory.available: {evict: true}}"),
			"MISTAKEN", writeFile(t, "config.yaml", "checks: {no.such: {}}"),
			"CLUSTER", "--kubeconfig="+c.plane.Kubeconfig,
			"NODE", c.plane.NewNode(t).Name,
		)
		exitCodes := func(v version) facts {
			found := facts{}
			for _, call := range exitCodeCalls {
				r := run(t, v.binary, strings.Fields(placeholders.Replace(call))...)
				found.add("taintd %s exits with %d", call, r.exitCode)
			}
			return found
		}
		wantKept(t, exitCodes(c.released), exitCodes(c.current),
			"taintd check --host-root STRAINED exits with 1",
			"taintd check --host-root STARVED exits with 2",
			"taintd check --host-root BLIND exits with 3",
			"taintd pause NODE CLUSTER exits with 0",
			"taintd status no-such-node CLUSTER exits with 1",
			"taintd no-such-command exits with 64",
		)
	})
}

var exitCodeCalls = []string{
	"", "--help", "--version", "version", "completion bash", "completion no-such-shell", "no-such-command", "--no-such-flag",

	"check --host-root HEALTHY",
	"check --host-root STRAINED",
	"check --host-root STARVED",
	"check --host-root STARVED --config EVICTING",
	"check --host-root BLIND",
	"check --host-root /no/such",
	"check --host-root HEALTHY --config MISTAKEN",
	"check --host-root HEALTHY -o no-such-format",

	"config default", "config print EVICTING", "config validate EVICTING", "config validate MISTAKEN", "config validate",

	"run --host-root HEALTHY --node-name NODE --listen 127.0.0.1:0",
	"run --host-root HEALTHY --standalone --listen 127.0.0.1:0 --config MISTAKEN",

	"status", "status NODE CLUSTER", "status no-such-node CLUSTER", "status CLUSTER --token wrong", "status CLUSTER --selector=",
	"explain node NODE CLUSTER", "explain node CLUSTER", "explain pod no-such-pod CLUSTER",
	"audit NODE CLUSTER", "audit no-such-node CLUSTER",
	"pause NODE CLUSTER", "pause NODE CLUSTER --for 0s", "pause no-such-node CLUSTER",
	"resume NODE CLUSTER", "resume CLUSTER",
	"clear NODE CLUSTER --timeout 1s", "clear NODE no.such CLUSTER",
	"cleanup NODE CLUSTER", "cleanup no-such-node CLUSTER",
	"credentials NODE CLUSTER --output -", "credentials no-such-node CLUSTER --output -", "credentials CLUSTER",
}

// A user's file may have any key that the release knows, and `config print` shows them all.
func TestConfigurationFilesAreReadWhole(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, c comparison) {
		files := map[string]string{
			"the defaults":  succeed(t, c.released.binary, "config", "default"),
			"changed keys":  c.released.read(t, "internal/config/testdata/v1.yaml"),
			"custom checks": c.released.read(t, "internal/config/testdata/v1-custom.yaml"),
		}
		for name, content := range files {
			t.Run(name, func(t *testing.T) {
				path := writeFile(t, "config.yaml", content)
				released := succeed(t, c.released.binary, "config", "print", path)
				current := succeed(t, c.current.binary, "config", "print", path)
				wantKept(t, valueFacts(yamlFields(t, released)), valueFacts(yamlFields(t, current)), `.apiVersion is "taintd.io/v1"`)
			})
		}
	})
}
