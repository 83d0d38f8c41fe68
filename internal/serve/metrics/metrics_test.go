package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/check"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/runner"
	"github.com/taintd/taintd/probes"
)

func scrape(t *testing.T, counters *Counters, snapshot *Snapshot) string {
	t.Helper()
	handler := Handler(Options{
		Checks:   []check.Spec{{Values: map[string]string{"disk_free_bytes": "Free space."}}},
		Counters: counters,
		Snapshot: func() *Snapshot { return snapshot },
	})
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func wantLines(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func TestASnapshotIsShownAsItIs(t *testing.T) {
	due := time.Unix(2000, 0)
	taint := policy.Taint{Group: "disk", Reason: "LowSpace", Effect: policy.NoSchedule}
	s := &Snapshot{
		Wanted:    []policy.Taint{taint},
		Planned:   []policy.Taint{taint},
		Runs:      []runner.Run{{Check: "disk.space", Succeeded: time.Unix(1000, 0), Took: time.Second / 2}, {Check: "disk.smart"}},
		GPUHealth: map[string]bool{"0000:11:00.0": false},
		Enforcing: true,
		LogLost:   7,
	}
	s.Status.Waiting = []nodestate.Wait{{Effect: policy.NoSchedule, Reason: "FleetPaused"}}
	s.Status.Next = []nodestate.Next{{Group: "disk", Action: policy.Evict, At: due}}
	s.Status.Findings = []probes.Finding{{
		Check:   "disk.space",
		Subject: `/a"b`,
		Status:  probes.Critical,
		Values:  map[string]float64{"disk_free_bytes": 12},
		Samples: []probes.Sample{{Name: "disk_errors_total", Labels: map[string]string{"kind": "io"}, Value: 3}},
	}}
	page := scrape(t, NewCounters(nil), s)
	wantLines(t, page,
		`taintd_check_status{check="disk.space",status="critical",subject="/a\"b"} 1`,
		`taintd_check_status{check="disk.space",status="ok",subject="/a\"b"} 0`,
		`# HELP taintd_disk_free_bytes Free space.`,
		`taintd_disk_free_bytes{subject="/a\"b"} 12`,
		`# TYPE taintd_disk_errors_total counter`,
		`taintd_disk_errors_total{kind="io",subject="/a\"b"} 3`,
		`taintd_taint{effect="NoSchedule",group="disk",reason="LowSpace",state="wanted"} 1`,
		`taintd_taint_planned{effect="NoSchedule",group="disk"} 1`,
		`taintd_budget_waiting{effect="NoSchedule"} 1`,
		`taintd_budget_waiting{effect="NoExecute"} 0`,
		`taintd_budget_wait_reason{effect="NoSchedule",reason="FleetPaused"} 1`,
		`taintd_budget_slots 0`,
		`taintd_eviction_due_timestamp_seconds{group="disk"} 2000`,
		`taintd_check_duration_seconds{check="disk.space"} 0.5`,
		`taintd_check_last_success_timestamp_seconds{check="disk.space"} 1000`,
		`taintd_check_last_success_timestamp_seconds{check="disk.smart"} 0`,
		`taintd_gpu_healthy{subject="0000:11:00.0"} 0`,
		`taintd_enforcing 1`,
		`taintd_ready 0`,
		`taintd_kernel_log_lost_records_total 7`,
	)
	for _, absent := range []string{`state="applied"`, "taintd_token_expiry"} {
		if strings.Contains(page, absent) {
			t.Errorf("the page has %s", absent)
		}
	}
}

func TestCountersStartAtZero(t *testing.T) {
	counters := NewCounters([]string{"watch", "taints"})
	counters.AddGroup("ntp")
	counters.RequestFailed("watch")
	counters.ConfigReloaded(false)
	counters.TaintAdded(policy.Taint{Group: "disk", Effect: policy.NoSchedule})
	counters.ActionEnded(repair.Reset, repair.Failed)
	wantLines(t, scrape(t, counters, &Snapshot{}),
		`taintd_repair_actions_total{kind="reset",outcome="failed"} 1`,
		`taintd_repair_actions_total{kind="reboot",outcome="done"} 0`,
		`taintd_api_errors_total{operation="taints"} 0`,
		`taintd_api_errors_total{operation="watch"} 1`,
		`taintd_config_reloads_total{result="failure"} 1`,
		`taintd_config_reloads_total{result="success"} 0`,
		`taintd_taints_added_total{effect="NoSchedule",group="disk"} 1`,
		`taintd_taints_added_total{effect="NoExecute",group="gpu"} 0`,
		`taintd_taints_added_total{effect="PreferNoSchedule",group="ntp"} 0`,
	)
}

func TestOneBadSeriesDoesNotSpoilTheScrape(t *testing.T) {
	s := &Snapshot{Locked: true}
	s.Status.Findings = []probes.Finding{{Check: "disk.space", Subject: "not UTF-8: \xff"}}
	page := scrape(t, NewCounters(nil), s)
	wantLines(t, page, "taintd_executable_locked 1")
	if strings.Contains(page, "not UTF-8") {
		t.Error("the page has the bad series")
	}
}

func TestSeriesAreSortedAndNoneIsRepeated(t *testing.T) {
	s := &Snapshot{}
	for i, subject := range []string{"/b", "/a", "/b"} {
		finding := probes.Finding{Check: "disk.space", Subject: subject, Values: map[string]float64{"disk_free_bytes": float64(i)}}
		s.Status.Findings = append(s.Status.Findings, finding)
	}
	page := scrape(t, NewCounters(nil), s)
	wantLines(t, page, `taintd_disk_free_bytes{subject="/a"} 1`+"\n"+`taintd_disk_free_bytes{subject="/b"} 0`)
	if count := strings.Count(page, "taintd_disk_free_bytes{"); count != 2 {
		t.Errorf("the page has %d series for two subjects", count)
	}
}

func TestAnEffectTakesOneSlotForAllGroups(t *testing.T) {
	s := &Snapshot{Applied: []policy.Taint{
		{Group: "disk", Effect: policy.NoSchedule},
		{Group: "gpu", Effect: policy.NoSchedule},
		{Group: "gpu", Effect: policy.NoExecute},
		{Group: "memory", Effect: policy.PreferNoSchedule},
	}}
	wantLines(t, scrape(t, NewCounters(nil), s), "taintd_budget_slots 2")
}

func TestARepairIsShownWithoutItsPods(t *testing.T) {
	s := &Snapshot{}
	s.Status.Repair = repair.Status{
		Stage: repair.Draining, Since: time.Unix(3000, 0), Reason: repair.DrainBlocked, Message: "shop/web-1 is held",
		Drain:   &repair.Progress{Left: 4, Blocked: 1, Pods: []repair.RemainingPod{{Name: "shop/web-1"}}},
		Strikes: 2, StrikeLimit: 3, HoldsSlot: true,
	}
	page := scrape(t, NewCounters(nil), s)
	wantLines(t, page,
		`taintd_repair_stage{stage="draining"} 1`,
		`taintd_repair_stage{stage="in-service"} 0`,
		`taintd_repair_stage_start_timestamp_seconds 3000`,
		`taintd_repair_reason{reason="DrainBlocked",stage="draining"} 1`,
		`taintd_repair_pods_left 4`,
		`taintd_repair_pods_blocked 1`,
		`taintd_repair_strikes 2`,
		`taintd_repair_strike_limit 3`,
		`taintd_repair_slot 1`,
	)
	if strings.Contains(page, "web-1") {
		t.Error("the page names a pod")
	}
	wantLines(t, scrape(t, NewCounters(nil), &Snapshot{}), `taintd_repair_stage{stage="in-service"} 1`, `taintd_repair_slot 0`)
}
