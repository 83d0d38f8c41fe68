package repair

import (
	"slices"
	"time"
)

// State is all that repair remembers. It is part of the state on the Node, so its
// JSON is a released format. A time.Duration in it is on the boot clock of Boot,
// and 0 means not set.
type State struct {
	// Boot is the ID of the boot that the timers belong to.
	Boot string `json:"boot,omitempty"`
	// Episode is nil while the Node has no fault with a remedy, and nothing to verify.
	Episode *Episode `json:"episode,omitempty"`
	// Strikes has the latest MaxStrikes, oldest first. They stay when their window
	// has passed, so that a clock which is wrong for a while loses none.
	Strikes []Strike `json:"strikes,omitempty"`
	// StrikesLost is when an agent found the stored state unreadable.
	StrikesLost time.Time `json:"strikesLost,omitzero"`
	Slot        Slot      `json:"slot,omitzero"`
	// GatePassed is true from a verification until the startup gate is seen to be gone.
	GatePassed bool `json:"gatePassed,omitempty"`
	// Serial rises with each change that must be stored before anything more is done.
	Serial uint64 `json:"serial,omitempty"`

	// run is what only this process knows.
	run runState
}

// A Strike counts toward a quarantine.
type Strike struct {
	At    time.Time `json:"at"`
	Check string    `json:"check"`
}

// Slot is where the Node stands with the repair budget.
type Slot struct {
	// Asked is stored before the first request for a slot, and stays until the Node
	// is known to have none. So an agent that is killed leaves no slot behind.
	Asked bool `json:"asked,omitempty"`
	// Held is true from the drain's start until the slot is to be given back.
	Held bool `json:"held,omitempty"`
	// CoolingSince is when the Node returned to service.
	CoolingSince time.Duration `json:"coolingSince,omitempty"`
}

// An Episode lasts from a fault that has a remedy until the Node is back in
// service. A verification behind the startup gate is one too, with no Cause.
type Episode struct {
	Stage Stage `json:"stage"`
	// Since is when the stage began.
	Since time.Time `json:"since"`
	// Causes has a fault for each group that has had its NoSchedule for one in this
	// episode. Those groups keep it until the episode ends.
	Causes []Cause `json:"causes,omitempty"`
	// Faulty is true while a fault with a remedy is held.
	Faulty bool `json:"faulty,omitempty"`
	// TaintedSince is the time since which a fault has had its NoSchedule with no pause.
	TaintedSince time.Duration `json:"taintedSince,omitempty"`

	// StrikeDue is true from the start of a fault until it is known whether that is a strike.
	StrikeDue bool `json:"strikeDue,omitempty"`
	// Excused is true if it is none, because strikes were off or the storm brake was on.
	Excused bool `json:"excused,omitempty"`
	// Strikes is how many the episode has given. They count whatever the clock says.
	Strikes int `json:"strikes,omitempty"`

	// DrainBegan is true once the episode has come as far as the drain.
	DrainBegan bool `json:"drainBegan,omitempty"`
	// DrainingSince is the start of the drain's clock, for its time-out and the pods'
	// tolerations. The clock stands still from DrainHeldSince.
	DrainingSince  time.Duration `json:"drainingSince,omitempty"`
	DrainHeldSince time.Duration `json:"drainHeldSince,omitempty"`
	// Drained is true while no pod is known to be left.
	Drained bool `json:"drained,omitempty"`

	// Intent is a reset or a reboot whose outcome is not known yet.
	Intent *Intent `json:"intent,omitempty"`
	// Tried is what has been done since the last strike.
	Tried Tried `json:"tried,omitzero"`
	// WasRepaired is true if the Node has been reset or rebooted in this episode, or just before it.
	WasRepaired bool `json:"wasRepaired,omitempty"`
	// HasRebooted is true once the episode has had a reboot. A reset is then not worth trying.
	HasRebooted bool `json:"hasRebooted,omitempty"`

	// Verified names the programs that have passed since the fault ended.
	Verified []string `json:"verified,omitempty"`
	// Interruptions counts the times that a program was cut off by a fault, a restart or a reboot.
	Interruptions int `json:"interruptions,omitempty"`

	// Quarantine is nil unless the Node is out for good.
	Quarantine *Quarantine `json:"quarantine,omitempty"`

	// Actions has the latest few things that were done, for Events and the history.
	Actions []Action `json:"actions,omitempty"`
}

// An Intent is stored before a reset or a reboot. Only the process that made it
// carries it out, and only once.
type Intent struct {
	Serial uint64     `json:"serial"`
	Kind   ActionKind `json:"kind"`
	Cause  Cause      `json:"cause"`
	// At is when it was made, and later when it was carried out.
	At time.Duration `json:"at"`
	// Failure says why a reboot could not be asked for.
	Failure string `json:"failure,omitempty"`
}

// Tried is one round of repair: resets, then perhaps a reboot.
type Tried struct {
	// Reset has the devices whose reset was started, each as its group, a space and its subject.
	Reset []string `json:"reset,omitempty"`
	// ResetFailed is true if a reset failed, or did not help.
	ResetFailed bool `json:"resetFailed,omitempty"`
	Reboot      bool `json:"reboot,omitempty"`
}

// A Quarantine keeps the Node out of service until an operator clears it.
type Quarantine struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// An ActionKind is something that repair does to a Node.
type ActionKind string

// The kinds of action.
const (
	Drain  ActionKind = "drain"
	Reset  ActionKind = "reset"
	Reboot ActionKind = "reboot"
	Verify ActionKind = "verify"
)

// An Outcome is how an action ended.
type Outcome string

// The outcomes.
const (
	// Started is an action that has not ended yet.
	Started Outcome = "started"
	// Done is an action that ran to its end. A reset or a reboot may still not have helped.
	Done Outcome = "done"
	// Failed is a program that failed, or a reboot that did not come.
	Failed Outcome = "failed"
	// TimedOut is a drain that was given up, with pods left.
	TimedOut Outcome = "timed-out"
	// Stopped is an action that was ended early, or never begun.
	Stopped Outcome = "stopped"
)

// An Action is a record of one thing that was done.
type Action struct {
	// Serial tells the Node's actions apart, and puts them in order.
	Serial uint64     `json:"serial"`
	Kind   ActionKind `json:"kind"`
	// Target is the subject of a reset, or the name of a verification.
	Target  string    `json:"target,omitempty"`
	At      time.Time `json:"at"`
	Outcome Outcome   `json:"outcome"`
	// Detail is why it failed or was stopped. A reset or a reboot that is Done has one only if it did not help.
	Detail string `json:"detail,omitempty"`
}

// IsZero reports whether there is nothing to store.
func (s State) IsZero() bool {
	return s.Serial == 0 && !s.hasTimers() && len(s.Strikes) == 0 && s.StrikesLost.IsZero()
}

// clone returns a deep copy.
func (s State) clone() State {
	s.Strikes = slices.Clone(s.Strikes)
	if s.Episode == nil {
		return s
	}
	episode := *s.Episode
	episode.Causes = slices.Clone(episode.Causes)
	episode.Verified = slices.Clone(episode.Verified)
	episode.Actions = slices.Clone(episode.Actions)
	episode.Tried.Reset = slices.Clone(episode.Tried.Reset)
	if episode.Intent != nil {
		episode.Intent = new(*episode.Intent)
	}
	s.Episode = &episode
	return s
}
