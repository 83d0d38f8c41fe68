package gpu_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
)

const (
	needsReset, needsReboot = "critical XidNeedsReset", "critical XidNeedsReboot"
	latched                 = "XidNeedsReset:NoSchedule"
	nvswitch                = "0000:07:00.0"
	fatalSXid               = "nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 11012, Fatal, Link 04 ingress invalid command"
	loaded                  = "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.10.01  Release Build"
)

func xidLine(code int, rest string) string {
	return fmt.Sprintf("NVRM: Xid (PCI:0000:11:00): %d, %s", code, rest)
}

func action(from, to int) string {
	return xidLine(154, fmt.Sprintf("GPU recovery action changed from 0x%x (Some Words) to 0x%x (Other Words)", from, to))
}

// The lines follow the driver's format strings, with invented values. Their
// verdicts are model-labelled. The host has no GPU on its bus, and no NVML.
func TestLines(t *testing.T) {
	const link = " XC0 i0 Link 07 (0x00000002 0x00000010)"
	for line, want := range map[string]string{
		xidLine(48, "pid=977, name=python, An uncorrectable double bit error"):       needsReset,
		xidLine(119, "pid='<unknown>', name=<unknown>, Timeout after 6s"):            needsReset,
		"NVRM: Xid (0000:11:00): 62, 0a99(2ab4) 00000000":                            needsReset,
		"NVRM: Xid (PCI:0000:11:00 GPU-I:05): 95, pid=977, Uncontained: FBHUB":       needsReset,
		"NVRM: Xid (PCI:0000:11:00 GPU-I:05 GPU-CI:00): 120, GSP task panic":         needsReset,
		"NVRM: Xid (PCI:00000000:11:00.0): 74, NVLink: fatal error on link 3":        needsReset,
		"NVRM: Xid (PCI:0000:11:00): 79":                                             needsReboot,
		"NVRM: GPU 0000:11:00.0: GPU has fallen off the bus.":                        needsReboot,
		"NVRM: GPU at 0000:11:00.0 has fallen off the bus.":                          needsReboot,
		`NVRM: The NVIDIA GPU 0000:11:00.0\x0aNVRM: has\x0aNVRM: fallen off the bus`: needsReboot,
		xidLine(149, "NETIR_LINK_EVT  Fatal  "+link):                                 needsReset,
		xidLine(145, "pid=977, name=Nonfatal, RLW_CTRL Fatal"+link):                  needsReset,
		xidLine(144, "SAW_MVB Fatal, Link 3"):                                        needsReset,
		action(0, 1):                                                                 needsReset, action(0, 4): needsReset, action(3, 6): needsReset,
		action(1, 2): needsReboot, action(0, 7): needsReboot,

		action(0, 3): "", action(0, 5): "", action(4, 0): "", action(0, 0x10): "",
		xidLine(145, "RLW_RXPIPE Nonfatal"+link):                             "",
		xidLine(63, "Row Remapper: New row marked for remapping"):            "",
		xidLine(94, "pid=977, Contained: SM (0x1). RST: No, D-RST: No"):      "",
		xidLine(109, "pid=977, name=python, errorString CTX SWITCH TIMEOUT"): "",
		xidLine(790, "not 79"): "",
		"NVRM: Xid (PCI:0000:11:00 GPU-I:05 GPU-CI:00): 43, pid=977, Ch 10":  "",
		xidLine(45, "pid=977, name=python, Ch 02 caused by previous Xid 79"): "",

		// A workload's own name.
		xidLine(13, "pid=977, name=): 48, x, Graphics Exception"):                                                 "",
		xidLine(13, `pid=977, name=\x0a`+xidLine(79, "GPU has fallen off the bus.")):                              "",
		xidLine(145, "pid=977, name=Fatal, RLW_RXPIPE Nonfatal"+link):                                             "",
		xidLine(145, "pid=977, name=x, R Fatal XC0, RLW_RXPIPE Nonfatal"+link):                                    "",
		xidLine(154, "pid=977, name= to 0x1 (x), GPU recovery action changed from 0x3 (Drain P2P) to 0x0 (None)"): "",
		"traps: " + xidLine(79, "[977] general protection fault"):                                                 "",
		"NVRM: Xid (PCI:[977]: segfault at 0 ip 0":                                                                "",
	} {
		t.Run("", func(t *testing.T) {
			a := newAgent(t, "", func(h host) { h.Log(line) }).ready()
			if want != "" {
				want = "gpu.xid " + sick + " " + want
			}
			if a.trouble() != want {
				t.Errorf("%s\ngives %q, want %q", line, a.trouble(), want)
			}
		})
	}
}

func TestNoProcessNameForgesOrHidesAFault(t *testing.T) {
	pieces := []string{"Fatal", "Nonfatal", " ", ", ", ",", "): ", "79", "to 0x1", "to 0x0", " (", ")", "XC0", "R", `\x0a`, "<unknown>", "name="}
	random := rand.New(rand.NewPCG(4, 4))
	a := newAgent(t, "", func(h host) {
		var lines []string
		for range 1000 {
			name := ""
			for len(name) < 15 && random.IntN(8) > 0 {
				name += pieces[random.IntN(len(pieces))]
			}
			for _, rest := range []string{
				"10:00): 145, pid=9, name=%.15s, RLW_REMAP Nonfatal XC0 i0 Link 02",
				"10:00): 154, pid=9, name=%.15s, GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)",
				"10:00): 31, pid=9, name=%.15s, Ch 00000008",
				"11:00): 145, pid=9, name=%.15s, RLW_REMAP Fatal XC0 i0 Link 02",
			} {
				lines = append(lines, "NVRM: Xid (PCI:0000:"+fmt.Sprintf(rest, name))
			}
		}
		h.Log(lines...)
	})
	a.configure("gpu: {xids: {145: {class: reset, count: 1000}}}")
	a.await("gpu.xid", sick, needsReset, "1000 in the last")
	a.configure("")
	a.await("gpu.xid", hosttest.GPUAddress(0), "ok Healthy", "3000 lines")
}

func TestTheGreatestRemedyIsShown(t *testing.T) {
	a := newAgent(t, "", func(h host) { h.Log(xidLine(119, "GSP timeout"), action(0, 1)) })
	a.await("gpu.xid", sick, needsReset, "Xid 119")
	a.say(xidLine(79, "GPU has fallen off the bus."), xidLine(95, "Uncontained"))
	a.await("gpu.xid", sick, needsReboot, "Xid 79")
}

func TestSXids(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Count: 2})).ready()
	a.say("nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 12028, Non-fatal, Link 09 egress non-posted PRIV error",
		"nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 12028, Severity 0 Engine instance 09 Sub-engine instance 00",
		"nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 12028, Data {0x00000004, 0x00000000}")
	a.await("gpu.xid", nvswitch, "ok Healthy", "1 lines", "12028")
	a.say(fatalSXid)
	a.await("gpu.xid", nvswitch, needsReset, "NVSwitch "+nvswitch, "SXid 11012", "reboot")
	a.poll(second(card{Action: 1}))
	a.await("gpu.xid", nvswitch, needsReset)
	a.poll(nvml{Count: 2})
	a.await("gpu.xid", nvswitch, "ok Healthy")
}

func TestAnXidNamesTheGPUAndDoesNotWaitForNVML(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Init: hosttest.Hang}))
	a.hanging(1, 0)
	a.say("NVRM: GPU at PCI:0000:11:00: "+sickUUID, xidLine(79, "GPU has fallen off the bus."))
	checktest.Want(t, a.finding("gpu.xid", sick), needsReboot, sick, sickUUID, "Xid 79", "fallen off the bus", "reboot the node")
	a.wantTaints("XidNeedsReboot:NoSchedule")
}

func TestALatchClearsWhenTheDriverShowsAReset(t *testing.T) {
	healthy := func() nvml { return nvml{Count: 2} }
	for name, c := range map[string]struct {
		driver string
		repair func(*agent)
	}{
		"the action goes":            {newest, func(a *agent) { a.poll(second(card{Action: 4})); a.poll(healthy()) }},
		"the count is zeroed":        {hosttest.R470, func(a *agent) { a.poll(second(card{Uncorrected: 1})); a.poll(healthy()) }},
		"the GPU is back":            {hosttest.R470, func(a *agent) { a.poll(second(card{Handle: 16})); a.poll(healthy()) }},
		"Xid 154 says so":            {newest, func(a *agent) { a.say(action(1, 0)) }},
		"Xid 154 is outdated":        {newest, func(a *agent) { a.say(action(0, 1)); a.poll(healthy()) }},
		"the module is loaded again": {hosttest.R470, func(a *agent) { a.say(loaded); a.poll(healthy()) }},
		"the agent was down, and the log has wrapped": {newest, func(a *agent) {
			a.poll(second(card{Action: 1}))
			a.Write("dev/kmsg", "")
			a.Log("something else")
			a.Answer(healthy())
			a.restart()
			a.ready()
		}},
		"an operator says so": {newest, (*agent).clear},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "policy: {clearAfter: 0s}", gpuHost(2, healthy(), c.driver)).ready()
			a.say(xidLine(48, "An uncorrectable double bit error"))
			a.await("gpu.xid", sick, needsReset, sickUUID, "reset the GPU")
			c.repair(a)
			a.await("gpu.xid", sick, "ok Healthy")

			// A replay does not bring it back, and a new line does.
			a.restart()
			a.ready().wantTaints("")
			a.say(xidLine(48, "An uncorrectable double bit error"))
			a.poll(healthy())
			a.wantHistory("", latched, "", latched)
		})
	}
}

func TestALatchOutlastsWhatProvesNoReset(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Count: 2})).ready()
	a.say(loaded, action(1, 0), xidLine(74, "NVLink: fatal error"), action(0, 3), action(3, 0))
	a.say("NVRM: Xid (PCI:0000:10:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)")
	a.poll(nvml{Count: 2})
	a.pass(24 * time.Hour)
	a.poll(nvml{Count: 2, GPUs: map[int]card{0: {Action: 1}}})
	a.poll(nvml{Count: 2})
	a.poll(second(card{Action: 1}))
	a.poll(second(card{Readings: 999}))
	a.poll(second(card{Action: 3}))
	a.Write("dev/kmsg", "")
	a.restart()
	a.ready().await("gpu.xid", sick, needsReset, "Xid 74")
	a.wantHistory("", latched)
}

func TestALatchAfterAReboot(t *testing.T) {
	for name, c := range map[string]struct {
		reboot func(host)
		then   []string
	}{
		"all is well":          {func(host) {}, []string{""}},
		"there is no NVML":     {func(h host) { h.Remove(hosttest.Library) }, []string{""}},
		"the driver is not up": {func(h host) { h.Answer(nvml{Init: 9}) }, nil},
		"the GPU is gone":      {func(h host) { h.Remove(hosttest.GPUDir(1)); h.Answer(nvml{Count: 1}) }, []string{"GPUMissing:NoSchedule"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "", gpuHost(2, nvml{Count: 2})).ready()
			a.say(xidLine(62, "halt"))
			a.stop()
			a.Reboot()
			c.reboot(a.Host)
			a.restart()
			a.ready().pass(10 * time.Second)
			a.wantHistory(slices.Concat([]string{"", latched}, c.then)...)
		})
	}
}

func TestAFloodHidesNothingAndCausesFewPolls(t *testing.T) {
	a := newAgent(t, "", gpuHost(2, nvml{Count: 2})).ready()
	a.quiet()
	flood := func(code int) (lines []string) {
		for i := range 1500 {
			lines = append(lines, fmt.Sprintf("NVRM: Xid (PCI:0000:%02x:00 GPU-I:%02d GPU-CI:%02d): %d, pid=%d, name=job%[5]d, Ch 08", 0x10+i%2, i%50, i/50, code, i))
		}
		return lines
	}
	a.Answer(second(card{RemapPending: true}))
	a.say(flood(31)...)
	a.await("gpu.memory", sick, "warning RemapPending") // long before the next regular poll
	for range 3 {
		a.pass(2 * time.Second)
		a.say(flood(31)...)
	}
	a.wantPolls(2)
	a.say(xidLine(95, "Uncontained"))
	a.pass(time.Second)
	a.wantPolls(3)

	a.say(flood(13)...)
	a.state.Load().Tracks = nil
	a.restart()
	counts := map[string]float64{}
	for _, s := range a.await("gpu.xid", sick, needsReset, "Xid 95").Samples {
		counts[s.Labels["code"]] = s.Value
	}
	maps.DeleteFunc(counts, func(_ string, count float64) bool { return count == 0 })
	if got := fmt.Sprint(counts); got != "map[13:750 31:3000 95:1]" {
		t.Errorf("counted %s", got)
	}
}

// faultCodes is how many Xids can taint by default. docs/metrics.md has this number.
const faultCodes = 35

func TestEveryXidThatCanTaintHasASeriesBeforeItOccurs(t *testing.T) {
	a := newAgent(t, "gpu: {xids: {48: ignore, 185: replace}}", func(h host) {
		h.GPUs(2)
	}).ready()
	codes := map[string]bool{}
	for _, s := range a.await("gpu.xid", sick, "ok Healthy").Samples {
		codes[s.Labels["code"]] = s.Value == 0
	}
	for code, want := range map[string]bool{"74": true, "79": true, "109": true, "149": true, "154": true, "185": true, "48": false, "13": false} {
		if codes[code] != want {
			t.Errorf("Xid %s has a series at 0: %t", code, codes[code])
		}
	}
	if len(codes) != faultCodes {
		t.Errorf("there are %d series", len(codes))
	}
}

func TestUnlistedCodesAreCountedUnderFewLabels(t *testing.T) {
	a := newAgent(t, "", func(h host) {
		for code := range 200 {
			h.Log(xidLine(500+code, "new"))
		}
		h.Log(xidLine(94, "Contained"))
	}).ready()
	f, total := a.await("gpu.xid", sick, "ok Healthy"), 0.0
	for _, s := range f.Samples {
		total += s.Value
	}
	if len(f.Samples) != 32+2+faultCodes || total != 201 {
		t.Errorf("%d series count %v lines", len(f.Samples), total)
	}
}

func TestAnOperatorsRules(t *testing.T) {
	const rules = "gpu: {xids: {48: ignore, 185: replace, 94: {class: reset, count: 3, window: 1h}, 149: reboot}, sxids: {11012: warn}}"
	a := newAgent(t, "", func(host) {}).ready()
	a.say(xidLine(48, "DBE"))
	a.wantTaints(latched)
	a.configure(rules)
	a.wantTaints("")

	a.say(xidLine(94, "Contained"), xidLine(94, "Contained"), xidLine(149, "NETIR Nonfatal XC0"), fatalSXid)
	a.wantTaints("XidWarning:PreferNoSchedule")
	a.say(xidLine(94, "Contained"))
	a.await("gpu.xid", sick, needsReset, "3 in the last 1h")
	a.pass(time.Hour)
	a.wantTaints("")
	a.say(xidLine(185, "new"))
	a.await("gpu.xid", sick, "critical XidNeedsReplacement", "replace")
}

func TestXid109WarnsOnlyWhenItRepeats(t *testing.T) {
	a := newAgent(t, "", func(h host) {
		h.LogAgo(11*time.Minute, xidLine(109, "CTX SWITCH TIMEOUT"))
		h.Log(xidLine(109, "CTX SWITCH TIMEOUT"), xidLine(109, "CTX SWITCH TIMEOUT"))
	}).ready()
	a.say(xidLine(109, "CTX SWITCH TIMEOUT"))
	a.pass(10 * time.Minute)
	a.wantHistory("", "XidWarning:PreferNoSchedule", "")
}

func TestAnXidEvictsOnlyIfToldTo(t *testing.T) {
	a := newAgent(t, "", func(h host) { h.Log(xidLine(48, "DBE")) }).ready()
	a.pass(time.Hour)
	a.wantTaints(latched)
	a.configure("checks: {gpu.xid: {evict: true}}")
	a.pass(5 * time.Minute)
	a.wantTaints(latched + " XidNeedsReset:NoExecute")
}

func TestAnUnreadableLogIsUnknownOnlyWithGPUs(t *testing.T) {
	a := newAgent(t, "", func(h host) { h.Remove("dev/kmsg") })
	a.await("gpu.xid", "host", "skipped NoGPU")
	a.GPUs(2)
	a.pass(time.Minute)
	a.await("gpu.xid", sick, "unknown KernelLogUnreadable")
}

func TestAFaultRepairedBeforeTheFirstStartNeverTaints(t *testing.T) {
	fault := xidLine(48, "DBE")
	for name, c := range map[string]struct {
		lines   []string
		answer  nvml
		history []string
	}{
		"reset":            {[]string{fault, action(0, 1)}, nvml{Count: 2}, []string{""}},
		"reloaded":         {[]string{fault, loaded}, nvml{Count: 2}, []string{""}},
		"not reset yet":    {[]string{fault, loaded}, nvml{Init: 9}, []string{"", latched}},
		"faulty once more": {[]string{fault, loaded, xidLine(62, "halt")}, nvml{Count: 2}, []string{"", latched}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "", func(h host) { gpuHost(2, c.answer)(h); h.Log(c.lines...) })
			a.awaitReplay()
			a.ready().quiet()
			a.wantHistory(c.history...)
		})
	}
}

func TestOnlyAFaultThatMayBeRepairedWaitsForNVML(t *testing.T) {
	fault := xidLine(48, "DBE")
	for name, c := range map[string]struct {
		lines  []string
		taints string
	}{
		"reset":            {[]string{fault, action(0, 1)}, ""},
		"reloaded":         {[]string{fault, loaded}, ""},
		"faulty once more": {[]string{fault, loaded, xidLine(62, "halt")}, latched},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "", func(h host) { gpuHost(2, nvml{Init: hosttest.Hang})(h); h.Log(c.lines...) })
			a.hanging(1, 0)
			a.wantTaints(c.taints)
		})
	}
}
