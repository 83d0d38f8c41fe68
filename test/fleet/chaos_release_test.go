package fleet

// This file has the chaos test's released agents, and the release's RBAC and admission policies.

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/budget"
	"github.com/taintd/taintd/internal/kube"
	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/testing/fleet"
	"github.com/taintd/taintd/internal/testing/release"
	"github.com/taintd/taintd/internal/testing/rig"
)

const repository = "../.."

var (
	// releasedSteps are the requests of the release's protocol.
	releasedSteps = []string{"POST lease", "PUT lease", "LIST leases", "PATCH node", "DELETE lease"}
	// ruleKind matches the documents of a manifest that say what an agent may do.
	ruleKind = regexp.MustCompile(`(?m)^kind: (Role|ClusterRole|ValidatingAdmissionPolicy)$`)
)

// oldestRelease returns the one that knows neither ranks nor claims, or nil if the checkout has no history.
func oldestRelease(t *testing.T) *release.Release {
	t.Helper()
	err := release.CheckHistory(t.Context(), repository)
	if err != nil && !release.Required() {
		t.Log("SKIPPED: the released agents and their rules:", err)
		return nil
	}
	rig.Must(t, err)
	built, err := release.Build(t.Context(), repository, release.Commits[0])
	rig.Must(t, err)
	return &built
}

// changeVersion rolls a Node back, or upgrades one. The released agents stay about as many as the pools.
func (c *chaos) changeVersion(h *fleet.Host) {
	if c.release == nil {
		return
	}
	if c.runsThisVersion(h) && len(c.released) <= chaosPools {
		c.rollBack(c.indexOf(h.Name))
		return
	}
	if len(c.released) >= chaosPools {
		names := slices.Sorted(maps.Keys(c.released))
		c.upgrade(c.indexOf(names[c.dice.IntN(len(names))]))
	}
}

func (c *chaos) rollBack(i int) {
	c.kill(i)
	if c.isClosed(c.hosts[i]) {
		c.seen[holderRolledBack]++
	}
	c.startReleased(c.hosts[i], c.releasedHavoc.fateOf)
}

func (c *chaos) upgrade(i int) {
	h := c.hosts[i]
	c.released[h.Name].Kill()
	delete(c.released, h.Name)
	if c.isClosed(h) {
		c.seen[holderUpgraded]++
	}
	c.agents[i] = h.Start(configWith(chaosLimits))
}

func (c *chaos) startReleased(h *fleet.Host, rule fleet.Rule) {
	c.released[h.Name] = h.StartReleased(c.release.Binary, configWith(chaosLimits), rule)
}

func (c *chaos) followScripts() {
	for _, a := range c.released {
		a.FollowScript()
	}
}

func (c *chaos) isClosed(h *fleet.Host) bool {
	return slices.Contains(strings.Fields(c.Effects(h.Name)), closed)
}

// observeReleased counts the turns in which a released agent uses a slot that it took itself.
func (c *chaos) observeReleased() {
	for _, slot := range c.Slots() {
		if c.released[slot.Node] == nil || slot.Effect != budget.NoSchedule || slot.Rank != policy.NoRank {
			continue
		}
		i := c.indexOf(slot.Node)
		holder := c.hosts[i]
		if !c.isClosed(holder) || holder.Rank() == policy.NoRank {
			continue
		}
		c.seen[unrankedSlot]++
		isWorseWaiter := func(h *fleet.Host) bool {
			return c.runsThisVersion(h) && h.Rank() > holder.Rank() && c.Effects(h.Name) == preferred
		}
		if slices.ContainsFunc(c.poolOf(i), isWorseWaiter) {
			c.seen[releasedStays]++
		}
	}
}

// checkReadiness fails the test if an agent is not Ready because a request was forbidden.
// Other causes are allowed, since mishaps make agents unready all the time.
func (c *chaos) checkReadiness() {
	for _, a := range c.agents {
		for _, problem := range a.Problems() {
			if strings.Contains(problem, "forbidden") {
				c.t.Fatalf("%s is not Ready: %s", a.Host.Name, problem)
			}
		}
	}
}

// observeRefusals looks for an agent that has told of a refused claim, and waits while it is Ready.
func (c *chaos) observeRefusals() {
	const turnsBetweenLists = 10
	if !c.hasReleasedRules || c.turn%turnsBetweenLists != 0 {
		return
	}
	list := plane.Client.Get().Namespace(metav1.NamespaceDefault).Resource("events").Param("fieldSelector", "reason=TaintHeldBack")
	events, err := kube.Decode[corev1.EventList](list.Do(c.t.Context()))
	rig.Must(c.t, err)
	for _, e := range events.Items {
		if !strings.HasPrefix(e.InvolvedObject.Name, c.pool+".") || !strings.Contains(e.Message, "may not claim it") {
			continue
		}
		a := c.agents[c.indexOf(e.InvolvedObject.Name)]
		if a.Dead() {
			continue
		}
		if status := a.Status(); status.Ready && len(status.Waiting) > 0 {
			c.seen[claimRefused]++
		}
	}
}

func (c *chaos) applyReleasedRules() {
	c.t.Cleanup(func() {
		if c.hasReleasedRules {
			c.applyCurrentRules()
		}
	})
	c.hasReleasedRules = true
	c.applyRules(c.release.Manifest())
	c.awaitClaimsRefused(true)
}

func (c *chaos) applyCurrentRules() {
	c.applyRules(rig.Manifest)
	c.awaitClaimsRefused(false)
	c.hasReleasedRules = false
}

// applyRules applies a manifest's roles and admission policies. It leaves out the DaemonSet,
// whose pods would all be replaced. It works also after the test's context has ended.
func (c *chaos) applyRules(manifest string) {
	content, err := os.ReadFile(manifest)
	rig.Must(c.t, err)
	const separator = "\n---\n"
	rules := slices.DeleteFunc(strings.Split(string(content), separator), func(document string) bool { return !ruleKind.MatchString(document) })
	path := filepath.Join(plane.Dir, "rules.yaml")
	rig.Must(c.t, os.WriteFile(path, []byte(strings.Join(rules, separator)), 0o600))
	_, err = plane.Kubectl(context.Background(), "apply", "-f", path)
	rig.Must(c.t, err)
}

// awaitClaimsRefused waits until the API server has loaded the policy, which takes a moment.
func (c *chaos) awaitClaimsRefused(want bool) {
	ctx := context.Background()
	name := c.hosts[0].Name
	token, err := plane.PodToken(ctx, rig.Namespace, name)
	rig.Must(c.t, err)
	client, err := kube.NewClient(plane.As(token))
	rig.Must(c.t, err)
	request := budget.Request{Node: name, UID: "unused", Pool: "unused", Rank: policy.RankFatal}
	slot := budget.NewLease(budget.NoSchedule, request.Pool, 0, request.Node, request.UID)
	body, err := json.Marshal(budget.NewClaimLease(slot.Name, request))
	rig.Must(c.t, err)
	rig.Await(c.t, "claims are refused", want, func() bool {
		err := client.Post().AbsPath(fleet.Leases).Param("dryRun", "All").SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
		if !apierrors.IsForbidden(err) {
			rig.Must(c.t, err)
		}
		return err != nil
	})
}
