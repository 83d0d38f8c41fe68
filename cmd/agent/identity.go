package main

import (
	"os"

	"github.com/taintd/taintd/internal/cli/apiclient"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/process"
	"github.com/taintd/taintd/internal/nodestate"
)

// An identity tells this process from other agents on the same host, and from those of earlier boots.
type identity struct {
	bootID string
	id     nodestate.AgentID
	// isRunning reports whether another agent of this boot still runs.
	isRunning func(nodestate.AgentID) bool
}

func readIdentity(root string) (identity, error) {
	bootID, err := boot.ID(root)
	if err != nil {
		return identity{}, err
	}
	processes, err := process.Open(root)
	if err != nil {
		return identity{}, err
	}
	return identity{
		bootID:    bootID,
		id:        nodestate.AgentID(processes.Self),
		isRunning: func(id nodestate.AgentID) bool { return processes.Running(process.ID(id)) },
	}, nil
}

// podNamespace returns the namespace in which the operator's commands can find this agent's pod, or "".
// They find it by a label, whose value the DaemonSet passes in a variable, and would
// take a pod without that label for one that has gone.
func (d *daemon) podNamespace() string {
	if os.Getenv("POD_APP_NAME") != apiclient.AgentLabelValue {
		return ""
	}
	return d.namespace
}
