package report

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/berth-scheduler/berth/internal/cluster"
)

// Style says how a table is written.
type Style struct {
	// All lists every row, however many there are.
	All bool
}

// shortList is how many rows a table has before it is cut short.
const shortList = 20

func (s Style) limit(rows int) int {
	if s.All || rows <= shortList+5 {
		return rows
	}
	return shortList
}

// page writes aligned text. The first error sticks, and flush returns it.
type page struct{ w *tabwriter.Writer }

func newPage(w io.Writer) page { return page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (p page) flush() error { return p.w.Flush() }

// row writes cells. Names and messages come from users, so nothing in them may steer the terminal.
func (p page) row(cells ...string) {
	for len(cells) > 1 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for i, cell := range cells {
		cells[i] = Printable(cell)
	}
	_, _ = fmt.Fprintln(p.w, strings.Join(cells, "\t"))
}

func (p page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

func (p page) heading(format string, args ...any) {
	p.row("")
	p.line(format, args...)
}

func (p page) more(shown, total int) {
	if shown < total {
		p.line("  ... and %s more; --all lists them", number(total-shown))
	}
}

func (p page) warnings(warnings []cluster.Warning, style Style) {
	if len(warnings) == 0 {
		return
	}
	p.heading("Warnings")
	if !style.All {
		warnings = cluster.FoldWarnings(warnings)
	}
	shown := style.limit(len(warnings))
	for _, w := range warnings[:shown] {
		p.line("  %s: %s", w.Object, w.Message)
	}
	p.more(shown, len(warnings))
}

var english = message.NewPrinter(language.English)

func number(n int) string { return english.Sprint(n) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

const barWidth = 20

func bar(part, whole float64) string {
	filled := 0
	if whole > 0 && part > 0 {
		filled = max(1, int(math.Round(barWidth*min(1, part/whole))))
	}
	return strings.Repeat("█", filled) + strings.Repeat("·", barWidth-filled)
}

func indexes(gpus []int) string {
	texts := make([]string, len(gpus))
	for i, gpu := range gpus {
		texts[i] = strconv.Itoa(gpu)
	}
	return strings.Join(texts, ",")
}

// some names the first few of a list.
func some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + number(len(names)-most) + " more"
}

// countedKinds words a count of objects by kind, such as "3 Secret".
func countedKinds(counts map[string]int) (kinds []string) {
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, number(counts[kind])+" "+kind)
	}
	return kinds
}

func watts(amount float64) string { return number(int(min(amount, 1e15))) }
