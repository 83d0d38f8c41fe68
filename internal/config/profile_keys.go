package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
)

// maxProfiles is also the number of bits in a combination.
const maxProfiles = 64

// fleetWideKeys are the keys at the top of the file that a profile cannot have, and why.
var fleetWideKeys = map[string]string{
	"apiVersion":  "it is the format of the whole file",
	"taintPrefix": "the admission policy and the operator's commands expect one prefix",
	"profiles":    "profiles do not nest",
}

// intoProfiles only describes the "profiles" list. readProfiles reads it, once the keys above it are known.
func (c *Config) intoProfiles() valueType {
	return intoListOfAtMost(maxProfiles, valueType{func(field) {}, c.profileSchema}).orEmpty()
}

// profileKeys returns the keys of a profile. Those that it shares with the top of
// the file are only noted here, and are decoded once they have been merged.
func (c *Config) profileKeys(p *profile) keySpecs {
	known := keySpecs{
		"name":     {"Names the profile in status and in the log.", valueType{p.decodeName, labelValueSchema}},
		"selector": {"The Nodes that get the profile: a label selector, as kubectl takes it.", valueType{p.decodeSelector, selectorSchema}},
	}
	for name, spec := range c.rootKeys() {
		if fleetWideKeys[name] == "" {
			known[name] = spec.withDecoder(func(field) {})
		}
	}
	return known
}

// decodeProfile decodes one item of the "profiles" list, and adds it to s.
func (s *profileSet) decodeProfile(f field) {
	if len(s.list) == maxProfiles {
		f.fail("more than %d profiles; one selector can match many values, as in \"pool in (a,b)\"", maxProfiles)
		return
	}
	mistakesBefore := len(f.mistakes)
	p := profile{}
	section := f
	if f.isSection() {
		section = f.without(refuseFleetWideKey)
	}
	section.decodeSection(s.base.profileKeys(&p))
	refuseStrayWords(f)
	if len(f.mistakes) > mistakesBefore {
		return
	}

	name := f.lookUp("name")
	switch {
	case p.name == "":
		f.fail("no name; add one, such as name: h100")
	case p.requirements == nil:
		f.fail("no selector; add one, such as selector: pool=h100. Keys for every Node go at the top of the file")
	case containsFold(s.names(s.all()), p.name):
		name.fail("there is a profile named %q already; give each its own name", p.name)
	default:
		s.checkBudget(f, p.requirements)
	}
	if len(f.mistakes) > mistakesBefore {
		return
	}
	s.index(f)
	p.source = f
	p.keys = f.without(isNoSetting).node
	p.weight = weightOf(p.keys)
	s.list = append(s.list, p)
}

// isNoSetting reports whether an entry of a profile changes nothing in the keys above it.
func isNoSetting(e entry) bool {
	return e.name() == "name" || e.name() == "selector" || (e.name() == "budget" && e.value.isEmpty())
}

// refuseFleetWideKey records a mistake and returns true if a profile cannot have the entry.
func refuseFleetWideKey(e entry) bool {
	why, isFleetWide := fleetWideKeys[e.name()]
	if isFleetWide {
		e.key.fail("a profile cannot set this, since %s; set it at the top of the file", why)
	}
	return isFleetWide
}

func (p *profile) decodeName(f field) {
	p.name, _ = f.decodeName()
}

// checkBudget records a mistake if a profile could give two Nodes of one pool different
// budgets. Each Node counts the pool's slots against its own limit, so the greater would win.
func (s *profileSet) checkBudget(f field, requirements labels.Requirements) {
	for _, budget := range f.flatEntries() {
		if budget.name() != "budget" || !budget.value.isSection() || budget.value.isEmpty() {
			continue
		}
		for _, e := range budget.value.flatEntries() {
			if e.name() == "poolLabel" {
				e.key.fail("a profile cannot set this, since all Nodes must agree on what a pool is; set it at the top of the file")
				return
			}
		}
		poolLabel := s.base.Budget.PoolLabel
		keys := labelKeysOf(requirements)
		switch {
		case poolLabel == "":
			budget.key.fail("the cluster is one pool, and the greatest limit in it would win; "+
				"set budget.poolLabel at the top of the file, as to %s, and select on that label alone", keys[0])
		case !slices.Equal(keys, []string{poolLabel}):
			budget.key.fail("the selector may match only a part of a pool, and the greatest limit in a pool would win; "+
				"move the budget to a profile that selects on %s alone", poolLabel)
		}
	}
}

// A place tells one value of a file from all others. A merged value has the place of the last that went into it.
type place struct {
	line   int
	column int
	kind   yaml.Kind
}

func placeOf(node *yaml.Node) place {
	return place{line: node.Line, column: node.Column, kind: node.Kind}
}

// index notes the full key of all that is in a value of a profile. It refuses a mode
// with no value: that would inherit enforce where a template was to write observe.
func (s *profileSet) index(f field) {
	s.keyByPlace[placeOf(f.node)] = f.key
	if f.node.Kind == yaml.SequenceNode {
		f.decodeList(s.index)
	}
	for _, e := range f.flatEntries() {
		s.keyByPlace[placeOf(e.keyNode)] = e.key.key
		s.index(e.value)
		if e.name() == "mode" && isNull(e.value.node) {
			e.key.fail("no value, and in a profile none is assumed; write enforce or observe, or remove the key")
		}
	}
}
