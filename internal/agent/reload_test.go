package agent

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/probes"
)

// reload puts a configuration in force, and drops the finding as the runner would.
func (s *scene) reload(configuration string) {
	s.t.Helper()
	s.onReload(config.Reload{Config: s.load(configuration)})
	s.probes.finding = check.Waiting()
	s.probes.finding.Check = theCheck.Name
	s.step(s.now)
}

// holdFault has the check find a fault for long enough that it counts.
func (s *scene) holdFault() {
	s.find(probes.Critical)
	s.pass(theCheck.For)
}

func TestAfterAReloadATaintNeedsANewFinding(t *testing.T) {
	for name, before := range map[string]string{"observed": "mode: observe", "not written yet": "mode: enforce"} {
		for status, want := range map[probes.Status]string{probes.OK: "", probes.Unknown: "", probes.Critical: "NoSchedule"} {
			t.Run(name+" and now "+status.String(), func(t *testing.T) {
				s := newScene(t, before)
				s.holdFault()
				s.reload("mode: enforce")
				s.wantPlanned("before the check has reported", "")
				s.find(status)
				s.wantPlanned("with its finding", want)
			})
		}
	}
}

func TestAReloadKeepsATaintAndDoesNotLogItsFaultAgain(t *testing.T) {
	s := newScene(t, "")
	s.holdFault()
	s.finishWrite()
	s.reload("gpu: {expected: 8}")
	s.pass(time.Hour)
	s.wantPlanned("before the check has reported", "NoSchedule")
	s.find(probes.Critical)
	s.wantLogged("msg=finding", 1)
}

func TestAReloadLogsTheFilesWarnings(t *testing.T) {
	s := newScene(t, "")
	s.reload("custom:\n- {name: a, exec: [test, !, -e, /bad]}")
	s.wantLogged("config.yaml:2: custom[0].exec: YAML drops", 1)
}
