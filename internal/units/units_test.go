package units

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		typed, want string
	}{
		{Free, "10 %", "10%"}, {Free, ".5%", "0.5%"}, {Free, "20gib AND 5%", "5% and 20Gi"}, {Free, "0", "0%"},
		{Size, "20Gi", "20Gi"}, {Size, "20 GB", "20GB"}, {Size, "20G", "20GB"}, {Size, "1.5Ti", "1536Gi"}, {Size, "1001B", "1001B"},
		{Count, "12", "12"},
		{Duration, "0", "0s"}, {Duration, "90 seconds", "1m30s"}, {Duration, "1h 30m", "1h30m"}, {Duration, "1d", "24h"}, {Duration, "0.5s", "500ms"},

		{Free, "100.1%", "is over 100%"}, {Free, "2,5%", "has a comma"}, {Free, "5% and 6%", "does not fit"}, {Free, "-5%", "is negative"},
		{Size, "20", "has no unit"}, {Size, "5%", "does not fit"}, {Size, "99999999Pi", "is too large"}, {Share, "NaN%", "is not a number"},
		{Count, "1.5", "is not a whole number"},
		{Duration, "1h30", "has no unit"}, {Duration, "5 moons", "unknown unit"}, {Duration, "", "is not a duration"}, {Duration, "400d", "longer than a year"},
	} {
		v, err := Parse(c.kind, c.typed)
		if (err == nil && v.String() != c.want) || (err != nil && !strings.Contains(err.Error(), " "+c.want)) {
			t.Errorf("%q gives %q, %v; want %q", c.typed, v, err, c.want)
		}
	}
	if v, _ := Parse(Size, "20GB"); v.Bytes != 20e9 {
		t.Errorf("20GB is %d bytes", v.Bytes)
	}
}

func FuzzParse(f *testing.F) {
	for kind, typed := range []string{"10% and 100Gi", "2.5 %", "20GB", "5", "1h30m"} {
		f.Add(uint8(kind), typed)
	}
	f.Fuzz(func(t *testing.T, kind uint8, typed string) {
		v, err := Parse(Kind(kind%5), typed)
		if err != nil {
			return
		}
		if again, err := Parse(v.Kind, v.String()); err != nil || again != v {
			t.Errorf("%q is %+v, which prints as %q: %+v, %v", typed, v, v, again, err)
		}
	})
}
