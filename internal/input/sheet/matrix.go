package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/manifest"
)

// maxNames is the limit on nodes.
const maxNames = 20_000

// ReadMatrix reads times in milliseconds, by the name in the first column and then by that
// in the header. A cell that is empty is left out, and one that is unusable is also passed to warn.
func ReadMatrix(path string, warn func(message string)) (map[string]map[string]float64, error) {
	text, err := manifest.ReadText(path, maxMiB)
	if err != nil {
		return nil, err
	}
	m := &matrix{rows: map[string]map[string]float64{}, whole: bytes.HasSuffix(text, []byte("\n"))}
	separator := separatorOf(text)
	m.notation = notationOf(text, separator)
	if err := m.read(path, text, separator); err != nil {
		return nil, err
	}
	if m.bad > 1 {
		m.firstBad += fmt.Sprintf(", like %d more cells", m.bad-1)
	}
	if m.bad > 0 {
		warn(m.firstBad)
	}
	if problem := m.misspelt(); problem != "" {
		warn(problem)
	}
	return m.rows, nil
}

// Unmatched describes the names of a matrix that would be among the known ones if they were spelt otherwise, or returns "".
// Any other name may be a place outside the cluster.
func Unmatched(times map[string]map[string]float64, known []string) string {
	spellings, unmatched := map[string]string{}, map[string]bool{}
	for _, name := range known {
		spellings[key(name)] = name
	}
	names := map[string]bool{}
	for from, row := range times {
		names[from] = true
		for to := range row {
			names[to] = true
		}
	}
	for _, name := range known {
		delete(names, name)
	}
	for name := range names {
		if spelt := spellings[key(name)]; spelt != "" {
			unmatched[fmt.Sprintf("%.60q is not %s", name, spelt)] = true
		}
	}
	if len(unmatched) == 0 {
		return ""
	}
	return "names must be spelt exactly as the nodes' are: " + humanize.Some(slices.Sorted(maps.Keys(unmatched)), 3)
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

// misspelt describes the first name that will match no node or origin, or that has two spellings.
func (m *matrix) misspelt() string {
	spellings := map[string]string{}
	for _, name := range append(filledCells(m.header[1:]), slices.Sorted(maps.Keys(m.rows))...) {
		folded := strings.ReplaceAll(strings.ToLower(name), "_", "-")
		switch other := spellings[folded]; {
		case !plainName.MatchString(name):
			return fmt.Sprintf("%.60q cannot be the name of a node or an origin, so its times are not used", name)
		case other != "" && other != name:
			return fmt.Sprintf("%s and %s count as two places: names must be spelt exactly as the nodes' are", other, name)
		}
		spellings[folded] = name
	}
	return ""
}

type matrix struct {
	header []string
	rows   map[string]map[string]float64
	// whole says that the last line has its end.
	whole    bool
	notation notation
	bad      int
	firstBad string
}

// separatorOf returns the mark that splits the first lines into the most cells.
func separatorOf(text []byte) rune {
	lines := bytes.SplitN(text, []byte("\n"), maxTitleLines+1)
	for _, line := range lines[:min(len(lines), maxTitleLines)] {
		for _, separator := range "\t;|," {
			if cells, _ := newReader(line, separator).Read(); len(filledCells(cells)) > 1 && !bytes.HasPrefix(line, []byte("#")) {
				return separator
			}
		}
	}
	return ','
}

func filledCells(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !isFilled(cell) })
}

func (m *matrix) read(path string, text []byte, separator rune) error {
	reader := newReader(text, separator)
	for {
		cells, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && len(m.rows) == 0:
			return &manifest.Error{File: path, Err: errors.New("it is no matrix: the first row and the first column must hold node names, with commas between the cells")}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return readError(path, 0, err)
		}
		line, _ := reader.FieldPos(0)
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		switch last := reader.InputOffset() == int64(len(text)); {
		case len(filledCells(cells)) == 0, strings.HasPrefix(cells[0], "#"), slices.Equal(cells, m.header):
		case m.header == nil && len(filledCells(cells[1:])) == 0: // A title.
		case m.header == nil:
			err = m.setHeader(cells)
		case last && !m.whole && len(cells) < len(m.header):
			err = errors.New("the last row is short; was the file cut off?")
		default:
			err = m.addRow(line, cells)
		}
		if err != nil {
			return &manifest.Error{File: path, Line: line, Err: err}
		}
	}
}

func (m *matrix) setHeader(cells []string) error {
	names := slices.Sorted(slices.Values(filledCells(cells[1:])))
	if len(names) > maxNames {
		return fmt.Errorf("it has more than the limit of %d columns", maxNames)
	}
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return fmt.Errorf("the column %s is there twice; the first row must hold node names", names[i])
		}
	}
	m.header = cells
	return nil
}

func (m *matrix) addRow(line int, cells []string) error {
	from := cells[0]
	switch {
	case len(filledCells(cells[1:])) == 0 && len(cells) == 1: // A note.
		return nil
	case from == "":
		return errors.New("the first cell must name the node that the row was measured from")
	case m.rows[from] != nil:
		return fmt.Errorf("the row %s is there twice", from)
	case len(m.rows) == maxNames:
		return fmt.Errorf("it has more than the limit of %d rows", maxNames)
	}
	row := make(map[string]float64, len(cells))
	for i := 1; i < len(cells); i++ {
		if cells[i] == "" {
			continue
		}
		if i >= len(m.header) || m.header[i] == "" {
			return fmt.Errorf("cell %d of row %s has no name above it; does the header lack its first cell, or is a decimal comma not quoted?", i+1, from)
		}
		if ms, err := m.notation.milliseconds(cells[i]); err == nil {
			row[m.header[i]] = ms
		} else if m.header[i] != from {
			m.bad++
			if m.bad == 1 {
				m.firstBad = fmt.Sprintf("line %d, column %s: %.40q %v, and counts as missing", line, m.header[i], cells[i], err)
			}
		}
	}
	m.rows[from] = row
	return nil
}
