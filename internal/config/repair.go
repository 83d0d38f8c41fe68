package config

import (
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/units"
)

// The choices of onTimeout.
const (
	waitOnTimeout   = "wait"
	repairOnTimeout = "repair"
)

// A repairSection decodes the "repair" section. It keeps the fields whose meaning
// depends on other keys, so that a mistake is reported at their lines. Each is nil
// if the file does not set it.
type repairSection struct {
	target *repair.Config

	onTimeout     *field
	resetExec     *field
	rebootEnabled *field
	rebootExec    *field
	strikes       *field
}

// repairKeys returns the keys of the "repair" section.
func (c *Config) repairKeys(section *repairSection) keySpecs {
	verification := valueType{c.decodeVerification, c.verificationSchema}
	return keySpecs{
		"drain":      {"Evicts the pods of a node whose fault has a remedy.", intoSection(section.drainKeys())},
		"reset":      {"Resets a device. It needs the drain.", intoSection(section.resetKeys())},
		"reboot":     {"Reboots the host. It needs the drain.", intoSection(section.rebootKeys())},
		"verify":     {"Programs that must pass before the node returns.", intoListOfAtMost(repair.MaxVerifications, verification)},
		"quarantine": {"Keeps a node out of service that fails again and again.", intoSection(section.quarantineKeys())},
		"cooldown":   {"How long a node keeps its repair slot after its return.", intoDuration(&c.Repair.Cooldown)},
	}
}

func (c *Config) repairSchema() *schema {
	return sectionSchema(c.repairKeys(&repairSection{target: &c.Repair}))
}

// decodeRepair must follow the custom checks, since a verification may name their groups.
func (c *Config) decodeRepair(f field) {
	section := &repairSection{target: &c.Repair}
	mistakesBefore := len(f.mistakes)
	f.decodeSection(c.repairKeys(section))
	if len(f.mistakes) > mistakesBefore {
		// A key that was not understood would be reported again, as one that is missing.
		return
	}
	section.checkTogether()
	if section.strikes == nil && section.hasAction() {
		c.Repair.Quarantine.Strikes = repair.DefaultStrikes
	}
}

func (s *repairSection) drainKeys() keySpecs {
	drain := &s.target.Drain
	onTimeout := oneOf([]string{waitOnTimeout, repairOnTimeout}, func(choice string) {
		drain.RepairOnTimeout = choice == repairOnTimeout
	})
	return keySpecs{
		"enabled":   {"Evicts the node's pods, within their disruption budgets.", intoBool(&drain.Enabled)},
		"after":     {"The time from NoSchedule to the first eviction.", intoDuration(&drain.After)},
		"waitFor":   {"A label selector. These pods are left to finish, until the timeout.", intoPodSelector(&drain.WaitFor)},
		"timeout":   {"How long the drain may take, or never.", valueType{s.decodeDrainTimeout, positiveDurationOrNeverSchema}},
		"onTimeout": {"With repair, the repair goes on with the pods that are left.", onTimeout.notedIn(&s.onTimeout)},
	}
}

func (s *repairSection) decodeDrainTimeout(f field) {
	timeout, ok := f.decodeDurationOrNever(repair.Never)
	if !ok {
		return
	}
	if timeout == 0 {
		// To kubectl drain, a time-out of 0 means none.
		f.fail("0 would give the pods no time at all; write a duration such as 1h, or never")
		return
	}
	s.target.Drain.Timeout = timeout
}

// intoPodSelector takes a label selector. It refuses what would parse as one, but
// was likely meant as something else, since that would protect no pod.
func intoPodSelector(target *string) valueType {
	const advice = `write a label selector as kubectl takes it, such as "app=training,tier!=test"`
	decode := func(f field) {
		selector, ok := f.decodeSelectorText(advice)
		if !ok {
			return
		}
		*target = selector
		if _, err := units.Parse(units.Duration, selector); err == nil {
			f.fail("%q is a duration, which belongs in after or timeout; %s", selector, advice)
			return
		}
		if f.node.Tag == "!!bool" {
			f.fail("%s selects no pods; %s", selector, advice)
			return
		}
		if _, err := labels.Parse(selector); err != nil {
			f.fail("%q is no selector; %s: %v", selector, advice, err)
		}
	}
	return valueType{decode, selectorSchema}
}

func (s *repairSection) resetKeys() keySpecs {
	return keySpecs{
		"exec": {"A program that resets a device, as a list of arguments.", refusingTags(intoOptionalCommand(&s.target.Reset.Exec)).notedIn(&s.resetExec)},
	}
}

func (s *repairSection) rebootKeys() keySpecs {
	reboot := &s.target.Reboot
	return keySpecs{
		"enabled": {"Allows a reboot of the host.", intoBool(&reboot.Enabled).notedIn(&s.rebootEnabled)},
		"exec":    {"A program in place of the built-in reboot.", refusingTags(intoOptionalCommand(&reboot.Exec)).notedIn(&s.rebootExec)},
	}
}

// intoOptionalCommand is intoCommand, but takes [] for no program.
func intoOptionalCommand(target *[]string) valueType {
	decode := func(f field) {
		if f.node.Kind == yaml.SequenceNode && f.isEmpty() {
			*target = nil
			return
		}
		*target = decodeCommand(f)
	}
	return valueType{decode, optionalCommandSchema}
}

func (s *repairSection) quarantineKeys() keySpecs {
	strikesSchema := func() *schema { return countSchemaBetween(0, repair.MaxStrikes) }
	return keySpecs{
		"strikes": {"The strike that quarantines the node. 0 is off.", valueType{s.decodeStrikes, strikesSchema}},
		"window":  {"How long a strike counts.", valueType{s.decodeStrikeWindow, positiveDurationSchema}},
	}
}

func (s *repairSection) decodeStrikes(f field) {
	s.strikes = &f
	value, ok := f.decodeValue(units.Count)
	if !ok {
		return
	}
	if value.Count > repair.MaxStrikes {
		f.fail("%d is more than a Node can store; write at most %d", value.Count, repair.MaxStrikes)
		return
	}
	s.target.Quarantine.Strikes = int(value.Count)
}

func (s *repairSection) decodeStrikeWindow(f field) {
	value, ok := f.decodeValue(units.Duration)
	if !ok {
		return
	}
	if value.Duration == 0 {
		f.fail("with a window of 0 no strike would count; write a duration such as 7d")
		return
	}
	s.target.Quarantine.Window = value.Duration
}

// hasAction reports whether a reset or a reboot is configured.
func (s *repairSection) hasAction() bool {
	return len(s.target.Reset.Exec) > 0 || s.target.Reboot.Enabled
}

// checkTogether records a mistake for each key that another key contradicts.
func (s *repairSection) checkTogether() {
	c := s.target
	if len(c.Reset.Exec) > 0 && !c.Drain.Enabled {
		s.resetExec.fail("a reset needs the drain, or it would hit running pods; set repair.drain.enabled: true, or remove this")
	}
	if c.Reboot.Enabled && !c.Drain.Enabled {
		s.rebootEnabled.fail("a reboot needs the drain, or it would kill running pods; set repair.drain.enabled: true, or turn this off")
	}
	if len(c.Reboot.Exec) > 0 && !c.Reboot.Enabled {
		s.rebootExec.fail("the program would never run; set repair.reboot.enabled: true, or remove this")
	}
	if s.strikes != nil && c.Quarantine.Strikes == 0 && s.hasAction() {
		s.strikes.fail("with 0, a reset or a reboot could repeat for ever; write 1 to %d, or remove this for the default of %d",
			repair.MaxStrikes, repair.DefaultStrikes)
	}
	if c.Drain.RepairOnTimeout && c.Drain.Timeout == repair.Never {
		s.onTimeout.fail("the timeout is never, so this would not happen; give timeout a duration, or write wait")
	}
}

// refuseBlankRepairKeys records a mistake for each key that steers a repair and has
// no value, as when a template lacked a variable. Its default may be bolder than what
// was meant: a blank reboot.exec is the built-in reboot, and a blank waitFor spares no pod.
func refuseBlankRepairKeys(blankKeys []field) {
	for _, f := range blankKeys {
		steersRepair := strings.HasPrefix(f.key, "repair.") || f.key == "budget.repair" || strings.HasSuffix(f.key, ".remedy")
		if steersRepair {
			f.fail("no value, and while repair is on none is assumed; write one, or remove the key for its default")
		}
	}
}
