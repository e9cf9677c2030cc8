package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"

	"github.com/berth-scheduler/berth/internal/input/manifest"
)

var errLongRow = fmt.Errorf("a row is longer than the limit of %d MiB; is a quote not closed?", maxRowMiB)

// reader is a csv.Reader that refuses a row before its cells can use up memory.
type reader struct {
	*csv.Reader
	limited *io.LimitedReader
}

func newReader(text []byte, separator rune) reader {
	limited := &io.LimitedReader{R: bytes.NewReader(text)}
	r := reader{csv.NewReader(limited), limited}
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

// Read returns the next row.
func (r reader) Read() ([]string, error) {
	r.limited.N = maxRowMiB << 20
	cells, err := r.Reader.Read()
	if r.limited.N == 0 {
		return nil, errLongRow
	}
	return cells, err
}

// readError places a reader's error in a file, given the lines that came before the reader's first.
func readError(path string, before int, err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return &manifest.Error{File: path, Line: before + parse.StartLine, Err: parse.Err}
	}
	return &manifest.Error{File: path, Err: err}
}
