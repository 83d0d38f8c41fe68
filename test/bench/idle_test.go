//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

const scrapeEvery = 15 * time.Second

// turnTimeout bounds the wait for other rows, each of which measures for minutes.
const turnTimeout = 45 * time.Minute

var (
	// idling counts the rows that measure the CPU time of idle processes.
	idling sync.WaitGroup
	busy   sync.Mutex
)

func beIdle(t *testing.T) {
	begin(t)
	idling.Add(1)
	t.Cleanup(idling.Done)
	t.Parallel()
}

// awaitTurn keeps the rows that load the machine apart from the idle ones, and from each other.
func awaitTurn(t *testing.T) {
	rig.Must(t, bounded.Call(turnTimeout, idling.Wait))
	rig.Must(t, bounded.Call(turnTimeout, busy.Lock))
	t.Cleanup(busy.Unlock)
}

// A subject is a program on a host of its own, and what it has used.
type subject struct {
	*host
	series
	address string
	agent   *rig.Agent
}

func newSubject(t *testing.T, plane *rig.Rig, node string, l layout) *subject {
	t.Helper()
	register(t, plane, node)
	s := &subject{host: newHost(t, l)}
	s.agent = s.startAgent(plane, node, everythingOn)
	s.address = s.agent.Address
	return s
}

// scrape does as Prometheus does: it keeps the connection, and accepts gzip.
func (s *subject) scrape() {
	s.t.Helper()
	response, err := rig.HTTPClient.Get("http://" + s.address + "/metrics")
	rig.Must(s.t, err)
	defer response.Body.Close()
	if n, err := io.Copy(io.Discard, response.Body); err != nil || n == 0 || response.StatusCode != http.StatusOK {
		s.t.Fatalf("a scrape got %s and %d bytes: %v", response.Status, n, err)
	}
}

// idle scrapes the subjects through the warm-up, and then for a time in which it records their usage.
func idle(t *testing.T, lasts time.Duration, subjects ...*subject) {
	t.Helper()
	tick := time.Tick(scrapeEvery)
	for round := -int(warmUp() / scrapeEvery); round <= int(lasts/scrapeEvery); round++ {
		for _, s := range subjects {
			s.scrape()
			if round >= 0 {
				s.series = append(s.series, s.usage(t))
			}
		}
		if round < int(lasts/scrapeEvery) {
			<-tick // The rounds make up the measured span.
		}
	}
}

// idleFor outlasts two of the collections that Go's runtime forces.
func idleFor() time.Duration { return scaled(5*time.Minute, 30*time.Second) }

var exporterAddress = regexp.MustCompile(`Listening on.*address=(127\.0\.0\.1:\d+)`)

// newExporter leaves out the one collector that would ask the machine's systemd, which only lightens the baseline.
func newExporter(t *testing.T) *subject {
	t.Helper()
	program, err := exec.LookPath("prometheus-node-exporter")
	if err != nil {
		t.Fatalf("%v; install Debian's package of that name", err)
	}
	s := &subject{host: newHost(t, layout{})}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	rig.Must(t, err)
	defer log.Close()
	args := append(s.wrapper(), program, "--web.listen-address=127.0.0.1:0", "--path.rootfs="+s.Root, "--no-collector.systemd")
	cmd := loopback.Command(t.Context(), args[0], args[1:]...)
	cmd.Stderr = log
	rig.Must(t, cmd.Start())
	t.Cleanup(func() { _ = bounded.Wait(cmd) }) // it is killed
	rig.Await(t, "node_exporter listens", true, func() bool {
		logged, _ := os.ReadFile(log.Name())
		if match := exporterAddress.FindSubmatch(logged); match != nil {
			s.address = string(match[1])
		}
		return s.address != ""
	})
	return s
}

func mebibytes(n float64) string  { return fmt.Sprintf("%.1f MiB", n) }
func millicores(n float64) string { return fmt.Sprintf("%.2f millicores", n) }

func TestIdle(t *testing.T) {
	beIdle(t)
	plane := newPlane(t, true)
	exporter, plain, gpus := newExporter(t), newSubject(t, plane, "plain", layout{}), newSubject(t, plane, "gpus", layout{GPUs: true})
	idle(t, idleFor(), exporter, plain, gpus)
	wantHealthy(t, plain.agent)
	wantHealthy(t, gpus.agent)

	report(t, row{"idle memory, executable locked, children included", "node_exporter: " + mebibytes(exporter.peakResident()),
		mebibytes(plain.peakTree()), "at most 32 MiB", plain.peakTree() <= 32})
	report(t, row{Measure: "the same without its children", Result: mebibytes(plain.peakResident())})
	report(t, row{"idle CPU, children included", "node_exporter: " + millicores(exporter.millicores()),
		millicores(plain.millicores()), "at most 1.5 millicores", plain.millicores() <= 1.5})
	more := gpus.millicores() - plain.millicores()
	report(t, row{"the same with 8 stand-in GPUs", "no GPUs: " + millicores(plain.millicores()),
		fmt.Sprintf("%s: %.2f more", millicores(gpus.millicores()), more), "at most 3 more", more <= 3})
	report(t, row{Measure: "idle memory with them, and children", Baseline: "no GPUs: " + mebibytes(plain.peakTree()), Result: mebibytes(gpus.peakTree())})

	from := plain.series[0].at
	var watches, reads, writes int
	for _, r := range audited(t, plane)["plain"] {
		switch {
		case r.Verb == "watch" && r.Stage == "ResponseStarted":
			watches++
		case r.Verb == "watch":
			watches--
		case r.Received.Before(from):
		case r.Verb == "get" || r.Verb == "list":
			reads++
		default:
			writes++
		}
	}
	report(t, row{"idle API load", "", fmt.Sprintf("%d watch, %d reads, %d writes", watches, reads, writes), "one watch, no writes", watches == 1 && writes == 0})
}

func TestMounts(t *testing.T) {
	beIdle(t)
	plane := newPlane(t, false)
	sizes := []int{usualMounts, 500, 5000}
	var still, churning []*subject
	for _, n := range sizes {
		still = append(still, newSubject(t, plane, fmt.Sprint("still-", n), layout{Mounts: n}))
		churning = append(churning, newSubject(t, plane, fmt.Sprint("churning-", n), layout{Mounts: n, Churn: true}))
	}
	idle(t, idleFor(), append(churning, still...)...)

	compare := func(measure string, subjects []*subject, allowed func(mounts int) float64) {
		cost := func(s *subject) string { return millicores(s.millicores()) + ", " + mebibytes(s.peakResident()) }
		for _, s := range subjects {
			wantHealthy(t, s.agent)
		}
		for _, s := range subjects[1:] {
			times := s.millicores() / subjects[0].millicores()
			report(t, row{fmt.Sprintf("%d mounts, %s", s.Mounts, measure), fmt.Sprintf("%d: %s", usualMounts, cost(subjects[0])),
				fmt.Sprintf("%s: %.1f times", cost(s), times), fmt.Sprintf("at most %g times the CPU", allowed(s.Mounts)), times <= allowed(s.Mounts)})
		}
	}
	compare("idle", still, func(int) float64 { return 1.5 })
	compare("with churn", churning, func(mounts int) float64 { return float64(mounts) / usualMounts })
}
