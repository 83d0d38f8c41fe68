package config

import (
	"maps"

	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

// rootKeys returns the keys at the top of the file.
func (c *Config) rootKeys() keySpecs {
	return keySpecs{
		"apiVersion":   {"The file's format.", intoChoice(new(string), APIVersion)},
		"mode":         {"With observe, the agent reports what it would taint, and taints nothing.", intoMode(&c.Mode)},
		"taintPrefix":  {"Starts the key of each of the agent's taints.", valueType{c.decodeTaintPrefix, taintPrefixSchema}},
		"startupTaint": {"The key of the startup gate. By default it is taintPrefix and then unverified.", valueType{c.decodeStartupTaint, startupTaintSchema}},
		"policy":       {"When a fault evicts, and when it clears.", intoSection(c.policyKeys())},
		"budget":       {"How many nodes may carry each effect at one time.", intoSection(c.budgetKeys()).orEmpty()},
		"disk":         {"Which directories are watched.", intoSection(c.diskKeys())},
		"gpu":          {"What the node's GPUs should be.", intoSection(c.gpuKeys())},
		"network":      {"What RDMA ports the node should have.", intoSection(c.networkKeys())},
		"checks":       {"The settings of single checks, by name.", valueType{c.decodeChecks, c.checksSchema}},
		"custom":       {"Checks of your own.", intoListOfAtMost(maxCustom, valueType{c.decodeCustom, c.customSchema}).orEmpty()},
		"repair":       {"Drains, repairs and verifies a sick node. Every part is off by default.", valueType{c.decodeRepair, c.repairSchema}},
		"profiles":     {"Keys for the Nodes that match a selector. Each profile that matches applies, in order.", c.intoProfiles()},

		"formerStartupTaints": {"Earlier keys of the startup gate, which the agent removes too.", intoList(valueType{c.decodeFormerStartupTaint, startupTaintSchema})},
	}
}

// keysDecodedLast are decoded in this order, wherever they are in the file. The
// first three depend on the taint prefix, and the other two may name a custom check.
var keysDecodedLast = []string{"startupTaint", "formerStartupTaints", "custom", "checks", "repair"}

// decode applies the file's keys on top of the defaults in c.
func (c *Config) decode(root field) {
	root.root = root.node
	known := c.rootKeys()
	firstPass := maps.Clone(known)
	postponed := map[string]field{}
	for _, name := range keysDecodedLast {
		firstPass[name] = known[name].withDecoder(func(f field) { postponed[name] = f })
	}
	root.decodeSection(firstPass)

	for _, name := range keysDecodedLast {
		if f, isSet := postponed[name]; isSet {
			known[name].value.decode(f)
		}
	}
	if c.Repair.Enabled() {
		refuseBlankRepairKeys(root.blankKeys)
	}
}

func (c *Config) decodeTaintPrefix(f field) {
	prefix, ok := f.decodeString()
	if !ok {
		return
	}
	if err := nodestate.CheckPrefix(prefix); err != nil {
		f.fail("%v", err)
		return
	}
	c.TaintPrefix = prefix
}

func (c *Config) decodeStartupTaint(f field) {
	c.StartupTaint = c.decodeGate(f)
}

func (c *Config) decodeFormerStartupTaint(f field) {
	if key := c.decodeGate(f); key != "" {
		c.FormerStartupTaints = append(c.FormerStartupTaints, key)
	}
}

// decodeGate takes a taint's key, or an empty string for none.
func (c *Config) decodeGate(f field) string {
	key, _ := f.decodeString()
	if key == "" {
		return ""
	}
	if err := nodestate.CheckGate(key, c.TaintPrefix); err != nil {
		f.fail("%v", err)
		return ""
	}
	return key
}

func (c *Config) policyKeys() keySpecs {
	return keySpecs{
		"clearAfter":        {"How long health must last before a taint is removed.", intoDuration(&c.ClearAfter)},
		"evictAfter":        {"The time from NoSchedule to NoExecute for a fatal fault, or never.", intoDurationOrNever(&c.EvictAfter, policy.Never)},
		"evictControlPlane": {"Allows NoExecute and repair on a control-plane node.", intoBool(&c.EvictControlPlane)},
		"taintOnWarning":    {"Gives PreferNoSchedule for a warning.", intoBool(&c.TaintOnWarning)},
	}
}
