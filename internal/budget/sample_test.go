package budget

import (
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

// drawPool returns the labels of each slot in a pool. Some slots lack their section, as those
// of an earlier release do, and some have an index from the time of a higher limit.
func drawPool(random *rand.Rand, limit int) map[string]labels.Set {
	slots := map[string]labels.Set{}
	indexes := limit + random.IntN(2)*sectionSize
	share := 1 - random.Float64()/10
	for index := range indexes {
		if random.Float64() > share {
			continue
		}
		lease := NewLease(NoSchedule, allNodes, index, "other", "other")
		if random.IntN(10) > 0 {
			setSection(lease.Labels, lease.Name)
		}
		slots[lease.Name] = lease.Labels
	}
	return slots
}

func TestASampleNeverCountsTooFew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		limit := largePool + random.IntN(largePool)
		slots := drawPool(random, limit)
		sample := new(Holder).drawSample(Request{Config: Config{NoSchedule: Limit{Value: float64(limit)}}}, NoSchedule)
		selector, err := labels.Parse(sample.narrow(oneOf(poolLabel, allNodes.hash())))
		if err != nil {
			t.Fatal(err)
		}
		list := &table{}
		for name, slotLabels := range slots {
			if selector.Matches(slotLabels) {
				list.Rows = append(list.Rows, tableRow{Cells: [3]string{name, "other"}})
			}
		}

		pool := parsePool(sample, list)
		counted := pool.count(NoSchedule)
		switch {
		case len(list.Rows) > len(slots)*3/4:
			t.Fatalf("the sample lists %d of %d slots", len(list.Rows), len(slots))
		case counted < len(slots):
			t.Fatalf("the sample counts %d of %d slots", counted, len(slots))
		case counted > limit && !pool.goesBeyond(limit):
			t.Fatalf("the sample counts %d slots below the index %d", counted, limit)
		case counted < limit:
			free := slotName(NoSchedule, allNodes, pool.freeIndex(NoSchedule, limit))
			if slots[free] != nil {
				t.Fatalf("the sample takes %s for free", free)
			}
		}
	}
}
