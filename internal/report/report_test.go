package report

import (
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

func TestExitCode(t *testing.T) {
	for want, cases := range [][][]probes.Status{
		0: {{}, {probes.Skipped}, {probes.OK, probes.Skipped}},
		1: {{probes.Warning, probes.Unknown}},
		2: {{probes.Warning, probes.Critical}, {probes.Fatal, probes.Unknown}},
		3: {{probes.OK, probes.Unknown}},
	} {
		for _, statuses := range cases {
			var v policy.Verdict
			for _, status := range statuses {
				v.Findings = append(v.Findings, probes.Finding{Status: status})
			}
			if got := New(v, "").ExitCode(); got != want {
				t.Errorf("%v exits %d, want %d", statuses, got, want)
			}
		}
	}
}

func TestTable(t *testing.T) {
	disk, gpu := policy.Taint{Group: "disk", Reason: "LowSpace", Effect: policy.NoSchedule}, policy.Taint{Group: "gpu", Reason: "GPULost", Effect: policy.NoSchedule}
	r := New(policy.Verdict{
		Findings: []probes.Finding{
			{Check: "disk.raid", Status: probes.Skipped, Reason: "NoArray", Message: "no array"},
			{Check: "disk.space", Subject: "/data", Status: probes.Critical, Reason: "LowSpace", Message: "1Gi of 100Gi free; delete data"},
		},
		Taints: []policy.Taint{disk}, Wanted: []policy.Taint{disk, gpu},
	}, "taintd.io/")
	const want = `STATUS    CHECK       SUBJECT  DETAIL
critical  disk.space  /data    LowSpace: 1Gi of 100Gi free;
                               delete data
skipped   disk.raid   -        no array

Overall: critical
Taint:   taintd.io/disk=LowSpace:NoSchedule
Held back by observe mode: taintd.io/gpu=GPULost:NoSchedule
`
	var plain, coloured strings.Builder
	if err := WriteTable(&plain, r, Style{Width: 60}); err != nil || plain.String() != want {
		t.Errorf("got (%v)\n%s", err, &plain)
	}
	if err := WriteTable(&coloured, r, Style{Colour: true}); err != nil || !strings.Contains(coloured.String(), "\x1b[31mcritical\x1b[0m  disk.space") {
		t.Errorf("got (%v) %q", err, &coloured)
	}
}
