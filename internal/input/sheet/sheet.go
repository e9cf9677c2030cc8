// Package sheet reads CSV files as spreadsheets save them: with commas,
// semicolons or tabs, decimal commas, title rows, blank rows, and columns in any
// order and letter case.
package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/input/manifest"
)

const (
	maxMiB = 512
	// maxRowMiB holds the names of the largest matrix's columns.
	maxRowMiB = 8
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 50
)

// Format describes one sort of sheet.
type Format struct {
	// Required and Optional are the columns that are read. Any other gets a warning, unless it is Ignored.
	Required, Optional, Ignored []string
	// Units has, by column, the units that its header may name, and what each multiplies a number by.
	Units map[string]map[string]float64
	// Names is the column that names a row, if there is one. A row of totals is told by it and by the column Summed.
	Names, Summed string
}

// Row is one line of a sheet. The first bad cell that is read ends Read with an error.
type Row struct {
	path    string
	line    int
	columns map[string]column
	cells   []string
	err     error
}

// Read gives each row below the header to use. The header is the first line that has every required column.
// Whatever is passed over and might have mattered is told to warn.
func Read(path string, format Format, warn func(message string), use func(*Row)) error {
	text, err := manifest.ReadText(path, maxMiB)
	if err != nil {
		return err
	}
	header, err := findHeader(path, text, format)
	if err != nil {
		return err
	}
	if len(header.unread) > 0 {
		warn(fmt.Sprintf("%s: %s not read: %s", path, humanize.Count(len(header.unread), "column"), humanize.Some(header.unread, 8)))
	}
	row, lines := &Row{path: path, columns: header.columns}, bytes.Count(text, []byte("\n"))
	reader, sorter := newReader(header.below, header.separator), rowSorter{format: format, warn: warn}
	for row.err == nil {
		row.cells, err = reader.Read()
		if errors.Is(err, io.EOF) {
			sorter.finish(path)
			return nil
		} else if err != nil {
			return readError(path, header.line, err)
		}
		row.line, _ = reader.FieldPos(0)
		row.line += header.line
		switch width := len(header.cells); {
		case !slices.ContainsFunc(row.cells, isFilled), slices.Equal(row.cells, header.cells), !sorter.isData(row):
		case len(row.cells) > width && slices.ContainsFunc(row.cells[width:], isFilled):
			row.err = &manifest.Error{File: path, Line: row.line, Err: fmt.Errorf("it has %d cells, and the header %d; is a comma in a cell not quoted?", len(row.cells), width)}
		case len(row.cells) < width && row.line > lines:
			row.err = &manifest.Error{File: path, Line: row.line, Err: errors.New("the last row is short; was the file cut off?")}
		default:
			use(row)
		}
	}
	return row.err
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// Has reports whether the sheet has a column.
func (r *Row) Has(column string) bool {
	_, has := r.columns[column]
	return has
}

// Text returns a cell, or "" if it or its column is missing.
func (r *Row) Text(column string) string {
	if c, has := r.columns[column]; has && c.index < len(r.cells) {
		return strings.TrimSpace(r.cells[c.index])
	}
	return ""
}

// Bool returns a cell that says yes or no. given is false if it is empty.
func (r *Row) Bool(column string) (value, given bool) {
	switch text := strings.ToLower(r.Text(column)); text {
	case "true", "yes", "1":
		return true, true
	case "false", "no", "0":
		return false, true
	case "":
	default:
		r.Fail(column, "%.40q is neither true nor false", text)
	}
	return false, false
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
	spacing   = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "\u2019", "", "\u2212", "-")
)

// plainDigits writes a number in ASCII, and without the spaces or apostrophes between its thousands.
func plainDigits(cell string) string {
	if strings.Trim(cell, "0123456789.") == "" {
		return cell
	}
	return spacing.Replace(width.Narrow.String(cell))
}

// Number returns a cell from least to most, and false if it is empty.
func (r *Row) Number(column string, least, most float64) (float64, bool) {
	cell := r.Text(column)
	if cell == "" {
		return 0, false
	}
	text := plainDigits(cell)
	if most >= 1000 && strings.ContainsAny(text, ".,") {
		if ambiguous.MatchString(text) {
			r.Fail(column, "%q may or may not be thousands; save the numbers without separators", cell)
		} else if grouped.MatchString(text) {
			text = withoutThousands(text)
		}
	}
	number, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	number *= r.columns[column].factor
	if err != nil || !(least <= number && number <= most) {
		r.Fail(column, "%.40q is not a number from %.0f to %.0f", cell, least, most)
		return least, true
	}
	return number, true
}

// Int returns a cell that must be a whole number from 0 to most.
func (r *Row) Int(column string, most float64) int64 {
	if r.Text(column) == "" {
		r.Fail(column, "it is empty")
	}
	return r.OptionalInt(column, 0, most)
}

// OptionalInt returns a cell that must be a whole number from least to most, or 0 if it is empty.
func (r *Row) OptionalInt(column string, least, most float64) int64 {
	number, _ := r.Number(column, least, most)
	// A number in another unit, such as 0.3 GiB, need not be whole in the column's own.
	if number != math.Trunc(number) && r.columns[column].factor == 1 {
		r.Fail(column, "%.40q is not a whole number", r.Text(column))
	}
	return int64(math.Round(number))
}
