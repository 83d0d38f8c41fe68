package gpu_test

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/checktest"
	"github.com/taintd/taintd/internal/hosttest"
	"github.com/taintd/taintd/probes"
)

func TestMain(m *testing.M) { checktest.Main(m) }

type (
	host = *hosttest.Host
	nvml = hosttest.NVML
)

// gpuHost has GPUs on the bus, and a stand-in for NVML.
func gpuHost(onBus int, answer nvml, flags ...string) func(host) {
	return func(h host) {
		h.GPUs(onBus)
		h.Driver(flags...)
		h.Answer(answer)
	}
}

func TestPresence(t *testing.T) {
	with := func(build func(host), more func(host)) func(host) { return func(h host) { build(h); more(h) } }
	for name, c := range map[string]struct {
		build               func(host)
		config, want, words string
	}{
		"no GPU":                  {func(host) {}, "", "skipped NoGPU", ""},
		"driver files and no GPU": {gpuHost(0, nvml{Init: 9}), "gpu: {library: " + hosttest.Library + "}", "skipped NoGPU", ""},
		"all there":               {gpuHost(8, nvml{Count: 8}), "gpu: {expected: 8}", "ok Healthy", "all 8"},
		"fewer than the bus":      {gpuHost(8, nvml{Count: 7}), "", "critical GPUMissing", "7 of the 8 GPUs on the bus (not 0000:17:00.0)"},
		"fewer than expected":     {gpuHost(7, nvml{Count: 7}), "gpu: {expected: 8}", "critical GPUMissing", "gpu.expected is 8"},
		"none, and some expected": {func(host) {}, "gpu: {expected: 8}", "critical GPUMissing", "has 0 GPUs"},
		"one is lost":             {gpuHost(2, nvml{Count: 2, LastHandle: 15}), "", "critical GPULost", "0000:11:00.0"},
		"one needs a reset":       {gpuHost(2, nvml{Count: 2, LastHandle: 16}), "", "critical GPULost", "reset"},
		"one is not permitted":    {gpuHost(2, nvml{Count: 2, LastHandle: 4}), "", "unknown NVMLFailed", "no permission"},
		"no driver":               {gpuHost(2, nvml{Init: 9}), "gpu: {expected: 2}", "unknown NVMLFailed", "not loaded"},
		"a version mismatch":      {gpuHost(2, nvml{Init: 18}), "", "unknown NVMLFailed", "different versions"},
		"NVML ends the process":   {gpuHost(2, nvml{Init: hosttest.Crash}), "", "unknown NVMLFailed", "127"},
		"a missing symbol":        {gpuHost(2, nvml{Count: 2}, "-DNO_COUNT"), "", "unknown NVMLFailed", "lacks a function"},
		"an old driver":           {gpuHost(2, nvml{Count: 2}, "-DOLD_DRIVER"), "", "ok Healthy", "all 2"},
		"no library":              {func(h host) { h.GPUs(2) }, "", "unknown NoLibrary", "gpu.library"},
		"not a library":           {func(h host) { h.GPUs(2); h.Write(hosttest.Library, "text") }, "", "unknown NVMLFailed", "would not load"},
		"a wrong gpu.library":     {gpuHost(2, nvml{Count: 2}), "gpu: {library: /opt/nvml.so}", "unknown NoLibrary", "/opt/nvml.so"},
		"an absolute symlink": {with(gpuHost(2, nvml{Count: 2}), func(h host) { h.Symlink("opt/nvml.so", hosttest.Library) }),
			"gpu: {library: /opt/nvml.so}", "ok Healthy", ""},
		"one is passed through": {with(gpuHost(2, nvml{Count: 1}), func(h host) { h.Symlink(hosttest.GPUDir(1)+"/driver", "../../drivers/vfio-pci") }),
			"gpu: {expected: 2}", "ok Healthy", ""},
		"a virtual function": {with(gpuHost(2, nvml{Count: 1}), func(h host) { h.Symlink(hosttest.GPUDir(1)+"/physfn", "../0000:10:00.0") }), "", "ok Healthy", ""},
		"an NVSwitch":        {with(gpuHost(2, nvml{Count: 1}), func(h host) { h.Write(hosttest.GPUDir(1)+"/class", "0x068000\n") }), "", "ok Healthy", ""},
		"a malformed bus":    {with(gpuHost(2, nvml{Count: 2}), func(h host) { h.Write(hosttest.GPUDir(1)+"/class", "") }), "gpu: {expected: 2}", "unknown Unreadable", "class"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hosttest.New(t)
			c.build(h)
			checktest.Want(t, checktest.Run(t, h, c.config).Get(t, "gpu.presence", "host"), c.want, c.words)
		})
	}
}

func TestRemembersTheMostGPUs(t *testing.T) {
	h := hosttest.New(t)
	h.GPUs(7)
	b := checktest.NewBench(t, "gpu.presence", h, "")
	b.Memo = "8"
	f := b.Probe()
	checktest.Want(t, f, "critical GPUMissing", "once had 8")
	if f.Memo != "8" {
		t.Errorf("the memo fell to %q", f.Memo)
	}
}

func TestAHangIsAFaultUnlessTheDriverIsBeingUpgraded(t *testing.T) {
	h := hosttest.New(t)
	gpuHost(1, nvml{Init: hosttest.Hang})(h)
	b := checktest.NewBench(t, "gpu.presence", h, "")
	checktest.Want(t, b.Probe(), "unknown "+probes.NotReported)
	b.Now += 30 * time.Second
	checktest.Want(t, b.Probe(), "unknown NoAnswer")
	b.Now += 90 * time.Second
	checktest.Want(t, b.Probe(), "critical DriverHung", "2m")
	b.Labels = map[string]string{"nvidia.com/gpu.deploy.client": "paused-for-driver-upgrade"}
	checktest.Want(t, b.Probe(), "unknown DriverUpgrade")

	// The same query is still out when the upgrade is over.
	b.Labels = nil
	b.Probe()
	b.Now += 2 * time.Minute
	checktest.Want(t, b.Probe(), "critical DriverHung")
}
