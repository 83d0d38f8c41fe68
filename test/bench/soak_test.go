//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/testing/rig"
)

const restartEvery = 2 * time.Minute

func TestSoak(t *testing.T) {
	begin(t)
	t.Parallel()
	const node = "soaked"
	plane := newPlane(t, false)
	register(t, plane, node)
	s := &subject{host: newHost(t, layout{GPUs: true, Pipe: true})}
	s.agent = s.startAgent(plane, node, everythingOn+clearAtOnce)
	s.address = s.agent.Address

	lasts, span := scaled(20*time.Minute, time.Minute), scaled(time.Minute, 20*time.Second)
	began := time.Now()
	var scraped, restarted time.Time
	// await samples as it waits, so that every phase of a flap is in the series.
	await := func(what string, done func() bool) {
		rig.Await(t, what, true, func() bool {
			// With the poll interval, this spaces the samples a second apart, the first one too.
			time.Sleep(900 * time.Millisecond)
			if time.Since(scraped) >= scrapeEvery {
				s.scrape()
				scraped = time.Now()
			}
			s.series = append(s.series, s.usage(t))
			return done()
		})
	}
	closed := func(groups int) func() bool {
		return func() bool {
			n, err := plane.Node(t.Context(), node)
			rig.Must(t, err)
			return strings.Count(rig.Taints(n), ":NoSchedule") == groups
		}
	}
	var flaps, restarts int
	for ; time.Since(began) < lasts; flaps++ {
		// The faults of the second flap come in an outage, so that the first minute has one too.
		outage := flaps > 0 && time.Since(restarted) >= restartEvery
		if outage {
			plane.StopAPIServer()
		}
		flapBegan, free := time.Now(), fill(t, s.path("/var"))
		rig.Must(t, s.log(harmlessXid, fatalXid))
		if outage {
			rig.Must(t, plane.StartAPIServer(t.Context()))
			restarted, restarts = time.Now(), restarts+1
		}
		await("both taints", closed(2))
		free()
		rig.Must(t, run(plane.Binary, "clear", node, "--kubeconfig", plane.Kubeconfig))
		await("no taint", closed(0))
		await("the next flap", func() bool { return time.Since(flapBegan) > 15*time.Second })
	}

	between := func(from, to time.Time) series {
		return slices.DeleteFunc(slices.Clone(s.series), func(u usage) bool { return u.at.Before(from) || u.at.After(to) })
	}
	first, last := between(began, began.Add(span)), between(time.Now().Add(-span), time.Now())
	compare := func(measure, format, target string, of func(usage) float64, allowed func(float64) float64) {
		before, after := median(column(first, of)), median(column(last, of))
		report(t, row{"flaps and API restarts: " + measure, "first minute: " + fmt.Sprintf(format, before),
			"last minute: " + fmt.Sprintf(format, after), target, after <= allowed(before)})
	}
	compare("memory", "%.1f MiB", "at most a tenth more", func(u usage) float64 { return u.tree }, func(n float64) float64 { return flat * n })
	// Go's runtime keeps a thread once it has needed one.
	compare("threads", "%.0f", "at most 2 more", func(u usage) float64 { return float64(u.threads) }, func(n float64) float64 { return n + 2 })
	compare("descriptors", "%.0f", "no more", func(u usage) float64 { return float64(u.descriptors) }, func(n float64) float64 { return n })

	var course []string
	for part := range slices.Chunk(s.series, len(s.series)/5+1) {
		course = append(course, fmt.Sprintf("%.1f/%d/%d", median(column(part, func(u usage) float64 { return u.tree })),
			median(column(part, func(u usage) int { return u.threads })), median(column(part, func(u usage) int { return u.descriptors }))))
	}
	note(t, "Soak: %d flaps and %d restarts in %s. MiB/threads/descriptors by fifths: %s.", flaps, restarts, time.Since(began).Round(time.Second), strings.Join(course, ", "))
}
