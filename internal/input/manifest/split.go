package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// piece is text that can be decoded on its own.
type piece struct {
	text []byte
	// line is where it starts in the input. If the start of a list was put before
	// that, shift is its number of lines.
	line, shift int
	form        form
	// isJSON is set if the text is known to be JSON. Otherwise it is YAML.
	isJSON bool
	// jsonError, if set, is reported in place of a YAML error, as the text starts like JSON.
	jsonError *Error
	// within is the type of the list's items, if that was known by then.
	within typeMeta
	// last is set for block YAML with which the input ends.
	last bool
}

type form uint8

const (
	document form = iota
	// listItem is one item of a list. In YAML it is a sequence of one entry.
	listItem
	// listRest is a list without those of its items that were sent before it.
	listRest
)

var errStopped = errors.New("stopped")

// byteOrderMark is found inside a stream where files were joined.
var byteOrderMark = []byte("\ufeff")

// splitter cuts text into pieces, which the workers decode.
type splitter struct {
	in   *bufio.Reader
	line int
	// emit must copy the text, as its buffer is used again.
	emit     func(piece) bool
	document []byte

	json    jsonSource
	decoder jsontext.Decoder
}

func newSplitter(text io.Reader, emit func(piece) bool) *splitter {
	in := bufio.NewReaderSize(text, bufferBytes)
	return &splitter{in: in, line: 1, emit: emit, json: jsonSource{in: in}}
}

func (s *splitter) send(p piece) error {
	if !s.emit(p) {
		return errStopped
	}
	return nil
}

func (s *splitter) run() error {
	for {
		bracketed, err := s.skipToDocument()
		if err == nil && bracketed {
			err = s.bracketedDocument()
		} else if err == nil {
			err = s.blockDocument()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// skipToDocument passes over blanks, comments and separators, and reports
// whether the next document starts with a bracket. It leaves the indent of one that does not.
func (s *splitter) skipToDocument() (bracketed bool, err error) {
	for {
		start, _ := s.in.Peek(256)
		rest := bytes.TrimLeft(start, " \t\r")
		switch {
		case len(start) == 0:
			return false, io.EOF
		case len(rest) == 0:
			s.discard(start)
		case bytes.HasPrefix(start, byteOrderMark):
			s.discard(byteOrderMark)
		case bytes.HasPrefix(start, logStart):
			if err := s.skipLog(); err != nil {
				return false, err
			}
		case isSeparator(start):
			s.discard(start[:3])
		case rest[0] == '\n' || rest[0] == '#' || start[0] == '%':
			if _, err := s.readLine(nil); err != nil {
				return false, err
			}
		case rest[0] == '{' || rest[0] == '[':
			s.discard(start[:len(start)-len(rest)])
			return true, nil
		default:
			return false, nil
		}
	}
}

func (s *splitter) discard(text []byte) { _, _ = s.in.Discard(len(text)) }

func (s *splitter) atEnd() bool {
	next, _ := s.in.Peek(1)
	return len(next) == 0
}

func isSeparator(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) && (len(line) == 3 || isSpace(line[3]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// endsDocument reports whether the text that follows a line is not of the same document.
func endsDocument(next []byte) bool {
	return len(next) == 0 || isSeparator(next) || bytes.HasPrefix(next, byteOrderMark) || bytes.HasPrefix(next, logStart)
}

// readLine appends the next line of YAML to text.
func (s *splitter) readLine(text []byte) ([]byte, error) {
	for from := len(text); ; {
		part, err := s.in.ReadSlice('\n')
		text = append(text, part...)
		switch {
		case bytes.IndexByte(part, 0) >= 0:
			return nil, &Error{Line: s.line, Err: errNotText}
		case len(text) > MaxObjectBytes:
			return nil, &Error{Line: s.line, Err: errTooLarge}
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case bytes.IndexByte(bytes.TrimSpace(text[from:]), '\r') >= 0:
			// A YAML parser would start a line there, and could find documents that the splitter does not.
			return nil, &Error{Line: s.line, Err: errLineEnds}
		}
		s.line++
		return text, nil
	}
}

// readDeeper appends, all at once, the buffered lines that are indented past a column.
func (s *splitter) readDeeper(text []byte, column int) []byte {
	buffered, _ := s.in.Peek(s.in.Buffered())
	end := 0
	for len(text)+len(buffered) <= MaxObjectBytes {
		rest := buffered[end:]
		length := bytes.IndexByte(rest, '\n') + 1
		if length <= column || len(bytes.TrimLeft(rest[:column+1], " ")) > 0 {
			break
		}
		end += length
		s.line++
	}
	text = append(text, buffered[:end]...)
	s.discard(buffered[:end])
	return text
}

// blockDocument reads one document of block YAML, and sends the entries of a top-level `items` one by one.
func (s *splitter) blockDocument() (err error) {
	rest := piece{line: s.line, text: s.document[:0]}
	var firstKey []byte
	sawItems := false
	for {
		if firstKey != nil && !isSpace(rest.text[0]) {
			rest.text = s.readDeeper(rest.text, 0)
		}
		start, _ := s.in.Peek(64)
		if endsDocument(start) {
			break
		}
		// Where dumps were joined with no separator, the first key comes again.
		key, _, isKey := bytes.Cut(start, []byte(":"))
		if firstKey != nil && (isKey && bytes.Equal(key, firstKey) && isTypeKey(key) || bytes.HasPrefix(start, []byte("{"))) {
			break
		}
		if firstKey == nil {
			firstKey = slices.Clone(key)
		}
		from := len(rest.text)
		rest.text, err = s.readLine(rest.text)
		if sawItems && errors.Is(err, errTooLarge) {
			return &Error{Line: rest.line, Err: errYAMLTooLarge}
		} else if err != nil {
			return err
		}
		if line, _, _ := bytes.Cut(rest.text[from:], []byte("#")); !sawItems && string(bytes.TrimRight(line, " \t\r\n")) == "items:" {
			sawItems = true
			if err := s.blockItems(&rest, rest.text[:from]); err != nil {
				return err
			}
		}
	}
	s.document = rest.text
	rest.last = s.atEnd()
	return s.send(rest)
}

func isTypeKey(key []byte) bool { return string(key) == "apiVersion" || string(key) == "kind" }

// blockItems sends the entries of a block sequence, which follows a header in
// the document rest. Later entries may refer to an anchor, so it stops at the
// first one, and leaves that entry and all after it to be parsed with rest.
func (s *splitter) blockItems(rest *piece, header []byte) error {
	fields, err := ToJSON(header)
	if err != nil {
		return YAMLError(err, rest.line)
	}
	within, isList := listTypeOf(fields)
	if !isList || hasAnchor(header) {
		return nil
	}
	indent, err := s.skipToEntry(rest)
	if indent < 0 || err != nil {
		return err
	}
	rest.form = listRest
	var text []byte
	for more := true; more; {
		line := s.line
		text, more, err = s.readEntry(text[:0], indent)
		if err != nil {
			return err
		}
		if hasAnchor(text) {
			rest.line, rest.shift = line, countLines(rest.text)
			rest.text = append(rest.text, text...)
			return nil
		}
		if err := s.send(piece{text: text, line: line, form: listItem, within: within, last: s.atEnd()}); err != nil {
			return err
		}
	}
	rest.line, rest.shift = s.line, countLines(rest.text)
	return nil
}

// lineStart describes the next line of block YAML.
type lineStart struct {
	indent int
	// blank covers comments too. entry is set if the line starts with the dash of a sequence.
	eof, blank, entry bool
}

// peekLine looks at least as far as a column.
func (s *splitter) peekLine(column int) lineStart {
	start, _ := s.in.Peek(max(64, column+8))
	content := bytes.TrimLeft(start, " ")
	blank := len(content) == 0 || isSpace(content[0]) || content[0] == '#'
	return lineStart{
		indent: len(start) - len(content), eof: len(start) == 0, blank: blank,
		entry: !blank && content[0] == '-' && (len(content) == 1 || isSpace(content[1])),
	}
}

// skipToEntry adds blank lines to rest. It returns the indent of the sequence that follows them, or -1 if none does.
func (s *splitter) skipToEntry(rest *piece) (indent int, err error) {
	for {
		switch next := s.peekLine(0); {
		case next.entry:
			return next.indent, nil
		case next.eof || !next.blank:
			return -1, nil
		}
		if rest.text, err = s.readLine(rest.text); err != nil {
			return -1, err
		}
	}
}

// readEntry appends the entry that starts on the next line, and reports whether another follows it.
func (s *splitter) readEntry(text []byte, indent int) (_ []byte, more bool, err error) {
	for {
		if text, err = s.readLine(text); err != nil {
			return nil, false, err
		}
		text = s.readDeeper(text, indent)
		if next := s.peekLine(indent); next.eof || !next.blank && next.indent <= indent {
			return text, next.entry && next.indent == indent, nil
		}
	}
}
