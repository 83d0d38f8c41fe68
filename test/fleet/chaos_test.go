package fleet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/release"
	"github.com/taintd/taintd/internal/testing/rig"
	"github.com/taintd/taintd/probes"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the chaos test")
	turns = flag.Int("turns", 400, "least number of turns in the chaos test")
)

const (
	chaosPools, chaosPoolSize = 8, 25
	chaosLimits               = "noSchedule: 20%, noExecute: 2"
	chaosNoSchedule           = 5
	chaosNoExecute            = 2
	// chaosDeadClaimants is how many claimants die, and stay dead.
	chaosDeadClaimants = 3
	// turnLength sets the rate at which faults come and go.
	turnLength = 100 * time.Millisecond
)

// steps are the requests of the protocol.
var steps = []string{
	"POST lease", "PUT lease", "LIST leases", "LIST nodes", "PATCH node", "PATCH status", "DELETE lease",
	"POST claim", "GET claim", "DELETE claim", "GET pause",
}

// A chaos is a random run of many pools. A Node has an agent of this version or of
// the release, or is that of a dead claimant.
type chaos struct {
	*scene
	dice  *rand.Rand
	havoc *havoc
	// release is nil in a checkout with no git history.
	release *release.Release
	// releasedHavoc has counts of its own, so that this version still meets every mishap.
	releasedHavoc *havoc
	// released has the agents of the release, by Node. The Node's entry in agents is dead.
	released map[string]*fleet.ReleasedAgent
	// deadClaimants has the Nodes whose agents died with a claim, and are not started again.
	deadClaimants map[string]bool
	// hasReleasedRules is true while the cluster has the RBAC and admission policies of the release.
	hasReleasedRules bool

	twins           []*fleet.Agent
	returningFaults sync.WaitGroup
	turn            int
	// seen counts how often each thing has happened that the run must have.
	seen map[event]int
}

// An event is something without which the run would prove too little.
type event string

const (
	claimantDied     event = "a claimant died before it had its slot"
	claimRefused     event = "an agent was Ready after its claim was refused"
	unrankedSlot     event = "a released agent had NoSchedule on a slot with no rank"
	releasedStays    event = "a released agent kept NoSchedule while a worse fault waited"
	holderUpgraded   event = "a Node with NoSchedule was upgraded"
	holderRolledBack event = "a Node with NoSchedule was rolled back"
)

func TestChaos(t *testing.T) {
	c := newChaos(t)
	c.Proxy.SetRule(c.havoc.fate)
	wanted := []event{claimantDied}
	if c.release != nil {
		// The agents are upgraded first, and the manifest in the middle of the run.
		c.playUntil(*turns/3, claimRefused)
		c.applyCurrentRules()
		// No claim was stored so far, so its mishaps have shown little.
		c.havoc.startOver("POST claim")
		wanted = append(wanted, unrankedSlot, releasedStays, holderUpgraded, holderRolledBack)
	}
	c.playUntil(*turns, wanted...)
	for c.havoc.unmet() != "" {
		c.takeTurn(c.havoc.unmet() + " has not met every mishap")
	}
	c.calmDown()
	t.Logf("seed %d: %d turns, %d requests, %d twins, events: %v", *seed, c.turn, len(c.Proxy.Requests()), len(c.twins), c.seen)
	t.Logf("mishaps by step: %v, and of released agents: %v", c.havoc.met, c.releasedHavoc.met)

	c.crowdDeadClaimantsPools()
	rig.Await(t, "with released agents and dead claimants", "", c.unsettled)

	clear(c.deadClaimants)
	for name := range c.released {
		c.upgrade(c.indexOf(name))
	}
	c.revive(1)
	rig.Await(t, "with this version on every Node", "", c.unsettled)
	c.finish(chaosNoSchedule, chaosNoExecute)
}

func newChaos(t *testing.T) *chaos {
	t.Helper()
	s := newScene(t)
	s.Every = 500 * time.Millisecond
	s.Timing.Recheck = 20 * time.Second
	c := &chaos{
		scene:         s,
		dice:          rand.New(rand.NewPCG(*seed, 0)),
		havoc:         &havoc{scene: s, steps: steps, chance: 0.2, dice: rand.New(rand.NewPCG(*seed, 1)), met: map[string]int{}},
		release:       oldestRelease(t),
		releasedHavoc: &havoc{steps: releasedSteps, chance: 0.2, dice: rand.New(rand.NewPCG(*seed, 2)), met: map[string]int{}},
		released:      map[string]*fleet.ReleasedAgent{},
		deadClaimants: map[string]bool{},
		seen:          map[event]int{},
	}
	for i := range chaosPools * chaosPoolSize {
		s.add(fmt.Sprint(s.pool, "-", i/chaosPoolSize), configWith(chaosLimits))
	}
	s.awaitReady()
	if c.release != nil {
		c.applyReleasedRules()
		for pool := range chaosPools {
			c.rollBack(pool * chaosPoolSize)
		}
	}
	return c
}

// playUntil takes turns up to the given one, and more until each of the events has happened.
func (c *chaos) playUntil(turn int, events ...event) {
	for c.turn < turn {
		c.takeTurn("the run is not over")
	}
	for _, e := range events {
		for c.seen[e] == 0 {
			c.takeTurn("it has not happened that " + string(e))
		}
	}
}

// takeTurn makes one random change. It fails the test, for the given reason, after too many turns.
func (c *chaos) takeTurn(reason string) {
	c.turn++
	if c.turn > 10**turns {
		c.t.Fatalf("after %d turns, %s", c.turn, reason)
	}
	time.Sleep(turnLength)
	c.killClaimants()
	c.revive(0.2)
	c.observeReleased()
	c.observeRefusals()
	c.checkReadiness()

	dice := c.dice
	i := dice.IntN(len(c.hosts))
	switch roll := dice.IntN(100); {
	case roll < 5: // Several of a pool fail at once, and race for its last slots.
		for range 6 {
			c.poolOf(i)[dice.IntN(chaosPoolSize)].Set(c.someCheck(), probes.Critical+probes.Status(dice.IntN(2)))
		}
	case roll < 8:
		if c.runsThisVersion(c.hosts[i]) {
			c.twins = append(c.twins, c.hosts[i].Start(configWith(chaosLimits)))
		}
	case roll < 10:
		c.pauseFleet(budget.FleetPause{Until: time.Now().Add(time.Duration(dice.IntN(3)) * time.Second)})
	case roll < 20:
		c.meddle(c.someSick(dice, i), c.turn)
	case roll < 25:
		c.changeVersion(c.someSick(dice, i))
	case roll < 55:
		c.hosts[i].Set(c.someCheck(), probes.Unknown+probes.Status(dice.IntN(4)))
	default:
		sick := c.someSick(dice, i)
		sick.Set(fleet.Memory, probes.OK)
		sick.Set(fleet.GPU, probes.OK)
		if roll >= 85 { // It comes back while its slot is being given up.
			c.returningFaults.Add(1)
			time.AfterFunc(time.Duration(600+dice.IntN(1000))*time.Millisecond, func() {
				defer c.returningFaults.Done()
				sick.Set(fleet.Memory, probes.Critical)
			})
		}
	}
	c.followScripts()
}

func (c *chaos) someCheck() string {
	return []string{fleet.Memory, fleet.GPU}[c.dice.IntN(2)]
}

// poolOf returns the Hosts that share a budget with one.
func (c *chaos) poolOf(i int) []*fleet.Host {
	first := i / chaosPoolSize * chaosPoolSize
	return c.hosts[first : first+chaosPoolSize]
}

func (c *chaos) runsThisVersion(h *fleet.Host) bool {
	return c.released[h.Name] == nil && !c.deadClaimants[h.Name]
}

// revive starts each agent that a mishap has killed, with the given chance.
func (c *chaos) revive(chance float64) {
	for i, h := range c.hosts {
		if c.runsThisVersion(h) && c.agents[i].Dead() && c.dice.Float64() < chance {
			c.agents[i] = h.Start(configWith(chaosLimits))
		}
		if a := c.released[h.Name]; a != nil && a.Dead() && c.dice.Float64() < chance {
			c.startReleased(h, c.releasedHavoc.fateOf)
		}
	}
}

// kill ends a Node's agent of this version, and its twins.
func (c *chaos) kill(i int) {
	c.agents[i].Kill()
	for _, twin := range c.twins {
		if twin.Host == c.hosts[i] {
			twin.Kill()
		}
	}
}

// killClaimants ends agents that have a claim and no slot yet, until enough are dead.
func (c *chaos) killClaimants() {
	for _, name := range c.Claimants() {
		i := c.indexOf(name)
		if len(c.deadClaimants) < chaosDeadClaimants && c.runsThisVersion(c.hosts[i]) && c.noScheduleSlot(name) == nil {
			c.kill(i)
			c.deadClaimants[name] = true
			c.seen[claimantDied]++
		}
	}
}

// noScheduleSlot returns that of a Node, or nil.
func (s *scene) noScheduleSlot(node string) *budget.Slot {
	for _, slot := range s.Slots() {
		if slot.Node == node && slot.Effect == budget.NoSchedule {
			return slot
		}
	}
	return nil
}

func (s *scene) indexOf(node string) int {
	return slices.IndexFunc(s.hosts, func(h *fleet.Host) bool { return h.Name == node })
}

// someSick returns a Host that holds a slot, or now and then the one given.
func (s *scene) someSick(dice *rand.Rand, other int) *fleet.Host {
	slots, roll := s.Slots(), dice.Float64()
	if at := int(roll * 1.5 * float64(len(slots))); at < len(slots) {
		other = s.indexOf(slots[at].Node)
	}
	return s.hosts[other]
}

// meddle adds or removes a taint of somebody else's.
func (s *scene) meddle(h *fleet.Host, turn int) {
	rig.Must(s.t, plane.EditNode(s.t.Context(), h.Name, func(n *corev1.Node) {
		if n.Annotations[fleet.Foreign] != "" {
			delete(n.Annotations, fleet.Foreign)
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == fleet.Foreign })
			return
		}
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, fleet.Foreign, strconv.Itoa(turn))
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: fleet.Foreign, Value: strconv.Itoa(turn), Effect: corev1.TaintEffectNoSchedule})
	}))
}
