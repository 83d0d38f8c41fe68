//go:build e2e

package monitoring

import (
	"os"
	"testing"

	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A member is a Node, its agent, and the captured tree that it probes.
type member struct {
	node  *rig.Node
	agent *rig.Agent
	host  *hosttest.Host
}

func newMember(t *testing.T, name, config string) member {
	m := member{node: plane.FutureNode(t, name), host: hosttest.New(t)}
	m.node.Register()
	m.agent = m.node.NewAgent(m.host.Root, config)
	return m
}

// poison is a memory fault that counts at once.
func (m member) poison() {
	m.host.Log("Memory failure: 0x51: recovery action for dirty LRU page: Recovered")
}

// newEquipped returns a host under systemd with all the hardware that has metrics.
// One of its GPUs has a warning, and its kernel has had an oops, which is only observed.
func newEquipped(t *testing.T, name string) member {
	m := newMember(t, name, "")
	h := m.host.Server()
	for file, value := range map[string]string{"array_state": "clean", "level": "raid1", "raid_disks": "2", "degraded": "0"} {
		h.Write("sys/block/md127/md/"+file, value+"\n")
	}
	h.Write("sys/devices/system/edac/mc/mc0/ce_count", "3\n")
	h.Write("sys/devices/system/edac/mc/mc0/ue_count", "0\n")
	h.GPUs(2)
	h.Driver()
	h.Answer(hosttest.NVML{Count: 2, GPUs: map[int]hosttest.GPU{1: {RemapPending: true}}})
	h.Log("NVRM: Xid (PCI:0000:10:00): 13, pid=41, name=job, Graphics Exception: ESR 0x404490=0x80000001")
	h.AddNIC("eth0", "0000:01:00.0")
	adapter := h.InfiniBand(hosttest.AdapterAddress(0), "mlx5_0")
	for severity, total := range map[string]string{"correctable": "COR", "nonfatal": "NONFATAL", "fatal": "FATAL"} {
		h.Write(adapter.Dir()+"/aer_dev_"+severity, "TOTAL_ERR_"+total+" 0\n")
	}
	h.Log("Oops: 0002 [#1] PREEMPT SMP NOPTI")

	for _, disk := range []string{"nvme1n1", "sda", "sdb", "sdc", "sdd", "sde"} {
		h.Write("dev/"+disk, "")
	}
	const smartctl = `#!/bin/sh
echo '{"smart_status":{"passed":true},"nvme_smart_health_information_log":{"available_spare":100,"available_spare_threshold":10,"percentage_used":3}}'`
	dir := t.TempDir()
	rig.Must(t, os.WriteFile(dir+"/smartctl", []byte(smartctl), 0o755))
	m.agent.Wrapper = []string{"env", "PATH=" + dir}
	m.agent.Use(plane.As(plane.HostTokenFor(t, name)))
	return m
}

// onOwnTmpfs runs an agent as PID 1 of namespaces of its own, in which dir is a
// small tmpfs. The mount ends with the agent.
func onOwnTmpfs(a *rig.Agent, dir string) {
	a.Wrapper = []string{"unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", `mount -t tmpfs -o size=8m tmpfs "$0"; exec "$@"`, dir}
}
