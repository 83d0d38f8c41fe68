package config

// This file is for an agent that starts with an empty file, and must be no bolder than
// the one before it. Each agent records where its own file is milder than the defaults.

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/check/groups"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
)

const (
	defaultEvictAfter = 5 * time.Minute
	// xidCheck is the check whose rules the keys gpu.xids and gpu.sxids replace.
	xidCheck = "gpu.xid"
	// nvlinkCheck is the check whose comparison of siblings the key gpu.nvlinks replaces.
	nvlinkCheck = "gpu.nvlink"
)

// Milder says where the defaults could do more to a Node than this configuration does.
func (c *Config) Milder() nodestate.Milder {
	milder := nodestate.Milder{
		Eviction: !c.EvictionOff() && c.EvictAfter > defaultEvictAfter,
		Warnings: !c.TaintOnWarning,
	}
	for _, builtIn := range c.builtIn {
		if c.mayBeMilder(builtIn) {
			milder.Checks = append(milder.Checks, builtIn.name)
		}
	}
	return milder
}

// mayBeMilder reports whether a check may let something pass that is a fault with the defaults.
func (c *Config) mayBeMilder(builtIn builtInCheck) bool {
	entry := c.Checks[builtIn.name]
	if entry.MaxStatus != 0 || entry.For > builtIn.defaults.For || !maps.Equal(entry.Limits, builtIn.defaults.Limits) {
		return true
	}
	if builtIn.name == xidCheck {
		return len(c.GPU.Xids) > 0 || len(c.GPU.SXids) > 0
	}
	if builtIn.name == nvlinkCheck {
		return c.GPU.NVLinks > 0
	}
	if policy.GroupOf(builtIn.name) != groups.Disk {
		return false
	}
	// Any path may be one that the defaults would discover.
	return !c.Discover || slices.ContainsFunc(c.Paths, func(path check.Path) bool { return mayExcuse(path, builtIn.name) })
}

// mayExcuse reports whether a path's own settings may keep a check of the disks from finding a fault.
func mayExcuse(path check.Path, checkName string) bool {
	isReadOnly := path.ReadOnly != nil && *path.ReadOnly
	hasThresholds := (checkName == spaceCheck && len(path.Space) > 0) || (checkName == inodesCheck && len(path.Inodes) > 0)
	return isReadOnly || hasThresholds || path.MaxStatus != 0
}

// NoBolderThan returns a copy of the defaults in c that does no more to a Node than the
// agent did that stored a summary. It also names what it has taken from the summary.
// Observe modes are the caller's to keep.
func (c *Config) NoBolderThan(summary nodestate.Summary) (kept *Config, what []string) {
	changed := *c
	if (summary.EvictionOff || summary.Milder.Eviction) && !c.EvictionOff() {
		changed.EvictAfter = policy.Never
		what = append(what, "eviction is off")
	}
	if summary.Milder.Warnings && c.TaintOnWarning {
		changed.TaintOnWarning = false
		what = append(what, "a warning adds no taint")
	}
	// No agent would have stored a prefix or a label that is not valid.
	if nodestate.CheckPrefix(summary.Prefix) != nil || !isPoolLabel(summary.Budget.PoolLabel) {
		return &changed, what
	}
	// Pods that tolerate the taints under one prefix do not tolerate them under another.
	if summary.Prefix != c.TaintPrefix {
		changed.TaintPrefix = summary.Prefix
		what = append(what, "taintPrefix stays "+summary.Prefix)
	}
	// Within a pool, the most generous limit would win.
	changed.Budget = summary.Budget
	changed.Budget.Repair = c.Budget.Repair
	if changed.Budget != c.Budget {
		what = append(what, "the budget stays as it was")
	}
	return &changed, what
}
