// Package text makes strings from hosts and users safe to show. Such a string
// may be very long, or hold escape sequences that a terminal would act on. The
// package also lays out tables, JSON and short phrases for the commands.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ellipsis marks the place where Cut has shortened a string.
const ellipsis = "..."

// Plain escapes invalid UTF-8 and everything that a terminal would act on or
// hide, so that the result is one printable line. A string with nothing to
// escape comes back as it is.
func Plain(s string) string {
	if !strings.ContainsFunc(s, mayNeedEscape) {
		return s
	}
	var plain strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		invalidByte := r == utf8.RuneError && size == 1
		switch {
		case invalidByte:
			fmt.Fprintf(&plain, `\x%02x`, s[0])
		case unicode.IsGraphic(r):
			plain.WriteRune(r)
		default:
			quoted := strconv.QuoteRuneToASCII(r)
			plain.WriteString(strings.Trim(quoted, "'"))
		}
		s = s[size:]
	}
	return plain.String()
}

// mayNeedEscape is false for printable ASCII, which is nearly all text.
func mayNeedEscape(r rune) bool {
	return r < ' ' || r > '~'
}

// Cut shortens s to at most limit bytes, and ends it with "..." if it was too
// long. It never splits a character.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if limit <= len(ellipsis) {
		return ellipsis
	}
	end := limit - len(ellipsis)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}
