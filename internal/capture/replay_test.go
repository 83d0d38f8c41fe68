package capture_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/capture"
	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/checkrun"
	"github.com/taintd/taintd/internal/host/boot"
	"github.com/taintd/taintd/internal/host/sysfs"
	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/probes"
)

// standInSmartctl puts a script on the PATH, and returns the file that it makes when it runs.
func standInSmartctl(t *testing.T, script string) (marker string) {
	t.Helper()
	dir := t.TempDir()
	marker = filepath.Join(dir, "ran")
	must(t, os.WriteFile(filepath.Join(dir, "smartctl"), []byte("#!/bin/sh\n: >"+marker+"\n"+script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return marker
}

// sickServer has a fault in each kind of input.
func sickServer(t *testing.T) *hosttest.Host {
	h := hosttest.New(t).Server()
	h.Memory(100*gi, 4*gi)
	h.Write("dev/sda", "")
	h.Write("sys/block/sda/device/vpd_pg80", "\x00\x80\x00\x08WD-12345")
	h.Write("sys/block/sda/device/model", "Stand-in HDD\n")
	h.Write("sys/block/sda/device/rev", "FW07\n")
	h.Write("sys/class/dmi/id/product_serial", "CHASSIS-9\n")
	h.Write("proc/sys/kernel/osrelease", "6.12.1\n")
	h.Write("proc/cpuinfo", "processor\t: 0\nmodel name\t: Stand-in CPU\n\n")
	h.Write("etc/os-release", "ID=x\nPRETTY_NAME=\"Stand-in Linux\"\n")
	h.Mount("/var/lib/kubelet", "259:2", "ext4", "/dev/nvme1n1p2", "rw", "rw,emergency_ro")
	h.Log("NVRM: Xid (PCI:0000:10:00): 79, pid=1, name=a, GPU has fallen off the bus.")
	h.GPUs(2)
	h.Driver()
	h.Answer(hosttest.NVML{Count: 2, GPUs: map[int]hosttest.GPU{1: {RemapFailed: true}}})
	return h
}

func wantSickServer(t *testing.T, findings checktest.Findings) {
	t.Helper()
	checktest.Want(t, findings.Get(t, "memory.available", "host"), "warning LowMemory")
	checktest.Want(t, findings.Get(t, "disk.writable", "/var/lib/kubelet"), "fatal ReadOnly")
	checktest.Want(t, findings.Get(t, "disk.smart", "sda"), "critical DiskFailing")
	checktest.Want(t, findings.Get(t, "gpu.xid", hosttest.GPUAddress(0)), "critical XidNeedsReboot")
	checktest.Want(t, findings.Get(t, "gpu.memory", hosttest.GPUAddress(1)), "critical RemapFailed")
}

func TestAReplayNeedsNothingOfTheHost(t *testing.T) {
	marker := standInSmartctl(t, `echo '{"smart_status":{"passed":false}}'`)
	h := sickServer(t)
	archive, live := record(t, h, "")
	wantSickServer(t, live)

	must(t, os.RemoveAll(h.Root))
	must(t, os.Remove(marker))
	replayed := replay(t, archive, "")
	wantSickServer(t, findingsOf(replayed))
	if findingsOf(replayed).Trouble() != live.Trouble() || len(replayed.Missing) > 0 {
		t.Errorf("the host had %s\nthe replay has %s\nand lacks %q", live.Trouble(), findingsOf(replayed).Trouble(), replayed.Missing)
	}
	if sysfs.Exists(marker) {
		t.Error("the replay ran smartctl")
	}

	report := unpack(t, archive)["report.txt"]
	for _, fact := range []string{
		"node-1", "Stand-in Linux", "Linux 6.12.1", "up 24h", "serial CHASSIS-9", "Stand-in CPU", "100Gi", "driver 580",
		"serial 1650000000001", "VBIOS 96.00.74.00.01", "sda, Stand-in HDD, serial WD-12345, firmware FW07", "RemapFailed", "Overall: fatal",
	} {
		if !strings.Contains(report, fact) {
			t.Errorf("the report lacks %q:\n%s", fact, report)
		}
	}
}

// The fixture is a capture of sickServer. Later versions must keep replaying it.
func TestACaptureOfVersion1Replays(t *testing.T) {
	replayed := replay(t, readFixture(t), "")
	wantSickServer(t, findingsOf(replayed))
	checktest.Want(t, findingsOf(replayed).Get(t, "disk.space", "/var/lib/etcd"), "ok Healthy")
}

func TestAnotherConfigurationGivesAnotherVerdict(t *testing.T) {
	h := hosttest.New(t).Server()
	h.Memory(100*gi, 30*gi)
	h.Log("widget: jammed")
	archive, _ := record(t, h, "checks: {memory.oom: {enabled: false}, disk.space: {warning: 0%, critical: 0%}}")
	own := findingsOf(replay(t, archive, ""))
	checktest.Want(t, own.Get(t, "memory.available", "host"), "ok Healthy")
	checktest.Want(t, own.Get(t, "disk.space", "/var/lib/kubelet"), "ok Healthy")

	replayed := replay(t, archive, `
checks: {memory.available: {warning: 50%, critical: 40%}, disk.space: {warning: 100%, critical: 0%}}
disk: {paths: [/data]}
custom: [{name: widget, kernelLog: "widget: jammed"}, {name: program, exec: [/bin/true]}]`)
	other := findingsOf(replayed)
	checktest.Want(t, other.Get(t, "memory.available", "host"), "critical LowMemory", "30Gi")
	checktest.Want(t, other.Get(t, "disk.space", "/var/lib/kubelet"), "warning LowSpace")
	checktest.Want(t, other.Get(t, "widget", "widget: jammed"), "critical KernelMessage")

	// What was not captured does not pass for healthy.
	checktest.Want(t, other.Get(t, "memory.oom", "host"), "skipped NotCaptured")
	checktest.Want(t, other.Get(t, "disk.space", "/data"), "unknown MountUnknown", "no answer")
	checktest.Want(t, other.Get(t, "program", "/bin/true"), "unknown Unreadable", "no answer")
	if want := []string{"custom-exec /program", "statfs /data"}; !slices.Equal(replayed.Missing, want) {
		t.Errorf("the replay lacks %q, want %q", replayed.Missing, want)
	}
}

func TestDiscoveryThatWasOffIsMissed(t *testing.T) {
	archive, _ := record(t, hosttest.New(t).Server(), "disk: {discover: false, paths: [/var/log]}")
	if missing := replay(t, archive, "disk: {paths: [/var/log]}").Missing; !slices.Equal(missing, []string{"discover /"}) {
		t.Errorf("the replay lacks %q", missing)
	}
}

func TestLinesKeepTheAgeThatTheyHadOnTheHost(t *testing.T) {
	h := hosttest.New(t)
	h.LogAgo(11*time.Minute, "old: jammed")
	h.LogAgo(9*time.Minute, "new: jammed")
	archive, _ := record(t, h, `custom: [{name: old, kernelLog: "old:", window: 10m}, {name: new, kernelLog: "new:", window: 10m}]`)

	// This is the same capture from a host whose boot clock is a year ahead of this machine's.
	files := unpack(t, archive)
	for _, key := range []string{"nowNanoseconds", "kernelLogOffsetNanoseconds"} {
		before, rest, _ := strings.Cut(files["capture.json"], key+`": `)
		number, after, _ := strings.Cut(rest, ",")
		value, err := time.ParseDuration(number + "ns")
		must(t, err)
		files["capture.json"] = fmt.Sprintf(`%s%s": %d,%s`, before, key, value+365*24*time.Hour, after)
	}
	for _, archive := range [][]byte{archive, pack(t, files)} {
		findings := findingsOf(replay(t, archive, ""))
		checktest.Want(t, findings.Get(t, "old", "old:"), "ok Healthy")
		checktest.Want(t, findings.Get(t, "new", "new:"), "critical KernelMessage")
	}
}

func TestPagesHaveTheSizeThatTheyHadOnTheHost(t *testing.T) {
	h := hosttest.New(t)
	h.Memory(64*gi, 40*gi, "HardwareCorrupted: 64 kB")
	h.Write("sys/devices/system/node/node0/cpulist", "0-3\n")
	h.Write("sys/devices/system/node/node0/memory_failure/total", "1\n")
	archive, _ := record(t, h, "")
	archive = edited(t, archive, "capture.json", fmt.Sprintf(`"value": %d`, os.Getpagesize()), `"value": 262144`)
	checktest.Want(t, findingsOf(replay(t, archive, "")).Get(t, "memory.ecc", "host"), "critical UncorrectedError", "256Ki")
}

func TestAHungNVMLIsCapturedAndReplayed(t *testing.T) {
	for name, nvml := range map[string]hosttest.NVML{
		"at its start": {Init: hosttest.Hang},
		"on one GPU":   {Count: 2, GPUs: map[int]hosttest.GPU{1: {Readings: hosttest.Hang}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hosttest.New(t)
			h.GPUs(2)
			h.Driver()
			h.Answer(nvml)
			archive, live := record(t, h, "checks: {gpu.driver: {timeout: 5s}}")
			replayed := findingsOf(replay(t, archive, ""))
			checktest.Want(t, replayed.Get(t, "gpu.driver", "host"), "critical DriverHung", live.Get(t, "gpu.driver", "host").Message)
			if replayed.Trouble() != live.Trouble() || len(h.Polls()) != 1 {
				t.Errorf("after %d polls the host had %s\nand the replay has %s", len(h.Polls()), live.Trouble(), replayed.Trouble())
			}
		})
	}
}

func TestAHungSmartctlIsCapturedAndReplayed(t *testing.T) {
	marker := standInSmartctl(t, "exec sleep 600")
	h := hosttest.New(t).Server()
	h.Write("dev/sda", "")
	host := checkrun.HostAt(h.Root, "test")
	// The clock jumps once smartctl has started, so that the test need not wait for it.
	host.Now = func() time.Duration {
		if _, err := os.Stat(marker); err == nil {
			return boot.Now() + time.Minute
		}
		return boot.Now()
	}
	archive, live := recordHost(t, host, "")
	checktest.Want(t, live.Get(t, "disk.smart", "sda"), "unknown NoAnswer")
	checktest.Want(t, findingsOf(replay(t, archive, "")).Get(t, "disk.smart", "sda"), "unknown NoAnswer", "smartctl has not answered")
}

func TestCustomChecksReplayTheirOutcomeAndRunNothing(t *testing.T) {
	dir := t.TempDir()
	marker := filepath.Join(dir, "ran")
	flag := filepath.Join(dir, "flag")
	must(t, os.WriteFile(flag, nil, 0o600))
	yaml := fmt.Sprintf(`
disk: {discover: false}
custom:
  - {name: fails, exec: [/bin/sh, -c, ": >%s; exit 1"]}
  - {name: passes, exec: [/bin/sh, -c, "exit 0"]}
  - {name: absent, exec: [/no/such/program]}
  - {name: slow, exec: [/bin/sleep, "600"], timeout: 1s}
  - {name: flag, file: %s}`, marker, flag)
	archive, live := recordHost(t, checkrun.HostAt("/", "test"), yaml)
	must(t, os.Remove(marker))
	must(t, os.Remove(flag))

	for _, findings := range []checktest.Findings{live, findingsOf(replay(t, archive, "")), findingsOf(replay(t, archive, yaml))} {
		checktest.Want(t, findings.Get(t, "fails", "/bin/sh"), "critical CheckFailed", "exit code 1")
		checktest.Want(t, findings.Get(t, "passes", "/bin/sh"), "ok Healthy")
		checktest.Want(t, findings.Get(t, "absent", "/no/such/program"), "unknown CannotRun", "install it")
		checktest.Want(t, findings.Get(t, "slow", "/bin/sleep"), "unknown TimedOut")
		checktest.Want(t, findings.Get(t, "flag", flag), "critical FileExists")
	}

	forged := unpack(t, archive)
	forged["config.yaml"] = fmt.Sprintf(`custom: [{name: fails, exec: [/bin/sh, -c, ": >%[1]s"]}, {name: new, exec: [/bin/sh, -c, ": >%[1]s"]}]`, marker)
	replay(t, pack(t, forged), "")
	if sysfs.Exists(marker) {
		t.Error("a replay ran a program")
	}
}

func TestAForgedNameDoesNotLeadOutOfTheCapture(t *testing.T) {
	outside := t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "vendor"), []byte("of this machine"), 0o600))
	h := hosttest.New(t)
	h.Write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x8086\n")
	archive, _ := record(t, h, "")
	archive = edited(t, archive, "capture.json", `"0000:01:00.0"`, `"../../../../../../../../..`+outside+`"`)

	t.Cleanup(capture.Isolate())
	checktest.Want(t, findingsOf(replay(t, archive, "")).Get(t, "gpu.presence", "host"), "unknown Unreadable", "outside the capture")
}

func TestAFileCanBeRemovedFromACapture(t *testing.T) {
	archive, _ := record(t, hosttest.New(t), "")
	files := unpack(t, archive)
	delete(files, "proc/pressure/memory")
	replayed := replay(t, pack(t, files), "")
	checktest.Want(t, findingsOf(replayed).Get(t, "memory.pressure", "host"), "unknown Unreadable", "/proc/pressure/memory")
	checktest.Want(t, findingsOf(replayed).Get(t, "memory.available", "host"), "ok Healthy")
}

func TestTakeWarnsOfACheckThatReadsPastTheCapture(t *testing.T) {
	h := hosttest.New(t)
	options := optionsOf(t, "")
	captured, err := capture.Take(t.Context(), options, checkrun.HostAt(h.Root, "test"))
	if err != nil || captured.Facts.Warning != "" {
		t.Fatalf("with the checks as they are: %v, %+v", err, captured)
	}

	builtIn := options.NewChecks
	options.NewChecks = func() []check.Spec {
		checks := builtIn()
		i := slices.IndexFunc(checks, func(spec check.Spec) bool { return spec.Name == "memory.total" })
		checks[i].New = func(env check.Env) probes.Probe {
			return check.OfHost(func() probes.Finding {
				if _, err := os.ReadFile(filepath.Join(env.Root, "proc/meminfo")); err != nil {
					return check.Unreadable(err)
				}
				return check.Healthy("read directly")
			})
		}
		return checks
	}
	captured, err = capture.Take(t.Context(), options, checkrun.HostAt(h.Root, "test"))
	must(t, err)
	if !strings.HasSuffix(captured.Facts.Warning, "from the report in memory.total") {
		t.Errorf("the warning is %q, and should name the check", captured.Facts.Warning)
	}
	checktest.Want(t, checktest.Findings(captured.Report.Findings).Get(t, "memory.total", "host"), "ok Healthy")
}
