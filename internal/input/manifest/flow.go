package manifest

import (
	"bytes"
	"regexp"
	"slices"
)

// flowScanner follows the brackets of JSON or flow YAML.
type flowScanner struct {
	depth int
	// quote is the open quote, '#' inside a comment, or 0.
	quote   byte
	escaped bool
	// last is the last byte that was neither blank nor quoted, and previous the very last.
	last, previous byte
}

// scan returns the index of the next bracket or comma at a depth of at most
// floor, counted after a closing bracket and before an opening one, or -1.
func (f *flowScanner) scan(text []byte, floor int) int {
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case f.escaped:
			f.escaped = false
		case f.quote == '"':
			for c != '"' && c != '\\' && i+1 < len(text) {
				i++
				c = text[i]
			}
			if f.escaped = c == '\\'; c == '"' {
				f.quote, f.last = 0, c
			}
		case f.quote != 0:
			if c == '\'' && f.quote == c {
				f.quote, f.last = 0, c
			} else if c == '\n' && f.quote == '#' {
				f.quote = 0
			}
		case isSpace(c):
			i = skipSpace(text, i) - 1
		case c == '#' && isSpace(f.previous):
			f.quote = c
		case (c == '"' || c == '\'') && (startsValue(f.last) || f.last == c):
			f.quote = c
		default:
			f.last, f.previous = c, c
			if f.structural(c, floor) {
				return i
			}
		}
		f.previous = c
	}
	return -1
}

func startsValue(last byte) bool { return last == ':' || last == ',' || last == '{' || last == '[' }

func (f *flowScanner) structural(c byte, floor int) bool {
	switch c {
	case '{', '[':
		f.depth++
		return f.depth-1 <= floor
	case '}', ']':
		f.depth--
		return f.depth <= floor
	}
	return c == ',' && f.depth <= floor
}

// readTo appends text up to and including the next byte that scan stops at, and returns that byte.
func (s *splitter) readTo(f *flowScanner, text []byte, floor, line int) ([]byte, byte, error) {
	for {
		if _, err := s.in.Peek(1); err != nil {
			return nil, 0, &Error{Line: line, Err: errCutOff}
		}
		buffered, _ := s.in.Peek(s.in.Buffered())
		i := f.scan(buffered, floor)
		if i >= 0 {
			buffered = buffered[:i+1]
		}
		if text = append(text, buffered...); len(text) > MaxObjectBytes {
			return nil, 0, &Error{Line: line, Err: errTooLarge}
		}
		s.line += bytes.Count(buffered, []byte("\n"))
		if s.discard(buffered); i >= 0 {
			return text, text[len(text)-1], nil
		}
	}
}

var itemsKey = regexp.MustCompile(`[{,\s]["']?items["']?\s*:\s*\[$`)

// flowDocument reads one document in brackets, and sends the items of a list one by one.
func (s *splitter) flowDocument() error {
	var f flowScanner
	rest := piece{line: s.line, text: s.document[:0]}
	for sawItems := false; ; {
		var stop byte
		var err error
		if rest.text, stop, err = s.readTo(&f, rest.text, 1, rest.line); err != nil {
			return err
		}
		switch {
		case f.depth <= 0:
			s.document = rest.text
			return s.send(rest)
		case stop == '[' && len(rest.text) == 1:
			if err := s.flowItems(&f, typeMeta{}); err != nil {
				return err
			}
			return s.send(piece{text: []byte(`{"kind":"List"}`), line: rest.line, form: listRest})
		case stop == '[' && !sawItems && itemsKey.Match(rest.text[max(0, len(rest.text)-64):]):
			within, isList := listTypeOf(slices.Concat(rest.text, []byte("]}")))
			if sawItems = true; !isList {
				continue
			}
			if err := s.flowItems(&f, within); err != nil {
				return err
			}
			rest.text, rest.form = append(rest.text, ']'), listRest
		}
	}
}

// flowItems sends the elements of the list that has just been opened, and reads past its end.
func (s *splitter) flowItems(f *flowScanner, within typeMeta) error {
	depth := f.depth
	var known anchors
	var text []byte
	for line := s.line; ; {
		var stop byte
		var err error
		if text, stop, err = s.readTo(f, text, depth, line); err != nil {
			return err
		}
		if f.depth >= depth && stop != ',' {
			continue
		}
		content := bytes.TrimLeft(text[:len(text)-1], " \t\r\n")
		line += bytes.Count(text[:len(text)-1-len(content)], []byte("\n"))
		p := piece{text: content, line: line, form: item}
		if !looksLikeJSON(content) {
			if earlier, aliased := known.resolve(p.text); aliased {
				if p, err = s.wrap(slices.Concat([]byte("items: ["), bytes.Join(append(earlier, nil), []byte("\n,"))), content, "\n]", line); err != nil {
					return err
				}
			}
		}
		if p.within = within; len(content) > 0 {
			err = s.send(p)
		}
		if err != nil || f.depth < depth {
			return err
		}
		text, line = text[:0], s.line
	}
}

func looksLikeJSON(text []byte) bool {
	return bytes.HasPrefix(text, []byte("{")) && bytes.HasPrefix(bytes.TrimLeft(text[1:], " \t\r\n"), []byte(`"`))
}
