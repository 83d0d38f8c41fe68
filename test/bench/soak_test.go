//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/history"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/nodestate"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/rig"
)

const (
	soakedNode = "soaked"
	// soakConfig lets a strike lapse so soon that the Node is never quarantined.
	soakConfig = defaultBudget + everyGroup + clearAtOnce + "repair: {" + noRepairWaits + ", " + repairSteps + ", quarantine: {strikes: 20, window: 10s}}"
	// soakPatience bounds each wait. It allows for the agent's back-off after an outage, on a busy machine.
	soakPatience = 5 * time.Minute
	// roundsPerOutage makes it an outage about every two minutes.
	roundsPerOutage = 5
	// roundTime is about as short as the agent's pacing of its writes allows.
	roundTime = 25 * time.Second
)

// A soak is one agent that goes through round after round of faults and repairs.
type soak struct {
	*subject
	plane           *rig.Rig
	rounds, outages int
}

// A footprint is what the agent uses and has stored at the end of a round.
type footprint struct {
	usage
	// These three are in bytes.
	state, history, wholeNode int
	leases                    int
}

// A soakMeasure is one figure of a footprint.
type soakMeasure struct {
	name, format string
	of           func(footprint) float64
	// hasCounters is true for a text with serial numbers and times, which gain a digit now and then.
	hasCounters bool
}

var soakMeasures = []soakMeasure{
	{"memory", "%.1f MiB", func(f footprint) float64 { return f.tree }, false},
	{"threads", "%.0f", func(f footprint) float64 { return float64(f.threads) }, false},
	{"descriptors", "%.0f", func(f footprint) float64 { return float64(f.descriptors) }, false},
	{"stored state", "%.0f bytes", func(f footprint) float64 { return float64(f.state) }, true},
	{"stored history", "%.0f bytes", func(f footprint) float64 { return float64(f.history) }, true},
	{"the whole Node", "%.0f bytes", func(f footprint) float64 { return float64(f.wholeNode) }, true},
	{"Leases", "%.0f", func(f footprint) float64 { return float64(f.leases) }, false},
}

func (m soakMeasure) quantile(window []footprint, percent int) float64 {
	return quantile(column(window, m.of), percent)
}

func TestSoak(t *testing.T) {
	begin(t)
	t.Parallel()
	s := newSoak(t)
	began := time.Now()
	window := scaled(10*time.Minute, roundTime)

	warming := s.runFor(window)
	for !s.storesAreFull() {
		if s.rounds > 3*repair.MaxStrikes {
			t.Fatalf("the history and the strikes are not full after %d rounds", s.rounds)
		}
		warming = append(warming, s.round())
	}
	first := s.runFor(window)
	middle := s.runFor(3 * window)
	last := s.runFor(window)

	for _, m := range soakMeasures {
		// What the figure reaches within the first window is its noise.
		allowed := m.quantile(first, 90)
		if m.hasCounters {
			// Anything that is kept of every round adds at least a byte for each, which is more than this.
			allowed += float64(len(middle) / 2)
		}
		show := func(value float64) string { return fmt.Sprintf(m.format, value) }
		result := m.quantile(last, 50)
		report(t, row{"flaps, repairs and API restarts: " + m.name, "after warm-up: " + show(m.quantile(first, 50)),
			"at the end: " + show(result), "at most " + show(allowed), result <= allowed})

		all := slices.Concat(warming, first, middle, last)
		var course []string
		for part := range slices.Chunk(all, (len(all)+5)/6) {
			course = append(course, show(m.quantile(part, 50)))
		}
		note(t, "Soak, %s by sixths: %s.", m.name, strings.Join(course, ", "))
	}
	note(t, "Soak: %d rounds, each with a repair, and %d restarts of the API server in %s.", s.rounds, s.outages, time.Since(began).Round(time.Second))
}

func newSoak(t *testing.T) *soak {
	plane := newPlane(t, false)
	allowPods(t, plane)
	register(t, plane, soakedNode)
	s := &soak{plane: plane, subject: &subject{host: newHost(t, layout{GPUs: true, Pipe: true})}}
	s.agent = s.startAgent(plane, soakedNode, soakConfig)
	s.address = s.agent.Address
	ownByDaemonSet(t, plane, soakedNode)
	return s
}

// runFor runs rounds until a time has passed.
func (s *soak) runFor(lasts time.Duration) (window []footprint) {
	for began := time.Now(); time.Since(began) < lasts; {
		window = append(window, s.round())
	}
	return window
}

// round has the disk fill and recover, and a GPU fail and be repaired.
func (s *soak) round() footprint {
	next := time.Now().Add(roundTime)
	s.rounds++
	addPods(s.t, s.plane, soakedNode)
	free := fill(s.t, s.path("/var"))
	s.await("the full disk has its taint", func() bool { return s.isClosedBy(diskTaint) })

	s.failGPU()
	s.await("the GPU is reset", func() bool { return s.done(repair.Reset) >= s.rounds })
	free()
	s.await("the Node is back in service", func() bool {
		return s.agent.Status().Repair.Stage == repair.InService && !s.isClosedBy(diskTaint) && !s.isClosedBy(gpuTaint)
	})
	wantDrained(s.t, s.plane, soakedNode)
	if s.done(repair.Reset) != s.rounds || s.done(repair.Verify) < s.rounds {
		s.t.Fatalf("%d rounds have had %d resets and %d verifications", s.rounds, s.done(repair.Reset), s.done(repair.Verify))
	}

	s.scrape()
	// This sets the pace of the rounds, and lets the agent come to rest.
	time.Sleep(max(time.Until(next), 3*time.Second))
	return s.footprint()
}

// failGPU logs the fault. Now and then the API server is killed too: by turns just before the fault, and in its repair.
func (s *soak) failGPU() {
	if s.rounds%roundsPerOutage != 0 {
		rig.Must(s.t, s.log(harmlessXid, fatalXid))
		return
	}
	s.outages++
	if s.outages%2 == 1 {
		s.plane.StopAPIServer()
		rig.Must(s.t, s.log(harmlessXid, fatalXid))
	} else {
		rig.Must(s.t, s.log(harmlessXid, fatalXid))
		s.await("the GPU has its taint", func() bool { return s.isClosedBy(gpuTaint) })
		s.plane.StopAPIServer()
	}
	rig.Must(s.t, s.plane.StartAPIServer(s.t.Context()))
}

func (s *soak) await(what string, holds func() bool) {
	s.t.Helper()
	// The sleep is the poll interval.
	for began := time.Now(); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Since(began) > soakPatience {
			s.t.Fatalf("round %d has waited in vain until %s: %+v", s.rounds, what, s.agent.Status())
		}
	}
}

func (s *soak) node() *corev1.Node {
	n, err := s.plane.Node(s.t.Context(), soakedNode)
	rig.Must(s.t, err)
	return n
}

func (s *soak) isClosedBy(key string) bool {
	return slices.ContainsFunc(s.node().Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == key && taint.Effect == corev1.TaintEffectNoSchedule
	})
}

// done returns how many actions of a kind have run to their end.
func (s *soak) done(kind repair.ActionKind) int {
	count, err := strconv.Atoi(s.agent.Metric(`taintd_repair_actions_total{kind="` + string(kind) + `",outcome="done"}`))
	rig.Must(s.t, err)
	return count
}

// storesAreFull reports whether the Node has as many episodes and strikes as the agent keeps.
func (s *soak) storesAreFull() bool {
	n := s.node()
	episodes, err := history.Parse(n.Annotations[nodestate.HistoryAnnotation])
	rig.Must(s.t, err)
	state, err := nodestate.ReadState(n)
	rig.Must(s.t, err)
	return len(episodes) == history.MaxEpisodes && len(state.Repair.Strikes) == repair.MaxStrikes
}

func (s *soak) footprint() footprint {
	n := s.node()
	leases, err := kube.Decode[coordinationv1.LeaseList](s.plane.Client.Get().AbsPath(fleet.Leases).Do(s.t.Context()))
	rig.Must(s.t, err)
	return footprint{
		usage:     s.usage(s.t),
		state:     len(n.Annotations[nodestate.StateAnnotation]),
		history:   len(n.Annotations[nodestate.HistoryAnnotation]),
		wholeNode: n.Size(),
		leases:    len(leases.Items),
	}
}
