package vm

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"

	"github.com/taintd/taintd/internal/capture"
	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/probes/custom"
)

const (
	// captureFile is in the guest's memory.
	captureFile = "/run/capture.tar.gz"
	// commandLineArgument is on every guest's kernel command line, and so must be in no capture.
	commandLineArgument = "console=ttyS0"
)

// Replay runs `taintd capture` in the guest, and returns the verdict of a replay on the
// test's own machine. The test fails if that is not the verdict which the checks reached
// in the guest, or if the capture has the kernel's command line or one of the secrets.
func (g *Guest) Replay(secrets ...string) Verdict {
	g.t.Helper()
	g.writeConfig()
	var verdict Verdict
	var warning string
	// In a slow guest, a reading can be late while the checks run, and in time for the capture.
	poll(stepTimeout, func() bool {
		verdict, warning = g.replayOnce(append(secrets, commandLineArgument))
		return verdict.isComplete() && warning == ""
	})
	if warning != "" {
		g.t.Errorf("WRONG VERDICT: %s", warning)
	}
	return verdict
}

// replayOnce also returns the capture's warning, which says if a replay differs from what the checks found.
func (g *Guest) replayOnce(secrets []string) (verdict Verdict, warning string) {
	g.t.Helper()
	output, err := g.Start("taintd capture --config " + configFile + " --output " + captureFile).Wait()
	if err != nil {
		g.t.Fatalf("WRONG VERDICT: taintd capture fails: %v\n%s", err, output)
	}
	archive := g.ReadFile(captureFile)
	captured, err := capture.Read(strings.NewReader(archive))
	if err != nil {
		g.t.Fatalf("WRONG VERDICT: the capture is refused: %v", err)
	}
	g.wantNoSecrets(archive, secrets)
	if captured.Facts.Warning != "" {
		g.t.Logf("The capture has a warning: %s", captured.Facts.Warning)
	}

	cfg, err := config.Parse("config.yaml", captured.Config, catalog.Checks())
	if err != nil {
		g.t.Fatalf("WRONG VERDICT: the capture's configuration is refused: %v", err)
	}
	options := checkrun.Options{NewChecks: catalog.Checks, NewCustom: custom.Check, Config: cfg}
	replayed, err := captured.Replay(g.t.Context(), options)
	if err != nil || len(replayed.Missing) > 0 {
		g.t.Fatalf("WRONG VERDICT: the capture does not replay: %v, and it lacks %q", err, replayed.Missing)
	}
	return Verdict{Report: replayed.Report, t: g.t}, captured.Facts.Warning
}

func (g *Guest) wantNoSecrets(archive string, secrets []string) {
	g.t.Helper()
	expander, err := gzip.NewReader(strings.NewReader(archive))
	if err != nil {
		g.t.Fatal(err)
	}
	content, err := io.ReadAll(expander)
	if err != nil {
		g.t.Fatal(err)
	}
	for _, secret := range secrets {
		if bytes.Contains(content, []byte(secret)) {
			g.t.Errorf("WRONG VERDICT: the capture has %q", secret)
		}
	}
}
