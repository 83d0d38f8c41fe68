package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestPlainAndCut(t *testing.T) {
	for _, c := range [][2]string{
		{Plain(`/données "a" \b`), `/données "a" \b`},
		{Plain("a\x1b[2J\nb\xff\u202e\u009b"), `a\x1b[2J\nb\xff\u202e\u009b`},
		{Cut("short", 5), "short"},
		{Cut("ééééé", 8), "éé..."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzPlain(f *testing.F) {
	f.Add("a\x1b]0;title\a\xff")
	f.Fuzz(func(t *testing.T, s string) {
		if plain := Plain(s); !utf8.ValidString(plain) || strings.ContainsFunc(plain, unicode.IsControl) || Plain(plain) != plain {
			t.Errorf("%q gives %q", s, plain)
		}
	})
}

func TestAPageIsAlignedAndPlain(t *testing.T) {
	var page Page
	page.Line("a\x1b")
	page.Table("NOT SHOWN", nil)
	page.Table("NAME WHY", [][]string{{"é\tb", ""}, {"longer", Some([]string{"a", "b", "c", "d", "e"})}})
	if want := "a\\x1b\n\nNAME    WHY\né\\tb    -\nlonger  a, b, c and 2 more\n"; page.String() != want {
		t.Errorf("got\n%s", page.String())
	}
}

func FuzzWriteJSON(f *testing.F) {
	f.Add("a\x1b\n\x7f\u009b\u202e\U000e0041 é\\")
	f.Fuzz(func(t *testing.T, s string) {
		var out bytes.Buffer
		var back string
		if err := errors.Join(WriteJSON(&out, s), json.Unmarshal(out.Bytes(), &back)); err != nil {
			t.Fatal(err)
		}
		if line := strings.TrimSuffix(out.String(), "\n"); Plain(line) != line || (utf8.ValidString(s) && back != s) {
			t.Errorf("%q gives %q", s, line)
		}
	})
}
