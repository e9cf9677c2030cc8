// Package manifest reads Kubernetes objects from files, in any form that
// kubectl, a shell or a person is likely to leave them in.
//
// It streams: a list is cut into its items as it is read, and the items are
// decoded on every core, so memory follows what the caller keeps.
package manifest

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// The limits on input.
const (
	MaxBytes       = 4 << 30
	MaxObjectBytes = 32 << 20
)

var (
	errTooMuch      = errors.New("the input is larger than the limit of 4 GiB")
	errTooLarge     = errors.New("one object is larger than the limit of 32 MiB")
	errCutOff       = errors.New("the file ends in the middle of an object; was it cut off?")
	errNotText      = errors.New("it has NUL bytes, so it is binary, or UTF-16 with no byte-order mark; save it as UTF-8")
	errLineEnds     = errors.New("a line ends in a carriage return alone; save the file with LF or CRLF line ends")
	errYAMLTooLarge = errors.New("YAML in flow style or with anchors is parsed whole, and this document is larger than the limit of 32 MiB; split it with ---, or save it as JSON")
)

// Error is a fault in the input.
type Error struct {
	File string
	// Line is 0 if it is unknown.
	Line int
	// Object is empty if it is unknown.
	Object string
	Err    error
}

func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where += fmt.Sprintf(":%d", e.Line)
	}
	if e.Object != "" {
		where += ": " + e.Object
	}
	return where + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Reader reads any number of inputs under one set of limits.
type Reader struct {
	// Emit is given each object, defaulted, in the order of the input.
	Emit func(objects.Object) error
	// Inspect, if set, is given each object before Emit is, with the JSON that it was decoded from.
	// Unless Whole is set, that may lack the fields that scheduling has no use for.
	Inspect func(o objects.Object, source []byte)
	Whole   bool
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Warn, if set, is told of what may be missing from a file.
	Warn func(file, message string)
	// Skipped counts the objects of kinds that berth does not read.
	Skipped map[string]int

	bytes     int64
	generated int
	// lists counts the lists that were read under the present path, by kind.
	lists map[string]int
}

// ReadPath reads a file, standard input, or every manifest in a folder or an archive.
func (r *Reader) ReadPath(path string) error {
	r.lists = map[string]int{}
	defer r.warnOfPartialDump(path)
	if path == "-" {
		return r.readFileOrArchive("standard input", r.Stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return fileError(path, err)
	}
	if info.IsDir() {
		return r.readFolder(path, os.DirFS(path))
	}
	if r.bytes+info.Size() > MaxBytes {
		return &Error{File: path, Err: errTooMuch}
	}
	file, err := os.Open(path)
	if err != nil {
		return fileError(path, err)
	}
	defer func() { _ = file.Close() }()
	if !strings.EqualFold(filepath.Ext(path), ".zip") {
		return r.readFileOrArchive(path, file)
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return fileError(path, err)
	}
	return r.readFolder(path, archive)
}

func (r *Reader) readFileOrArchive(name string, raw io.Reader) error {
	in, err := unzipped(raw)
	if err != nil {
		return fileError(name, err)
	}
	if isTar(in) {
		return r.readTar(name, in)
	}
	return r.ReadStream(name, in, true)
}

func (r *Reader) warn(file, message string) {
	if r.Warn != nil {
		r.Warn(file, message)
	}
}

func fileError(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return &Error{File: path, Err: err}
}

// ReadText returns the whole text of a file that is not a manifest, in UTF-8 and with lines that end in LF.
func ReadText(path string, maxMiB int) ([]byte, error) {
	data, err := readWithin(path, int64(maxMiB)<<20)
	switch {
	case err != nil:
		return nil, fileError(path, err)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fileError(path, errNotText)
	case bytes.IndexByte(data, '\r') >= 0:
		return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
	}
	return data, nil
}

// readWithin measures a file before it unzips it into memory, so a refusal costs no more than the file's own size.
func readWithin(path string, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	in, err := unzipped(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(in, limit+1))
	if size > limit || int64(len(raw)) > limit {
		return nil, tooLarge
	} else if err != nil {
		return nil, err
	}
	text, err := plainText(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = data.ReadFrom(text)
	return data.Bytes(), err
}

// bufferBytes is how much of an input is read at a time.
const bufferBytes = 64 << 10

// unzipped passes an input on, and unzips it if it is gzipped.
func unzipped(raw io.Reader) (*bufio.Reader, error) {
	in := bufio.NewReaderSize(raw, bufferBytes)
	start, err := in.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.Equal(start, []byte{0x1f, 0x8b}) {
		return in, nil
	}
	text, err := gzip.NewReader(in)
	if err != nil {
		return nil, fmt.Errorf("gzip: %w", err)
	}
	return bufio.NewReader(text), nil
}

// plainText unzips and decodes an input. It is UTF-8, unless a byte-order mark says that it is UTF-16.
func plainText(raw io.Reader) (io.Reader, error) {
	in, err := unzipped(raw)
	if err != nil {
		return nil, err
	}
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
}

// countingReader counts text against the limit, and keeps the first error, which a
// bufio.Reader would report only once.
type countingReader struct {
	io.Reader
	total *int64
	err   error
}

func (m *countingReader) Read(p []byte) (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	n, err := m.Reader.Read(p)
	*m.total += int64(n)
	if *m.total > MaxBytes {
		err = errTooMuch
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutOff
	}
	m.err = err
	return n, err
}
