// Package sheet reads CSV files as spreadsheets save them: with commas,
// semicolons or tabs, decimal commas, title rows, blank rows, and columns in any
// order and letter case.
package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-scheduler/berth/internal/input/manifest"
)

const (
	maxMiB = 512
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 50
)

// Row is one line of a sheet. The first bad cell that is read ends Read with an error.
type Row struct {
	path    string
	line    int
	columns map[string]int
	cells   []string
	err     error
}

// Read gives each row below the header to use. The header is the first line that has every required column.
func Read(path string, required []string, use func(*Row)) error {
	text, err := manifest.ReadText(path, maxMiB)
	if err != nil {
		return err
	}
	row, lines := &Row{path: path}, bytes.Count(text, []byte("\n"))
	reader, skipped, header, err := row.findHeader(text, required)
	for err == nil && row.err == nil {
		if row.cells, err = reader.Read(); err != nil {
			break
		}
		row.line, _ = reader.FieldPos(0)
		row.line += skipped
		filled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
		switch {
		case !slices.ContainsFunc(row.cells, filled), strings.HasPrefix(row.cells[0], "#"), slices.Equal(row.cells, header):
		case len(row.cells) > len(header) && slices.ContainsFunc(row.cells[len(header):], filled):
			row.err = &manifest.Error{File: path, Line: row.line, Err: fmt.Errorf("it has %d cells, and the header %d; is a comma in a cell not quoted?", len(row.cells), len(header))}
		case len(row.cells) < len(header) && row.line > lines:
			row.err = &manifest.Error{File: path, Line: row.line, Err: errors.New("the last row is short; was the file cut off?")}
		default:
			use(row)
		}
	}
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return &manifest.Error{File: path, Line: parse.StartLine + skipped, Err: parse.Err}
	}
	if errors.Is(err, io.EOF) {
		return row.err
	}
	return errors.Join(err, row.err)
}

func newReader(text []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

func key(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// findHeader returns a reader of the rows, and how many lines come before its first.
func (r *Row) findHeader(text []byte, required []string) (reader *csv.Reader, skipped int, header []string, err error) {
	missing := required
	for ; len(text) > 0 && skipped < maxTitleLines; skipped++ {
		line, rest, _ := bytes.Cut(text, []byte("\n"))
		for _, separator := range ",;\t|" {
			header, _ = newReader(line, separator).Read()
			r.columns = map[string]int{}
			twice := ""
			for i, name := range header {
				if _, seen := r.columns[key(name)]; seen && key(name) != "" {
					twice = name
				}
				r.columns[key(name)] = i
			}
			lacks := slices.DeleteFunc(slices.Clone(required), r.Has)
			if len(lacks) == 0 && twice != "" {
				return nil, 0, nil, &manifest.Error{File: r.path, Line: skipped + 1, Err: fmt.Errorf("the column %s is there twice", twice)}
			} else if len(lacks) == 0 {
				return newReader(rest, separator), skipped + 1, header, nil
			} else if len(lacks) < len(missing) {
				missing = lacks
			}
		}
		text = rest
	}
	return nil, 0, nil, &manifest.Error{File: r.path, Err: fmt.Errorf("the header lacks the column %s", strings.Join(missing, ", "))}
}

// Has reports whether the sheet has a column.
func (r *Row) Has(column string) bool {
	_, has := r.columns[column]
	return has
}

// Text returns a cell, or "" if it or its column is missing.
func (r *Row) Text(column string) string {
	if i, has := r.columns[column]; has && i < len(r.cells) {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
}

// Fail reports a bad cell.
func (r *Row) Fail(column, format string, args ...any) {
	if r.err == nil {
		r.err = &manifest.Error{File: r.path, Line: r.line, Object: "column " + column, Err: fmt.Errorf(format, args...)}
	}
}

var (
	// With one mark and three digits, 12,000 and 12.000 are each either twelve or twelve thousand.
	ambiguous = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	grouped   = regexp.MustCompile(`^[1-9]\d{0,2}(?:(,\d{3})+(\.\d*)?|(\.\d{3})+(,\d*)?)$`)
	spacing   = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "")
)

// Number returns a cell from least to most, and false if it is empty.
func (r *Row) Number(column string, least, most float64) (float64, bool) {
	cell := r.Text(column)
	if cell == "" {
		return 0, false
	}
	text := spacing.Replace(cell)
	if most >= 1000 && strings.ContainsAny(text, ".,") {
		if ambiguous.MatchString(text) {
			r.Fail(column, "%q may or may not be thousands; save the numbers without separators", cell)
		} else if grouped.MatchString(text) {
			mark := text[strings.IndexAny(text, ".,"):][:1]
			text = strings.ReplaceAll(text, mark, "")
		}
	}
	number, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || !(least <= number && number <= most) {
		r.Fail(column, "%.40q is not a number from %.0f to %.0f", cell, least, most)
		return least, true
	}
	return number, true
}

// Int returns a cell that must be a whole number from 0 to most.
func (r *Row) Int(column string, most float64) int64 {
	number, given := r.Number(column, 0, most)
	if !given || number != math.Trunc(number) {
		r.Fail(column, "%.40q is not a whole number", r.Text(column))
	}
	return int64(number)
}
