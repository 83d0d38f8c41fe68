//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/cli/episodes"
	"github.com/taintd/taintd/internal/cli/status"
	"github.com/taintd/taintd/internal/testing/cluster"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A timedCommand is a command line, and what its runs have taken.
type timedCommand struct {
	program, arguments string
	times, cpuTimes    []time.Duration
}

// run gives the command's output to a writer.
func (c *timedCommand) run(t *testing.T, plane *rig.Rig, output io.Writer) {
	t.Helper()
	env := []string{"HOME=" + plane.Dir, "KUBECONFIG=" + plane.Kubeconfig}
	cmd := loopback.CommandWithEnv(t.Context(), env, c.program, strings.Fields(c.arguments)...)
	var complaints strings.Builder
	cmd.Stdout = output
	cmd.Stderr = &complaints
	began := time.Now()
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v: %s", c.arguments, err, &complaints)
	}
	c.times = append(c.times, time.Since(began))
	c.cpuTimes = append(c.cpuTimes, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
}

func TestCommands(t *testing.T) {
	begin(t)
	plane := newPlane(t, false)
	size := scaled(5000, 1000)
	fillCluster(t, plane, size)

	binaries, err := cluster.FindBinaries(t.Context())
	rig.Must(t, err)
	kubectl := &timedCommand{program: binaries["kubectl"], arguments: "get nodes -o json"}
	readers := []*timedCommand{{program: plane.Binary, arguments: "status"}, {program: plane.Binary, arguments: "history"}}
	pause := &timedCommand{program: plane.Binary, arguments: "pause --fleet"}
	all := slices.Concat([]*timedCommand{kubectl}, readers, []*timedCommand{pause})

	wantWholeAnswers(t, plane, size)
	// The commands take turns, so that a change in the machine's load is the same for all.
	for range scaled(5, 3) {
		for _, c := range all {
			// With no writer the output goes to the null device, so that no reader holds a command up.
			c.run(t, plane, nil)
		}
		rig.Must(t, run(plane.Binary, "resume", "--fleet", "--kubeconfig", plane.Kubeconfig))
	}

	for _, c := range readers {
		faster := ratio(kubectl.times, c.times)
		report(t, row{fmt.Sprintf("`%s` on %d Nodes", c.arguments, size), "`kubectl get nodes -o json`: " + spread(kubectl.times),
			fmt.Sprintf("%s: %.1f times as fast", spread(c.times), faster), "twice as fast", faster >= 2})
	}
	slowest := slices.Max(pause.times)
	report(t, row{fmt.Sprintf("`pause --fleet` on %d Nodes", size), "", fmt.Sprintf("%s, and %s at most", brief(median(pause.times)), brief(slowest)),
		"under a second", slowest < time.Second})
	for _, c := range all {
		note(t, "`%s` took %s of its own CPU time.", c.arguments, brief(median(c.cpuTimes)))
	}
}

// wantWholeAnswers keeps a command that reads too little from passing for a fast one.
func wantWholeAnswers(t *testing.T, plane *rig.Rig, size int) {
	sick := size / nodesPerFault
	now := askFor[status.Report](t, plane, "status")
	if now.Counts != (status.Counts{Nodes: size, Tainted: sick}) || len(now.Slots) != sick || len(now.Warnings) > 0 {
		t.Fatalf("status has the counts %+v, %d slots and the warnings %q", now.Counts, len(now.Slots), now.Warnings)
	}
	past := askFor[episodes.Report](t, plane, "history")
	if past.Counts.WithEpisodes != size || len(past.Warnings) > 0 {
		t.Fatalf("history has the counts %+v and the warnings %q", past.Counts, past.Warnings)
	}
}

func askFor[Report any](t *testing.T, plane *rig.Rig, command string) (answer Report) {
	var output strings.Builder
	(&timedCommand{program: plane.Binary, arguments: command + " -o json"}).run(t, plane, &output)
	rig.Must(t, json.Unmarshal([]byte(output.String()), &answer))
	return answer
}
