package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/policy"
)

// YAML returns a file that reads back as c. What a check inherits is left out,
// so that the check still follows an edit of the general setting. Profiles are
// not printed: their keys are merged in, and a comment names those that apply.
func (c *Config) YAML() string {
	return c.profilesComment() + c.displacedComment() + encode(c.node())
}

func (c *Config) node() *yaml.Node {
	root := newMapping()
	root.add("apiVersion", plainNode(APIVersion))
	root.add("mode", plainNode(string(c.Mode)))
	root.add("taintPrefix", plainNode(c.TaintPrefix))
	root.add("startupTaint", quotedNode(c.StartupTaint))
	root.add("formerStartupTaints", quotedListNode(c.FormerStartupTaints))
	root.add("policy", c.policyNode())
	root.add("budget", c.budgetNode())
	root.add("disk", c.diskNode())
	root.add("gpu", c.gpuNode())
	root.add("network", c.networkNode())
	root.add("checks", c.checksNode())
	root.add("repair", c.repairNode())
	root.add("custom", c.customNode())
	return root.Node
}

func (c *Config) policyNode() *yaml.Node {
	section := newMapping()
	section.add("clearAfter", durationNode(c.ClearAfter))
	section.add("evictAfter", durationOrNeverNode(c.EvictAfter, policy.Never))
	section.add("evictControlPlane", boolNode(c.EvictControlPlane))
	section.add("taintOnWarning", boolNode(c.TaintOnWarning))
	return section.Node
}

func (c *Config) budgetNode() *yaml.Node {
	section := newMapping()
	section.add("noSchedule", plainNode(c.Budget.NoSchedule.String()))
	section.add("noExecute", plainNode(c.Budget.NoExecute.String()))
	section.add("repair", plainNode(c.Budget.Repair.String()))
	section.add("poolLabel", quotedNode(c.Budget.PoolLabel))
	return section.Node
}

func (c *Config) diskNode() *yaml.Node {
	paths := &yaml.Node{Kind: yaml.SequenceNode}
	for _, path := range c.Paths {
		paths.Content = append(paths.Content, diskPathNode(path))
	}
	section := newMapping()
	section.add("discover", boolNode(c.Discover))
	section.add("paths", paths)
	return section.Node
}

func diskPathNode(path check.Path) *yaml.Node {
	section := newMapping()
	section.add("path", pathNode(path.Path))
	if path.Space != nil {
		section.add("space", pathLimitsNode(path.Space))
	}
	if path.Inodes != nil {
		section.add("inodes", pathLimitsNode(path.Inodes))
	}
	if path.MaxStatus != 0 {
		section.add("maxStatus", plainNode(path.MaxStatus.String()))
	}
	if path.ReadOnly != nil {
		section.add("readOnly", boolNode(*path.ReadOnly))
	}
	return section.Node
}

// pathNode returns a path that intoPath reads back unchanged. That drops the
// spaces at the end of a value, so a slash is put after any that belong to the path.
func pathNode(path string) *yaml.Node {
	if strings.TrimSpace(path) != path {
		path += "/"
	}
	return quotedNode(path)
}

func pathLimitsNode(limits check.Limits) *yaml.Node {
	section := newOneLineMapping()
	for _, key := range []string{warningKey, criticalKey} {
		if value, ok := limits[key]; ok {
			section.add(key, plainNode(value.String()))
		}
	}
	return section.Node
}

func (c *Config) gpuNode() *yaml.Node {
	section := newMapping()
	section.add("library", pathNode(c.GPU.Library))
	section.add("expected", countNode(int64(c.GPU.Expected)))
	section.add("nvlinks", countNode(int64(c.GPU.NVLinks)))
	section.add("xids", xidRulesNode(c.GPU.Xids))
	section.add("sxids", xidRulesNode(c.GPU.SXids))
	return section.Node
}

func xidRulesNode(rules map[int]check.XidRule) *yaml.Node {
	section := newMapping()
	for _, code := range slices.Sorted(maps.Keys(rules)) {
		section.add(strconv.Itoa(code), xidRuleNode(rules[code]))
	}
	return section.Node
}

// xidRuleNode returns the class alone for a latch, and a section for a rule with a window.
func xidRuleNode(rule check.XidRule) *yaml.Node {
	class := plainNode(string(rule.Class))
	if rule.Window == 0 {
		return class
	}
	section := newOneLineMapping()
	section.add("class", class)
	section.add("count", countNode(rule.Count))
	section.add("window", durationNode(rule.Window))
	return section.Node
}

// checksNode has the built-in checks. A custom check's keys are printed with its definition.
func (c *Config) checksNode() *yaml.Node {
	checks := newMapping()
	for _, builtIn := range c.builtIn {
		entry := c.Checks[builtIn.name]
		section := newMapping()
		addCommonKeys(section, entry)
		for _, threshold := range builtIn.thresholds {
			section.add(threshold.Key, plainNode(entry.Limits[threshold.Key].String()))
		}
		checks.add(builtIn.name, section.Node)
	}
	return checks.Node
}

// addCommonKeys adds the keys that every check takes.
func addCommonKeys(section mapping, entry *Check) {
	section.add("enabled", boolNode(entry.Enabled))
	section.add("for", durationNode(entry.For))
	section.add("evict", boolNode(entry.Evict))
	if entry.Mode != "" {
		section.add("mode", plainNode(string(entry.Mode)))
	}
	if entry.ClearAfter != nil {
		section.add("clearAfter", durationNode(*entry.ClearAfter))
	}
	if entry.MaxStatus != 0 {
		section.add("maxStatus", plainNode(entry.MaxStatus.String()))
	}
	if entry.Remedy != "" {
		section.add("remedy", plainNode(string(entry.Remedy)))
	}
}

func (c *Config) customNode() *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, definition := range c.Custom {
		section := newMapping()
		section.add("name", quotedNode(policy.ShortName(definition.Name)))
		if group := policy.GroupOf(definition.Name); group != definition.Name {
			section.add("group", quotedNode(group))
		}
		addKindKeys(section, definition)
		status := definition.Status.String()
		if definition.Event {
			status = eventStatus
		}
		section.add("status", plainNode(status))
		if definition.Latch {
			section.add("latch", boolNode(true))
		}
		if definition.Reason != "" {
			section.add("reason", quotedNode(definition.Reason))
		}
		addCommonKeys(section, c.Checks[definition.Name])
		list.Content = append(list.Content, section.Node)
	}
	return list
}

// addKindKeys adds the keys that belong to the custom check's kind.
func addKindKeys(section mapping, definition check.Definition) {
	switch {
	case len(definition.Exec) > 0:
		exitCodes := npdExitCodes
		if definition.Nagios {
			exitCodes = nagiosExitCodes
		}
		section.add("exec", quotedListNode(definition.Exec))
		section.add("exitCodes", plainNode(exitCodes))
	case definition.File != "":
		section.add("file", pathNode(definition.File))
	case definition.KernelLog != "":
		section.add("kernelLog", quotedNode(definition.KernelLog))
		section.add("count", countNode(definition.Count))
		section.add("window", durationNode(definition.Window))
	default:
		section.add("nodeCondition", plainNode(definition.NodeCondition+"="+definition.FaultyWhen))
	}
	if definition.Interval != 0 {
		section.add("interval", durationNode(definition.Interval))
		section.add("timeout", durationNode(definition.Timeout))
	}
}
