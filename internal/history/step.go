package history

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/probes"
)

// These bound one episode.
const (
	maxActions = 16
	maxParts   = 8
	maxText    = 300
)

// Input is what the agent knows at one moment.
type Input struct {
	// Now is on the wall clock.
	Now time.Time
	// Faults are the verdict's. Reported is false while some check has yet to report,
	// so that a fault may be missing.
	Faults   []policy.Fault
	Reported bool
	// Tainted has each group whose NoSchedule is on the Node, with the time at which
	// that was added. The time may be zero.
	Tainted map[string]time.Time
	// Repair is the repair that is under way, and RepairEnded one that has ended in this step. Both may be nil.
	Repair      *repair.Episode
	RepairEnded *repair.Episode
	// Cleared is true if an operator's request to clear was carried out in this step.
	// ClearedNames has its checks and groups, and is empty for all.
	Cleared      bool
	ClearedNames []string
}

// Step moves a history forward to in.Now. It does not change prev.
func Step(prev History, in Input) History {
	in.Now = in.Now.UTC().Truncate(time.Second)
	causes := causesOf(in.Repair)
	if len(in.Faults) == 0 && len(causes) == 0 && !slices.ContainsFunc(prev, Episode.Lasts) {
		return prev
	}

	h := slices.Clone(prev)
	for _, fault := range in.Faults {
		h = h.begin(findingOf(fault), in)
	}
	for _, cause := range causes {
		h = h.begin(Finding{Check: cause.Check, Subject: cause.Subject, Status: probes.Critical, Reason: cause.Reason}, in)
	}
	for i := range h {
		if h[i].Lasts() {
			h[i].advance(in)
		}
	}
	return h.latest(MaxEpisodes)
}

func causesOf(r *repair.Episode) []repair.Cause {
	if r == nil {
		return nil
	}
	return r.Causes
}

func findingOf(fault policy.Fault) Finding {
	return Finding{
		Check:   fault.Check,
		Subject: text.Cut(fault.Subject, maxText),
		Status:  fault.Status,
		Reason:  fault.Reason,
		Remedy:  fault.Remedy,
		Message: text.Cut(fault.Message, maxText),
	}
}

// begin adds an episode for a finding, unless its group has one that lasts.
func (h History) begin(finding Finding, in Input) History {
	group := policy.GroupOf(finding.Check)
	if h.lasting(group) >= 0 {
		return h
	}
	start := in.Now
	// An earlier agent may have added the taint, and stored no history.
	if added := in.Tainted[group]; !added.IsZero() && added.Before(start) {
		start = added.UTC()
	}
	// The start tells a group's episodes apart.
	for _, other := range h {
		if other.Group == group && other.Start.Equal(start) {
			start = start.Add(time.Second)
		}
	}
	return append(h, Episode{Group: group, Start: start, Finding: finding})
}

// advance updates an episode that lasts, and ends it if its group is back in service.
func (e *Episode) advance(in Input) {
	// The previous history shares these.
	e.Parts = slices.Clone(e.Parts)
	e.Actions = slices.Clone(e.Actions)

	_, tainted := in.Tainted[e.Group]
	e.Tainted = e.Tainted || tainted
	faulty := false
	for _, fault := range in.Faults {
		if fault.Group() == e.Group {
			faulty = true
			e.addFault(fault)
		}
	}

	e.Outcome = Ongoing
	if in.Cleared && e.isNamedIn(in.ClearedNames) {
		e.Actions = append(e.Actions, repair.Action{Kind: Clear, At: in.Now, Outcome: repair.Done})
	}
	if e.isCauseOf(in.RepairEnded) {
		e.addRepair(in.RepairEnded)
	}
	inRepair := e.isCauseOf(in.Repair)
	if inRepair {
		e.addRepair(in.Repair)
	}
	e.Actions = e.Actions[max(len(e.Actions)-maxActions, 0):]

	if in.Reported && !faulty && !inRepair && !tainted {
		e.end(in.Now)
	}
}

// addFault takes in one of the group's faults. The first message of a fault is kept,
// since later ones differ only in their figures, and each change costs a write.
func (e *Episode) addFault(fault policy.Fault) {
	finding := findingOf(fault)
	if finding.outweighs(e.Finding) {
		e.Finding = finding
	}
	isMain := finding.Check == e.Finding.Check && finding.Subject == e.Finding.Subject && finding.Reason == e.Finding.Reason
	if isMain && e.Finding.Message == "" {
		e.Finding.Message = finding.Message
	}
	// A fault of a filesystem names all of its disks, and may follow from one that names the bad disk.
	if len(fault.Parts) == 1 {
		e.Parts = slices.DeleteFunc(e.Parts, func(known probes.Part) bool { return isOtherDiskOfFilesystem(known, fault.Parts[0]) })
	}
	if len(fault.Parts) == 1 || (isMain && len(e.Parts) == 0) {
		for _, part := range fault.Parts {
			e.addPart(part)
		}
	}
}

func isOtherDiskOfFilesystem(known, bad probes.Part) bool {
	sameFilesystem := bad.Kind == probes.PartDisk && bad.Place != "" && known.Place == bad.Place
	return sameFilesystem && bad.ID() != "" && known.ID() != bad.ID()
}

func (f Finding) outweighs(other Finding) bool {
	if f.Remedy != other.Remedy {
		return probes.StrongestRemedy(f.Remedy, other.Remedy) == f.Remedy
	}
	if f.Status != other.Status {
		return f.Status > other.Status
	}
	// A taint whose state was lost has the group's name for its check.
	return f.Check != other.Check && other.Check == policy.GroupOf(other.Check)
}

// addPart adds a part, or completes the record of one whose identity was not known.
func (e *Episode) addPart(part probes.Part) {
	for i, known := range e.Parts {
		if known.ID() != "" && known.ID() == part.ID() {
			return
		}
		if known.Place == part.Place && part.ID() == "" {
			return
		}
		if known.Place == part.Place && known.ID() == "" {
			e.Parts[i] = part
			return
		}
	}
	if len(e.Parts) < maxParts {
		e.Parts = append(e.Parts, part)
	}
}

func (e *Episode) isNamedIn(names []string) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return policy.GroupOf(name) == e.Group })
}

func (e *Episode) isCauseOf(r *repair.Episode) bool {
	return slices.ContainsFunc(causesOf(r), func(cause repair.Cause) bool { return cause.Group() == e.Group })
}

// addRepair takes in the actions and the quarantine of a repair.
func (e *Episode) addRepair(r *repair.Episode) {
	for _, action := range r.Actions {
		action.At = action.At.UTC().Truncate(time.Second)
		action.Detail = text.Cut(action.Detail, maxText)
		at := slices.IndexFunc(e.Actions, func(known repair.Action) bool {
			return known.Serial == action.Serial && known.Kind == action.Kind && known.At.Equal(action.At)
		})
		if at >= 0 {
			e.Actions[at] = action
		} else {
			e.Actions = append(e.Actions, action)
		}
	}
	// An action that was dropped for room, and comes again, goes back to its place.
	slices.SortStableFunc(e.Actions, func(a, b repair.Action) int { return a.At.Compare(b.At) })
	if r.Quarantine != nil {
		e.Quarantine = repair.Quarantine{Reason: r.Quarantine.Reason, Message: text.Cut(r.Quarantine.Message, maxText)}
		e.Outcome = Quarantined
	}
}

// end gives the episode its end and its outcome, which follows from the last thing that could have mended it.
func (e *Episode) end(now time.Time) {
	e.End = now
	if now.Before(e.Start) {
		e.End = e.Start
	}
	e.Outcome = Ended
	for _, action := range e.Actions {
		switch {
		case action.Kind == Clear:
			e.Outcome = Cleared
		case action.Helped():
			e.Outcome = Repaired
		}
	}
}
