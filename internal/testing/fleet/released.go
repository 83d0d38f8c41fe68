package fleet

import (
	"sync/atomic"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

// A ReleasedAgent is one run of a release's real binary on a Host. It has no
// scripted probes, so the worst status of the script becomes that of the Host's memory.
type ReleasedAgent struct {
	host    *Host
	tree    *hosttest.Host
	process *rig.Agent
	// shown is the status that the tree has.
	shown probes.Status
	dead  atomic.Bool
}

// A Rule decides the fate of a request. It may call kill, which ends the sender.
type Rule func(r rig.Request, kill func()) rig.Fate

// StartReleased starts a release's binary behind a proxy of its own. The configuration
// must have no checks section. The agent evicts if the Host's fault is fatal now.
func (h *Host) StartReleased(binary, configuration string, rule Rule) *ReleasedAgent {
	f := h.fleet
	f.t.Helper()
	a := &ReleasedAgent{host: h, tree: hosttest.New(f.t), shown: probes.OK}
	a.tree.Write("proc/sys/kernel/random/boot_id", h.boot())
	a.FollowScript()

	memory := "for: 0s"
	if h.worstStatus() == probes.Fatal {
		memory += ", evict: true"
	}
	a.process = f.rig.FutureNode(f.t, h.Name).NewAgent(a.tree.Root, configuration+"\nchecks: {"+Memory+": {"+memory+"}}")
	a.process.Binary = binary

	proxy := f.rig.NewProxy(f.t)
	proxy.Config.BearerToken = h.token
	a.process.Use(proxy.Config)
	launched := make(chan struct{})
	defer close(launched)
	proxy.SetRule(func(r rig.Request) rig.Fate {
		<-launched
		if a.Dead() {
			return rig.Fate{Drop: true}
		}
		return rule(r, a.Kill)
	})
	a.process.Launch()
	return a
}

func (h *Host) worstStatus() probes.Status {
	return max(h.Status(Memory), h.Status(GPU))
}

// FollowScript makes the Host's memory what the script says now.
func (a *ReleasedAgent) FollowScript() {
	const total = 100 << 30
	status := a.host.worstStatus()
	if status == a.shown {
		return
	}
	a.shown = status
	switch status {
	case probes.OK:
		a.tree.Memory(total, total/2)
	case probes.Unknown:
		a.tree.Remove("proc/meminfo")
	case probes.Warning:
		a.tree.Memory(total, total/25)
	default:
		a.tree.Memory(total, total/100)
	}
}

// Kill is kill -9. No later request of the agent gets through its proxy.
func (a *ReleasedAgent) Kill() {
	a.dead.Store(true)
	_ = a.process.Process.Kill() // it may have ended
}

// Dead reports whether the agent has been killed.
func (a *ReleasedAgent) Dead() bool { return a.dead.Load() }
