package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// piece is text that can be decoded on its own: a document, one item of a list,
// or what is left of a list without its items.
type piece struct {
	text []byte
	// line is where it starts, and shift how many lines were put before that.
	line, shift int
	form        form
	// within is the type of the list's items, if that was known by then.
	within typeMeta
	// unfinished is set when the input ends here without a line break.
	unfinished bool
}

type form uint8

const (
	document form = iota
	// item is JSON or flow YAML. wrappedItem is the last of the items of a YAML document.
	item
	wrappedItem
	listRest
)

var errStopped = errors.New("stopped")

// splitter cuts text into pieces without parsing it, which is left to the workers.
type splitter struct {
	in     *bufio.Reader
	line   int
	charge *int64
	// emit must copy the text, as document and wrapped are used again.
	emit              func(piece) bool
	document, wrapped []byte
}

func (s *splitter) send(p piece) error {
	if !s.emit(p) {
		return errStopped
	}
	return nil
}

func (s *splitter) run() error {
	for {
		flow, err := s.skipToDocument()
		if err == nil && flow {
			err = s.flowDocument()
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
func (s *splitter) skipToDocument() (flow bool, err error) {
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

func isSeparator(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) && (len(line) == 3 || isSpace(line[3]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// readLine appends the next line to text.
func (s *splitter) readLine(text []byte) ([]byte, error) {
	for {
		part, err := s.in.ReadSlice('\n')
		if text = append(text, part...); len(text) > MaxObjectBytes {
			return nil, &Error{Line: s.line, Err: errTooLarge}
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			s.line++
			return text, nil
		}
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
		if len(start) == 0 || isSeparator(start) || bytes.HasPrefix(start, byteOrderMark) {
			break
		}
		// Dumps that were joined with no separator show themselves by starting over.
		key, _, isKey := bytes.Cut(start, []byte(":"))
		if firstKey != nil && (isKey && bytes.Equal(key, firstKey) && isTypeKey(key) || bytes.HasPrefix(start, []byte("{"))) {
			break
		}
		if firstKey == nil {
			firstKey = slices.Clone(key)
		}
		from := len(rest.text)
		if rest.text, err = s.readLine(rest.text); err != nil {
			return err
		}
		if line, _, _ := bytes.Cut(rest.text[from:], []byte("#")); !sawItems && string(bytes.TrimRight(line, " \t\r\n")) == "items:" {
			sawItems = true
			streamed, err := s.blockItems(rest.text[:from:from])
			if err != nil {
				return err
			}
			if streamed {
				rest.form = listRest
			}
		}
	}
	s.document, rest.unfinished = rest.text, !bytes.HasSuffix(rest.text, []byte("\n"))
	return s.send(rest)
}

func isTypeKey(key []byte) bool { return string(key) == "apiVersion" || string(key) == "kind" }

// blockItems sends the entries of a block sequence, and reports whether there were any.
func (s *splitter) blockItems(header []byte) (streamed bool, err error) {
	within, isList := listTypeOf(header)
	if !isList {
		return false, nil
	}
	indent := -1
	var known anchors
	var text []byte
	line := s.line
	flush := func() error {
		if len(bytes.TrimSpace(text)) == 0 || indent < 0 {
			return nil
		}
		before := [][]byte{[]byte("items:\n")}
		if earlier, aliased := known.resolve(text); aliased {
			before = slices.Concat([][]byte{header}, before, earlier)
		}
		p, err := s.wrap(bytes.Join(before, nil), text, "", line)
		p.within, p.unfinished = within, !bytes.HasSuffix(text, []byte("\n"))
		if text = text[:0]; err != nil {
			return err
		}
		return s.send(p)
	}
	for {
		if indent >= 0 {
			text = s.readDeeper(text, indent)
		}
		start, _ := s.in.Peek(max(64, indent+8))
		content := bytes.TrimLeft(start, " ")
		depth := len(start) - len(content)
		blank := len(content) == 0 || isSpace(content[0]) || content[0] == '#'
		entry := !blank && content[0] == '-' && (len(content) == 1 || isSpace(content[1])) && (indent < 0 || depth == indent)
		if len(start) == 0 || !blank && !entry && (indent < 0 || depth <= indent) {
			return indent >= 0, flush()
		}
		if entry {
			if err := flush(); err != nil {
				return false, err
			}
			text, indent, line = text[:0], depth, s.line
		}
		if text, err = s.readLine(text); err != nil {
			return false, err
		}
	}
}

// wrap makes an item a document of its own. What is put around it counts as input.
func (s *splitter) wrap(before, text []byte, after string, line int) (piece, error) {
	s.wrapped = append(append(append(s.wrapped[:0], before...), text...), after...)
	p := piece{text: s.wrapped, line: line, shift: bytes.Count(before, []byte("\n")), form: wrappedItem}
	switch *s.charge += int64(len(before)); {
	case *s.charge > MaxBytes:
		return p, &Error{Line: line, Err: errTooMuch}
	case len(p.text) > MaxObjectBytes:
		return p, &Error{Line: line, Err: errTooLarge}
	}
	return p, nil
}
