package network

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/netdev"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// goneLinkRetention is how long a link that has left the host is remembered. Its past
// then outlasts a reload of the driver, or a reset of the firmware.
const goneLinkRetention = 10 * time.Minute

// linkCheck describes network.link, which finds a physical link that has lost its carrier.
func linkCheck() check.Spec {
	return check.Spec{
		Name: "network.link",
		Kind: check.Measured,
		// The kernel's events wake the probe, so this pace is only a safeguard.
		Every: 30 * time.Second,
		For:   10 * time.Second,
		Thresholds: []check.Threshold{
			{Key: "flaps", Kind: units.Count, Default: "3", Meaning: "losses of the carrier within `window` that give a warning"},
			{Key: "window", Kind: units.Duration, Default: "10m", Meaning: "how long a loss counts"},
			{Key: "grace", Kind: units.Duration, Default: "2m", Meaning: "how long a link may take to come up after a boot, a reload of its driver, or `ip link set up`"},
			{Key: "bootWait", Kind: units.Duration, Default: rdmaBootWait, Meaning: "how long after a boot the link of an RDMA adapter may take, if that is longer"},
		},
		Values: map[string]string{
			"network_link_up":                   "1 while the link has a carrier.",
			"network_link_carrier_losses_total": "Times that the link has lost its carrier, for any cause, since its driver was loaded.",
			"network_link_info":                 "Always 1. Its labels are the link's `interface` and its `bond`.",
		},
		Manual: check.Manual{
			Reads: "The state of each physical link of the host's network namespace, in sysfs, whenever the kernel tells of a change. " +
				"The subject is the adapter's address and the port, such as `0000:3b:00.1/0`. " +
				"A link that has never had a carrier, or is down by command, is no fault. See [Links](network.md#links).",
			Reasons: []check.Reason{
				{
					Name:   "LinkDown",
					Status: "critical",
					Remedy: probes.RemedyNone,
					When:   "a link that has had a carrier has none, and no bond carries on for it",
				},
				{
					Name:   "BondDegraded",
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "such a link is a leg of a bond or a team that carries on",
				},
				{
					Name:   "BondDown",
					Status: "critical",
					Remedy: probes.RemedyNone,
					When:   "a link has a carrier, but its bond has lost its own",
				},
				{
					Name:   "LinkFlapping",
					Status: "warning",
					Remedy: probes.RemedyNone,
					When:   "a link has lost its carrier `flaps` times within `window`",
				},
			},
			Clears: "After `clearAfter` with a carrier, or down by command. Flapping ends with its window. " +
				"`taintd clear` forgets a link that is down, until it has a carrier again.",
			Action: "Check the cable, the transceiver and the switch's port. If many nodes have the fault, look at the switch first.",
		},
		New: newLinkProbe,
	}
}

// A linkProbe is the probe of network.link.
type linkProbe struct {
	env    check.Env
	bootID string
	reader *netdev.Reader
	// known is what the latest call has put in the memo, by the link's ID.
	known map[string]knownLink
	// histories are by the link's ID.
	histories map[string]*linkHistory
}

func newLinkProbe(env check.Env) probes.Probe {
	// The agent does not start if the boot ID cannot be read.
	bootID, _ := boot.ID(env.Root)
	return &linkProbe{
		env:       env,
		bootID:    bootID,
		reader:    netdev.NewReader(env.Root, env.Wake),
		known:     map[string]knownLink{},
		histories: map[string]*linkHistory{},
	}
}

// Probe returns a finding about the host, and one about each link.
func (p *linkProbe) Probe(ctx context.Context) []probes.Finding {
	links, err := p.reader.Links(ctx)
	if err != nil {
		return []probes.Finding{check.Unreadable(err)}
	}
	now := p.env.Now()
	p.recall(now)
	models := map[string]string{}
	for _, link := range links {
		models[link.ID] = link.Model
	}
	followSwaps(p.known, models, func(known knownLink) string { return known.Model })

	var findings []probes.Finding
	for _, link := range links {
		finding := p.measure(link, links, now)
		finding.Subject = link.ID
		findings = append(findings, finding)
	}
	findings = append(findings, p.retireGoneLinks(links, now)...)

	host := check.Finding(probes.Skipped, "NoLink", "the host has no physical link")
	if len(links) > 0 {
		host = check.Healthy("the host has %s", text.Count(len(links), "physical link"))
	}
	host.Subject = check.Host
	host.Memo = linkMemory{Boot: p.bootID, Links: p.known}.memo()
	return slices.Insert(findings, 0, host)
}

// recall takes in the memo. If `taintd clear` has dropped that, the carriers that the links
// have had are forgotten. The rest stays, so that a clear brings no fault back and ends no grace.
func (p *linkProbe) recall(now time.Duration) {
	if stored, found := recallLinks(p.env.Memo(check.Host), p.bootID, now); found {
		p.known = stored
		return
	}
	for id, known := range p.known {
		if known.Past != pastForgotten {
			known.Past = ""
			p.known[id] = known
		}
	}
}

// measure takes in a link's reading, and returns its finding.
func (p *linkProbe) measure(link netdev.Link, all []netdev.Link, now time.Duration) probes.Finding {
	if link.Err != nil {
		return check.Unreadable(link.Err)
	}
	history := p.histories[link.ID]
	if history == nil {
		history = &linkHistory{last: link}
		p.histories[link.ID] = history
	}
	held := p.env.Held(link.ID)
	known := p.known[link.ID]
	history.record(link, known.wasStopped(link), now)
	known.record(link, history.hasComeUp(), now)
	known.Past = nextLinkPast(link, known.Past, held)
	p.known[link.ID] = known

	finding := judgeLink(link, all, known.Past)
	// A fault that is held already is not in doubt.
	isHeld := isLinkLoss(held) || held == "BondDown"
	if finding.Status >= probes.Warning && !isHeld && p.isStarting(link, known.StartedAt, now) {
		finding = check.Finding(probes.Unknown, "LinkStarting", "%s has just been started, and is not up yet", link.Name)
	}
	finding.Evidence = []probes.Evidence{history.flapEvidence(p.env)}
	addLinkMetrics(&finding, link)
	return finding
}

// isStarting reports whether a link has not come up since it was started, and still has time.
func (p *linkProbe) isStarting(link netdev.Link, startedAt, now time.Duration) bool {
	if startedAt == 0 {
		return false
	}
	if now-startedAt < p.env.Limit("grace").Duration {
		return true
	}
	return now < p.env.Limit("bootWait").Duration && link.HasRDMA()
}

// retireGoneLinks returns a finding for each link that has lately left the host, and
// forgets those that left long ago.
func (p *linkProbe) retireGoneLinks(present []netdev.Link, now time.Duration) []probes.Finding {
	var findings []probes.Finding
	for _, id := range slices.Sorted(maps.Keys(p.known)) {
		if slices.ContainsFunc(present, func(link netdev.Link) bool { return link.ID == id }) {
			continue
		}
		known := p.known[id]
		known.GoneAt = cmp.Or(known.GoneAt, now)
		if now-known.GoneAt > goneLinkRetention {
			delete(p.known, id)
			delete(p.histories, id)
			continue
		}
		p.known[id] = known
		finding := check.Finding(probes.Skipped, "LinkGone", "the link has left the host: a pod has it, or its driver or device was removed")
		finding.Subject = id
		findings = append(findings, finding)
	}
	return findings
}

func addLinkMetrics(finding *probes.Finding, link netdev.Link) {
	finding.Values = map[string]float64{
		"network_link_up":                   0,
		"network_link_carrier_losses_total": float64(link.Downs),
	}
	if link.Carrier {
		finding.Values["network_link_up"] = 1
	}
	labels := map[string]string{"interface": text.Plain(link.Name), "bond": ""}
	if link.Bond != nil {
		labels["bond"] = text.Plain(link.Bond.Name)
	}
	finding.Samples = []probes.Sample{{Name: "network_link_info", Labels: labels, Value: 1}}
}
