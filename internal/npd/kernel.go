package npd

import (
	"errors"
	"fmt"
	"regexp/syntax"
)

const (
	// anyStart lets a pattern match anywhere in a line, as it does in node-problem-detector.
	anyStart = `.*`
	// kernelStart lets it match only at the start of a line, or after up to two prefixes
	// of the kernel's own, such as "watchdog: BUG: " or "EXT4-fs (sda1): ". The number in
	// braces starts the lines of the firmware's error records.
	kernelStart = `(?:\{\d+\})?(?:[\w.-]+(?: [\w.:()/-]+){0,2}: ){0,2}`

	// maxProcessName is the length of the longest name that a process can have.
	maxProcessName = 15
)

// kernelDrafts returns the checks for a rule of a kernel monitor.
//
// A temporary rule matches the same lines as before. A permanent one must not let a
// workload taint the node, through a name that the kernel prints. So it matches only
// where the kernel's own words stand, or only observes if its pattern does not allow
// that. A second check then records an Event for every line that the rule matched.
func kernelDrafts(d draft) ([]draft, error) {
	p, err := parsePattern(d.rule.Pattern)
	if err != nil {
		return nil, err
	}
	d.KernelLog = p.after(anyStart)
	if p.isAnchored {
		d.note("Its ^ now means the start of a line. In node-problem-detector it means the start of the last several lines.")
	}
	if builtIn := overlappingCheck(p.tree); builtIn != "" {
		d.note("%s", builtIn)
	}
	if d.Status == eventStatus {
		return []draft{d}, nil
	}
	if builtIn := coveringCheck(p.tree, alwaysMentions); builtIn != "" {
		return nil, errors.New(builtIn)
	}

	event := d
	event.Status = eventStatus
	event.rule.Condition = ""
	event.notes = []string{"This records an Event for every line that the rule matched, wherever in the line the match starts."}

	d.Latch = true
	if risk := p.riskFromWorkloads(); risk != "" {
		d.Mode = "observe"
		d.note("It only observes, since a pod could taint the node with it: %s. To accept that, remove its mode.", risk)
		return []draft{d, event}, nil
	}
	if p.isAnchored {
		return []draft{d}, nil
	}
	d.KernelLog = p.after(kernelStart)
	d.note("It matches only at the start of a line or after a driver's prefix, since workloads choose the names further on.")
	return []draft{d, event}, nil
}

// coveringCheck says which built-in check judges a pattern's lines better, or returns "".
// With alwaysMentions that is about all its lines, and with mentions about some of them.
func coveringCheck(tree *syntax.Regexp, has func(*syntax.Regexp, ...string) bool) string {
	switch {
	case has(tree, "Remounting filesystem read-only", "Shutting down filesystem", "EXT4-fs error", "Buffer I/O error", "I/O error, dev"):
		return "disk.errors and disk.writable cover it, and do not taint for one pod's volume; to watch another disk, add it to disk.paths"
	case has(tree, "NVRM: Xid", "Xid (PCI", "fallen off the bus"):
		return "gpu.xid covers it, and tells a GPU's faults from a program's; to judge a code otherwise, add it to gpu.xids"
	case has(tree, "Killed process", "Kill process", "oom-kill"):
		return "memory.oom covers it, and does not taint for one pod's own limit"
	default:
		return ""
	}
}

// overlappingCheck says which check of an opt-in group reads a pattern's lines too, or returns "".
// Such a rule is still imported, since that check adds no taint until it is given a mode.
func overlappingCheck(tree *syntax.Regexp) string {
	const advice = " It taints once you set checks: {%s: {mode: enforce}}, and you can then remove this check."
	switch {
	case mentions(tree, "unable to handle", "Unable to handle kernel", "NULL pointer dereference", "kernel BUG at", "Oops", "divide error", "hard LOCKUP"):
		return "The built-in kernel.crash finds such crashes too." + fmt.Sprintf(advice, "kernel")
	case mentions(tree, "soft lockup", "detected stall"):
		return "The built-in kernel.stalls counts such stalls too." + fmt.Sprintf(advice, "kernel")
	case mentions(tree, "blocked for more than"):
		return "The built-in kernel.stalls counts hung tasks too, and never taints for them."
	case mentions(tree, "Link is Down", "Link down", "link down"):
		return "The built-in network.link watches the links themselves." + fmt.Sprintf(advice, "network")
	default:
		return ""
	}
}

// riskFromWorkloads says how a workload could make a line that matches from its start, or returns "".
func (p pattern) riskFromWorkloads() string {
	switch {
	case coveringCheck(p.tree, mentions) != "":
		return "a part of it matches lines that one pod can cause, and that the built-in checks judge; take that part out"
	case mentions(p.tree, "blocked for more than", "segfault", "comm ", "comm=", "Comm:"):
		return "its lines are about one process, and any process can take any name"
	case startsWithWildcard(p.tree):
		return "it starts with a wildcard, which steps over to names that workloads choose"
	case shortestMatch(p.tree) <= maxProcessName:
		return "a match can be as short as a process's name, which starts some lines"
	default:
		return ""
	}
}
