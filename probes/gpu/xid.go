package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/kmsg"
	"github.com/taintd/taintd/probes"
)

const (
	xidCheck = "gpu.xid"
	// maxUnlisted bounds the codes outside the table that get a label of their own.
	maxUnlisted = 32
	// handOver is how long a latch from before a reboot outlasts NVML's first
	// answer, so that the other checks speak first and the taint does not blink.
	handOver = time.Second
)

func xid(m *monitor) check.Spec {
	return check.Spec{
		Name: xidCheck, Kind: check.Latched, Every: every, Eager: true, Rules: logRules(),
		Values: map[string]string{
			"gpu_xids_total":  "Xid lines in this boot's kernel log, by code. Past 32 unlisted codes, the code is \"other\".",
			"gpu_sxids_total": "The same for the SXids of an NVSwitch.",
		},
		Manual: check.Manual{
			Reads: "The kernel log, for the Xids of GPUs and the SXids of NVSwitches. It needs no NVML. " +
				"[GPUs](gpus.md#xids) has the class of each code, and how to change it. Harmless and unlisted codes are only counted.",
			Reasons: []check.Reason{
				{Name: "XidNeedsReset", Status: "critical, latched", When: "the code's class is `reset`"},
				{Name: "XidNeedsReboot", Status: "critical, latched", When: "it is `reboot`"},
				{Name: "XidNeedsReplacement", Status: "critical, latched", When: "it is `replace`"},
				{Name: "XidWarning", Status: "warning", When: "it is `warn`"},
			},
			Clears: "When the driver [shows that the GPU was reset](gpus.md#how-a-latch-clears), on a healthy probe after a reboot, and by `taintd clear`. " +
				"A rule with a window also clears when that empties.",
			Action: "Do as the message says. Replace a GPU whose fault comes back.",
		},
		New: func(env check.Env) probes.Probe {
			id, _ := boot.ID(env.Root) // the agent does not start without it
			p := &xidProbe{
				env: env, ledger: ledger{Boot: id, Devices: map[string]map[string]entry{}},
				labelled: map[line]bool{}, soundSince: map[string]time.Duration{},
			}
			return m.probe(env, p.judge)
		},
	}
}

type xidProbe struct {
	env    check.Env
	ledger ledger
	// labelled has the unlisted codes that have a label.
	labelled map[line]bool
	// soundSince is for the devices with a latch from before a reboot.
	soundSince map[string]time.Duration
	// replayed is where the kernel log ended when it had first been read, or nil.
	replayed *uint64
}

func (p *xidProbe) judge(v *view) []probes.Finding {
	host, blind := p.env.LogBlind()
	if host.Reason == probes.NotReported {
		return []probes.Finding{host}
	}
	if p.replayed == nil {
		position := p.env.Log.Position()
		p.replayed = &position
	}
	p.ledger.merge(p.env.Memo(check.Host))
	logged := map[string][]kmsg.Tally{}
	for _, t := range p.env.Log.Tallies(kindPrefix) {
		address := parseLine(t).address
		logged[address] = append(logged[address], t)
	}
	var loaded uint64
	for _, t := range logged[""] {
		loaded = t.Last
	}
	delete(logged, "")

	addresses := slices.Concat(slices.Collect(maps.Keys(logged)), slices.Collect(maps.Keys(p.ledger.Devices)))
	for _, d := range v.devices {
		addresses = append(addresses, d.address)
	}
	slices.Sort(addresses)
	var findings []probes.Finding
	for _, address := range slices.Compact(addresses) {
		f := p.judgeDevice(v, address, logged[address], loaded)
		if blind {
			f.Status, f.Reason, f.Message = host.Status, host.Reason, host.Message
		}
		findings = append(findings, f)
	}

	switch {
	case len(findings) == 0 && v.busErr == nil && v.blind != nil && (v.blind.Status == probes.Skipped || !blind):
		host = noGPU()
	case !blind:
		host = check.Healthy("the kernel log is followed for Xids")
	}
	host.Subject, host.Memo = check.Host, p.ledger.memo()
	return append([]probes.Finding{host}, findings...)
}

func (p *xidProbe) judgeDevice(v *view, address string, tallies []kmsg.Tally, loaded uint64) probes.Finding {
	d, _ := v.device(address)
	proof := proofs{loaded: loaded}
	for _, t := range tallies {
		switch t.Kind {
		case kindAsksReset, kindAsksReboot:
			proof.asked = max(proof.asked, t.Last)
		case kindRecovered:
			proof.recovered = t.Last
		case kindUUID:
			text := p.env.Log.Series(t.Kind, t.Device).Text
			d.uuid = cmp.Or(d.uuid, text[strings.LastIndex(text, " ")+1:])
		}
	}

	entries := p.ledger.of(address)
	settle := func(source string) uint64 {
		witness := d
		if strings.Contains(source, "sxid") {
			witness = v.weakest() // NVML shows an NVSwitch only through the GPUs
		}
		entries[source] = entries[source].settle(witness, proof)
		return entries[source].Repaired
	}
	var evidence []probes.Evidence
	unlogged := maps.Clone(entries)
	for _, t := range tallies {
		l := parseLine(t)
		rule, source := l.rule(p.env.Settings().GPU), l.source()
		_, known := entries[source]
		if delete(unlogged, source); !l.isError() || (rule.Class == check.XidIgnore && !known) {
			continue
		}
		series, e := p.env.Log.Series(t.Kind, t.Device), entries[source]
		e.Repaired = settle(source)
		if i := slices.IndexFunc(series.Events, func(event probes.Event) bool { return event.Position > e.Repaired }); i >= 0 && entries[source].Line <= e.Repaired {
			e.Line = series.Events[i].Position
			entries[source] = e
		}
		evidence = append(evidence, weigh(l, rule, d, series, settle(source))...)
	}
	// The policy still holds the verdict on lines that the log has lost.
	for _, source := range slices.Sorted(maps.Keys(unlogged)) {
		l := parseSource(source)
		evidence = append(evidence, weigh(l, l.rule(p.env.Settings().GPU), d, kmsg.Series{}, settle(source))...)
	}

	slices.SortStableFunc(evidence, func(a, b probes.Evidence) int { return gravity(a) - gravity(b) })

	samples, counts := p.count(tallies)
	f := check.Healthy("%s", counts)
	switch {
	case len(entries) == 0:
		f = p.afterReboot(v, d, f)
	case v.waiting() && p.mayBeRepaired(evidence, max(proof.asked, proof.loaded)):
		f, evidence = check.Waiting(), nil
	}
	f.Subject, f.Evidence, f.Samples = address, evidence, samples
	return f
}

// mayBeRepaired reports whether NVML's first answer can prove that every fault
// is past. A first start must not taint for a GPU that was reset long ago.
func (p *xidProbe) mayBeRepaired(evidence []probes.Evidence, proof uint64) bool {
	var latest uint64
	for _, e := range evidence {
		if last := (kmsg.Series{Events: e.Events}).Last(); last > e.Repaired && e.Window == 0 {
			latest = max(latest, last)
		}
	}
	return latest != 0 && latest <= proof && proof <= *p.replayed
}

// gravity orders latches, of which the policy shows the last: the one with the
// greatest remedy, and a cause before the Xid 154 that it led to.
func gravity(e probes.Evidence) int {
	return 2*slices.Index([]string{"XidNeedsReset", "XidNeedsReboot", "XidNeedsReplacement"}, e.Reason) + oneIf(parseSource(e.Source).code != actionXid)
}

// afterReboot keeps a device from looking healthy, which would drop a latch from
// an earlier boot, until NVML has had its say.
func (p *xidProbe) afterReboot(v *view, d device, healthy probes.Finding) probes.Finding {
	if p.env.Held(d.address) == "" {
		delete(p.ledger.Devices, d.address)
		delete(p.soundSince, d.address)
		return healthy
	}
	// Where there is no NVML to ask, a clean log is all the health there is.
	unasked := d.blind.Reason == "" || d.blind.Reason == "NoLibrary" || d.blind.Reason == "Disabled"
	switch now := p.env.Now(); {
	case v.waiting():
		return *v.blind
	case !unasked:
		delete(p.soundSince, d.address)
		return d.about(d.blind)
	case p.soundSince[d.address] == 0:
		p.soundSince[d.address] = now
		return check.Waiting()
	case now-p.soundSince[d.address] < handOver:
		return check.Waiting()
	}
	return healthy
}

// weigh returns a series as a latch and as a count in a window. The one that its
// rule does not call for is repaired for good, so a change of rule frees the node.
func weigh(l line, rule check.XidRule, d device, series kmsg.Series, repaired uint64) []probes.Evidence {
	latch := probes.Evidence{Source: l.source(), Repaired: math.MaxUint64}
	window := probes.Evidence{Source: l.source() + "/window", Repaired: math.MaxUint64}
	e := &latch
	if rule.Window != 0 {
		e = &window
	}
	who, what, remedy := d.String(), "Xid", reset
	if l.fromSwitch() {
		who, what, remedy = "NVSwitch "+d.address, "SXid", "reset the GPUs and NVSwitches together, or "+reboot
	}
	switch rule.Class {
	case check.XidIgnore:
		return []probes.Evidence{latch, window}
	case check.XidWarn:
		e.Reason, e.Warning, remedy = "XidWarning", rule.Count, "if other jobs cause it too, "+remedy
	case check.XidReset:
		e.Reason, e.Critical = "XidNeedsReset", rule.Count
	case check.XidReboot:
		e.Reason, e.Critical, remedy = "XidNeedsReboot", rule.Count, reboot
	case check.XidReplace:
		e.Reason, e.Critical, remedy = "XidNeedsReplacement", rule.Count, "replace it"
	}
	_, words, _ := strings.Cut(series.Text, "): ")
	e.Message = fmt.Sprintf("%s: %s %d, %s; %s (kernel: %s)", who, what, l.code, l.meaning(), remedy, cmp.Or(words, series.Text))
	e.Events, e.Window, e.Repaired = series.Events, rule.Window, repaired
	return []probes.Evidence{latch, window}
}

// count returns a device's lines by code, as metrics and in words.
func (p *xidProbe) count(tallies []kmsg.Tally) (samples []probes.Sample, words string) {
	var total int64
	for _, t := range tallies {
		l := parseLine(t)
		if l.code == 0 || l.kind == kindDetail || l.kind == kindFellOff {
			continue
		}
		name, code := "gpu_xids_total", strconv.Itoa(l.code)
		if l.fromSwitch() {
			name = "gpu_sxids_total"
		}
		if key := (line{kind: name, code: l.code}); !l.listed() && !p.labelled[key] {
			if len(p.labelled) < maxUnlisted {
				p.labelled[key] = true
			} else {
				code = "other"
			}
		}
		i := slices.IndexFunc(samples, func(s probes.Sample) bool { return s.Name == name && s.Labels["code"] == code })
		if i < 0 {
			i, samples = len(samples), append(samples, probes.Sample{Name: name, Labels: map[string]string{"code": code}})
		}
		samples[i].Value += float64(t.Total)
		total += t.Total
	}
	if total == 0 {
		return nil, "no Xid in this boot"
	}
	var codes []string
	for _, s := range samples {
		codes = append(codes, s.Labels["code"])
	}
	return samples, fmt.Sprintf("%d lines in this boot call for nothing now (codes %s)", total, strings.Join(codes, ", "))
}
