package memory

import (
	"strings"
	"testing"
)

func FuzzParseMeminfo(f *testing.F) {
	f.Add("MemTotal: 1024 kB\nMemAvailable: 512 kB\nHugePages_Total: 0\n")
	f.Add("MemTotal: 18446744073709551615 kB\n")
	f.Fuzz(func(t *testing.T, data string) {
		info, err := parseMeminfo(data)
		if size := info["MemAvailable"]; err == nil && (size%1024 != 0 || size >= 1<<60 || (size > 0 && !strings.Contains(data, "kB"))) {
			t.Errorf("MemAvailable is %d from %q", size, data)
		}
	})
}

func FuzzParseARC(f *testing.F) {
	f.Add("13 1 0x01 123 33456 1 2\nname type data\nc_min 4 10\nsize 4 30\n")
	f.Add("c_min 4 30\nsize 4 10\n")
	f.Fuzz(func(t *testing.T, data string) {
		if size, err := parseARC(data); size >= 1<<62 || (err == nil && !strings.Contains(data, "c_min")) {
			t.Errorf("%d is reclaimable from %q", size, data)
		}
	})
}

func FuzzParseStalled(f *testing.F) {
	f.Add("some avg10=2.04 avg60=0.75 avg300=0.40 total=15\nfull avg10=1.50 avg60=0.61 avg300=0.33 total=13\n")
	f.Add("full avg10=NaN avg60=0.61 avg300=0.33 total=13\n")
	f.Add("full avg10=101 avg60=0.61 avg300=0.33 total=13\n")
	f.Fuzz(func(t *testing.T, text string) {
		if percent, ok := parseStalled(text); ok && !(percent >= 0 && percent <= 100 && strings.Contains(text, "full")) {
			t.Errorf("%v%% from %q", percent, text)
		}
	})
}
