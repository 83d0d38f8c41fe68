package capture

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/text"
)

// maxAttempts is how often a host is recorded if it changes while the checks run. No time
// limits the attempts, since a host is likeliest to change where a run takes longest.
const maxAttempts = 3

// Take records a host, and makes sure that the capture replays to the verdict that the
// checks have just reached. If it does not, the capture is still returned, and
// its Facts have a warning.
func Take(ctx context.Context, options checkrun.Options, host checkrun.Host) (*Capture, error) {
	for attempt := 1; ; attempt++ {
		c, err := Record(ctx, options, host)
		if err != nil {
			return nil, err
		}
		replayed, err := c.Rehearse(ctx, options)
		if ctx.Err() != nil {
			return nil, checkrun.ErrUnfinished
		}
		if err == nil && len(changedChecks(c.Report, replayed.Report)) == 0 {
			// Checks measure at slightly different moments, and the capture has only the last
			// reading of each thing. The replay's numbers are those that go with it.
			c.Report = replayed.Report
			return c, nil
		}
		if attempt == maxAttempts {
			if err != nil {
				c.Facts.warn("the capture does not replay: " + err.Error())
			} else {
				c.Facts.warn("the host changed while it was captured, so a replay may differ from the report in " +
					text.Some(changedChecks(c.Report, replayed.Report)))
			}
			return c, nil
		}
	}
}

// Rehearse replays a capture as its reader will: from its files, with the configuration among them.
func (c *Capture) Rehearse(ctx context.Context, options checkrun.Options) (Replayed, error) {
	files, err := c.encode()
	if err != nil {
		return Replayed{}, err
	}
	stored, err := decode(files)
	if err != nil {
		return Replayed{}, err
	}
	options.Config, err = config.Parse(configFile, stored.Config, options.NewChecks())
	if err != nil {
		return Replayed{}, err
	}
	return stored.Replay(ctx, options)
}

// changedChecks names the checks whose findings differ between two reports, messages and numbers aside.
func changedChecks(a, b report.Report) []string {
	before := outcomesOf(a)
	after := outcomesOf(b)
	names := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return before[name] == after[name] })
}

// outcomesOf returns a text of each check's findings. The taints follow from those.
func outcomesOf(r report.Report) map[string]string {
	outcomes := map[string]string{}
	for _, f := range slices.Concat(r.Findings, r.Information) {
		outcomes[f.Check] += fmt.Sprintf("%q %s %s %s\n", f.Subject, f.Status, f.Reason, f.Remedy)
	}
	return outcomes
}
