// Package manifest reads Kubernetes objects from files, in any form that
// kubectl, a shell or a person is likely to leave them in.
//
// It streams: a list is cut into its items as it is read, and the items are
// decoded on every core, so memory follows what the caller keeps.
package manifest

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Skipped counts the objects of kinds that berth does not read.
	Skipped map[string]int

	bytes     int64
	generated int
}

var extensions = []string{".json", ".jsonl", ".ndjson", ".yaml", ".yml"}

// ReadPath reads a file, standard input, or every manifest below a folder.
func (r *Reader) ReadPath(path string) error {
	if path == "-" {
		return r.ReadStream("standard input", r.Stdin, true)
	}
	info, err := os.Stat(path)
	if err != nil {
		return fileError(path, err)
	}
	if !info.IsDir() {
		return r.readFile(path, true)
	}
	files := 0
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && err == nil && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return fileError(filepath.Join(path, name), err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains(extensions, filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))):
			return nil
		}
		files++
		return r.readFile(filepath.Join(path, name), false)
	})
	if err == nil && files == 0 {
		return &Error{File: path, Err: errors.New("the folder has no .json or .yaml file")}
	}
	return err
}

func fileError(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return &Error{File: path, Err: err}
}

func (r *Reader) readFile(path string, required bool) error {
	file, err := os.Open(path)
	if err != nil {
		return fileError(path, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && r.bytes+info.Size() > MaxBytes {
		return &Error{File: path, Err: errTooMuch}
	}
	return r.ReadStream(path, file, required)
}

// ReadText returns the whole text of a file that is not a manifest, in UTF-8 and with lines that end in LF.
func ReadText(path string, maxMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer func() { _ = file.Close() }()
	text, err := plainText(file)
	if err != nil {
		return nil, fileError(path, err)
	}
	data, err := io.ReadAll(io.LimitReader(text, int64(maxMiB)<<20+1))
	switch {
	case err != nil:
		return nil, fileError(path, err)
	case len(data) > maxMiB<<20:
		return nil, fileError(path, fmt.Errorf("it is larger than the limit of %d MiB", maxMiB))
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fileError(path, errNotText)
	case bytes.IndexByte(data, '\r') >= 0:
		return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))), nil
	}
	return data, nil
}

// bufferBytes is how much of an input is read at a time.
const bufferBytes = 256 << 10

// plainText unzips an input if it is gzipped, and decodes it. It is UTF-8,
// unless a byte-order mark says that it is UTF-16.
func plainText(raw io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(raw, bufferBytes)
	start, err := in.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	text := io.Reader(in)
	if bytes.Equal(start, []byte{0x1f, 0x8b}) {
		if text, err = gzip.NewReader(in); err != nil {
			return nil, fmt.Errorf("gzip: %w", err)
		}
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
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
