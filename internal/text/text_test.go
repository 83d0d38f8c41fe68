package text

import (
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
