package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/repair"
)

func TestEveryKeyOfRepair(t *testing.T) {
	c, err := Load("testdata/v1-repair.yaml", catalog.Checks())
	if err != nil {
		t.Fatal(err)
	}
	want := repair.Config{
		Drain: repair.DrainConfig{
			Enabled: true, After: 30 * time.Second, WaitFor: "app in (training, export),!preemptible",
			Timeout: 6 * time.Hour, RepairOnTimeout: true,
		},
		Reset:  repair.ResetConfig{Exec: []string{"/usr/local/bin/reset-gpu", "--quiet"}},
		Reboot: repair.RebootConfig{Enabled: true, Exec: []string{"apiclient", "reboot"}},
		Verify: []repair.Verification{
			{Name: "dcgm", Groups: []string{"gpu"}, Exec: []string{"dcgmi", "diag", "-r", "2"}, Timeout: 30 * time.Minute},
			{Name: "fabric", Groups: []string{"fpga", "memory"}, Exec: []string{"/usr/local/bin/check-fabric"}, Timeout: time.Hour},
		},
		Quarantine: repair.QuarantineConfig{Strikes: 4, Window: 14 * 24 * time.Hour},
		Cooldown:   2 * time.Hour,
	}
	if !reflect.DeepEqual(c.Repair, want) || c.Budget.Repair != (budget.Limit{Share: true, Value: 2}) {
		t.Errorf("got %+v and the budget %s", c.Repair, c.Budget.Repair)
	}
	if printed := c.YAML(); !reflect.DeepEqual(mustParse(t, printed), c) || !strings.Contains(printed, "window: 14d\n") {
		t.Errorf("this does not read back as it was written:\n%s", printed)
	}
}

func TestRepairIsOffUnlessItIsTurnedOn(t *testing.T) {
	for _, text := range []string{
		sample(t), "repair:", "repair: {}", "repair:\n  drain:\n    enabled:\n  reboot:\n    enabled:\n    exec:\n  verify:",
		"repair: {reset: {exec: []}, reboot: {enabled: false, exec: []}, verify: [], quarantine: {strikes: 0}}",
	} {
		if got := mustParse(t, text).Repair; got.Enabled() || !reflect.DeepEqual(got, repair.Default()) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestTheDefaultOfStrikes(t *testing.T) {
	for text, want := range map[string]int{
		"repair: {drain: {enabled: true, timeout: never}}":                                     0,
		"repair: {verify: {name: a, exec: b}}":                                                 0,
		"repair: {quarantine: {strikes: 2}}":                                                   2,
		"repair: {drain: {enabled: true}, reset: {exec: [a]}}":                                 3,
		"repair: {quarantine: {window: 36h}, reboot: {enabled: true}, drain: {enabled: true}}": 3,
		"repair: {quarantine: {strikes: 20}, reboot: {enabled: true}, drain: {enabled: true}}": 20,
	} {
		c := mustParse(t, text)
		if c.Repair.Quarantine.Strikes != want || !reflect.DeepEqual(mustParse(t, c.YAML()), c) {
			t.Errorf("%q gives %+v, want %d strikes, and the same once printed", text, c.Repair, want)
		}
	}
}

func TestMistakesInRepair(t *testing.T) {
	const drain = "repair:\n  drain: {enabled: true}\n"
	var tooMany strings.Builder
	for i := range repair.MaxVerifications + 1 {
		fmt.Fprintf(&tooMany, "  - {name: v%d, exec: a}\n", i)
	}
	for _, c := range []struct{ text, want string }{
		{"repair:\n  reboot:\n    enabled: true", "3: repair.reboot.enabled: a reboot needs the drain"},
		{"repair:\n  reset: {exec: [a]}\n  drain: {enabled: false}", "2: repair.reset.exec: a reset needs the drain"},
		{drain + "  reboot: {exec: [a]}", "3: repair.reboot.exec: the program would never run"},
		{drain + "  quarantine: {strikes: 0}\n  reboot: {enabled: true}", "3: repair.quarantine.strikes: with 0, a reset or a reboot could repeat"},
		{drain + "  reset: {exec: a}\n  quarantine: {strikes: 0}", "4: repair.quarantine.strikes: with 0"},
		{drain + "  reset: {exec: nvidia-smi -r}", "3: repair.reset.exec: no shell splits"},
		{drain + "  reboot: {enabled: true, exec: ''}", "3: repair.reboot.exec: no program"},
		{drain + "  reboot: true", "3: repair.reboot: expected a section"},
		{drain + "  strikes: 3", "3: repair.strikes: unknown key; it belongs under repair.quarantine"},
		{"drain: {enabled: true}", "1: drain: unknown key; it belongs under repair"},
		{"repair: {drain: {enabeld: true}, reboot: {enabled: true}}", `1: repair.drain.enabeld: unknown key; did you mean "enabled"?`},
		{"repair: {quarantine: {strikes: 21}}", "1: repair.quarantine.strikes: 21 is more than a Node can store"},
		{"repair: {quarantine: {window: 0}}", "1: repair.quarantine.window: with a window of 0"},
		{"repair: {quarantine: {window: 7}}", `1: repair.quarantine.window: "7" has no unit`},
		{"repair: {drain: {timeout: 0}}", "1: repair.drain.timeout: 0 would give the pods no time"},
		{"repair: {drain: {onTimeout: reboot}}", `1: repair.drain.onTimeout: "reboot" is not a choice; choose from wait, repair`},
		{"repair: {drain: {onTimeout: repair, timeout: never}}", "1: repair.drain.onTimeout: the timeout is never"},
		{"repair: {drain: {waitFor: 'app: training'}}", `1: repair.drain.waitFor: "app: training" is no selector`},
		{"repair: {drain: {waitFor: {app: training}}}", "1: repair.drain.waitFor: expected a single value"},
		{"repair: {drain: {waitFor: 10m}}", `1: repair.drain.waitFor: "10m" is a duration`},
		{"repair: {drain: {waitFor: true}}", "1: repair.drain.waitFor: true selects no pods"},
		{"repair:\n  drain:\n    waitFor: !preemptible\n", "3: repair.drain.waitFor: YAML reads !preemptible as a tag"},
		{"repair:\n  drain:\n    waitFor: ! preemptible\n", "3: repair.drain.waitFor: YAML reads ! as a tag"},
		{"repair:\n  drain:\n    waitFor: &a ! preemptible\n", "3: repair.drain.waitFor: YAML reads ! as a tag"},
		{"repair:\n  drain:\n    waitFor: &a # why\n\n      ! preemptible\n", "3: repair.drain.waitFor: YAML reads ! as a tag"},
		{"repair:\n  verify:\n  - name: a\n    exec:\n    - test\n    - !\n    - -e", "6: repair.verify[0].exec: YAML reads ! as a tag"},
		{"repair:\r  drain:\r    waitFor: !\tpreemptible\r", "3: repair.drain.waitFor: YAML reads ! as a tag"},
		{"\ufeffrepair: {drain: {waitFor: ! preemptible}}", "1: repair.drain.waitFor: YAML reads ! as a tag"},
		{"profiles:\n- {name: a, selector: a, repair: {drain: {waitFor: ! b}}}", "2: profiles[0].repair.drain.waitFor: YAML reads ! as a tag"},
		{"repair: {verify: [{name: a, exec: [test, !, -e, /bad]}]}", "1: repair.verify[0].exec: YAML reads !, as a tag"},
		{drain + "  reset: {exec: [sh, -c, ! a]}", "3: repair.reset.exec: YAML reads ! as a tag"},
		{"repair: {verify: [{exec: a}]}", "1: repair.verify[0]: no name"},
		{"repair: {verify: [{name: a}]}", "1: repair.verify[0]: no program"},
		{"repair: {verify: [{name: a b, exec: a}]}", `1: repair.verify[0].name: "a b" cannot be a name`},
		{"repair:\n  verify:\n  - {name: a, exec: a}\n  - {name: A, exec: b}", `4: repair.verify[1].name: there is a verification named "A" already`},
		{"repair: {verify: [{name: a, exec: a, groups: [gpus]}]}", `1: repair.verify[0].groups[0]: "gpus" is not a group; did you mean "gpu"?`},
		{"repair: {verify: [{name: a, exec: a, groups: gpu.xid}]}", `1: repair.verify[0].groups: "gpu.xid" is a check; name its group, gpu`},
		{"repair: {verify: [{name: a, exec: a, groups: [gpu, gpu]}]}", "1: repair.verify[0].groups[1]: gpu is listed twice"},
		{"repair: {verify: [{name: a, exec: a, timeout: 25h}]}", "1: repair.verify[0].timeout: 25h is not between"},
		{"repair:\n  verify:\n" + tooMany.String(), "19: repair.verify[16]: more than 16 verifications"},
		{"budget: {repair: some}", `1: budget.repair: "some" is neither a count of nodes`},

		// The default of a key with no value can be bolder than what a template was to put there.
		{drain + "  reboot:\n    enabled: true\n    exec:", "5: repair.reboot.exec: no value"},
		{drain + "  reboot: {enabled: true}\n  reset:", "4: repair.reset: no value"},
		{drain + "  verify: ~", "3: repair.verify: no value"},
		{"repair:\n  drain:\n    waitFor:\n    enabled: true", "3: repair.drain.waitFor: no value"},
		{"budget:\n  repair:\n" + drain, "2: budget.repair: no value"},
		{drain + "checks:\n  gpu.xid:\n    remedy:", "5: checks.gpu.xid.remedy: no value"},
	} {
		_, err := Parse("f.yaml", []byte(c.text), catalog.Checks())
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:"+c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %v, want only %q", c.text, err, c.want)
		}
	}
}
