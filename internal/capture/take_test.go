package capture_test

import (
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taintd/taintd/internal/capture"
	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

// On a loaded host a run takes long, and an answer may come after its check has reported.
func TestASlowHostThatChangesIsRecordedAgain(t *testing.T) {
	const (
		name = "memory.total"
		file = "sys/answer"
	)
	h := hosttest.New(t)
	// No other check runs, since a child process would keep the test's clock from moving.
	newChecks := func() []check.Spec {
		checks := slices.DeleteFunc(catalog.Checks(), func(spec check.Spec) bool { return spec.Name != name })
		checks[0].New = func(env check.Env) probes.Probe {
			return check.OfHost(func() probes.Finding {
				path := filepath.Join(env.Root, file)
				if sysfs.Exists(path) {
					return check.Healthy("the answer is there")
				}
				// This is the time that the load costs. Then another reader gets the answer.
				time.Sleep(20 * time.Second)
				h.Write(file, "1\n")
				sysfs.Exists(path)
				return check.Finding(probes.Unknown, "NoAnswer", "the answer is late")
			})
		}
		return checks
	}
	cfg, err := config.Parse("test.yaml", []byte("disk: {discover: false}"), newChecks())
	must(t, err)
	options := checkrun.Options{NewChecks: newChecks, Config: cfg}

	synctest.Test(t, func(t *testing.T) {
		captured, err := capture.Take(t.Context(), options, checkrun.HostAt(h.Root, "test"))
		must(t, err)
		if captured.Facts.Warning != "" {
			t.Error(captured.Facts.Warning)
		}
		checktest.Want(t, checktest.Findings(captured.Report.Findings).Get(t, name, "host"), "ok Healthy")
	})
}
