package report

import (
	"slices"
	"strings"
)

// figure is a column of a table that compares runs.
type figure[Row any] struct {
	title, meaning string
	value          func(Row) float64
	format         func(float64) string
	// better is +1 if more is better, -1 if less is, and 0 if neither.
	better float64
}

// comparison is such a table, in words.
type comparison struct {
	// Keys head the columns that name a row.
	Keys    []string
	Columns []term
	Rows    []comparedRow
}

type term struct{ Title, Meaning string }

type comparedRow struct {
	Names []string
	Cells []cell
}

type cell struct {
	Text string
	// Best says that no row beats it, and some row is worse.
	Best bool
}

func newComparison[Row any](figures []figure[Row], keys ...string) *comparison {
	c := &comparison{Keys: keys}
	for _, f := range figures {
		c.Columns = append(c.Columns, term{f.title, f.meaning})
	}
	return c
}

// compare adds rows that vie with each other. Figures that read the same count as equal.
func compare[Row any](c *comparison, figures []figure[Row], rows []Row, names func(int) []string) {
	added := make([]comparedRow, len(rows))
	for i := range added {
		added[i].Names = names(i)
	}
	for _, f := range figures {
		best := rows[0]
		for _, row := range rows {
			if f.better*f.value(row) > f.better*f.value(best) {
				best = row
			}
		}
		bestText := f.format(f.value(best))
		contested := f.better != 0 && slices.ContainsFunc(rows, func(row Row) bool { return f.format(f.value(row)) != bestText })
		for i, row := range rows {
			text := f.format(f.value(row))
			added[i].Cells = append(added[i].Cells, cell{text, contested && text == bestText})
		}
	}
	c.Rows = append(c.Rows, added...)
}

func formatted(format string) func(float64) string {
	return func(value float64) string { return english.Sprintf(format, value) }
}

func (c *comparison) write(out page) {
	header := slices.Clone(c.Keys)
	for _, column := range c.Columns {
		header = append(header, column.Title)
	}
	for i := range header {
		header[i] = strings.ToUpper(header[i])
	}
	rows := [][]string{header}
	for _, row := range c.Rows {
		cells := slices.Clone(row.Names)
		for _, cell := range row.Cells {
			cells = append(cells, cell.Text)
		}
		rows = append(rows, cells)
	}
	for _, cells := range rows {
		cells[0] = "  " + cells[0]
		out.row(cells...)
	}
}
