package kernel

import (
	"strings"
	"time"

	"github.com/taintd/taintd/internal/host/kmsg"
)

// These are the kinds of kernel log line that kernel.crash reads.
const (
	kindOops       = "kernel.oops"
	kindBadPage    = "kernel.bad-page"
	kindHardLockup = "kernel.hard-lockup"
)

// A line about a program's crash starts with the program's name, which is up to 15
// characters of its own choice, and a line about a mount can end with any text. So each
// pattern either starts with more fixed text than that, or describes the whole line.
const (
	// oopsCause is the line with which some kinds of oops begin. It follows lib/bug.c,
	// and mm/fault.c and kernel/traps.c of both architectures.
	oopsCause = `BUG: unable to handle (?:kernel|page fault) ` +
		`|BUG: kernel NULL pointer dereference` +
		`|BUG: (?:\S+ )?stack guard page was hit at ` +
		`|Unable to handle kernel .* at virtual address ` +
		`|kernel BUG at \S+:\d+!$`

	// oopsHeader is the line that every oops has once, with its number in this boot:
	//
	//	invalid opcode: 0000 [#1] SMP PTI                       amd64
	//	Oops: invalid opcode: 0000 [#1] PREEMPT SMP NOPTI       amd64, in later kernels
	//	Internal error: Oops - BUG: 00000000f2000800 [#1] SMP   arm64
	oopsHeader = `(?:Oops|(?:Oops|Internal error): [^\[\]]+|` + amd64Traps + `): [0-9a-f]+ \[#\d+\][A-Z_ ]*$`

	// amd64Traps are the names that start the header in kernels which put no "Oops: " before them.
	amd64Traps = `(?:segment-related )?general protection fault(?:, [a-z -]+ 0x[0-9a-f]+)?` +
		`|invalid opcode|divide[ _]error|stack segment|stack guard page|double fault|int3|bounds|overflow` +
		`|kernel stack overflow \([a-z -]+\)` +
		`|coprocessor segment overrun|invalid TSS|segment not present|alignment check|(?:fpu|simd|unexpected #NM) exception|Bad pagetable|VE fault` +
		`|Split lock detected\\x0a`
)

// maxHeaderDelay is how long after its cause the header of an oops may come. A
// slow serial console prints the lines between them.
const maxHeaderDelay = 10 * time.Second

func crashRules() []kmsg.Rule {
	return []kmsg.Rule{
		{
			Kind:       kindOops,
			Pattern:    oopsCause + `|` + oopsHeader,
			NewDecoder: func() kmsg.Decoder { return &oopsDecoder{} },
		},
		{
			// The kernel has found its record of a page, or a page table, corrupt.
			Kind:    kindBadPage,
			Pattern: `BUG: Bad page (?:state|map|cache) in process `,
		},
		{
			Kind:    kindHardLockup,
			Pattern: `(?:(?:NMI )?watchdog: )?(?:CPU\d+: )?Watchdog detected hard LOCKUP on cpu \d+`,
		},
	}
}

// An oopsDecoder makes one event of an oops. The event has the text of the cause, if there
// is one, since that says more. It has the position of the header, which stays in the log
// longer. A cleared oops would otherwise look new to an agent that finds only its header.
type oopsDecoder struct {
	// cause is the latest cause.
	cause string
	// headersDue counts the causes that await their headers. Several CPUs can fail at once.
	headersDue int
	// dueUntil is the stamp until which a header belongs to one of those causes.
	dueUntil time.Duration
}

// Decode reports the first line of each oops, and amends that report at its header.
func (d *oopsDecoder) Decode(line string, stamp time.Duration) (kmsg.Report, bool) {
	if stamp >= d.dueUntil {
		d.headersDue = 0
	}
	report := kmsg.Report{Kind: kindOops, Count: 1, Text: line}
	isHeader := strings.Contains(line, " [#")
	switch {
	case !isHeader:
		d.cause = line
		d.headersDue++
		d.dueUntil = stamp + maxHeaderDelay
	case d.headersDue > 0:
		d.headersDue--
		report.Text = d.cause
		report.Amends = true
	}
	return report, true
}
