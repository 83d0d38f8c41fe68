package network

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// The reasons of network.errors.
const (
	reasonAdapterFailed     = "AdapterFailed"
	reasonAdapterRecovering = "AdapterRecovering"
	reasonAdapterStalled    = "AdapterStalled"
	reasonLinkErrors        = "LinkErrors"
	reasonPCIeErrors        = "PCIeErrors"
)

// The metrics of network.errors.
const (
	metricAdapterFailures = "network_adapter_fatal_lines_total"
	metricLinkErrors      = "network_link_errors_total"
	metricPCIeErrors      = "network_pcie_errors_total"
)

const (
	// errorsInterval is the time between two readings of the counters.
	errorsInterval = time.Minute
	// leastErrorsInterval keeps a kernel line, which also calls the probe, from causing a reading.
	leastErrorsInterval = 50 * time.Second
)

// errorsCheck describes network.errors, which finds adapters that have died, PCIe
// errors that have hit one, and links whose error counters rise.
func errorsCheck() check.Spec {
	return check.Spec{
		Name:       "network.errors",
		Kind:       check.CountedLatched,
		Every:      errorsInterval,
		Eager:      true,
		Rules:      adapterRules(),
		Thresholds: errorsThresholds(),
		Values: map[string]string{
			metricAdapterFailures: "Kernel lines in which the driver says that the adapter has stopped or stalled.",
			metricLinkErrors:      "A port's own error counters, by `port` and `counter`.",
			metricPCIeErrors:      "PCIe errors of the adapter and its own port, by `severity`.",
		},
		Manual: errorsManual(),
		New: func(env check.Env) probes.Probe {
			adapters := newAdapterSet(env)
			if !env.Settings().Disabled[env.Name] {
				adapters.protectLines()
			}
			return &errorsProbe{env: env, counters: newCounterPoller(env), adapters: adapters}
		},
	}
}

func errorsThresholds() []check.Threshold {
	count := func(key, byDefault, what string) check.Threshold {
		return check.Threshold{Key: key, Kind: units.Count, Default: byDefault, Meaning: "this many " + what + " in the window; 0 is never"}
	}
	return []check.Threshold{
		count(keySymbolErrors, "120", "InfiniBand symbol errors"),
		count(keyBadPackets, "120", "InfiniBand receive errors, Ethernet CRC errors, or Ethernet frame errors"),
		count(keyRecoveries, "10", "recoveries of an InfiniBand link"),
		count(keyIntegrityErrors, "1", "InfiniBand link integrity errors"),
		count(keyLinkDowns, "3", "losses of an InfiniBand link"),
		count(keyPCIeUncorrected, "1", "uncorrected PCIe errors"),
		count(keyPCIeCorrected, "2000", "corrected PCIe errors"),
		{Key: "window", Kind: units.Duration, Default: "1h", Meaning: "how long an error counts"},
	}
}

func errorsManual() check.Manual {
	return check.Manual{
		Reads: "The kernel log, for each network adapter's [fatal lines and PCIe errors](network.md#errors). " +
			"The rise of its ports' error counters, which `taintd check` cannot see in one look. Errors around a loss of the link do not count. " +
			"The host's virtual functions, and adapters that are passed to a guest, are left out.",
		Reasons: []check.Reason{
			{
				Name:   reasonAdapterFailed,
				Status: "critical, latched",
				Remedy: probes.RemedyReboot,
				When:   "the driver says that the adapter has stopped, or the kernel could not recover it from a fatal PCIe error",
			},
			{
				Name:   reasonAdapterRecovering,
				Status: "critical",
				Remedy: probes.RemedyNone,
				When:   "the adapter has stopped, and its driver began to recover it less than 5 minutes ago",
			},
			{
				Name:   reasonAdapterStalled,
				Status: "critical",
				Remedy: probes.RemedyNone,
				When:   "the adapter's firmware missed its heartbeat less than 5 minutes ago",
			},
			{
				Name:   reasonLinkErrors,
				Status: "warning",
				Remedy: probes.RemedyNone,
				When:   "one of a port's counters rose by its threshold in the window",
			},
			{
				Name:   reasonPCIeErrors,
				Status: "warning",
				Remedy: probes.RemedyNone,
				When:   "there were `pcieUncorrected` or `pcieCorrected` errors in the window",
			},
		},
		Clears: "Errors leave the window by themselves. A latch clears when the log shows that the driver has recovered the adapter, " +
			"has been loaded again or has a link, and on a healthy probe after a reboot. `taintd clear` ends both.",
		Action: "For a failed adapter, load its driver again or reboot. For link errors, clean or replace the cable and its transceivers. " +
			"For PCIe errors, reseat the adapter.",
	}
}

// An errorsProbe holds what network.errors keeps from one call to the next.
type errorsProbe struct {
	env      check.Env
	counters *counterPoller
	adapters *adapterSet
	// polled is true once the counters have been read, and polledAt is when they last were.
	polled   bool
	polledAt time.Duration
	// listErr says why some adapters or ports may be missing.
	listErr error
}

// Probe implements probes.Probe. The subject of each finding is an adapter's address.
func (p *errorsProbe) Probe(ctx context.Context) []probes.Finding {
	logFailure, logFailed := p.env.LogBlind()
	if logFailure.Reason == probes.NotReported {
		return []probes.Finding{logFailure}
	}
	if now := p.env.Now(); !p.polled || now-p.polledAt >= leastErrorsInterval {
		p.polled = true
		p.polledAt = now
		p.listErr = p.counters.poll(ctx, now)
		if err := p.adapters.poll(p.counters.adapters, now); err != nil {
			p.listErr = err
		}
	}

	var findings []probes.Finding
	adapters := p.adapters.withThoseInLog()
	for _, address := range slices.Sorted(maps.Keys(adapters)) {
		a := adapters[address]
		if a.isForeign && p.env.Held(address) == "" {
			continue
		}
		finding := p.judge(a)
		if logFailed {
			finding.Status = logFailure.Status
			finding.Reason = logFailure.Reason
			finding.Message = logFailure.Message
		}
		finding.Subject = address
		findings = append(findings, finding)
	}

	if p.listErr != nil {
		return append(findings, check.Unreadable(p.listErr))
	}
	if len(findings) == 0 {
		skipped := check.Finding(probes.Skipped, "NoAdapter", "the host has no network adapter")
		skipped.Subject = check.Host
		return []probes.Finding{skipped}
	}
	return findings
}

// judge returns the finding about one adapter. Most faults are in its evidence.
func (p *errorsProbe) judge(a *knownAdapter) probes.Finding {
	if a.isForeign {
		return foreignFinding()
	}
	ports := p.counters.portsOf(a.address)
	name := adapterName(a.address, ports)
	lines := readAdapterLines(p.env.Log, a.address)

	finding := portsFinding(name, ports)
	failure := lines.failureEvidence(name)
	if lines.isRecovering(p.env.Now()) {
		finding = check.Finding(probes.Critical, reasonAdapterRecovering,
			"%s has stopped, and its driver is recovering it (kernel: %s)", name, lines.lastFailure)
		failure.Repaired = max(lines.recovering.Position, lastPositionOf(lines.failures))
	}
	finding.Samples = []probes.Sample{{Name: metricAdapterFailures, Value: float64(a.fatalLines)}}
	finding.LogCounters = []string{metricAdapterFailures, metricPCIeErrors}
	// Of two latches, the policy shows the later. A PCIe error is the cause of the driver's lines.
	finding.Evidence = []probes.Evidence{failure, lines.stallEvidence(name)}
	addPCIeErrors(&finding, p.env, a, name, lines)
	for _, port := range ports {
		port.addErrors(&finding, p.env)
	}
	return finding
}

// foreignFinding lifts the latches of a function that has turned out not to be the host's.
func foreignFinding() probes.Finding {
	finding := check.Finding(probes.Skipped, "NotTheHosts", "this is a virtual function, or a guest has it")
	finding.Evidence = []probes.Evidence{
		{Source: sourceDriver, Repaired: afterEveryLine},
		{Source: sourceStall, Repaired: afterEveryLine},
		{Source: sourcePCIeFailure, Repaired: afterEveryLine},
	}
	return finding
}

// adapterName names an adapter by its ports, or by its address if it shows none.
func adapterName(address string, ports []*countedPort) string {
	if len(ports) == 0 {
		return "the adapter " + address
	}
	var names []string
	for _, port := range ports {
		names = append(names, port.name)
	}
	return "the adapter of " + strings.Join(names, " and ")
}

// portsFinding says whether an adapter's counters can be read, and which of them are blind.
func portsFinding(name string, ports []*countedPort) probes.Finding {
	finding := check.Healthy("%s has no fault on record", name)
	for _, port := range ports {
		if port.last.err != nil {
			return check.Unreadable(fmt.Errorf("the counters of %s: %w", port.name, port.last.err))
		}
		if port.last.restricted {
			finding.Message += "; the counters of " + port.name + " are restricted"
		}
		if full := port.fullCounters(); len(full) > 0 {
			finding.Message += fmt.Sprintf("; %s has stopped counting %s, until perfquery -R resets it", port.name, strings.Join(full, " and "))
		}
	}
	return finding
}
