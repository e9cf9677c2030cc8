package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/manifest"
)

// column is where a column stands, and what its unit multiplies a number by.
type column struct {
	index  int
	factor float64
}

// header is a line read as the names of columns.
type header struct {
	line      int
	separator rune
	cells     []string
	columns   map[string]column
	// unread are the names that the format does not know, and twice is one that came twice.
	unread []string
	twice  string
	// below is the rest of the text.
	below []byte
}

func findHeader(path string, text []byte, format Format) (*header, error) {
	missing, hint := format.Required, ""
	for number := 1; len(text) > 0 && number <= maxTitleLines; number++ {
		line, rest, _ := bytes.Cut(text, []byte("\n"))
		if len(line) > maxHeaderBytes {
			return nil, &manifest.Error{File: path, Line: number, Err: errors.New("a line above the first row is longer than the limit of 64 KiB")}
		}
		for _, separator := range ",;\t|" {
			h := &header{line: number, separator: separator, below: rest}
			h.cells, _ = newReader(line, separator).Read()
			h.findColumns(format)
			lacks := slices.DeleteFunc(slices.Clone(format.Required), func(name string) bool { return h.columns[name].factor > 0 })
			switch {
			case len(lacks) == 0 && h.twice != "":
				return nil, &manifest.Error{File: path, Line: number, Err: fmt.Errorf("the column %s is there twice", h.twice)}
			case len(lacks) == 0:
				return h, nil
			case len(lacks) < len(missing) && len(h.unread) > 0:
				missing, hint = lacks, "; it has "+humanize.Some(h.unread, 8)
			case len(lacks) < len(missing):
				missing, hint = lacks, ""
			}
		}
		text = rest
	}
	return nil, &manifest.Error{File: path, Err: fmt.Errorf("the header lacks the column %s%s", strings.Join(missing, ", "), hint)}
}

const maxHeaderBytes = 64 << 10

func (h *header) findColumns(format Format) {
	h.columns = map[string]column{}
	for i, cell := range h.cells {
		name, factor := format.columnOf(key(cell))
		if _, seen := h.columns[name]; seen {
			h.twice = cell
		}
		if name != "" {
			h.columns[name] = column{i, factor}
		} else if key(cell) != "" && !slices.Contains(format.Ignored, key(cell)) {
			h.unread = append(h.unread, fmt.Sprintf("%.40q", strings.TrimSpace(cell)))
		}
	}
}

// columnOf returns the column that a header names, alone or followed by a unit, or "".
func (f Format) columnOf(key string) (name string, factor float64) {
	if slices.Contains(f.Required, key) || slices.Contains(f.Optional, key) {
		return key, 1
	}
	for name, units := range f.Units {
		if unit, found := strings.CutPrefix(key, name+"_"); found && units[strings.TrimPrefix(unit, "in_")] > 0 {
			return name, units[strings.TrimPrefix(unit, "in_")]
		}
	}
	return "", 0
}

// key spells a name as the formats do: "Creation time (s)" is creation_time_s.
func key(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}
