package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/node"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/probes"
)

// load reads a configuration from a file, as the agent does.
func (s *scene) load(content string) *config.Config {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	cfg, err := config.Load(path, []check.Spec{theCheck})
	if err != nil {
		s.t.Fatal(err)
	}
	return cfg
}

// restart starts another agent, which has yet to read the Node. It returns that Node.
func (s *scene) restart(configuration, state string, taints ...corev1.Taint) *corev1.Node {
	n := s.nextVersion(func(n *corev1.Node) {
		n.Annotations[nodestate.StateAnnotation] = state
		n.Spec.Taints = taints
	})
	options := s.Options
	options.Config = s.load(configuration)
	s.Agent = newAgent(options)
	s.step(s.now)
	return n
}

func (s *scene) readFirst(n *corev1.Node) {
	s.onNodeUpdate(node.Update{Node: n, Fresh: true})
	s.step(s.now)
}

func (s *scene) wantConfigError(want string) {
	s.t.Helper()
	got := s.snapshot.Load().Status.ConfigError
	if !strings.Contains(got, want) || (got == "") != (want == "") {
		s.t.Errorf("configError is %q, want %q", got, want)
	}
}

// stateOfEarlierBoot returns a stored state with the given summary.
func stateOfEarlierBoot(t *testing.T, summary *nodestate.Summary) string {
	t.Helper()
	encoded, err := nodestate.State{Summary: summary, State: policy.State{Boot: "earlier"}}.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// restartWithEmptyFile starts an agent that has only the summary of the last plan to go by.
func (s *scene) restartWithEmptyFile() {
	plan := s.writer.plan
	s.readFirst(s.restart("", stateOfEarlierBoot(s.t, &nodestate.Summary{
		Mode:        plan.Mode,
		Prefix:      plan.Ownership.Prefix,
		Budget:      plan.Budget,
		Observed:    plan.Observed,
		EvictionOff: plan.EvictionOff,
		Notes:       plan.Notes,
	})))
}

func TestAnEmptyFileEndsNoObserveMode(t *testing.T) {
	otherGroup := corev1.Taint{Key: "taintd.io/memory", Value: "Low", Effect: corev1.TaintEffectPreferNoSchedule}
	for name, c := range map[string]struct {
		state  string
		taints []corev1.Taint
		notice string
	}{
		"the general mode": {
			state:  stateOfEarlierBoot(t, &nodestate.Summary{Mode: "observe"}),
			notice: "records observe mode, so observe mode stays on for every check",
		},
		"one check's": {
			state:  stateOfEarlierBoot(t, &nodestate.Summary{Mode: "enforce", Observed: []string{theCheck.Name}}),
			notice: "stays on for disk.test",
		},
		"a malformed state":            {state: "{", notice: "cannot be read, so observe mode stays on for every check"},
		"a later version's state":      {state: `{"version":2}`, notice: "cannot be read"},
		"a malformed state with taint": {state: "{", taints: []corev1.Taint{otherGroup}, notice: "stays on for disk.test"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			s.readFirst(s.restart("", c.state, c.taints...))
			s.wantConfigError(c.notice)
			s.wantLogged(c.notice, 1)

			// The next agent has only what this one stores.
			stored := &nodestate.Summary{Mode: s.writer.plan.Mode, Observed: s.writer.plan.Observed}
			s.readFirst(s.restart("", stateOfEarlierBoot(t, stored)))
			s.holdFault()
			s.wantPlanned("after a second restart", "")

			s.onReload(config.Reload{Config: s.load("")})
			s.pass(theCheck.For)
			s.wantPlanned("after SIGHUP", "")
			s.wantConfigError("the configuration file is empty")

			s.reload("{}")
			s.find(probes.Critical)
			s.wantPlanned("with content", "NoSchedule")
			s.wantConfigError("")
		})
	}
}

func TestAnEmptyFileEnforcesWhereNothingWasObserved(t *testing.T) {
	for name, state := range map[string]string{
		"a new Node":           "",
		"no summary":           stateOfEarlierBoot(t, nil),
		"enforce":              stateOfEarlierBoot(t, &nodestate.Summary{Mode: "enforce"}),
		"a check that is gone": stateOfEarlierBoot(t, &nodestate.Summary{Mode: "enforce", Observed: []string{"no.such"}}),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			n := s.restart("", state)
			s.holdFault()
			if snapshot := s.snapshot.Load(); snapshot.Enforcing || len(snapshot.Status.Taints) > 0 {
				t.Errorf("before the Node is read: %+v", snapshot.Status)
			}
			s.readFirst(n)
			s.holdFault()
			s.wantPlanned("once the Node is read", "NoSchedule")
			s.wantConfigError("")
		})
	}
}

func TestAnEmptyFileTurnsNoEvictionOn(t *testing.T) {
	for before, wantOff := range map[string]bool{
		"policy: {evictAfter: never}": true,
		"budget: {noExecute: 0}":      true,
		"policy: {evictAfter: 1h}":    true,
		"policy: {evictAfter: 1m}":    false,
		"{}":                          false,
	} {
		t.Run(before, func(t *testing.T) {
			s := newScene(t, before)
			// The second agent has only what the first with an empty file stores.
			for range 2 {
				s.restartWithEmptyFile()
				if isOff := s.policy.EvictAfter == policy.Never; isOff != wantOff {
					t.Fatalf("evictAfter is %s", s.policy.EvictAfter)
				}
				s.holdFault()
				s.wantPlanned("with an empty file", "NoSchedule")
				if wantOff {
					s.wantConfigError("so eviction is off")
				}
			}

			s.reload("{}")
			s.wantConfigError("")
			if s.policy.EvictAfter == policy.Never || s.writer.plan.EvictionOff {
				t.Error("eviction is still off with the defaults")
			}
		})
	}
}

func TestAnEmptyFileKeepsTheBudgetThePrefixAndTheRuleForWarnings(t *testing.T) {
	s := newScene(t, "taintPrefix: health.invalid/\nbudget: {noSchedule: 1, noExecute: 2%, poolLabel: rack}\npolicy: {taintOnWarning: false}")
	before := s.writer.plan
	for range 2 {
		s.restartWithEmptyFile()
		if plan := s.writer.plan; plan.Budget != before.Budget || plan.Ownership.Prefix != before.Ownership.Prefix {
			t.Errorf("the budget is %+v, and the prefix %s", plan.Budget, plan.Ownership.Prefix)
		}
		s.find(probes.Warning)
		s.pass(theCheck.For)
		s.wantPlanned("with a warning", "")
		s.holdFault()
		s.wantPlanned("with a fault", "NoSchedule")
		s.wantConfigError("the budget stays as it was")
	}
}

func TestAnEmptyFileOnlyObservesACheckThatWasMadeMilder(t *testing.T) {
	for before, want := range map[string]string{
		"checks: {disk.test: {maxStatus: warning}}":          "",
		"checks: {disk.test: {for: 1h}}":                     "",
		"disk: {discover: false}":                            "",
		"disk: {paths: [{path: /data, readOnly: true}]}":     "",
		"disk: {paths: [{path: /data, maxStatus: warning}]}": "",
		"checks: {disk.test: {for: 0s}}":                     "NoSchedule",
		"disk: {paths: [/data]}":                             "NoSchedule",
	} {
		t.Run(before, func(t *testing.T) {
			s := newScene(t, before)
			for range 2 {
				s.restartWithEmptyFile()
				s.holdFault()
				s.wantPlanned("with an empty file", want)
			}
		})
	}
}

func TestAnEmptyFileAndALostStateKeepATaint(t *testing.T) {
	s := newScene(t, "")
	s.find(probes.Critical)
	s.readFirst(s.restart("", "{", corev1.Taint{Key: "taintd.io/disk", Value: "Bad", Effect: corev1.TaintEffectNoSchedule}))
	s.wantPlanned("at the start", "NoSchedule")
	s.pass(theCheck.For)
	s.wantPlanned("with the fault measured", "NoSchedule")
}

func TestContentThatComesBeforeTheNodeIsReadEndsObserveMode(t *testing.T) {
	s := newScene(t, "")
	n := s.restart("", stateOfEarlierBoot(t, &nodestate.Summary{Mode: "observe"}))
	s.reload("{}")
	s.readFirst(n)
	s.holdFault()
	s.wantPlanned("with the defaults", "NoSchedule")
}

func TestObservedChecksAreStored(t *testing.T) {
	s := newScene(t, "checks: {disk.test: {mode: observe}}")
	if got := s.writer.plan.Observed; !slices.Equal(got, []string{theCheck.Name}) {
		t.Errorf("the plan has %q", got)
	}
}

func TestAModeWithNoValueEndsNoObserveMode(t *testing.T) {
	for observing, blank := range map[string]string{
		"mode: observe":                        "mode:",
		"checks: {disk.test: {mode: observe}}": "checks: {disk.test: {mode: }}",
	} {
		s := newScene(t, observing)
		s.onReload(config.Reload{Config: s.load(blank)})
		s.holdFault()
		s.wantPlanned("after a reload of "+blank, "")
		s.wantConfigError("mode has no value on line 1 of the configuration file, and observe mode would end")

		stored := &nodestate.Summary{Mode: s.writer.plan.Mode, Observed: s.writer.plan.Observed}
		s.readFirst(s.restart(blank, stateOfEarlierBoot(t, stored)))
		s.holdFault()
		s.wantPlanned("after a restart with "+blank, "")
		s.wantConfigError("observe mode stays on")

		s.reload("mode: enforce")
		s.find(probes.Critical)
		s.wantPlanned("with a mode", "NoSchedule")
		s.onReload(config.Reload{Config: s.load(blank)})
		s.pass(theCheck.For)
		s.wantPlanned("with no observe mode to end", "NoSchedule")
		s.wantConfigError("")
	}
}
