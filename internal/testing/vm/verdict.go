package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/host/blocking"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/probes"
)

// A Verdict is what taintd said at one moment.
//
// Its methods take a finding as "status" or "status Reason", such as "ok" or
// "warning IOErrors". Where they take several, any one of them will do. They
// judge a check by its worst findings, so a healthy subject hides no sick one.
type Verdict struct {
	report.Report
	t testing.TB
}

// Want fails the test unless a check has one of these findings.
func (v Verdict) Want(check string, findings ...string) {
	v.t.Helper()
	if !v.has(check, findings) {
		v.wrong("want %s to be %s", check, strings.Join(findings, " or "))
	}
}

// WantMessage fails the test unless a worst finding of a check has this text in its message.
func (v Verdict) WantMessage(check, text string) {
	v.t.Helper()
	if !v.hasMessage(check, text) {
		v.wrong("want %q in the message of %s", text, check)
	}
}

// WantNot fails the test if any subject of a check has this finding.
func (v Verdict) WantNot(check, finding string) {
	v.t.Helper()
	for _, f := range v.Findings {
		if f.Check == check && matches(f, finding) {
			v.wrong("want %s not to be %s", check, finding)
			return
		}
	}
}

// WantOverall fails the test unless the worst status of all checks is one of these.
func (v Verdict) WantOverall(statuses ...string) {
	v.t.Helper()
	if !slices.Contains(statuses, v.Status.String()) {
		v.wrong("want the host to be %s", strings.Join(statuses, " or "))
	}
}

// WantNoBlame fails the test if one of these groups has a fault or a taint. An unknown finding blames nothing.
func (v Verdict) WantNoBlame(groups ...string) {
	v.t.Helper()
	for _, group := range groups {
		hasFault := slices.ContainsFunc(v.Findings, func(f probes.Finding) bool {
			return strings.HasPrefix(f.Check, group+".") && f.Status >= probes.Warning
		})
		hasTaint := slices.ContainsFunc(v.Taints, func(taint report.Taint) bool {
			return strings.HasSuffix(taint.Key, "/"+group)
		})
		if hasFault || hasTaint {
			v.wrong("want no fault and no taint in the group %s", group)
		}
	}
}

// isComplete reports whether every check has had its answer. On a busy machine,
// taintd can stop waiting for a child process or a read that is only slow.
func (v Verdict) isComplete() bool {
	return len(v.Findings) > 0 && !slices.ContainsFunc(v.Findings, isLate)
}

func isLate(f probes.Finding) bool {
	if f.Status != probes.Unknown {
		return false
	}
	return f.Reason == probes.NotReported || f.Reason == "NoAnswer" || strings.Contains(f.Message, blocking.ErrBlocked.Error())
}

func (v Verdict) has(check string, findings []string) bool {
	for _, f := range v.worst(check) {
		if slices.ContainsFunc(findings, func(want string) bool { return matches(f, want) }) {
			return true
		}
	}
	return false
}

func (v Verdict) hasMessage(check, text string) bool {
	return slices.ContainsFunc(v.worst(check), func(f probes.Finding) bool { return strings.Contains(f.Message, text) })
}

// worst returns those findings of a check that have its worst status.
func (v Verdict) worst(check string) []probes.Finding {
	var worst []probes.Finding
	for _, f := range v.Findings {
		if f.Check != check {
			continue
		}
		if len(worst) == 0 || f.Status > worst[0].Status {
			worst = []probes.Finding{f}
		} else if f.Status == worst[0].Status {
			worst = append(worst, f)
		}
	}
	return worst
}

func matches(f probes.Finding, want string) bool {
	return want == f.Status.String() || want == f.Status.String()+" "+f.Reason
}

func (v Verdict) wrong(format string, args ...any) {
	v.t.Helper()
	v.t.Errorf("WRONG VERDICT: %s, but taintd says:\n%s", fmt.Sprintf(format, args...), v)
}

// String has a line for each finding and each taint. It leaves out the GPU checks that are skipped.
func (v Verdict) String() string {
	lines := []string{"the host is " + v.Status.String()}
	for _, f := range v.Findings {
		if f.Status == probes.Skipped && strings.HasPrefix(f.Check, "gpu.") {
			continue
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s %s: %s", f.Check, f.Subject, f.Status, f.Reason, f.Message))
	}
	for _, taint := range v.Taints {
		lines = append(lines, "taint "+taint.String())
	}
	return strings.Join(lines, "\n")
}
