package text

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
)

// maxCell keeps one long message from filling the screen. JSON has it whole.
const maxCell = 500

// A Page is lines and aligned tables for a terminal. All that is put on it is made Plain.
type Page struct{ b strings.Builder }

// Line adds one line.
func (p *Page) Line(line string) { p.b.WriteString(Plain(line) + "\n") }

// Paragraph adds a line, apart from what came before.
func (p *Page) Paragraph(line string) {
	p.gap()
	p.Line(line)
}

// Table adds a table, unless it has no rows. The header has a word for each column.
func (p *Page) Table(header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.gap()
	// Writes to a strings.Builder cannot fail.
	w := tabwriter.NewWriter(&p.b, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Cut(Plain(cell), maxCell), "-")
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
}

func (p *Page) gap() {
	if p.b.Len() > 0 {
		p.b.WriteByte('\n')
	}
}

func (p *Page) String() string { return p.b.String() }

// Count writes a number with its noun, which must take -s in the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some writes the first few names, and how many more there are.
func Some(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
