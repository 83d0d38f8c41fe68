package network

import (
	"context"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/netdev"
	"github.com/taintd/taintd/internal/host/rdma"
	"github.com/taintd/taintd/internal/units"
	"github.com/taintd/taintd/probes"
)

// rdmaRecheck is how often a fault is measured until it counts, so that one which is
// over does not wait for the next poll, and count meanwhile.
const rdmaRecheck = 5 * time.Second

// rdmaBootWait is the default time that an RDMA port gets after a boot. network.link gives its interface the same.
const rdmaBootWait = "5m"

// rdmaCheck describes network.rdma, which finds an RDMA port that is down, gone or slow.
func rdmaCheck() check.Spec {
	return check.Spec{
		Name:  "network.rdma",
		Kind:  check.Measured,
		Every: 20 * time.Second,
		For:   30 * time.Second,
		Thresholds: []check.Threshold{
			{Key: "bootWait", Kind: units.Duration, Default: rdmaBootWait, Meaning: "how long after a boot the ports may take to become active"},
			{Key: "resetWait", Kind: units.Duration, Default: "2m", Meaning: "how long a port may be gone, and how long it may then take to become active"},
			{Key: "driverWait", Kind: units.Duration, Default: "20m", Meaning: "how long the adapters may be on the bus with no driver"},
		},
		Values: map[string]string{
			"network_rdma_active_ports":               "RDMA ports that are active.",
			"network_rdma_port_active":                "1 for a port that is active, 0 for one that is not or is gone.",
			"network_rdma_port_rate_bytes_per_second": "The rate of an active port.",
			"network_rdma_port_info":                  "1 for each port, with its device, its kind of fabric and its interface as labels.",
		},
		Manual: check.Manual{
			Reads: "The state and the rate of each InfiniBand, RoCE and EFA port in `/sys/class/infiniband`, and also at once when a link changes. " +
				"A port's subject is its PCI address and its number. The ports that have been active, and their rates, are stored on the Node. " +
				"[Some ports are left alone](network.md#rdma-ports), such as one that was never cabled, or that a pod has.",
			Reasons: []check.Reason{
				{Name: "PortDown", Status: "critical", Remedy: probes.RemedyNone, When: "a port that has been active is not"},
				{Name: "PortMissing", Status: "critical", Remedy: probes.RemedyNone, When: "a port that has been active is gone"},
				{Name: "PortSlow", Status: "critical", Remedy: probes.RemedyNone, When: "a port is slower than it has been"},
				{Name: "TooFewPorts", Status: "critical", Remedy: probes.RemedyNone, When: "fewer ports are active than `network.rdmaPorts`"},
				{Name: "RateTooLow", Status: "critical", Remedy: probes.RemedyNone, When: "enough ports are active, but not at `network.rdmaRate`"},
			},
			Clears: "After `clearAfter` with every port back at its rate. After taking a port out for good, or slowing it, run `taintd clear`.",
			Action: "If many nodes have it, look at the switch and the subnet manager. If not, reseat or replace the cable, and then the adapter.",
		},
		New: func(env check.Env) probes.Probe {
			// The agent does not start if the boot ID cannot be read.
			bootID, _ := boot.ID(env.Root)
			return &rdmaProbe{
				env:    env,
				bootID: bootID,
				reader: rdma.NewReader(env.Root, env.ReadFile),
				links:  netdev.NewReader(env.Root, env.Wake),
			}
		},
	}
}

// rdmaProbe keeps no verdict between calls. Once the agent has read its Node, all that it
// remembers is in the host's memo.
type rdmaProbe struct {
	env    check.Env
	bootID string
	reader *rdma.Reader
	// links wakes the probe when a link changes.
	links *netdev.Reader
	// recheck wakes the probe while a fault does not count yet. It may be nil.
	recheck *time.Timer
	// hasReadNode is true once the agent has read its Node. Until then, early has the ports
	// that have been active, since the Node's state will take the place of the memo.
	hasReadNode bool
	early       map[string]knownPort
}

// Probe returns a finding about the host, one about each port, and one about what is configured.
func (p *rdmaProbe) Probe(ctx context.Context) []probes.Finding {
	ports, err := rdma.List(p.env.Root)
	if err != nil {
		return []probes.Finding{check.Unreadable(err)}
	}
	_, nodeErr := p.env.Conditions()
	p.hasReadNode = p.hasReadNode || nodeErr == nil
	memory := recallRDMA(p.env.Memo(check.Host), p.bootID)
	var links []netdev.Link
	if len(ports) > 0 || len(memory.Ports) > 0 {
		// The call also starts the events. If it fails, the poll still finds a fault.
		links, _ = p.links.Links(ctx)
	}

	ports = withoutVirtualPorts(ports, memory)
	identities := map[string]rdma.Identity{}
	for _, port := range ports {
		identities[port.ID()] = rdma.Identify(p.env.Root, port)
	}
	round := rdmaRound{env: p.env, memory: memory, ports: ports, links: links, identities: identities}
	findings := round.judge(p.reader.Statuses(ctx, ports), p.early)
	p.early = nil
	if !p.hasReadNode {
		p.early = memory.Ports
	}
	p.scheduleRecheck(findings)
	return findings
}

// withoutVirtualPorts leaves out the functions that come and go, unless the host has no others.
func withoutVirtualPorts(ports []rdma.Port, memory *rdmaMemory) []rdma.Port {
	physical := slices.DeleteFunc(slices.Clone(ports), func(port rdma.Port) bool { return port.Virtual })
	if len(physical) == 0 && !memory.hasLastingPort() {
		return ports
	}
	return physical
}

func (p *rdmaProbe) scheduleRecheck(findings []probes.Finding) {
	if p.recheck != nil {
		p.recheck.Stop()
	}
	isNewFault := func(f probes.Finding) bool { return f.Status == probes.Critical && p.env.Held(f.Subject) == "" }
	if slices.ContainsFunc(findings, isNewFault) {
		p.recheck = time.AfterFunc(boot.UntilNextTick(rdmaRecheck), p.env.Wake)
	}
}
