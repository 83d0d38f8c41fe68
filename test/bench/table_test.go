//go:build bench

package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"

	"github.com/taintd/taintd/internal/testing/bounded"
	"github.com/taintd/taintd/internal/testing/loopback"
	"github.com/taintd/taintd/internal/testing/rig"
)

// A row is a line of the table. One with no Target is only reported.
type row struct {
	Measure, Baseline, Result, Target string
	Met                               bool
}

// An entry is a line of the file that the tests fill as they go, so that a
// crash loses nothing that was measured before it.
type entry struct {
	Test        string
	Row         *row
	Note        string
	Began, Done bool
}

// order is that of the table, whichever test ends first.
var order = []string{"TestExt4Abort", "TestXid", "TestLinkDown", "TestHoldups", "TestRepair", "TestClients", "TestDiskFull", "TestIdle", "TestNetworkIdle", "TestMounts", "TestFlood", "TestStorm", "TestMixedStorm", "TestCommands", "TestSoak"}

func (e entry) save(t *testing.T) {
	e.Test = t.Name()
	file, err := os.OpenFile(inWork("entries"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	rig.Must(t, err)
	rig.Must(t, errors.Join(json.NewEncoder(file).Encode(e), file.Close()))
}

// begin has the table say so if the test does not come to a good end.
func begin(t *testing.T) {
	entry{Began: true}.save(t)
	t.Cleanup(func() { entry{Done: !t.Failed()}.save(t) })
}

func report(t *testing.T, r row) {
	t.Helper()
	t.Logf("%s: %s; baseline: %s", r.Measure, r.Result, r.Baseline)
	entry{Row: &r}.save(t)
}

// note adds a line below the table.
func note(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Logf(format, args...)
	entry{Note: fmt.Sprintf(format, args...)}.save(t)
}

func (r row) verdict() string {
	switch {
	case r.Target == "":
		return ""
	case r.Met:
		return "yes"
	}
	return "NO"
}

// printTable writes Markdown that also reads well on a terminal.
func printTable(w io.Writer, heading string) error {
	data, err := os.ReadFile(inWork("entries"))
	if err != nil {
		return fmt.Errorf("no row ran; the tests are %s", strings.Join(order, ", "))
	}
	var entries []entry
	done := map[string]bool{}
	for line := range bytes.Lines(data) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		entries, done[e.Test] = append(entries, e), done[e.Test] || e.Done
	}
	place := func(e entry) int { return slices.Index(order, strings.Split(e.Test, "/")[0]) }
	slices.SortStableFunc(entries, func(a, b entry) int { return place(a) - place(b) })

	fmt.Fprintf(w, "\n%s\n\n", heading)
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	line := func(cells ...string) { fmt.Fprintf(table, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	line("measure", "baseline", "result", "target", "met")
	line("---", "---", "---", "---", "---")
	var notes strings.Builder
	for _, e := range entries {
		switch r := e.Row; {
		case r != nil:
			line(r.Measure, r.Baseline, r.Result, r.Target, r.verdict())
		case e.Began && !done[e.Test]:
			line(e.Test, "", "FAILED: see its log above", "", "NO")
		case e.Note != "":
			fmt.Fprintf(&notes, "- %s\n", e.Note)
		}
	}
	err = table.Flush()
	fmt.Fprintf(w, "\n%s\n", &notes)
	return err
}

// describeRun names what is measured, and on what. What it cannot read it leaves out.
func describeRun() string {
	version, _ := bounded.CombinedOutput(loopback.Command(context.Background(), inWork("taintd"), "version"))
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	load, _ := os.ReadFile("/proc/loadavg")
	model := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, _ := fs.CPUInfo(); len(cpus) > 0 && cpus[0].ModelName != "" {
			model = cpus[0].ModelName
		}
	}
	heading := fmt.Sprintf("%s. %d cores (%s), Linux %s, a load of %s at the start.",
		bytes.TrimSpace(version), runtime.NumCPU(), model, bytes.TrimSpace(kernel), bytes.Split(load, []byte(" "))[0])
	if testing.Short() {
		heading += "\nSHORTENED by -short: the agents had not come to rest, and these are no figures to quote."
	}
	return heading
}

// quantile is by nearest rank.
func quantile[T int | float64 | time.Duration](values []T, percent int) T {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}

func median[T int | float64 | time.Duration](values []T) T { return quantile(values, 50) }

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func spread(trials []time.Duration) string {
	return fmt.Sprintf("%s (p90 %s)", brief(median(trials)), brief(quantile(trials, 90)))
}

func ratio(a, b []time.Duration) float64 { return float64(median(a)) / float64(median(b)) }
