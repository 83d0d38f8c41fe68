package vm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/host/blocking"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/probes"
)

// A recorder takes the failures that a Verdict would give the test.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

// A helper that accepted a wrong verdict would make every case pass.
func TestVerdictRefusesWhatIsWrong(t *testing.T) {
	said := report.Report{
		Status: probes.Critical,
		Findings: []probes.Finding{
			{Check: "disk.errors", Subject: "/", Status: probes.OK, Reason: "Healthy", Message: "none on vda"},
			{Check: "disk.errors", Subject: KubeletDir, Status: probes.Critical, Reason: "IOErrors", Message: "6 on vdb"},
			{Check: "gpu.driver", Status: probes.Unknown, Reason: "Unreadable"},
			{Check: "memory.oom", Status: probes.OK, Reason: "Healthy"},
		},
		Taints: []report.Taint{{Key: "taintd.io/memory", Value: "OutOfMemory", Effect: "NoSchedule"}},
	}
	tests := []struct {
		name    string
		ask     func(Verdict)
		isWrong bool
	}{
		{name: "status and reason", ask: func(v Verdict) { v.Want("disk.errors", "critical IOErrors") }},
		{name: "one of two", ask: func(v Verdict) { v.Want("disk.errors", "warning", "critical") }},
		{name: "another reason", ask: func(v Verdict) { v.Want("disk.errors", "critical DeviceRemoved") }, isWrong: true},
		{name: "a healthy subject beside a sick one", ask: func(v Verdict) { v.Want("disk.errors", "ok") }, isWrong: true},
		{name: "a check that is absent", ask: func(v Verdict) { v.Want("disk.raid", "ok") }, isWrong: true},
		{name: "the message", ask: func(v Verdict) { v.WantMessage("disk.errors", "vdb") }},
		{name: "the healthy subject's message", ask: func(v Verdict) { v.WantMessage("disk.errors", "vda") }, isWrong: true},
		{name: "not what is absent", ask: func(v Verdict) { v.WantNot("disk.errors", "critical FilesystemCorrupt") }},
		{name: "not what is there", ask: func(v Verdict) { v.WantNot("disk.errors", "critical") }, isWrong: true},
		{name: "overall", ask: func(v Verdict) { v.WantOverall("critical", "fatal") }},
		{name: "another overall", ask: func(v Verdict) { v.WantOverall("ok") }, isWrong: true},
		{name: "unknown blames nothing", ask: func(v Verdict) { v.WantNoBlame("gpu") }},
		{name: "a fault blames", ask: func(v Verdict) { v.WantNoBlame("disk") }, isWrong: true},
		{name: "a taint that outlasts its fault blames", ask: func(v Verdict) { v.WantNoBlame("memory") }, isWrong: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := &recorder{TB: t}
			test.ask(Verdict{Report: said, t: got})

			failure := strings.Join(got.failures, "\n")
			if strings.HasPrefix(failure, "WRONG VERDICT") != test.isWrong {
				t.Errorf("the failure is %q, want one: %t", failure, test.isWrong)
			}
		})
	}
}

// A case waits for a late answer, but never for a fault or another unknown finding to pass.
func TestOnlyALateAnswerLeavesAVerdictIncomplete(t *testing.T) {
	blocked := "read /sys/class/net/eth0/flags: " + blocking.ErrBlocked.Error()
	tests := []struct {
		finding    probes.Finding
		isComplete bool
	}{
		{finding: probes.Finding{Status: probes.Unknown, Reason: probes.NotReported}},
		{finding: probes.Finding{Status: probes.Unknown, Reason: "NoAnswer"}},
		{finding: probes.Finding{Status: probes.Unknown, Reason: "Unreadable", Message: blocked}},
		{finding: probes.Finding{Status: probes.Unknown, Reason: "Unreadable", Message: "permission denied"}, isComplete: true},
		{finding: probes.Finding{Status: probes.Critical, Reason: "Hung", Message: blocked}, isComplete: true},
	}
	for _, test := range tests {
		verdict := Verdict{Report: report.Report{Findings: []probes.Finding{{Status: probes.OK}, test.finding}}}
		if verdict.isComplete() != test.isComplete {
			t.Errorf("with %+v, isComplete is not %t", test.finding, test.isComplete)
		}
	}
}
