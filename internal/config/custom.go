package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/probes"
)

// These bound what a file can ask for.
const (
	maxCustom = 64
	// maxCustomProcesses is for the kinds that have a child process: exec and file.
	maxCustomProcesses = 32
	// maxCustomGroups bounds the taints and the conditions.
	maxCustomGroups = 32
)

// eventStatus is the status of a custom check that records Events, and never taints.
const eventStatus = "event"

// The defaults and limits of a custom check's times.
const (
	defaultExecInterval = 10 * time.Second
	defaultFileInterval = 2 * time.Second
	MinCustomInterval   = time.Second
	MaxCustomInterval   = 24 * time.Hour

	defaultTimeout   = 10 * time.Second
	MinCustomTimeout = 100 * time.Millisecond
	MaxCustomTimeout = 10 * time.Minute

	defaultKernelLogWindow = 10 * time.Minute
	minKernelLogWindow     = time.Second
)

// optionsByKind has the key that makes each kind of custom check, and the
// further keys that this kind takes.
var optionsByKind = map[string][]string{
	"exec":          {"interval", "timeout", "exitCodes"},
	"file":          {"interval", "timeout"},
	"kernelLog":     {"count", "window"},
	"nodeCondition": nil,
}

// customKeys returns the keys that a custom check of any kind takes.
func (c *Config) customKeys(definition *check.Definition, entry *Check, group *string) keySpecs {
	known := keySpecs{
		"name":   {"Names the check. With no group, it also ends the key of the taint.", c.intoCustomName(&definition.Name)},
		"group":  {"Ends the key of the taint, which all the checks of one group share.", c.intoCustomGroup(group)},
		"status": {"The status of a fault, by default critical. With event, a fault gives an Event and never a taint.", intoCustomStatus(definition)},
		"latch":  {"Keeps a fault until a reboot, or until taintd clear.", intoBool(&definition.Latch)},
		"reason": {"The value of the taint, such as ClockAdrift.", intoReason(&definition.Reason)},
	}
	maps.Copy(known, entry.commonKeys())
	return known
}

// customSchema describes one item of the "custom" list.
func (c *Config) customSchema() *schema {
	definition := &check.Definition{}
	known := c.customKeys(definition, &Check{}, new(string))
	maps.Copy(known, kindKeys(definition))
	return sectionSchema(known).requiring("name")
}

// decodeCustom decodes one item of the "custom" list, and adds the check to c.
func (c *Config) decodeCustom(f field) {
	definition := check.Definition{Status: probes.Critical}
	entry := &Check{
		Enabled: true,
		Limits:  check.Limits{},
	}

	var group string
	known := c.customKeys(&definition, entry, &group)
	// The keys that depend on the kind are noted, so that they can be checked together.
	kindFields := map[string]field{}
	for key, spec := range kindKeys(&definition) {
		known[key] = spec.withDecoder(func(value field) {
			kindFields[key] = value
			spec.value.decode(value)
		})
	}

	mistakesBefore := len(f.mistakes)
	f.decodeSection(known)
	if len(f.mistakes) > mistakesBefore {
		return
	}
	checkOneKind(f, kindFields)
	applyKindDefaults(&definition, entry)

	if definition.Name == "" {
		f.fail("no name; add one, such as name: ntp, which gives the taint %sntp", c.TaintPrefix)
		return
	}
	if !f.checkCountFitsWindow(definition.Count, definition.Window) {
		return
	}
	if definition.Event && !checkEventKeys(f, definition, entry, group) {
		return
	}
	if !checkJoinsNoOtherGroup(f, definition.Name, group) {
		return
	}
	definition.Name = nameInGroup(group, definition.Name)
	if !c.checkGroupOf(f, definition) || !c.checkRoomFor(f, definition) {
		return
	}
	c.displaceGroup(definition.Name)
	c.Custom = append(c.Custom, definition)
	c.Checks[definition.Name] = entry
}

// intoCustomStatus takes the status of a fault, or "event".
func intoCustomStatus(definition *check.Definition) valueType {
	return oneOf([]string{"warning", "critical", "fatal", eventStatus}, func(choice string) {
		definition.Event = choice == eventStatus
		if choice != "" && !definition.Event {
			_ = definition.Status.UnmarshalText([]byte(choice)) // Each other choice is the name of a status.
		}
	})
}

// checkEventKeys records a mistake and returns false if a check with the status
// "event" has a key that is about taints.
func checkEventKeys(f field, definition check.Definition, entry *Check, group string) bool {
	var key string
	switch {
	case group != "":
		key = "group"
	case definition.Latch:
		key = "latch"
	case entry.Evict:
		key = "evict"
	case entry.For != 0:
		key = "for"
	case probes.StrongestRemedy(entry.Remedy) != "":
		key = "remedy"
	default:
		return true
	}
	f.fail("a check with status: event never taints, so %s means nothing for it; remove one of the two", key)
	return false
}

// checkRoomFor records a mistake and returns false if one more check would pass a limit.
func (c *Config) checkRoomFor(f field, definition check.Definition) bool {
	all := append(slices.Clone(c.Custom), definition)
	processes := 0
	for _, custom := range all {
		if len(custom.Exec) > 0 || custom.File != "" {
			processes++
		}
	}
	switch {
	case len(all) > maxCustom:
		f.fail("more than %d custom checks; one pattern or program can check several things", maxCustom)
	case processes > maxCustomProcesses:
		f.fail("more than %d custom checks with exec or file; one program can check several things", maxCustomProcesses)
	case len(groupsOf(all)) > maxCustomGroups:
		f.fail("more than %d custom taint keys; give several checks one group", maxCustomGroups)
	default:
		return true
	}
	return false
}

// checkOneKind records a mistake unless the check is of exactly one kind, and
// has no key of another kind.
func checkOneKind(f field, kindFields map[string]field) {
	keys := slices.Sorted(maps.Keys(kindFields))
	var kinds []string
	for _, key := range keys {
		if _, isKind := optionsByKind[key]; isKind {
			kinds = append(kinds, key)
		}
	}
	if len(kinds) == 0 {
		allKinds := slices.Sorted(maps.Keys(optionsByKind))
		f.fail("nothing to check; add one of %s", strings.Join(allKinds, ", "))
		return
	}
	if len(kinds) > 1 {
		f.fail("a check is of one kind, and this has %s; make it several", strings.Join(kinds, " and "))
		return
	}

	kind := kinds[0]
	for _, key := range keys {
		if key != kind && !slices.Contains(optionsByKind[kind], key) {
			kindFields[key].fail("a check with %s has no %s; remove it", kind, key)
		}
	}
}

// applyKindDefaults fills in the keys of the check's kind that the file left out.
func applyKindDefaults(definition *check.Definition, entry *Check) {
	switch {
	case len(definition.Exec) > 0:
		applyPollingDefaults(definition, defaultExecInterval)
	case definition.File != "":
		applyPollingDefaults(definition, defaultFileInterval)
	case definition.KernelLog != "":
		if definition.Count == 0 {
			definition.Count = 1
		}
		if definition.Window == 0 {
			definition.Window = defaultKernelLogWindow
		}
		if entry.ClearAfter == nil {
			// The fault ends with its window, and needs no further delay.
			entry.ClearAfter = new(time.Duration)
		}
	}
}

func applyPollingDefaults(definition *check.Definition, interval time.Duration) {
	if definition.Interval == 0 {
		definition.Interval = interval
	}
	if definition.Timeout == 0 {
		definition.Timeout = defaultTimeout
	}
}

// intoReason takes a reason that can be the value of a taint.
func intoReason(target *string) valueType {
	decode := func(f field) {
		reason, _ := f.decodeString()
		*target = reason
		if len(validation.IsValidLabelValue(reason)) > 0 || reason == probes.NotReported {
			f.fail("%q cannot be the value of a taint; write up to 63 letters and digits, such as ClockAdrift", reason)
		}
	}
	return valueType{decode, labelValueSchema}
}
