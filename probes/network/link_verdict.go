package network

import (
	"slices"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/netdev"
	"github.com/taintd/taintd/probes"
)

// nextLinkPast returns a link's past, given the stored one and the reason of the fault that is held.
func nextLinkPast(link netdev.Link, stored linkPast, held string) linkPast {
	switch {
	case stored == pastBonded, link.Carrier && link.Ups > 0 && link.Bond != nil && link.Bond.WasUp:
		return pastBonded
	case link.Carrier && link.Ups > 0:
		// Without the count, the carrier may only be the default of a driver that has not looked yet.
		return pastUp
	case stored != "":
		return stored
	case isLinkLoss(held):
		// A link with a loss has a past, so `taintd clear` has dropped it. The kernel's
		// count still says that the link was up, and must not bring the fault back.
		return pastForgotten
	case link.Enabled && link.Ups > 0:
		return pastUp
	}
	return ""
}

// isLinkLoss reports whether a reason is that of a link with no carrier.
func isLinkLoss(reason string) bool {
	return reason == "LinkDown" || reason == "BondDegraded"
}

// judgeLink returns the finding on the present state of one of all the links.
func judgeLink(link netdev.Link, all []netdev.Link, past linkPast) probes.Finding {
	switch {
	case !link.Enabled:
		return check.Finding(probes.Skipped, "DownByCommand", "%s is down by command", link.Name)
	case link.Carrier && link.Bond != nil && link.Bond.Down && (link.Bond.WasUp || past == pastBonded):
		return check.Finding(probes.Critical, "BondDown",
			"%s has a carrier, but %s has lost its own; check the bond's other legs, and its settings here and on the switch", link.Name, link.Bond.Name)
	case link.Carrier:
		return check.Healthy("%s has a carrier", link.Name)
	case past == pastForgotten:
		return check.Finding(probes.Skipped, "NotInUse", "%s has had no carrier since its fault was cleared", link.Name)
	case past != pastUp && past != pastBonded:
		return check.Finding(probes.Skipped, "NotInUse", "%s is not known to have had a carrier", link.Name)
	case link.Bond == nil:
		return check.Finding(probes.Critical, "LinkDown", "%s has lost its carrier; %s", link.Name, adviceLostLink)
	}
	return judgeLostLeg(link, all)
}

const adviceLostLink = "check the cable and the switch, or run taintd clear if it is unplugged for good"

// judgeLostLeg judges a leg with no carrier.
func judgeLostLeg(link netdev.Link, all []netdev.Link) probes.Finding {
	if !bondCarriesOn(link, all) {
		return check.Finding(probes.Critical, "LinkDown", "%s has lost its carrier, and %s cannot carry on; %s", link.Name, link.Bond.Name, adviceLostLink)
	}
	return check.Finding(probes.Warning, "BondDegraded", "%s has lost its carrier, and %s carries on; %s", link.Name, link.Bond.Name, adviceLostLink)
}

// bondCarriesOn reports whether the bond of a leg with no carrier works without it. The
// bond's own state is not enough, since one with no monitor stays up with no leg at all.
func bondCarriesOn(leg netdev.Link, all []netdev.Link) bool {
	hasOtherLeg := slices.ContainsFunc(all, func(other netdev.Link) bool {
		// A link that cannot be read may be a working leg.
		return other.Err != nil || (other.Carrier && other.Bond != nil && other.Bond.Name == leg.Bond.Name)
	})
	return hasOtherLeg && !leg.Bond.Down
}
