package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taintd/taintd/probes"
)

// A longer subject overflows its own row, and does not widen every other.
const maxSubjectWidth = 32

// Style is how the table is drawn.
type Style struct {
	Colour bool
	// Width is the terminal's, to which messages are wrapped. 0 never wraps.
	Width int
}

func (s Style) paint(status probes.Status, text string) string {
	if !s.Colour {
		return text
	}
	code := map[probes.Status]string{
		probes.Skipped: "2", probes.OK: "32", probes.Unknown: "35", probes.Warning: "33", probes.Critical: "31", probes.Fatal: "1;31",
	}[status]
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// WriteTable writes the findings, worst first, and then the verdict.
func WriteTable(w io.Writer, r Report, style Style) error {
	findings := slices.Clone(r.Findings)
	slices.SortStableFunc(findings, func(a, b probes.Finding) int { return cmp.Compare(b.Status, a.Status) })
	checkWidth, subjectWidth := len("CHECK"), len("SUBJECT")
	for _, f := range findings {
		checkWidth = max(checkWidth, len(f.Check))
		if width := utf8.RuneCountInString(f.Subject); width <= maxSubjectWidth {
			subjectWidth = max(subjectWidth, width)
		}
	}

	var b strings.Builder
	row := func(status, check, subject string) string {
		return fmt.Sprintf("%-8s  %-*s  %-*s  ", status, checkWidth, check, subjectWidth, subject)
	}
	b.WriteString(row("STATUS", "CHECK", "SUBJECT") + "DETAIL\n")
	for _, f := range findings {
		status, detail := f.Status.String(), f.Message
		if f.Status > probes.OK {
			detail = f.Reason + ": " + detail
		}
		start := row(status, f.Check, cmp.Or(f.Subject, "-"))
		b.WriteString(style.paint(f.Status, status) + start[len(status):])
		b.WriteString(wrap(detail, utf8.RuneCountInString(start), style.Width) + "\n")
	}

	fmt.Fprintf(&b, "\nOverall: %s\n", style.paint(r.Status, r.Status.String()))
	if len(r.Taints) == 0 {
		b.WriteString("Taints:  none\n")
	}
	for _, t := range r.Taints {
		fmt.Fprintf(&b, "Taint:   %s\n", t)
	}
	for _, t := range r.Observed {
		fmt.Fprintf(&b, "Held back by observe mode: %s\n", t)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// wrap breaks text that starts in column indent between words, if there is room to.
func wrap(text string, indent, width int) string {
	room := width - indent
	if room < 24 {
		return text
	}
	var b strings.Builder
	used := 0
	for word := range strings.FieldsSeq(text) {
		length := utf8.RuneCountInString(word)
		switch {
		case used == 0:
		case used+1+length > room:
			b.WriteString("\n" + strings.Repeat(" ", indent))
			used = 0
		default:
			b.WriteByte(' ')
			used++
		}
		b.WriteString(word)
		used += length
	}
	return b.String()
}
