package repair

import "time"

// An OrderKind is a piece of work that needs the cluster or the host.
type OrderKind int

// The kinds of order.
const (
	NoOrder OrderKind = iota
	// ReadBrake finds out whether the storm brake is on.
	ReadBrake
	TakeSlot
	ReleaseSlot
	// EvictPods is one pass of the drain.
	EvictPods
	RunReset
	RunReboot
	RunVerification
)

// An Order is the one thing that should be under way.
type Order struct {
	// ID rises with each order. An order is carried out once, however often it is repeated.
	ID   uint64
	Kind OrderKind
	// Groups must still have their NoSchedule. There are none behind the startup gate.
	Groups []string

	// DrainedFor is how long the drain has been going.
	DrainedFor time.Duration
	// WaitFor selects the pods that are left to finish.
	WaitFor string
	// IgnorePods lets the repair go on although pods are left, once none of them is
	// shutting down. With IgnoreGrace it does not wait for those either.
	IgnorePods  bool
	IgnoreGrace bool

	// Intent and Exec are those of a reset or a reboot.
	Intent Intent
	Exec   []string

	Verification Verification
}

// MayGoOn reports whether the pods that are left let the drain end, and an action start.
func (o Order) MayGoOn(pods Progress) bool {
	graceIsOver := pods.Terminating == 0 || o.IgnoreGrace
	return pods.Left == 0 || (o.IgnorePods && graceIsOver)
}

// A Result is how an order ended.
type Result struct {
	// ID is the order's.
	ID uint64
	// Obstacle is why the order was not carried out, or "" if it was. A reset or a
	// reboot that met an obstacle has certainly not been started.
	Obstacle Reason
	// Failed is true if a program, or the built-in reboot, was started and failed.
	Failed bool
	// Message explains the obstacle or the failure.
	Message string
	// RetryAfter is the time until the same order should be given again.
	RetryAfter time.Duration
	// Pods is set if the Node's pods were listed.
	Pods *Progress
}

// These obstacles are not shown to operators.
const (
	// Withdrawn is an order that stopped because a decision left it out.
	Withdrawn Reason = "Withdrawn"
	// SlotLost means that the Node's repair slot has been deleted, or is of another pool.
	SlotLost Reason = "SlotLost"
	// PodsLeft means that the drain is not finished.
	PodsLeft Reason = "PodsLeft"
	// SlotMayRemain means that a request which got no answer may yet make a slot.
	SlotMayRemain Reason = "SlotMayRemain"
)
