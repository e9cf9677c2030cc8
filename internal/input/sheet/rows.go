package sheet

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/internal/humanize"
)

// rowSorter tells data from the comments and totals that people put among it.
type rowSorter struct {
	format Format
	warn   func(string)
	// commentedOut are the lines that are whole rows but for a # before them.
	commentedOut []string
	// group sums the rows since the last total, and all every row.
	group, all float64
	rows       int
	// lastIsSum describes the latest row if it adds up to those above it.
	lastIsSum string
}

var (
	numbered = regexp.MustCompile(`^#\d`)
	// summaryName has what spreadsheets call their own rows, in their most used languages.
	summaryName = regexp.MustCompile(`^((grand|sub)_?)?(totals?|sum|average|mean|totale|totaal|summe|gesamt|gesamtergebnis|ergebnis|somme|suma|итого|合计|总计|合計|総計|합계)$`)
)

func (s *rowSorter) isData(row *Row) bool {
	if isFence(row.cells) {
		return false
	}
	if first := strings.TrimSpace(row.cells[0]); strings.HasPrefix(first, "#") {
		whole := !slices.ContainsFunc(s.format.Required, func(column string) bool { return row.Text(column) == "" })
		if !whole {
			return false
		} else if !numbered.MatchString(first) {
			s.commentedOut = append(s.commentedOut, strconv.Itoa(row.line))
			return false
		}
	}
	return s.format.Names == "" || !s.isTotal(row)
}

// isFence reports whether a row is the edge of a Markdown code block, in which the sheet was copied.
func isFence(cells []string) bool { return len(cells) == 1 && strings.HasPrefix(cells[0], "```") }

func (s *rowSorter) isTotal(row *Row) bool {
	trial := *row // A bad cell is reported when the row is used.
	amount, _ := trial.Number(s.format.Summed, 0, math.MaxFloat64)
	addsUp := amount > 0 && (math.Abs(amount-s.group) < 1e-6 || math.Abs(amount-s.all) < 1e-6)
	name := row.Text(s.format.Names)
	if s.rows > 0 && summaryName.MatchString(key(name)) || s.rows > 0 && summaryName.MatchString(key(row.cells[0])) {
		if addsUp || amount == 0 {
			s.warn(fmt.Sprintf("%s:%d: the row %.40q is a total, and is passed over", row.path, row.line, name))
			s.group, s.lastIsSum = 0, ""
			return true
		}
		s.warn(fmt.Sprintf("%s:%d: the row %.40q is not the sum of those above it, so it counts like any other", row.path, row.line, name))
	}
	s.lastIsSum = ""
	if addsUp && s.rows > 1 {
		s.lastIsSum = fmt.Sprintf("%s:%d: the last row, %.40q, has the sum of the others' %s; remove it if it is a total", row.path, row.line, name, s.format.Summed)
	}
	s.group += amount
	s.all += amount
	s.rows++
	return false
}

func (s *rowSorter) finish(path string) {
	if s.lastIsSum != "" {
		s.warn(s.lastIsSum)
	}
	if len(s.commentedOut) > 0 {
		s.warn(fmt.Sprintf("%s: %s passed over as comments, for the # at the start of line %s", path, humanize.Count(len(s.commentedOut), "row"), humanize.Some(s.commentedOut, 5)))
	}
}
