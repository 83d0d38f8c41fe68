package gpu_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/nvidia"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

func TestAHangIsAFaultAfterTheGrace(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Init: hosttest.Hang}))
	a.hanging(1, 0)
	a.await("gpu.driver", "host", "unknown "+probes.NotReported)
	a.jump(30 * time.Second)
	checktest.WantRemedy(t, a.await("gpu.driver", "host", "critical DriverHung", "30s", "reboot"), probes.RemedyReboot)
	a.await("gpu.presence", "host", "unknown NoAnswer")
	a.await("gpu.memory", "", "unknown NoAnswer")

	// The deadline ends the process. The next hangs too, and the grace runs on across a restart.
	a.jump(90 * time.Second)
	a.wantPolls(1)
	a.jump(30 * time.Second)
	a.hanging(2, 0)
	a.await("gpu.driver", "host", "critical DriverHung")
	a.restart()
	a.hanging(3, 0)
	a.wantTaints("")
	a.jump(3 * time.Minute)
	a.wantTaints("DriverHung:NoSchedule")

	a.poll(nvml{Count: 2})
	a.pass(time.Minute)
	a.wantHistory("", "DriverHung:NoSchedule", "")
}

func TestAMismatchIsAFaultAfterTheGrace(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Init: 18}))
	a.await("gpu.driver", "host", "critical DriverMismatch", "libnvidia-ml.so.1", "reboot")
	a.pass(4 * time.Minute)
	a.wantTaints("")
	a.pass(time.Minute)
	a.wantTaints("DriverMismatch:NoSchedule")
}

func TestWhatProvesNothingIsUnknown(t *testing.T) {
	for words, result := range map[string]int{
		"no permission": 4, "not loaded": 9, "NVML error 999": 999,
		"exit status 127": hosttest.Crash, "SIGSEGV": hosttest.Segfault, "junk": hosttest.Junk,
	} {
		t.Run(words, func(t *testing.T) {
			a := newAgent(t, "", gpuHost(2, nvml{Init: result, Count: 2}))
			a.await("gpu.driver", "host", "unknown NVMLFailed", words)
			a.pass(time.Hour)
			a.poll(nvml{Count: 2})
			a.await("gpu.driver", "host", "ok Healthy")
			a.wantHistory("")
		})
	}
}

func TestOneStuckGPUDoesNotHideTheOthers(t *testing.T) {
	a := newAgent(t, "", gpuHost(8, nvml{Count: 8, GPUs: map[int]card{1: {Readings: hosttest.Hang}, 7: {RemapFailed: true}}}))
	a.hanging(1, 7)
	a.await("gpu.memory", hosttest.GPUAddress(7), "critical RemapFailed")
	a.jump(30 * time.Second)
	checktest.WantRemedy(t, a.await("gpu.driver", "host", "critical DriverHung", sick), probes.RemedyReset)
	a.await("gpu.memory", sick, "unknown NoAnswer")
	a.wantPolls(1)

	a.Answer(nvml{Count: 8, GPUs: map[int]card{1: {Handle: hosttest.Hang}, 0: {Action: 1}}})
	a.jump(30 * time.Second)
	a.await("gpu.recovery", hosttest.GPUAddress(0), "critical ResetRequired")
	a.await("gpu.memory", hosttest.GPUAddress(7), "ok Healthy")
	a.await("gpu.driver", "host", "critical DriverHung", sick)
}

func TestAGPUThatTakesNVMLWithItIsAskedLast(t *testing.T) {
	for name, result := range map[string]int{"a hang with a lock": hosttest.Hang, "a crash": hosttest.Segfault} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "", gpuHost(3, nvml{Count: 3, Locked: true, GPUs: map[int]card{1: {Handle: result}, 2: {RemapFailed: true}}}))
			a.await("gpu.memory", hosttest.GPUAddress(0), "ok Healthy")
			if result == hosttest.Hang {
				a.jump(30 * time.Second)
			}
			a.quiet()
			a.jump(30 * time.Second)
			a.await("gpu.memory", hosttest.GPUAddress(2), "critical RemapFailed")
		})
	}
}

func TestTheUpgradeLabelStopsThePolls(t *testing.T) {
	paused := "paused-for-driver-upgrade"
	a := newAgent(t, "", gpuHost(2, nvml{Init: hosttest.Hang}))
	a.nodeErr.Store(&check.ErrNotRead)
	a.await("gpu.xid", sick, "ok Healthy")
	a.wantPolls(0)
	a.nodeErr.Store(new(error))
	a.hanging(1, 0)

	a.label.Store(&paused)
	a.await("gpu.driver", "host", "unknown DriverUpgrade")
	a.quiet()
	a.say(xidLine(13, "Graphics Exception"))
	a.pass(time.Hour)
	a.wantPolls(1)

	a.Answer(nvml{Count: 2})
	a.label.Store(new(string))
	a.await("gpu.driver", "host", "ok Healthy")
	a.wantHistory("")
}

func TestTheDriverComesLateAndIsReplaced(t *testing.T) {
	a := newAgent(t, "", func(h host) { h.GPUs(2) })
	a.await("gpu.driver", "host", "unknown NoLibrary")
	a.Driver(hosttest.R470)
	a.pass(2 * time.Second)
	a.await("gpu.driver", "host", "unknown NVMLFailed", "not loaded")
	a.poll(nvml{Count: 2})
	a.await("gpu.driver", "host", "ok Healthy", "470.10")
	a.await("gpu.recovery", sick, "skipped NotSupported")
	a.Driver()
	a.poll(nvml{Count: 2})
	a.await("gpu.driver", "host", "ok Healthy", "580.10")
	a.await("gpu.recovery", sick, "ok Healthy")
}

func TestTheLibraryIsFoundInEachPlace(t *testing.T) {
	for _, dir := range nvidia.LibraryDirs() {
		t.Run(dir, func(t *testing.T) {
			newAgent(t, "", func(h host) {
				h.GPUs(1)
				h.DriverAt(dir + "/libnvidia-ml.so.580.10")
				h.AnswerAt(dir+"/libnvidia-ml.so.580.10", nvml{Count: 1})
				h.Symlink(dir+"/libnvidia-ml.so.1", "libnvidia-ml.so.580.10")
			}).await("gpu.driver", "host", "ok Healthy", dir+"/libnvidia-ml.so.580.10")
		})
	}
}

func TestALeftoverLibraryDoesNotHideTheOneThatFits(t *testing.T) {
	const fits = "/home/kubernetes/bin/nvidia/lib64/libnvidia-ml.so.1"
	newAgent(t, "", func(h host) {
		gpuHost(1, nvml{Init: 18})(h)
		h.Write("/run/nvidia/driver/usr/lib64/libnvidia-ml.so.1", "half copied")
		h.DriverAt(fits)
		h.AnswerAt(fits, nvml{Count: 1})
	}).await("gpu.driver", "host", "ok Healthy", fits)
}

func TestPollsAreRareWithoutPersistenceMode(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, second(card{NotPersistent: true}))).ready()
	a.quiet()
	a.pass(4 * time.Minute)
	a.wantPolls(1)
	a.pass(time.Minute)
	a.wantPolls(2)
}

func TestNVMLIsLeftAlone(t *testing.T) {
	off := "{enabled: false}"
	for name, c := range map[string]struct {
		gpus   int
		config string
	}{
		"with no GPU": {0, ""},
		"with only gpu.xid": {1, fmt.Sprintf("checks: {gpu.presence: %s, gpu.driver: %[1]s, gpu.recovery: %[1]s, gpu.memory: %[1]s, "+
			"gpu.thermal: %[1]s, gpu.pcie: %[1]s, gpu.nvlink: %[1]s}", off)},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, c.config, gpuHost(c.gpus, nvml{Count: 1})).ready()
			a.pass(time.Hour)
			a.wantPolls(0)
			if c.gpus == 0 && slices.ContainsFunc(a.verdict.Findings, func(f probes.Finding) bool { return f.Status != probes.Skipped }) {
				t.Errorf("got %+v", a.verdict.Findings)
			}
		})
	}
}

// An earlier version reported a hang under gpu.presence.
func TestAStoredHangNeitherBlinksNorSticks(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Init: hosttest.Hang}))
	id, _ := boot.ID(a.Root)
	a.state.Store(&policy.State{Boot: id, Tracks: []policy.Track{
		{Check: "gpu.presence", Subject: "host", Held: probes.Critical, Reason: "DriverHung", Memo: "2"},
	}})
	a.verdict.Taints = []policy.Taint{{Group: "gpu", Reason: "DriverHung", Effect: policy.NoSchedule}}
	a.history = []string{a.taints()}
	a.hanging(1, 0)
	a.jump(90 * time.Second)
	a.jump(90 * time.Second)
	a.wantTaints("DriverHung:NoSchedule")
	a.poll(nvml{Count: 2})
	a.pass(time.Minute)
	a.wantHistory("DriverHung:NoSchedule", "")
}

func TestAHungFilesystemIsNotAHungDriver(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Count: 2}))
	release := a.block(hosttest.Library)
	a.until("the search", func() bool { return a.running() != nil })
	a.jump(30 * time.Second)
	a.await("gpu.driver", "host", "unknown NoAnswer", "filesystem")
	a.say(xidLine(79, "GPU has fallen off the bus."))
	a.await("gpu.xid", sick, needsReboot)
	release()
	a.await("gpu.driver", "host", "ok Healthy")
}

func TestAHangUnderAnotherTimeoutIsMeasuredAgain(t *testing.T) {
	slow := second(card{Readings: hosttest.Hang})
	a := newAgent(t, "checks: {gpu.driver: {timeout: 10s}}", gpuHost(2, slow))
	a.hanging(1, 1)
	a.jump(10 * time.Second)
	a.quiet()
	a.await("gpu.driver", "host", "critical DriverHung")

	a.Answer(nvml{Count: 2})
	a.configure("checks: {gpu.driver: {timeout: 1m}}")
	a.step()
	if f := a.finding("gpu.driver", "host"); f.Status >= probes.Warning {
		t.Errorf("the poll of the old timeout still gives %+v", f)
	}
	a.await("gpu.driver", "host", "ok Healthy")
}
