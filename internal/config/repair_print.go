package config

import (
	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/repair"
)

func (c *Config) repairNode() *yaml.Node {
	reset := newMapping()
	reset.add("exec", quotedListNode(c.Repair.Reset.Exec))

	reboot := newMapping()
	reboot.add("enabled", boolNode(c.Repair.Reboot.Enabled))
	reboot.add("exec", quotedListNode(c.Repair.Reboot.Exec))

	verify := &yaml.Node{Kind: yaml.SequenceNode}
	for _, verification := range c.Repair.Verify {
		verify.Content = append(verify.Content, verificationNode(verification))
	}

	quarantine := newMapping()
	quarantine.add("strikes", countNode(int64(c.Repair.Quarantine.Strikes)))
	quarantine.add("window", daysNode(c.Repair.Quarantine.Window))

	section := newMapping()
	section.add("drain", drainNode(c.Repair.Drain))
	section.add("reset", reset.Node)
	section.add("reboot", reboot.Node)
	section.add("verify", verify)
	section.add("quarantine", quarantine.Node)
	section.add("cooldown", durationNode(c.Repair.Cooldown))
	return section.Node
}

func drainNode(drain repair.DrainConfig) *yaml.Node {
	onTimeout := waitOnTimeout
	if drain.RepairOnTimeout {
		onTimeout = repairOnTimeout
	}
	section := newMapping()
	section.add("enabled", boolNode(drain.Enabled))
	section.add("after", durationNode(drain.After))
	section.add("waitFor", quotedNode(drain.WaitFor))
	section.add("timeout", durationOrNeverNode(drain.Timeout, repair.Never))
	section.add("onTimeout", plainNode(onTimeout))
	return section.Node
}

func verificationNode(verification repair.Verification) *yaml.Node {
	section := newMapping()
	section.add("name", quotedNode(verification.Name))
	section.add("groups", quotedListNode(verification.Groups))
	section.add("exec", quotedListNode(verification.Exec))
	section.add("timeout", durationNode(verification.Timeout))
	return section.Node
}
