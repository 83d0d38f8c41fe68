package systemd

import (
	"errors"
	"slices"
)

// failedStartStatuses are those with which the agent refuses to start. A panic gives 2.
var failedStartStatuses = []string{"1", "64"}

// An Ending is how a service's main process ended, as systemd tells its ExecStopPost:
//
//	SERVICE_RESULT=watchdog EXIT_CODE=killed EXIT_STATUS=ABRT
//	SERVICE_RESULT=exit-code EXIT_CODE=exited EXIT_STATUS=2
type Ending struct {
	result string
	// code and status are empty if the process never ran.
	code   string
	status string
}

// ReadEnding reads systemd's variables.
func ReadEnding(getenv func(string) string) (Ending, error) {
	ending := Ending{result: getenv("SERVICE_RESULT"), code: getenv("EXIT_CODE"), status: getenv("EXIT_STATUS")}
	if ending.result == "" {
		return Ending{}, errors.New("SERVICE_RESULT is not set; this command is for the ExecStopPost of a systemd unit")
	}
	return ending, nil
}

// Environment returns the variables from which ReadEnding reads the same ending.
func (e Ending) Environment() []string {
	return []string{"SERVICE_RESULT=" + e.result, "EXIT_CODE=" + e.code, "EXIT_STATUS=" + e.status}
}

// IsFailedStart reports whether the agent has refused to start.
func (e Ending) IsFailedStart() bool {
	return e.code == "exited" && slices.Contains(failedStartStatuses, e.status)
}

// IsStop reports whether the agent was asked to stop, and did. If the signal came
// before the agent was ready for it, only systemd's result tells.
func (e Ending) IsStop() bool {
	return e.result == "success" || (e.code == "exited" && e.status == "0")
}

func (e Ending) String() string {
	switch {
	case e.result == "watchdog":
		return "it stopped answering, so systemd ended it"
	case e.result == "oom-kill":
		return "it was killed for lack of memory"
	case e.code == "exited":
		return "it exited with status " + e.status
	case e.code != "":
		return "it was ended by signal " + e.status
	}
	return "systemd's result is " + e.result
}
