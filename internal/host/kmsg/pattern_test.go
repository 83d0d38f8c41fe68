package kmsg

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
)

func randomPattern(r *rand.Rand, depth int) string {
	if depth == 0 {
		atoms := []string{"a", "b", "ab", "ba", "aab", "A", ".", "[ab]", "", "$", "é", `\x{fffd}`}
		return atoms[r.IntN(len(atoms))]
	}
	forms := []string{"XY", "XY", "XY", "(?:X|Y)", "(X)?", "(X)*", "(X)+", "(?:X){2}", "(?:X){0,2}", "(?i:X)"}
	return strings.NewReplacer("X", randomPattern(r, r.IntN(depth)), "Y", randomPattern(r, depth-1)).Replace(forms[r.IntN(len(forms))])
}

func TestThePrefilterLosesNoMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	letters := []string{"a", "a", "b", "b", "A", "B", "é", "\xff"}
	var matched, ruledOut int
	for range 2000 {
		source := randomPattern(r, 4)
		p, err := compilePattern(source)
		if err != nil {
			t.Fatal(err)
		}
		for range 40 {
			var text []byte
			for range r.IntN(8) {
				text = append(text, letters[r.IntN(len(letters))]...)
			}
			switch match, possible := p.re().Match(text), p.mayMatch(text); {
			case match && !possible:
				t.Fatalf("%q matches %q, and is ruled out by %q", source, text, p.required)
			case match && len(p.required) > 0:
				matched++
			case !possible:
				ruledOut++
			}
		}
	}
	if matched < 500 || ruledOut < 500 {
		t.Errorf("only %d texts passed a filter and matched, and %d were ruled out", matched, ruledOut)
	}
}

func TestTheFirstByteRulesOutOnlyWhatCannotMatch(t *testing.T) {
	for source, want := range map[string]string{
		`(?:mce: )?\[x`: "[m",
		`(?i)k`:         "Kk",
		`\b(a*|b{2})c`:  "abc",
		`[0-2]+ x|y`:    "012y",
	} {
		p, err := compilePattern(source)
		if err != nil {
			t.Fatal(err)
		}
		var got []byte
		for b := range byte(128) {
			if p.first[b] {
				got = append(got, b)
			}
		}
		if string(got) != want {
			t.Errorf("%s can start with %q, want %q", source, got, want)
		}
	}
}

func liveHeapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestARuleTakesLittleMemoryUntilALinePassesItsFilter(t *testing.T) {
	// Compiled, each of these takes at least 40 KiB.
	rules := make([]Rule, 100)
	for i := range rules {
		rules[i] = Rule{Kind: "long", Pattern: fmt.Sprintf(`rule %d: (?P<device>\w{1000})`, i)}
	}
	before := liveHeapBytes()
	matchers, err := compileRules(rules)
	if err != nil {
		t.Fatal(err)
	}
	for i := range matchers {
		if _, _, ok := matchers[i].match([]byte("rule of another kind")); ok {
			t.Fatalf("rule %d matches a line that is not its own", i)
		}
	}
	if kept := liveHeapBytes() - before; kept > 1<<20 {
		t.Errorf("%d unused rules keep %d bytes", len(rules), kept)
	}

	want := strings.Repeat("a", 1000)
	if device, _, _ := matchers[7].match([]byte("rule 7: " + want)); device != want {
		t.Errorf("at its first use a rule found the device %q", device)
	}
}

func TestAPatternThatSwallowsItsAnchorIsRefusedBeforeItsFirstUse(t *testing.T) {
	if _, err := compilePattern(`\Qquoted to the end`); err == nil {
		t.Error("the pattern was accepted, though it cannot be compiled")
	}
}
