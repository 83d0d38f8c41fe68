package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/probes"
)

// Input is what is known of the host and its Node at one moment.
type Input struct {
	// Boot is the host's boot ID.
	Boot string
	// Now is on the boot clock, and greater than 0.
	Now time.Duration
	// Findings are the latest from every check.
	Findings []probes.Finding
	// Applied are the agent's taints as last seen on the Node.
	Applied []Taint
	// ControlPlane is true on a control-plane Node.
	ControlPlane bool
	// Paused is true while an operator has paused the Node. A pause ends
	// eviction, and stops the eviction clock.
	Paused bool
}

// Verdict is what the policy concludes from an Input.
type Verdict struct {
	// Findings are the input's, with evidence, remedies, evict and maxStatus applied.
	Findings []probes.Finding
	// Taints are those that the Node should carry.
	Taints []Taint
	// Wanted are the taints that the Node would carry if no check were in observe mode.
	Wanted []Taint
	// Faults are the enforced ones that are critical or fatal, by check and subject.
	Faults []Fault
	// Rank is that of the worst fault behind Taints.
	Rank Rank
	// Next has the changes that are coming for the groups in Taints.
	Next []Next
	// Reported is true once every check has reported, but for the advisory ones.
	Reported bool
	// Settled is true when every check has reported, and no delay hides a coming NoSchedule.
	Settled bool
}

// GroupOf returns the part of a check's name before the dot.
func GroupOf(check string) string {
	group, _, _ := strings.Cut(check, ".")
	return group
}

// Step moves the state forward to in.Now, and returns it with the verdict for that moment.
func Step(cfg Config, prev State, in Input) (State, Verdict) {
	state := prev.copyForBoot(in.Boot)
	state.followMovedChecks(cfg, in.Findings)

	tracks, findings := advanceTracks(cfg, state.Tracks, in)
	verdict := Verdict{Findings: findings}
	verdict.Reported = !slices.ContainsFunc(verdict.Findings, isAwaited)
	verdict.Settled = verdict.Reported && !slices.ContainsFunc(tracks, delaysNoSchedule)

	// A fixed order keeps the stored state the same while nothing changes.
	slices.SortFunc(tracks, compareTracks)
	state.Tracks = tracksToStore(tracks)
	limitUnconfirmed(tracks, in.Applied)
	tracks = slices.DeleteFunc(tracks, holdsNoFault)

	// Wanted comes first, since both decisions start from the previous step's groups.
	enforced := enforcedTracks(tracks)
	_, verdict.Wanted = decideTaints(cfg, state.Groups, tracks, in)
	state.Groups, verdict.Taints = decideTaints(cfg, state.Groups, enforced, in)
	verdict.Faults = faultsOf(enforced)
	verdict.Rank = highestRank(behindNoSchedule(enforced, verdict.Taints))
	verdict.Next = forecast(cfg, state.Groups, verdict.Taints, enforced, in)
	return state, verdict
}

// advanceTracks moves every track forward to in.Now. It returns the tracks, and in.Findings
// as the tracks have judged them. Most subjects are healthy and have nothing to
// remember. Their tracks could decide nothing, and are left out.
func advanceTracks(cfg Config, stored []Track, in Input) ([]trackStatus, []probes.Finding) {
	withoutFinding := map[trackKey]Track{}
	for _, track := range stored {
		withoutFinding[track.key()] = track
	}

	tracks := make([]trackStatus, 0, len(stored))
	judged := slices.Clone(in.Findings)
	for i, finding := range in.Findings {
		key := keyOf(finding)
		track := withoutFinding[key]
		delete(withoutFinding, key)
		track.Check = finding.Check
		track.Subject = finding.Subject
		advanced := advance(cfg, track, finding, in)
		judged[i] = advanced.finding
		if !advanced.empty() || advanced.finding.Status >= probes.Warning {
			tracks = append(tracks, advanced)
		}
	}

	for _, track := range stored {
		if _, ok := withoutFinding[track.key()]; !ok {
			continue
		}
		if track.inherited() && !stillInherited(track, tracks, in.Applied) {
			continue
		}
		finding := placeholder(cfg, track, in.Findings)
		if finding.Status == probes.OK {
			// The subject is not watched any more, so its history is dropped.
			track.keepOnlyLatchesOfMovedGPUs(cfg.rule(track.Check), in.Findings)
			track.LoweredAt = 0
		}
		tracks = append(tracks, advance(cfg, track, finding, in))
	}
	return tracks, judged
}

// placeholder makes up a finding for a track that has none. A subject that is
// not watched any more counts as ok. It counts as unknown if its check could
// not measure, and so may yet report it.
func placeholder(cfg Config, track Track, findings []probes.Finding) probes.Finding {
	result := probes.Finding{
		Check:   track.Check,
		Subject: track.Subject,
		Status:  probes.OK,
	}
	for _, finding := range findings {
		if finding.Status != probes.Unknown || !appliesTo(cfg, finding, track) {
			continue
		}
		result.Status = probes.Unknown
		result.Reason = finding.Reason
		if notReported(result) {
			// This reason wins over any other, since it keeps the track's timers.
			break
		}
	}
	return result
}

// appliesTo reports whether an unknown finding covers a track that has no finding of its own.
func appliesTo(cfg Config, finding probes.Finding, track Track) bool {
	if track.inherited() {
		return GroupOf(finding.Check) == track.Check
	}
	aboutWholeCheck := finding.Subject == "" || notReported(finding)
	return finding.Check == cfg.CurrentName(track.Check) && aboutWholeCheck
}

// notReported reports whether the finding's first measurement is still under way.
func notReported(finding probes.Finding) bool {
	return finding.Status == probes.Unknown && finding.Reason == probes.NotReported
}

// isAwaited reports whether the verdict is incomplete until the finding's check has reported.
func isAwaited(finding probes.Finding) bool {
	return notReported(finding) && !finding.Advisory
}

// delaysNoSchedule reports whether the track has a fault that will lead to
// NoSchedule, but has not lasted long enough yet.
func delaysNoSchedule(track trackStatus) bool {
	if track.rule.Observe {
		return false
	}
	return track.finding.Status >= probes.Critical && track.Held < probes.Critical
}

// holdsNoFault reports whether the track plays no part in the taints.
func holdsNoFault(track trackStatus) bool {
	return track.Held < probes.Warning
}

// tracksToStore returns the tracks that have something to remember.
func tracksToStore(tracks []trackStatus) []Track {
	var stored []Track
	for _, track := range tracks {
		if !track.empty() {
			stored = append(stored, track.Track)
		}
	}
	return stored
}

// enforcedTracks returns the tracks whose checks are not in observe mode.
func enforcedTracks(tracks []trackStatus) []trackStatus {
	enforced := make([]trackStatus, 0, len(tracks))
	for _, track := range tracks {
		if !track.rule.Observe {
			enforced = append(enforced, track)
		}
	}
	return enforced
}

// Preview returns what findings would lead to once every delay has passed.
func Preview(cfg Config, findings []probes.Finding, now time.Duration) Verdict {
	in := Input{
		Now:      now,
		Findings: slices.Clone(findings),
	}
	for i := range in.Findings {
		in.Findings[i].AtOnce = true
	}
	if cfg.EvictAfter > 0 {
		cfg.EvictAfter = 0
	}

	// It takes two steps, since NoExecute comes only after NoSchedule is seen on the Node.
	state, first := Step(cfg, State{}, in)
	in.Applied = first.Wanted
	_, verdict := Step(cfg, state, in)
	return verdict
}
