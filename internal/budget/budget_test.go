package budget

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
)

func TestSharesRoundUp(t *testing.T) {
	for _, c := range []struct {
		limit       string
		nodes, want int
	}{
		{"33%", 1, 1}, {"33%", 3, 1}, {"33%", 4, 2}, {"33%", 100, 33}, {"10%", 5000, 500}, {"10%", 5001, 501},
		{"7%", 100, 7}, {"0.1%", 1000, 1}, {"0.001%", 1, 1}, {"0%", 50, 0}, {"100%", 9, 9}, {"5", 2, 5}, {"0", 2, 0},
	} {
		var limit Limit
		if err := limit.UnmarshalText([]byte(c.limit)); err != nil || limit.Of(c.nodes) != c.want || limit.String() != c.limit {
			t.Errorf("%s of %d is %d, and prints as %s (%v); want %d", c.limit, c.nodes, limit.Of(c.nodes), limit, err, c.want)
		}
	}
	for _, typed := range []string{"", "-1", "0.33", "101%", "-5%", "0.00001%", "a third"} {
		if limit := new(Limit); limit.UnmarshalText([]byte(typed)) == nil {
			t.Errorf("%q is read as %s", typed, limit)
		}
	}
}

func TestAnEmptyLabelIsNotAMissingOne(t *testing.T) {
	c := Config{PoolLabel: "gpu"}
	if empty, missing := c.Pool(map[string]string{"gpu": ""}), c.Pool(nil); empty != "gpu=" || missing != "!gpu" {
		t.Errorf("the pools are %q and %q", empty, missing)
	}
}

// Agents of every later release share a budget with those that wrote testdata/slot-v1.json.
func TestASlotOfVersion1IsReadAndWrittenAlike(t *testing.T) {
	data, err := os.ReadFile("testdata/slot-v1.json")
	stored := &coordinationv1.Lease{}
	if err != nil || json.Unmarshal(data, stored) != nil {
		t.Fatal("testdata/slot-v1.json is unreadable")
	}
	s := SlotOf(stored)
	again := NewLease(s.Effect, s.Pool, 3, s.Node, s.NodeUID)
	if again.Spec.AcquireTime, again.Spec.RenewTime = nil, nil; !reflect.DeepEqual(again, stored) {
		t.Errorf("got %+v", again)
	}
}
