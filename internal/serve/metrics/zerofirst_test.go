package metrics

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/catalog"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/probes"
)

const xid13 = `taintd_gpu_xids_total{code="13",subject="gpu0"}`

// A target is a handler on a clock that the test moves.
type target struct {
	t        *testing.T
	handler  http.Handler
	counters *Counters
	snapshot Snapshot
	now      time.Time
	// abandoned is the address of a connection that has ended.
	abandoned string
}

func newTarget(t *testing.T) *target {
	s := &target{t: t, counters: NewCounters(nil), now: time.Unix(1000, 0)}
	s.snapshot.Carryover.Known = map[string]bool{}
	for _, spec := range catalog.Checks() {
		s.snapshot.Carryover.Known[spec.Name] = true
	}
	s.handler = newHandler(Options{Counters: s.counters, Snapshot: func() *Snapshot { return &s.snapshot }}, func() time.Time { return s.now })
	return s
}

// These are the addresses of connections.
const (
	fast     = "127.0.0.1:1001"
	sameHost = "127.0.0.1:1002"
	slow     = "127.0.0.2:1001"
)

// get asks a second later as a scraper at an address does, or as any other client if that is empty.
func (s *target) get(address string) string {
	s.now = s.now.Add(time.Second)
	ctx := WithConnection(s.t.Context(), func() bool { return s.abandoned == address })
	request := httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil)
	if address != "" {
		request.RemoteAddr = address
		request.Header.Set(timeoutHeader, "10")
	}
	response := httptest.NewRecorder()
	s.handler.ServeHTTP(response, request)
	return response.Body.String()
}

func (s *target) countXids(count float64) probes.Finding {
	sample := probes.Sample{Name: "gpu_xids_total", Labels: map[string]string{"code": "13"}, Value: count}
	finding := probes.Finding{Check: "gpu.xid", Subject: "gpu0", Samples: []probes.Sample{sample}}
	s.snapshot.Status.Findings = []probes.Finding{finding}
	return finding
}

// The counters come from the page itself and from the catalog, so a new one is tested with no change here.
func TestEveryCounterIsZeroWhenItIsFirstScraped(t *testing.T) {
	s := newTarget(t)
	s.counters.RequestFailed("unheard-of")
	s.counters.ActionEnded(repair.Reset, "unheard-of")
	s.counters.TaintAdded(policy.Taint{Group: "unheard-of", Effect: policy.NoSchedule})
	s.counters.ConfigReloaded(false)
	s.counters.DrillStarted()
	s.snapshot.LogLost = 1
	s.snapshot.EventChecks = []EventCheck{{Check: "oom", Total: 1}}
	for _, spec := range catalog.Checks() {
		asValues := probes.Finding{Check: spec.Name, Subject: spec.Name + " a", Values: map[string]float64{}}
		asSamples := probes.Finding{Check: spec.Name, Subject: spec.Name + " b"}
		for name := range spec.Values {
			asValues.Values[name] = 1
			asSamples.Samples = append(asSamples.Samples, probes.Sample{Name: name, Value: 1})
		}
		s.snapshot.Status.Findings = append(s.snapshot.Status.Findings, asValues, asSamples)
	}

	plain := s.get("")
	first := s.get(fast)
	later := s.get(fast)
	counters := 0
	for _, family := range regexp.MustCompile(`(?m)^# TYPE (taintd_\w+) (\w+)$`).FindAllStringSubmatch(plain, -1) {
		name := family[1]
		if strings.HasSuffix(name, "_total") != (family[2] == "counter") {
			t.Errorf("%s is a %s; the names of counters, and no others, end in _total", name, family[2])
		}
		if family[2] != "counter" {
			continue
		}
		counters++
		risen := regexp.MustCompile(`(?m)^(`+name+`(?:\{.*\})?) 1$`).FindAllStringSubmatch(plain, -1)
		if len(risen) == 0 {
			t.Errorf("this test does not make %s rise; add that above", name)
		}
		for _, series := range risen {
			wantLines(t, first, series[1]+" 0")
			wantLines(t, later, series[1]+" 1")
		}
	}
	if counters < 9 {
		t.Errorf("only %d counters were found", counters)
	}
}

func TestEachOfSeveralScrapersSeesANewCounterRise(t *testing.T) {
	// The slow scraper may share its address with the other, as behind NAT.
	for _, other := range []string{slow, sameHost} {
		s := newTarget(t)
		s.get(fast)
		s.get(other)
		s.countXids(3)
		// A client that is no scraper gets the count at once.
		wantLines(t, s.get(""), xid13+" 3")
		wantLines(t, s.get(fast), xid13+" 0")
		s.now = s.now.Add(4 * time.Minute)
		s.get(fast)
		wantLines(t, s.get(other), xid13+" 0")
		wantLines(t, s.get(fast), xid13+" 3")
		wantLines(t, s.get(other), xid13+" 3")

		// A series that is away for a while, as during a reload, does not start again.
		s.snapshot.Status.Findings = nil
		s.get(fast)
		s.countXids(4)
		wantLines(t, s.get(fast), xid13+" 4")
	}
}

func TestASlowScraperSeesAFaultFromBeforeItsFirstScrapeAndDelaysNoOther(t *testing.T) {
	s := newTarget(t)
	s.countXids(1)
	wantLines(t, s.get(fast), xid13+" 0")
	wantLines(t, s.get(fast), xid13+" 1")
	s.now = s.now.Add(4 * time.Minute)
	wantLines(t, s.get(slow), xid13+" 0")
	s.now = s.now.Add(10 * time.Minute)
	wantLines(t, s.get(slow), xid13+" 1")
}

func TestASeriesThatAScraperHasHadRisesAtOnce(t *testing.T) {
	s := newTarget(t)
	s.get(fast)
	s.counters.TaintAdded(policy.Taint{Group: "disk", Effect: policy.NoSchedule})
	wantLines(t, s.get(fast), `taintd_taints_added_total{effect="NoSchedule",group="disk"} 1`)
}

func TestAScraperThatConnectsAgainDoesNotGetZeroAgain(t *testing.T) {
	s := newTarget(t)
	s.countXids(1)
	s.get(fast)
	wantLines(t, s.get(fast), xid13+" 1")
	wantLines(t, s.get(sameHost), xid13+" 1")
	s.now = s.now.Add(time.Hour)
	wantLines(t, s.get(slow), xid13+" 1")
}

func TestAScrapeThatTimedOutIsMadeUpFor(t *testing.T) {
	s := newTarget(t)
	s.countXids(1)
	s.get(fast)
	s.abandoned = fast
	wantLines(t, s.get(sameHost), xid13+" 0")
	wantLines(t, s.get(sameHost), xid13+" 1")
}

func TestAFloodOfConnectionsIsNotRememberedAndHoldsNoCounterForLong(t *testing.T) {
	v := visits{}
	now := time.Unix(1000, 0)
	for port := range 2 * maxVisits {
		shownUpTo := v.record(&http.Request{RemoteAddr: "127.0.0.1:" + strconv.Itoa(port)}, now)
		if now.Sub(shownUpTo) != longestInterval {
			t.Fatalf("a new connection gets the series from before %s", shownUpTo)
		}
	}
	if len(v) != maxVisits {
		t.Errorf("%d connections are remembered", len(v))
	}
}

func TestACountThatGoesOnFromAnEarlierAgentDoesNotRiseAgain(t *testing.T) {
	s := newTarget(t)
	s.snapshot.Carryover = Carryover{}
	finding := s.countXids(3)
	s.counters.RequestFailed("watch")
	page := s.get(fast)
	if strings.Contains(page, "gpu_xids_total") {
		t.Error("a count is scraped before its past is known")
	}
	wantLines(t, page, `taintd_api_errors_total{operation="watch"} 0`)

	s.countXids(0)
	s.snapshot.Status.Findings[0].Status = probes.Unknown
	if strings.Contains(s.get(fast), "gpu_xids_total") {
		t.Error("a count is scraped as 0 before it has been read")
	}

	s.countXids(3)
	for key := range CountersOf(finding) {
		s.snapshot.Carryover = Carryover{Known: map[string]bool{finding.Check: true}, Series: map[string]float64{key: 0}}
		wantLines(t, s.get(fast), xid13+" 3")
		s.snapshot.Carryover.Series[key] = 2
		wantLines(t, s.get(slow), xid13+" 0")
		wantLines(t, s.get(slow), xid13+" 1")
	}
}
