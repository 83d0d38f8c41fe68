package kernel_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/checktest"
	"github.com/taintd/taintd/internal/testing/hosttest"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

const (
	rcuStall      = "rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:"
	softLockups   = "sys/kernel/softlockup_count"
	rcuStallCount = "sys/kernel/rcu_stall_count"
)

func softLockup(cpu, seconds int) string {
	return fmt.Sprintf("watchdog: BUG: soft lockup - CPU#%d stuck for %ds! [job:4711]", cpu, seconds)
}

// A report is some lines, and how many seconds ago the kernel logged them.
type report struct {
	ago   int
	lines []string
}

func lockup(ago, cpu, seconds int) report {
	return report{ago, []string{softLockup(cpu, seconds)}}
}

func rcu(ago, gracePeriod int) report {
	return report{ago, []string{rcuStall, fmt.Sprintf(`rcu: \x09(detected by 1, t=5252 jiffies, g=%d, q=120 ncpus=4)`, gracePeriod)}}
}

// oldRCU is in the words of Linux 4.18.
func oldRCU(ago int, flavour string, gracePeriod int) report {
	return report{ago, []string{
		"INFO: " + flavour + " self-detected stall on CPU",
		fmt.Sprintf(`\x09 (t=60000 jiffies g=%d c=%d q=7)`, gracePeriod, gracePeriod-1),
	}}
}

func TestStalls(t *testing.T) {
	const (
		healthy = "ok Healthy"
		many    = "warning CPUStalls"
		long    = "warning LongStall"
	)
	tests := []struct {
		name    string
		reports []report
		stalls  float64
		want    string
	}{
		{"none", nil, 0, healthy},
		{"two", []report{lockup(300, 1, 26), lockup(100, 1, 26)}, 2, healthy},
		{"three", []report{lockup(500, 1, 26), lockup(300, 2, 22), lockup(100, 1, 26)}, 3, many},
		{"one has left the window", []report{lockup(610, 1, 26), lockup(300, 2, 22), lockup(100, 1, 26)}, 3, healthy},
		{"one, reported again", []report{lockup(100, 1, 26), lockup(72, 1, 52), lockup(44, 1, 78)}, 1, healthy},
		{"one, timed anew by an older kernel", []report{lockup(100, 1, 22), lockup(72, 1, 22), lockup(44, 1, 23)}, 1, healthy},
		{"one, timed anew with a watchdog_thresh of 30", []report{lockup(100, 1, 67), lockup(16, 1, 67)}, 1, healthy},
		{"one, timed anew with a watchdog_thresh of 60", []report{lockup(400, 1, 134), lockup(232, 1, 134), lockup(64, 1, 134)}, 1, long},
		{"one, on several CPUs", []report{lockup(100, 1, 22), lockup(100, 2, 22), lockup(99, 3, 22), lockup(96, 4, 23)}, 1, healthy},
		{"one, by RCU and the watchdog", []report{rcu(100, 9), lockup(95, 1, 26), lockup(67, 1, 52), rcu(37, 9)}, 1, healthy},
		{"one grace period", []report{rcu(100, -1183), rcu(37, -1183)}, 1, healthy},
		{"three grace periods", []report{rcu(200, 9), rcu(137, 13), rcu(74, 17)}, 3, many},
		{"two flavours", []report{oldRCU(100, "rcu_sched", 9), oldRCU(99, "rcu_bh", 2), oldRCU(37, "rcu_sched", 9), oldRCU(36, "rcu_bh", 2)}, 1, healthy},
		{"three of both kinds", []report{oldRCU(500, "rcu_sched", 9), lockup(300, 1, 22), oldRCU(100, "rcu_sched", 50)}, 3, many},
		{"RCU's first lines alone", []report{{300, []string{rcuStall}}, {200, []string{rcuStall}}, {100, []string{rcuStall}}}, 3, many},
		{"a rehearsal", []report{lockup(3, 1, 26), lockup(2, 1, 26), lockup(1, 1, 26)}, 3, many},
		{"a paused virtual machine", []report{lockup(9, 0, 900), lockup(9, 1, 900), lockup(9, 2, 900)}, 1, healthy},
		{"a CPU that stays stuck", []report{lockup(200, 1, 26), lockup(140, 1, 82), lockup(80, 1, 138)}, 1, long},
		{"a grace period that never ends", []report{rcu(2000, 9), rcu(1100, 9), rcu(200, 9)}, 1, long},
		{"a long stall that has ended", []report{rcu(900, 9), rcu(720, 9)}, 1, healthy},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			host := hosttest.New(t)
			logReports(host, test.reports)
			finding := checktest.NewBench(t, "kernel.stalls", host, "").Probe()
			checktest.Want(t, finding, test.want)
			if got, found := finding.Values["kernel_stalls_total"]; !found || got != test.stalls {
				t.Errorf("it counts %v stalls, want %v", got, test.stalls)
			}
		})
	}
}

func TestTheThresholdsOfStalls(t *testing.T) {
	host := hosttest.New(t)
	host.LogAgo(5*time.Minute, softLockup(1, 26))
	host.LogAgo(time.Minute, softLockup(1, 266))
	for keys, want := range map[string]string{
		"{warning: 0}":              "ok Healthy",
		"{window: 30s}":             "ok Healthy",
		"{warning: 1, critical: 1}": "critical CPUStalls",
	} {
		findings := checktest.Run(t, host, "checks: {kernel.stalls: "+keys+"}")
		checktest.Want(t, findings.Get(t, "kernel.stalls", "host"), want)
	}
}

func TestAnOldCountOfStallsIsNoFault(t *testing.T) {
	host := hostWith(t, files{taintFlags: "16384\n", softLockups: "40\n", rcuStallCount: "9\n"})
	findings := checktest.Run(t, host, "checks: {kernel.stalls: {warning: 1}}")
	checktest.Want(t, findings.Get(t, "kernel.stalls", "host"), "ok Healthy", "no longer says when")
}

func TestCountersThatRiseStandInForLostLines(t *testing.T) {
	host := hostWith(t, files{softLockups: "40\n", rcuStallCount: "9\n"})
	bench := checktest.NewBench(t, "kernel.stalls", host, "")
	rise := func(counter, value, want string) {
		t.Helper()
		bench.Now += 2 * time.Minute
		host.Write(counter, value)
		bench.Probe()
		bench.Now += 10 * time.Second
		checktest.Want(t, bench.Probe(), want)
	}
	checktest.Want(t, bench.Probe(), "ok Healthy")
	rise(softLockups, "44\n", "ok Healthy")
	rise(rcuStallCount, "10\n", "ok Healthy")
	rise(softLockups, "45\n", "warning CPUStalls")
	bench.Now += 10 * time.Minute
	checktest.Want(t, bench.Probe(), "ok Healthy")
}

func TestHungTasksAreOnlyCounted(t *testing.T) {
	host := hosttest.New(t)
	host.Log(
		"INFO: task tar:4711 blocked for more than 120 seconds.",
		"INFO: task kworker/u8:2:77 blocked for more than 241 seconds.",
		"INFO: task a b:9 blocked in I/O wait for more than 120 seconds.")
	for counter, want := range map[string]float64{"0\n": 3, "25\n": 25} {
		host.Write("proc/sys/kernel/hung_task_detect_count", counter)
		finding := checktest.NewBench(t, "kernel.stalls", host, "checks: {kernel.stalls: {warning: 1}}").Probe()
		checktest.Want(t, finding, "ok Healthy")
		if got := finding.Values["kernel_hung_tasks_total"]; got != want {
			t.Errorf("it counts %v hung tasks, want %v", got, want)
		}
	}
}

func TestStallsOutlastARestartAndTheirLines(t *testing.T) {
	two := []report{lockup(500, 1, 26), lockup(300, 2, 22)}
	dropFirstLine := func(host *hosttest.Host) {
		log, err := os.ReadFile(host.Path("dev/kmsg"))
		if err != nil {
			t.Fatal(err)
		}
		_, rest, _ := strings.Cut(string(log), softLockup(1, 26)+"\n")
		host.Write("dev/kmsg", rest)
	}
	tests := []struct {
		name          string
		before, after []report
		between       func(*hosttest.Host)
		want          string
	}{
		{"a third", two, []report{lockup(100, 1, 26)}, rollLogOver, "warning CPUStalls"},
		{"no third", two, nil, rollLogOver, "ok Healthy"},
		{"the lines are still there", two, nil, func(*hosttest.Host) {}, "ok Healthy"},
		{"the second is reported again", two, []report{lockup(272, 2, 50)}, rollLogOver, "ok Healthy"},
		{"only the first line has gone", []report{lockup(500, 1, 26), lockup(472, 1, 52), lockup(300, 2, 22)}, nil, dropFirstLine, "ok Healthy"},
		{"after a reboot", two, []report{lockup(100, 1, 26)}, (*hosttest.Host).Reboot, "ok Healthy"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			host := hosttest.New(t)
			logReports(host, test.before)
			memo := checktest.NewBench(t, "kernel.stalls", host, "").Probe().Memo
			test.between(host)
			logReports(host, test.after)

			bench := checktest.NewBench(t, "kernel.stalls", host, "")
			for range 2 {
				bench.Memo = memo
				finding := bench.Probe()
				checktest.Want(t, finding, test.want)
				if test.after == nil && finding.Memo != memo {
					t.Errorf("the restart changes the memo from %q to %q", memo, finding.Memo)
				}
				memo = finding.Memo
			}
			bench.Now += 10 * time.Minute
			if memo := bench.Probe().Memo; memo != "" {
				t.Errorf("after the window the memo is %q", memo)
			}
		})
	}
}

func TestAStallIsCountedOnceIfOnlyItsLaterLinesAreRead(t *testing.T) {
	host := hostWith(t, files{softLockups: "0\n"})
	bench := checktest.NewBench(t, "kernel.stalls", host, "")
	present := bench.Now
	// The lines of the first three reports are lost.
	for reports, ago := range []int{200, 150, 100, 50} {
		bench.Now = present - time.Duration(ago)*time.Second
		host.Write(softLockups, fmt.Sprintln(reports))
		bench.Probe()
	}
	bench.Now = present
	host.Write(softLockups, "4\n")
	host.Log(softLockup(1, 176))
	var finding probes.Finding
	rig.Await(t, "the line", "true", func() string {
		finding = bench.Probe()
		return fmt.Sprint(strings.Contains(finding.Evidence[0].Message, "stuck for"))
	})
	if total, events := finding.Values["kernel_stalls_total"], finding.Evidence[0].Events; total != 1 || len(events) != 1 {
		t.Errorf("it counts %v stalls, and has the events %v", total, events)
	}
}

func logReports(host *hosttest.Host, reports []report) {
	for _, r := range reports {
		host.LogAgo(time.Duration(r.ago)*time.Second, r.lines...)
	}
}

func rollLogOver(host *hosttest.Host) {
	host.Write("dev/kmsg", "")
	host.Log("eth0: renamed from veth1")
}
