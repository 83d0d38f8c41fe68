package gpu

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/probes"
)

const (
	xidCheckName = "gpu.xid"
	// latchReleaseDelay is how long a latch from before a reboot outlasts NVML's
	// first answer. The other checks report in that time, so if one of them finds
	// a fault, the taint is not removed and then added again.
	latchReleaseDelay = time.Second
)

// xidCheck describes gpu.xid. An Xid is the number by which NVIDIA's driver reports
// an error of a GPU in the kernel log. An SXid is the same for an NVSwitch.
func xidCheck(m *monitor) check.Spec {
	return check.Spec{
		Name:  xidCheckName,
		Kind:  check.Latched,
		Every: probeInterval,
		Eager: true,
		Rules: logRules(),
		Values: map[string]string{
			xidsMetric:           "Xid lines in this boot's kernel log, by code. Past 32 unlisted codes, the code is \"other\".",
			sxidsMetric:          "The same for the SXids of an NVSwitch.",
			check.NVSwitchMetric: "1 for each subject that is an NVSwitch.",
		},
		Manual: check.Manual{
			Reads: "The kernel log, for the Xids of GPUs and the SXids of NVSwitches, and for [two faults that have no Xid](gpus.md#faults-with-no-xid). It needs no NVML. " +
				"[GPUs](gpus.md#xids) has the class of each code, and how to change it. Harmless and unlisted codes are only counted.",
			Reasons: []check.Reason{
				{
					Name:   reasonXidNeedsReset,
					Status: "critical, latched",
					Remedy: probes.RemedyReset,
					When:   "the code's class is `reset`",
				},
				{
					Name:   reasonXidNeedsReboot,
					Status: "critical, latched",
					Remedy: probes.RemedyReboot,
					When:   "it is `reboot`, a PCIe error was not recovered from, or the driver asks for a reboot",
				},
				{
					Name:   reasonXidNeedsReplacement,
					Status: "critical, latched",
					Remedy: probes.RemedyReplace,
					When:   "it is `replace`",
				},
				{
					Name:   reasonXidWarning,
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "it is `warn`, or a non-fatal PCIe error reached the GPU within an hour",
				},
			},
			Clears: "When the driver [shows that the GPU was reset](gpus.md#how-a-latch-clears), on a healthy probe after a reboot, and by `taintd clear`. " +
				"`XidNeedsReplacement` [outlasts a reboot](repair.md#parts). A rule with a window also clears when that empties.",
			Action: "Do as the message says. Replace a GPU whose fault comes back.",
		},
		New: func(env check.Env) probes.Probe {
			return m.newProbe(env, newXidProbe(env).judge)
		},
	}
}

// An xidProbe holds what gpu.xid keeps from one probe to the next.
type xidProbe struct {
	// env is the check's view of the host and of its stored state.
	env check.Env
	// repairs follows each fault in the kernel log to its repair.
	repairs repairHistory
	// counter makes the metrics.
	counter xidCounter
	// healthySince is when a device with a latch from before a reboot was first
	// found healthy, by address.
	healthySince map[string]time.Duration
	// replayed is true once the kernel log has been read up to the present.
	replayed bool
	// replayEnd is the position at which the kernel log ended at that time.
	replayEnd uint64
}

func newXidProbe(env check.Env) *xidProbe {
	// The agent does not start if the boot ID cannot be read.
	bootID, _ := boot.ID(env.Root)
	return &xidProbe{
		env:          env,
		repairs:      repairHistory{Boot: bootID, Devices: map[string]map[string]faultRecord{}},
		counter:      xidCounter{labelled: map[xidLabel]bool{}},
		healthySince: map[string]time.Duration{},
	}
}

// judge returns a finding about the host, which carries the memo, and one about
// each GPU and NVSwitch. A device's own status is never a fault. Its faults are
// in the finding's evidence, from which the policy sets and clears latches.
func (p *xidProbe) judge(s *snapshot) []probes.Finding {
	logFailure, logFailed := p.env.LogBlind()
	if logFailure.Reason == probes.NotReported {
		return []probes.Finding{logFailure}
	}
	if !p.replayed {
		p.replayed = true
		p.replayEnd = p.env.Log.Position()
	}
	p.repairs.merge(p.env.Memo(check.Host))

	tallies, moduleLoaded := p.talliesByAddress(s)
	var findings []probes.Finding
	for _, address := range p.allAddresses(s, tallies) {
		f := p.judgeDevice(s, address, tallies[address], moduleLoaded)
		if logFailed {
			f.Status = logFailure.Status
			f.Reason = logFailure.Reason
			f.Message = logFailure.Message
		}
		findings = append(findings, f)
	}

	// A log that cannot be read does not matter on a host that surely has no GPU.
	noDevices := len(findings) == 0 && s.busErr == nil && s.unavailable != nil
	var host probes.Finding
	switch {
	case noDevices && (s.hasNoGPU() || !logFailed):
		host = noGPUFinding()
	case logFailed:
		host = logFailure
	default:
		host = check.Healthy("the kernel log is followed for Xids")
	}
	host.Subject = check.Host
	host.Memo = p.repairs.memo()
	host.Evidence = driverFatalEvidence(p.env, moduleLoaded)
	return append([]probes.Finding{host}, findings...)
}

// talliesByAddress groups the series in the kernel log by their device. It also
// returns the position at which the kernel module was last loaded, or 0.
func (p *xidProbe) talliesByAddress(s *snapshot) (tallies map[string][]kmsg.Tally, moduleLoaded uint64) {
	tallies = map[string][]kmsg.Tally{}
	var portFailures []kmsg.Tally
	for _, tally := range p.env.Log.Tallies(kindPrefix) {
		switch tally.Kind {
		case kindModuleLoaded:
			moduleLoaded = tally.Last
		case kindPortFailed:
			portFailures = append(portFailures, tally)
		case kindDriverFatal:
			// The finding about the host has this one.
		default:
			address := parseSeriesKey(tally).address
			tallies[address] = append(tallies[address], tally)
		}
	}
	addPortFailures(p.env, s.bus, tallies, portFailures)
	return tallies, moduleLoaded
}

// allAddresses returns the sorted addresses of the devices that are in the kernel
// log, in the history of repairs, or in the snapshot.
func (p *xidProbe) allAddresses(s *snapshot, tallies map[string][]kmsg.Tally) []string {
	addresses := make([]string, 0, len(tallies)+len(p.repairs.Devices)+len(s.devices))
	for address := range tallies {
		addresses = append(addresses, address)
	}
	for address := range p.repairs.Devices {
		addresses = append(addresses, address)
	}
	for _, d := range s.devices {
		addresses = append(addresses, d.address)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// judgeDevice returns the finding about one GPU or NVSwitch, whose series are in tallies.
func (p *xidProbe) judgeDevice(s *snapshot, address string, tallies []kmsg.Tally, moduleLoaded uint64) probes.Finding {
	d, _ := s.findDevice(address)
	if d.uuid == "" {
		d.uuid = p.uuidFromLog(tallies)
	}
	d.isNVSwitch = isNVSwitch(s, address, tallies, p.repairs.Devices[address])
	lines := findRepairLines(tallies, moduleLoaded)
	evidence := p.collectEvidence(s, d, tallies, lines)
	settings := p.env.Settings().GPU
	samples, summary := p.counter.count(tallies, settings)
	if d.isNVSwitch {
		samples = append(samples, probes.Sample{Name: check.NVSwitchMetric, Value: 1})
	} else {
		samples = p.counter.withFaultCodes(samples, settings)
	}

	f := check.Healthy("%s", summary)
	hadFault := len(p.repairs.Devices[address]) > 0
	switch {
	case !hadFault:
		f = p.holdLatchFromEarlierBoot(s, d, f)
	case s.waitingForNVML() && p.mayBeRepaired(evidence, lines):
		f = check.Waiting()
		evidence = nil
	case s.isResetting():
		f = resettingFinding()
	}
	f.Subject = address
	if d.uuid != "" {
		f.Parts = []probes.Part{{Kind: probes.PartGPU, Place: address, UUID: d.uuid}}
	}
	f.Evidence = evidence
	f.Samples = samples
	f.LogCounters = []string{xidsMetric, sxidsMetric}
	return f
}

// uuidFromLog returns the UUID that the driver logged for a device, or "". It is
// the last word of a line such as this:
//
//	NVRM: GPU at PCI:0000:1b:00: GPU-5a5a5a5a-0000-4000-8000-000000000001
func (p *xidProbe) uuidFromLog(tallies []kmsg.Tally) string {
	for _, tally := range tallies {
		if tally.Kind != kindUUID {
			continue
		}
		line := p.env.Log.Series(tally.Kind, tally.Device).Text
		uuid := line[strings.LastIndex(line, " ")+1:]
		if uuid != "" {
			return uuid
		}
	}
	return ""
}

// collectEvidence brings a device's records up to date, and returns the evidence
// of its faults, with the most severe last.
func (p *xidProbe) collectEvidence(s *snapshot, d device, tallies []kmsg.Tally, lines repairLines) []probes.Evidence {
	records := p.repairs.ensureDevice(d.address)
	gpu := gpuShowingRepair(s, d)
	var evidence []probes.Evidence
	notInLog := maps.Clone(records)
	for _, tally := range tallies {
		key := parseSeriesKey(tally)
		rule := key.rule(p.env.Settings().GPU)
		source := key.source()
		delete(notInLog, source)

		// A series that is ignored still needs evidence if it has a record, to
		// lift the latch that an earlier rule set.
		record, hasRecord := records[source]
		ignored := rule.Class == check.XidIgnore && !hasRecord
		if !key.isError() || ignored {
			continue
		}

		// The recorded fault may be repaired by now. If so, the next line after
		// that repair is a new fault, which may be repaired too.
		series := p.env.Log.Series(tally.Kind, tally.Device)
		record.updateRepair(gpu, lines)
		record.moveToNextFault(series.Events)
		record.updateRepair(gpu, lines)
		records[source] = record
		evidence = append(evidence, seriesEvidence(key, rule, d, series, record.Repaired)...)
	}

	// The policy still holds the latches of lines that the log has lost, and must
	// be told of their repair.
	for _, source := range slices.Sorted(maps.Keys(notInLog)) {
		key := parseSource(source)
		rule := key.rule(p.env.Settings().GPU)
		record := records[source]
		record.updateRepair(gpu, lines)
		records[source] = record
		evidence = append(evidence, seriesEvidence(key, rule, d, kmsg.Series{}, record.Repaired)...)
	}

	slices.SortStableFunc(evidence, func(a, b probes.Evidence) int {
		return severity(a) - severity(b)
	})
	return evidence
}
