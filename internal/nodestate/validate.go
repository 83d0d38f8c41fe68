package nodestate

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taintd/taintd/internal/policy"
	"github.com/taintd/taintd/internal/repair"
)

const (
	// maxFence bounds the one field that an agent copies into every later state.
	maxFence = 64
	// maxRepairSize bounds the other part that is copied, and that is never cut down.
	maxRepairSize = MaxStateSize * 3 / 4
	// latestYear leaves room for any time.Duration before the last year that JSON can have.
	latestYear = 9000
)

// validate refuses a stored state that an agent could not go on from. Anyone who may annotate the Node can have written it.
func validate(s State) error {
	if len(s.Fence) > maxFence {
		return fmt.Errorf("its fence has more than %d bytes", maxFence)
	}
	for _, track := range s.Tracks {
		if err := validateTrack(track); err != nil {
			return err
		}
	}
	return errors.Join(validateRepair(s.Repair), validateTimes(s))
}

// validateTrack refuses a track whose taint would make the API server refuse every write.
func validateTrack(track policy.Track) error {
	if !validGroup(policy.GroupOf(track.Check)) {
		return fmt.Errorf("%.70q cannot give the key of a taint", track.Check)
	}
	reasons := []string{track.Reason}
	for _, hold := range track.Holds {
		reasons = append(reasons, hold.Reason)
	}
	for _, reason := range reasons {
		if !validValue(reason) {
			return fmt.Errorf("%.70q cannot be the value of a taint", reason)
		}
	}
	return nil
}

// validateRepair refuses a state of repair whose taint or size would keep every later state from being written.
func validateRepair(state repair.State) error {
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if len(encoded) > maxRepairSize {
		return fmt.Errorf("its part on repair has more than %d bytes", maxRepairSize)
	}
	if state.Episode == nil {
		return nil
	}
	for _, cause := range state.Episode.Causes {
		if err := validateTrack(policy.Track{Check: cause.Check, Reason: cause.Reason}); err != nil {
			return err
		}
	}
	return nil
}

// validateTimes refuses a time that can be read and not written, such as one in
// the zone +24:00. It would break the JSON of whatever shows or stores it.
func validateTimes(s State) error {
	if _, err := json.Marshal(s.Summary); err != nil {
		return err
	}
	if _, err := json.Marshal(s.Exit); err != nil {
		return err
	}
	// Spans are added to these.
	starts := []time.Time{s.Repair.StrikesLost, s.ReportedRepair().Since}
	if s.Repair.Episode != nil {
		for _, action := range s.Repair.Episode.Actions {
			starts = append(starts, action.At)
		}
	}
	for _, start := range starts {
		if start.Year() > latestYear {
			return fmt.Errorf("it has a time after the year %d", latestYear)
		}
	}
	return nil
}

func validValue(value string) bool {
	return len(validation.IsValidLabelValue(value)) == 0
}

func validGroup(group string) bool {
	return group != "" && group != gateName && validValue(group)
}
