package nodestate

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// PauseAnnotation holds an operator's Pause: "true", "release", or its JSON.
// The agent removes it when its time is up.
const PauseAnnotation = "taintd.io/pause"

// A Pause drops NoExecute, and lets the agent add no taint.
type Pause struct {
	// Release drops the other taints too.
	Release bool `json:"release,omitempty"`
	// Until is zero for a pause that lasts until it is resumed.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// ReadPause returns the pause that a Node's annotations ask for, or nil. One
// that is malformed comes with an error, and pauses all the same: whoever wrote
// it wanted the agent to stop.
func ReadPause(annotations map[string]string) (*Pause, error) {
	value, present := annotations[PauseAnnotation]
	if !present {
		return nil, nil
	}
	value = strings.TrimSpace(value)
	switch strings.ToLower(value) {
	case "false":
		return nil, nil
	case "release":
		return &Pause{Release: true}, nil
	case "true", "":
		return &Pause{}, nil
	}
	if !strings.HasPrefix(value, "{") {
		return &Pause{Reason: value}, nil
	}
	var p Pause
	if err := json.Unmarshal([]byte(value), &p); err != nil {
		return &Pause{}, fmt.Errorf("%s is malformed, so the pause has no end: %w", PauseAnnotation, err)
	}
	return &p, nil
}

// Expired reports whether the pause has run out.
func (p Pause) Expired(now time.Time) bool {
	return !p.Until.IsZero() && !now.Before(p.Until)
}

// Describe says how long the pause lasts, and why, as in "until resumed: new DIMMs".
func (p Pause) Describe() string {
	words := "until resumed"
	if !p.Until.IsZero() {
		words = "until " + p.Until.UTC().Format(time.RFC3339)
	}
	if p.Release {
		words += ", with every taint released"
	}
	if p.Reason != "" {
		words += ": " + p.Reason
	}
	return words
}

// Annotation returns the value of PauseAnnotation.
func (p Pause) Annotation() string {
	// Encoding fails only for a year past 9999.
	data, _ := json.Marshal(p)
	return string(data)
}
