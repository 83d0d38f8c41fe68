//go:build e2e

package monitoring

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

// rises returns what each series of a counter has gained, as in "13:1 79:1". increase()
// finds the series. Since it extrapolates, each amount is the count of a series' changes.
func (p prometheus) rises(t *testing.T, selector, label string) string {
	t.Helper()
	var all []string
	for _, s := range p.query(t, fmt.Sprintf("changes(%[1]s[1h]) and increase(%[1]s[1h]) > 0", selector)) {
		all = append(all, s.Metric[label]+":"+strings.Trim(string(s.Value[1]), `"`))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestIncreaseFindsAFirstFaultOnce(t *testing.T) {
	t.Parallel()
	m := newMember(t, "counting", "custom: [{name: oom, kernelLog: Killed process, status: event}]")
	m.host.GPUs(2)
	m.host.Driver()
	m.host.Answer(hosttest.NVML{Count: 2})
	logXid := func(bus string, code int) {
		m.host.Log(fmt.Sprintf("NVRM: Xid (PCI:0000:%s:00): %d, pid=41, name=job, made up", bus, code))
	}
	// These two are in the log before the first agent starts.
	logXid("10", 13)
	m.host.Log("Killed process 41 (job)")
	address := m.agent.Start().Ready().Address

	// Each job is a scraper of its own, with its own times.
	p := startPrometheus(t, fmt.Sprintf(`
- {job_name: first, scrape_interval: 1s, static_configs: [{targets: [%[1]q]}]}
- {job_name: second, scrape_interval: 3s, scrape_timeout: 1500ms, static_configs: [{targets: [%[1]q]}]}
`, address))
	awaitXids := func(when, want string) {
		t.Helper()
		for _, job := range []string{"first", "second"} {
			selector := fmt.Sprintf("taintd_gpu_xids_total{job=%q}", job)
			rig.Await(t, "the Xids of the job "+job+" "+when, want, func() string { return p.rises(t, selector, "code") })
		}
	}
	rig.Await(t, "the scrapers", "2", func() string { return p.instances(t, "sum(up)") })
	logXid("10", 79)
	logXid("10", 999)
	logXid("11", 31)
	awaitXids("at first", "13:1 31:1 79:1 999:1")
	rig.Await(t, "the custom check's count", "oom:1", func() string { return p.rises(t, `taintd_check_events_total{job="first"}`, "check") })

	// Both GPUs fail while no agent runs. The next agent reads all the lines, and only these are new.
	m.agent.Kill()
	logXid("10", 74)
	logXid("11", 120)
	m.agent.Start()
	awaitXids("after a restart", "120:1 13:1 31:1 74:1 79:1 999:1")
}
