package network

// This file compares each RDMA port with what it has been.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/netdev"
	"github.com/taintd/taintd/internal/host/rdma"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

const (
	bytesPerGigabit = 1e9 / 8
	// linklessRoCERate is the Gb/s that mlx5 gives for a RoCE port with no link. It does so
	// already while the port still passes for active.
	linklessRoCERate = 40
	// reasonComingUp is that of an unknown finding about ports which are given time.
	reasonComingUp = "ComingUp"
	// adviceClear ends the message of a fault that rests on what is remembered.
	adviceClear = "if that is meant, run taintd clear"
)

// An rdmaRound is one call of the probe. It brings the memory up to date as it judges.
type rdmaRound struct {
	env    check.Env
	memory *rdmaMemory
	// ports are those that can be seen.
	ports []rdma.Port
	// links are the host's physical links.
	links []netdev.Link
	// identities are those of the ports, by ID.
	identities map[string]rdma.Identity

	// active has the ports that are active.
	active []portInUse
	// excused has the ports that would be, if no pod had them and no command had set them down.
	excused []portInUse
	// undecided is the number of ports that are unknown.
	undecided int
}

// judge returns all the findings. statuses are in the order of the ports. early has ports
// that have been active, and that the memory may lack.
func (r *rdmaRound) judge(statuses []rdma.Status, early map[string]knownPort) []probes.Finding {
	r.followSwappedAdapters(statuses)
	r.followNewAddresses(statuses)
	for id, known := range early {
		if _, isKnown := r.memory.Ports[id]; !isKnown {
			r.memory.Ports[id] = known
		}
	}
	var findings []probes.Finding
	for i, port := range r.ports {
		findings = append(findings, describePort(r.judgePort(port, statuses[i]), port, statuses[i]))
	}
	for _, id := range r.unseenPorts() {
		if finding, isKept := r.judgeUnseenPort(id); isKept {
			finding.Subject = id
			findings = append(findings, finding)
		}
	}
	for _, finding := range findings {
		if finding.Status == probes.Unknown {
			r.undecided++
		}
	}
	findings = append(findings, r.judgeExpected()...)
	return slices.Insert(findings, 0, r.summarize())
}

// summarize returns the host's finding. It is never unknown, since its memo must be stored.
func (r *rdmaRound) summarize() probes.Finding {
	finding := check.Finding(probes.Skipped, "NoRDMA", "the host has no RDMA port")
	if len(r.ports) > 0 || len(r.memory.Ports) > 0 {
		finding = check.Healthy("the host has %s", text.Count(len(r.active), "active RDMA port"))
		finding.Values = map[string]float64{"network_rdma_active_ports": float64(len(r.active))}
	}
	finding.Subject = check.Host
	finding.Memo = r.memory.memo()
	return finding
}

// unseenPorts returns the IDs of the ports that are remembered, and cannot be seen.
func (r *rdmaRound) unseenPorts() []string {
	unseen := maps.Clone(r.memory.Ports)
	for _, port := range r.ports {
		delete(unseen, port.ID())
	}
	return slices.Sorted(maps.Keys(unseen))
}

func (r *rdmaRound) judgePort(port rdma.Port, status rdma.Status) probes.Finding {
	if status.Err != nil {
		return check.Unreadable(fmt.Errorf("%s: %w", port, status.Err))
	}
	if status.Active() {
		return r.judgeActivePort(port, status.Rate)
	}
	known, isKnown := r.memory.Ports[port.ID()]
	if !isKnown {
		return check.Finding(probes.Skipped, "NeverActive", "%s is %s, and has not been seen active", port, formatState(status))
	}

	// An InfiniBand port does not depend on its interface.
	if port.Kind != rdma.InfiniBand && port.Netdev != "" {
		isSetDown, err := rdma.IsDownByCommand(r.env.Root, port.Netdev)
		if err != nil {
			return check.Unreadable(err)
		}
		if isSetDown {
			r.excuse(port.ID())
			return check.Finding(probes.Skipped, "Disabled", "%s is down, since %s was set down", port, port.Netdev)
		}
	}
	if port.Kind == rdma.RoCE && port.Netdev == "" && rdma.FunctionAt(r.env.Root, port.Address).Lent {
		r.excuse(port.ID())
		return check.Finding(probes.Skipped, "InPod", "%s is down, and a pod has its interface", port)
	}

	if port.Kind == rdma.RoCE && r.isSparedLeg(port.Netdev) {
		return check.Finding(probes.Skipped, "BondCarriesOn", "%s is down, and its bond carries on; network.link judges the legs", port)
	}

	if known.Absence.Stage >= stageExcused || r.wasSetDown(port) {
		known.Absence.advance(stageReturning, r.env.Now())
		r.memory.Ports[port.ID()] = known
	}
	if r.isWaitedFor(known.Absence) {
		return check.Finding(probes.Unknown, reasonComingUp, "%s is %s, and is given time to come up", port, formatState(status))
	}
	advice := "check its cable and the switch's port"
	if status.State == rdma.StateInit || status.State == rdma.StateArmed {
		advice = "it has a link, so check the subnet manager"
	}
	return check.Finding(probes.Critical, "PortDown", "%s is %s, and has been active; %s (%s)", port, formatState(status), advice, adviceClear)
}

// wasSetDown reports whether a command has taken a port down since the last round, however briefly.
func (r *rdmaRound) wasSetDown(port rdma.Port) bool {
	return port.Kind != rdma.InfiniBand && slices.ContainsFunc(r.links, func(link netdev.Link) bool {
		return link.Name == port.Netdev && link.WasDisabled
	})
}

// isSparedLeg reports whether an interface has no carrier, and is a leg of a bond that carries on.
// The ports of Open vSwitch are not taken for legs here, since each may be a rail of its own.
func (r *rdmaRound) isSparedLeg(name string) bool {
	return rdma.IsBonded(r.env.Root, name) && slices.ContainsFunc(r.links, func(link netdev.Link) bool {
		return link.Name == name && !link.Carrier && link.Bond != nil && bondCarriesOn(link, r.links)
	})
}

// judgeActivePort takes a rate of 0 for one that the kernel cannot name.
func (r *rdmaRound) judgeActivePort(port rdma.Port, rate float64) probes.Finding {
	best := r.memory.Ports[port.ID()].Rate
	mayBeMadeUp := port.Kind == rdma.RoCE && rate == linklessRoCERate
	if best == 0 || !mayBeMadeUp {
		best = max(best, rate)
	}
	r.memory.Ports[port.ID()] = knownPort{
		Identity:  r.identities[port.ID()],
		Device:    port.Device,
		Rate:      best,
		Transient: port.Virtual || (port.Software && port.Address == ""),
	}

	// The one port of a LAG shows the rate of its first leg, or a made-up one while that
	// leg is down. network.link judges the legs.
	if rate < best && rdma.IsBonded(r.env.Root, port.Netdev) {
		r.active = append(r.active, portInUse{name: port.String(), kind: port.Kind, rate: best})
		return check.Healthy("%s is active on a bond", port)
	}
	r.active = append(r.active, portInUse{name: port.String(), kind: port.Kind, rate: rate})
	if rate == 0 {
		return check.Healthy("%s is active", port)
	}
	if rate < best {
		return check.Finding(probes.Critical, "PortSlow", "%s runs at %s, and has run at %s; reseat or replace its cable (%s)",
			port, formatRate(rate), formatRate(best), adviceClear)
	}
	return check.Healthy("%s is active at %s", port, formatRate(rate))
}

// judgeUnseenPort judges a port that is remembered, or forgets it if it is meant to be gone.
func (r *rdmaRound) judgeUnseenPort(id string) (finding probes.Finding, isKept bool) {
	known := r.memory.Ports[id]
	function := rdma.FunctionAt(r.env.Root, addressOf(id))
	if function.Lent {
		r.excuse(id)
		return check.Finding(probes.Skipped, "InPod", "a pod or a virtual machine has %s", known.Device), true
	}
	if known.Transient || (function.Bonded && r.hasBondedSibling(addressOf(id))) {
		delete(r.memory.Ports, id)
		return probes.Finding{}, false
	}

	stage := stageGone
	if r.awaitsDriver(function) {
		stage = stageNoDriver
	}
	known.Absence.advance(stage, r.env.Now())
	r.memory.Ports[id] = known

	switch {
	case r.isWaitedFor(known.Absence):
		finding = check.Finding(probes.Unknown, reasonComingUp, "%s is gone, and is given time to return", known.Device)
	case function.Present:
		finding = check.Finding(probes.Critical, "PortMissing",
			"%s is gone, though its adapter is on the bus; read the kernel log for the driver's errors (%s)", known.Device, adviceClear)
	default:
		finding = check.Finding(probes.Critical, "PortMissing",
			"%s is gone, and so is its adapter; power-cycle the host, then reseat or replace the adapter (%s)", known.Device, adviceClear)
	}
	finding.Values = map[string]float64{"network_rdma_port_active": 0}
	return finding, true
}

// hasBondedSibling reports whether another function of the same adapter has a port on a
// bond. With RoCE LAG, that one port stands for the ports of all the legs.
func (r *rdmaRound) hasBondedSibling(address string) bool {
	slot, _, _ := strings.Cut(address, ".")
	return slices.ContainsFunc(r.ports, func(port rdma.Port) bool {
		return strings.HasPrefix(port.Address, slot+".") && rdma.IsBonded(r.env.Root, port.Netdev)
	})
}

// awaitsDriver reports whether a function is on the bus while no adapter of its make has a port.
func (r *rdmaRound) awaitsDriver(function rdma.Function) bool {
	return function.Present && !slices.ContainsFunc(r.ports, func(port rdma.Port) bool {
		return rdma.FunctionAt(r.env.Root, port.Address).Vendor == function.Vendor
	})
}

// excuse counts a remembered port as what it has been.
func (r *rdmaRound) excuse(id string) {
	known := r.memory.Ports[id]
	known.Absence = absence{Stage: stageExcused}
	r.memory.Ports[id] = known
	r.excused = append(r.excused, portInUse{name: known.Device, rate: known.Rate})
}

// isWaitedFor reports whether a port that is not active still has time.
func (r *rdmaRound) isWaitedFor(a absence) bool {
	if a.Stage == 0 {
		return false
	}
	if r.isSoonAfterBoot("bootWait") {
		return true
	}
	waited := r.env.Now() - a.Since
	if waited < 0 {
		// Anyone may have edited the Node.
		return false
	}
	switch a.Stage {
	case stageNoDriver:
		return waited < r.env.Limit("driverWait").Duration
	case stageGone, stageReturning:
		return waited < r.env.Limit("resetWait").Duration
	default:
		return false
	}
}

// isSoonAfterBoot reports whether the host has been up for less than a threshold.
func (r *rdmaRound) isSoonAfterBoot(threshold string) bool {
	uptime, err := boot.Uptime(r.env.Root)
	if err != nil {
		uptime = r.env.Now()
	}
	return uptime < r.env.Limit(threshold).Duration
}

// describePort gives a port's finding its subject and its metrics.
func describePort(finding probes.Finding, port rdma.Port, status rdma.Status) probes.Finding {
	finding.Subject = port.ID()
	finding.Samples = []probes.Sample{{
		Name:  "network_rdma_port_info",
		Value: 1,
		Labels: map[string]string{
			"device":    text.Plain(port.Device),
			"fabric":    string(port.Kind),
			"interface": text.Plain(port.Netdev),
		},
	}}
	if status.Err != nil {
		return finding
	}
	finding.Values = map[string]float64{"network_rdma_port_active": 0}
	if status.Active() {
		finding.Values["network_rdma_port_active"] = 1
	}
	if status.Rate > 0 {
		finding.Values["network_rdma_port_rate_bytes_per_second"] = status.Rate * bytesPerGigabit
	}
	return finding
}

// addressOf returns the PCI address in a port's ID.
func addressOf(id string) string {
	address, _, _ := strings.Cut(id, "/")
	return address
}

// formatState returns words such as "DOWN (Polling)".
func formatState(status rdma.Status) string {
	if status.Physical == "" {
		return status.State
	}
	return status.State + " (" + status.Physical + ")"
}

func formatRate(rate float64) string {
	return strconv.FormatFloat(rate, 'f', -1, 64) + " Gb/s"
}
