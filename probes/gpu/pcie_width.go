package gpu

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/pcie"
	"github.com/taintd/taintd/probes"
)

const (
	reasonNarrowLink = "NarrowLink"
	// acceptedMark ends the memo of a link whose width an operator has accepted.
	acceptedMark = " accepted"
)

// A widthRecord is what a GPU's link has shown. It is the memo of gpu.pcie, such as
// "16 9f2c41d7" or "8 9f2c41d7 accepted", where the second word ends the GPU's UUID.
type widthRecord struct {
	// widest is the greatest number of lanes that the link has had.
	widest int
	// uuidSuffix tells this GPU from another at the same address.
	uuidSuffix string
	// accepted is true if the link is not to be compared with those of other GPUs.
	accepted bool
}

// recordWidth adds a GPU's present width to its stored memo.
func recordWidth(d device, storedMemo string) widthRecord {
	var record widthRecord
	storedMemo, accepted := strings.CutSuffix(storedMemo, acceptedMark)
	storedWidth, storedSuffix, _ := strings.Cut(storedMemo, " ")
	if d.mayHaveUUIDSuffix(storedSuffix) {
		// With no stored memo this gives 0.
		record.widest, _ = strconv.Atoi(storedWidth)
		record.accepted = accepted
	}
	record.widest = max(record.widest, d.gpu.Width.Value)
	record.uuidSuffix = d.uuidSuffixOr(storedSuffix)
	return record
}

func (r widthRecord) memo() string {
	if r.widest == 0 {
		return ""
	}
	memo := fmt.Sprintf("%d %s", r.widest, r.uuidSuffix)
	if r.accepted {
		memo += acceptedMark
	}
	return memo
}

// judgeWidth says whether a GPU's link has the lanes that it should have.
func (p *pcieProbe) judgeWidth(s *snapshot, d device) probes.Finding {
	storedMemo := p.env.Memo(d.address)
	isHeld := p.env.Held(d.address) == reasonNarrowLink
	record := recordWidth(d, storedMemo)
	// Only taintd clear takes the memo away and leaves the fault.
	if isHeld && storedMemo == "" && p.hadMemo[d.address] {
		record.accepted = true
	}
	if !isHeld || storedMemo != "" {
		p.hadMemo[d.address] = storedMemo != ""
	}

	gpu := d.gpu
	lanes := gpu.Width.Value
	expected, basis := p.expectedWidth(s, d, record)
	// An idle GPU may turn lanes off. That starts no fault, but it ends none either.
	isNarrow := lanes > 0 && lanes < expected && (!gpu.Idle || isHeld)

	f, unmeasured := findingIfUnmeasured("its PCIe link", gpu.Width.Code, gpu.MaxWidth.Code, gpu.Replays.Code)
	switch {
	case isNarrow:
		f = check.Finding(probes.Warning, reasonNarrowLink,
			"%s, and its PCIe link has %d of %d lanes; %s (if that is meant, run taintd clear)", basis, lanes, expected, adviceReseat)
	case unmeasured:
		// The finding says why.
	case lanes == 0:
		f = check.Healthy("few replays, on a link of unknown width")
	default:
		f = check.Healthy("the link has %d lanes", lanes)
	}
	f.Memo = record.memo()
	return f
}

// expectedWidth returns the lanes that a link should have, and the words that say why.
func (p *pcieProbe) expectedWidth(s *snapshot, d device, record widthRecord) (lanes int, basis string) {
	lanes = record.widest
	basis = "it was once wider"
	if !record.accepted {
		if siblings := p.widthOfMostSiblings(s, d, record.widest); siblings > lanes {
			lanes = siblings
			basis = "its siblings are wider"
		}
	}
	present := d.gpu.Width.Value
	if present >= lanes {
		return lanes, basis
	}

	// The slot may have been split since. A limit below the present width is not
	// real, and comes from a virtual machine's port.
	for _, limit := range []int{d.gpu.MaxWidth.Value, pcie.SlotWidth(p.env.Root, d.address)} {
		if limit >= present && limit < lanes {
			lanes = limit
		}
	}
	return lanes, basis
}

// widthOfMostSiblings returns a width above ownWidth that most GPUs of the same
// model in like slots have reached, or 0. It takes a majority, because many boards
// wire their slots differently and do not say so.
func (p *pcieProbe) widthOfMostSiblings(s *snapshot, d device, ownWidth int) int {
	alike := 1
	wider := 0
	width := 0
	for _, sibling := range s.siblingsOf(d) {
		if sibling.gpu.MaxWidth != d.gpu.MaxWidth {
			continue
		}
		alike++
		siblingWidth := recordWidth(sibling, p.env.Memo(sibling.address)).widest
		if siblingWidth <= ownWidth {
			continue
		}
		wider++
		if width == 0 || siblingWidth < width {
			width = siblingWidth
		}
	}
	if 2*wider <= alike {
		return 0
	}
	return width
}
