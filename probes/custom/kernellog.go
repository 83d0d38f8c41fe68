package custom

import (
	"cmp"
	"context"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

func kernelLog(d check.Definition) check.Spec {
	return check.Spec{Name: d.Name, Kind: check.Counted, Every: fallbackEvery, Eager: true, New: func(env check.Env) probes.Probe {
		// With the pattern as the subject, a corrected pattern does not inherit the old one's count.
		return check.Func(func(context.Context) []probes.Finding { return about(d.KernelLog, measureLog(env, d)) })
	}}
}

func measureLog(env check.Env, d check.Definition) probes.Finding {
	lines, err := env.Log.Found(d.KernelLog)
	if f, blind := check.LogFailure(err); blind {
		return f
	}
	f := check.Healthy("too few matching lines in the last %s to count", units.FormatDuration(d.Window))
	if len(lines.Events) == 0 {
		f = check.Healthy("no matching lines")
	}
	e := probes.Evidence{Source: "log", Reason: cmp.Or(d.Reason, "KernelMessage"), Message: lines.Text, Events: lines.Events, Window: d.Window}
	if d.Status == probes.Warning {
		e.Warning = d.Count
	} else {
		e.Critical = d.Count // which the check's rule raises, if the status is fatal
	}
	f.Evidence = []probes.Evidence{e}
	return f
}
