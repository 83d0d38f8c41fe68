package systemd

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnEnding(t *testing.T) {
	for variables, want := range map[string]string{
		"timeout exited 0":     "stop: it exited with status 0",
		"success killed TERM":  "stop: it was ended by signal TERM",
		"exit-code exited 64":  "failed start: it exited with status 64",
		"exit-code exited 203": "crash: it exited with status 203",
		"watchdog exited 2":    "crash: it stopped answering, so systemd ended it",
		"oom-kill killed KILL": "crash: it was killed for lack of memory",
		"resources  ":          "crash: systemd's result is resources",
	} {
		values := strings.Split(variables, " ")
		env := map[string]string{"SERVICE_RESULT": values[0], "EXIT_CODE": values[1], "EXIT_STATUS": values[2]}
		ending, err := ReadEnding(func(name string) string { return env[name] })
		kind := "crash"
		if ending.IsStop() {
			kind = "stop"
		}
		if ending.IsFailedStart() {
			kind = "failed start"
		}
		if got := fmt.Sprint(kind, ": ", ending); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", variables, got, err, want)
		}
	}
	if _, err := ReadEnding(func(string) string { return "" }); err == nil {
		t.Error("it takes a call that is not systemd's for a crash")
	}
}
