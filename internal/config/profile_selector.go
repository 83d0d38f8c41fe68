package config

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	maxSelectorLength = 4096
	// maxSelectorLabels bounds a patch of the Node, which tests each label that a selector names.
	maxSelectorLabels = 64
	// These two are for all selectors together. Finding the combinations of profiles tries each value against each term.
	maxSelectorTerms  = 512
	maxSelectorValues = 4096
)

func (p *profile) decodeSelector(f field) {
	const advice = `write a label selector as kubectl takes it, such as "pool=h100" or "nvidia.com/gpu.present,zone in (a,b)"`
	typed, ok := f.decodeSelectorText(advice)
	if !ok {
		return
	}
	switch {
	case f.node.Tag == "!!bool":
		f.fail("%s is no selector; %s", typed, advice)
	case len(typed) > maxSelectorLength:
		f.fail("a selector has at most %d bytes; give the Nodes a label that they share", maxSelectorLength)
	case typed == "":
		f.fail("an empty selector would match every Node; %s", advice)
	default:
		requirements, err := labels.ParseToRequirements(typed)
		if err != nil {
			f.fail("%q is no selector; %s: %v", typed, advice, err)
		}
		p.requirements = requirements
	}
}

// refuseStrayWords is for {selector: pool=a,gpu}, which YAML reads as the wider selector pool=a and a key with no value.
func refuseStrayWords(f field) {
	if f.node.Style&yaml.FlowStyle == 0 {
		return
	}
	entries := f.flatEntries()
	i := slices.IndexFunc(entries, func(e entry) bool { return e.name() == "selector" })
	if i >= 0 && i+1 < len(entries) && entries[i].value.node.Style == 0 && isNull(entries[i+1].value.node) {
		entries[i].value.fail("between { and } a comma ends the selector; put the selector in quotes")
	}
}

// labelKeysOf returns the keys of the labels that requirements name, sorted.
func labelKeysOf(requirements labels.Requirements) []string {
	keys := map[string]bool{}
	for _, requirement := range requirements {
		keys[requirement.Key()] = true
	}
	return slices.Sorted(maps.Keys(keys))
}

// checkSelectorLimits records a mistake if the selectors together are too large.
func (s *profileSet) checkSelectorLimits(list field) {
	terms := 0
	values := 0
	for _, p := range s.list {
		terms += len(p.requirements)
		for _, requirement := range p.requirements {
			values += len(requirement.ValuesUnsorted())
		}
	}
	switch {
	case len(s.labelKeys) > maxSelectorLabels:
		list.fail("the selectors name %d different labels; use at most %d", len(s.labelKeys), maxSelectorLabels)
	case terms > maxSelectorTerms:
		list.fail("the selectors have %d terms; use at most %d, and write \"pool notin (a,b)\" for \"pool!=a,pool!=b\"", terms, maxSelectorTerms)
	case values > maxSelectorValues:
		list.fail("the selectors name %d values; use at most %d, and give the Nodes a label that they share", values, maxSelectorValues)
	}
}
