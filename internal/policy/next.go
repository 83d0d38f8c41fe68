package policy

// An Action is a change of a group's taints.
type Action string

// The actions.
const (
	Evict Action = "evict"
	// Ease leaves a weaker taint, and Lift leaves none.
	Ease Action = "ease"
	Lift Action = "clear"
)
