package agent

import (
	"slices"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/policy"
)

// onReload puts the file's new content in force, unless it is bad.
func (a *Agent) onReload(reload config.Reload) {
	next, err := a.accept(reload)
	a.Counters.ConfigReloaded(err == nil)
	a.configErr = err
	a.selection.refused = nil
	if err != nil {
		a.selection.refused = reload.Config
		a.Log.Error("the configuration is bad, so the one before it stays in force", "error", err)
		return
	}
	if next.FromEmptyFile {
		a.Log.Info("the configuration file is still empty")
		return
	}
	for _, warning := range next.Warnings {
		a.Log.Warn(warning)
	}
	changes := config.DescribeChanges(a.Config, next)
	a.selection.err = nil
	a.keptObserve = keptObserve{}
	a.reconfigure(next)
	a.Log.Info("configuration reloaded", "changes", changes)
}

// accept returns the configuration that a reload gives this Node, or why it is refused.
func (a *Agent) accept(reload config.Reload) (*config.Config, error) {
	if reload.Err != nil {
		return nil, reload.Err
	}
	next, err := a.selection.apply(reload.Config)
	if err != nil {
		return nil, err
	}
	return next, a.refuseOmission(next)
}

// reconfigure puts another configuration in force, and has every fault measured under it.
func (a *Agent) reconfigure(c *config.Config) {
	a.setConfig(c)
	a.Probes.Configure(a.lifetime, c.Settings())
	a.state = policy.Reconfigure(a.state)
}

func (a *Agent) setConfig(c *config.Config) {
	a.Config = c
	a.policy = c.Policy()
	a.customGroups = c.CustomGroups()
	for _, group := range a.customGroups {
		if !slices.Contains(a.pastCustomGroups, group) {
			a.pastCustomGroups = append(a.pastCustomGroups, group)
			a.Counters.AddGroup(group)
		}
	}
}
