package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonSource feeds a jsontext.Decoder, which reads ahead, from a reader that
// other documents follow in. It consumes a chunk only when the decoder asks for
// the next one, so what lies past the end of a document stays in the reader.
type jsonSource struct {
	in *bufio.Reader
	// text is what the decoder has been given since the offset taken.
	text  bytes.Buffer
	taken int64
	// peeked is the length of the last chunk, which is still in the reader.
	peeked int
}

// maxChunk bounds the read-ahead, which is copied again for the next document.
const maxChunk = 16 << 10

func (j *jsonSource) Read(p []byte) (int, error) {
	if j.text.Len() > MaxObjectBytes {
		return 0, errTooLarge
	}
	_, _ = j.in.Discard(j.peeked)
	chunk, err := j.in.Peek(min(len(p), maxChunk))
	j.peeked = copy(p, chunk)
	j.text.Write(chunk)
	if len(chunk) > 0 {
		return len(chunk), nil
	}
	return 0, err
}

// take removes and returns the text up to an offset of the decoder.
func (j *jsonSource) take(offset int64) []byte {
	text := j.text.Next(int(offset - j.taken))
	j.taken = offset
	return text
}

// finish ends a document. It returns the text that was consumed from the reader and not taken.
func (j *jsonSource) finish() []byte {
	unconsumed := min(j.text.Len(), j.peeked)
	_, _ = j.in.Discard(j.peeked - unconsumed)
	text := j.text.Bytes()[:j.text.Len()-unconsumed]
	j.text.Reset()
	j.taken, j.peeked = 0, 0
	return text
}

// bracketedDocument reads a document that starts with a bracket. As long as it
// is JSON, the items of a list are sent one by one. From the first thing that
// is not JSON, the rest of the document is sent whole, as YAML in flow style.
func (s *splitter) bracketedDocument() error {
	// Duplicate names are reported when an object is decoded, with its name.
	s.decoder.Reset(&s.json, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	rest := piece{line: s.line, text: s.document[:0], isJSON: true}
	var err error
	if s.decoder.PeekKind() == '[' {
		err = s.jsonItems(&rest, typeMeta{})
	} else {
		err = s.jsonObject(&rest)
	}
	syntax, notJSON := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooLarge):
		return &Error{Line: s.line, Err: errTooLarge}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Line: s.line, Err: errCutOff}
	case notJSON:
		return s.flowDocument(rest, syntax)
	case err != nil:
		return err
	}
	rest.text = append(rest.text, s.takeJSON()...)
	s.json.finish()
	s.document = rest.text
	return s.send(rest)
}

// takeJSON returns the text that the decoder has read since the last call.
func (s *splitter) takeJSON() []byte {
	text := s.json.take(s.decoder.InputOffset())
	s.line += countLines(text)
	return text
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// jsonObject reads an object to its end. If it is a list, its items are sent on the way.
func (s *splitter) jsonObject(rest *piece) error {
	d := &s.decoder
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for sawItems := false; d.PeekKind() != '}'; {
		name, err := d.ReadValue()
		if err != nil {
			return err
		}
		within, isList := typeMeta{}, false
		if !sawItems && string(name) == `"items"` && d.PeekKind() == '[' {
			sawItems = true
			within, isList = listTypeOf(slices.Concat(s.json.text.Bytes()[:d.InputOffset()], []byte(": []}")))
		}
		if isList {
			err = s.jsonItems(rest, within)
		} else {
			err = d.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

// jsonItems sends the elements of the array that comes next. In rest, one null stands for all of them.
func (s *splitter) jsonItems(rest *piece, within typeMeta) error {
	d := &s.decoder
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	rest.text = append(rest.text, s.takeJSON()...)
	rest.form = listRest
	for first := true; d.PeekKind() != ']'; first = false {
		item, err := d.ReadValue()
		if err != nil {
			return err
		}
		if first {
			rest.text = append(rest.text, "null"...)
		}
		s.takeJSON()
		if err := s.send(piece{text: item, line: s.line - countLines(item), form: listItem, isJSON: true, within: within}); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

var startsLikeJSON = regexp.MustCompile(`^(\[\s*)?(\{\s*"|null)`)

// flowDocument sends what is left of a bracketed document that is not JSON.
func (s *splitter) flowDocument(rest piece, syntax *jsontext.SyntacticError) error {
	untaken := s.json.text.Bytes()
	faultLine := s.line + countLines(untaken[:min(max(syntax.ByteOffset-s.json.taken, 0), int64(len(untaken)))])
	if startsLikeJSON.Match(slices.Concat(rest.text, untaken[:min(len(untaken), 256)])) {
		rest.jsonError = &Error{Line: faultLine, Err: fmt.Errorf("not valid JSON: %w", syntax.Err)}
	}
	rest.isJSON = false
	rest.line, rest.shift = s.line, countLines(rest.text)
	consumed := s.json.finish()
	s.line += countLines(consumed)
	rest.text = append(rest.text, consumed...)
	for {
		var err error
		rest.text, err = s.readLine(rest.text)
		switch {
		case errors.Is(err, errTooLarge) && rest.jsonError != nil:
			return rest.jsonError
		case errors.Is(err, errTooLarge):
			return &Error{Line: rest.line, Err: errYAMLTooLarge}
		case err != nil:
			return err
		}
		next, _ := s.in.Peek(len(logStart))
		// Inside one document a comma would stand between two objects.
		joined := bytes.HasPrefix(next, []byte("{")) && bytes.HasSuffix(bytes.TrimSpace(rest.text), []byte("}"))
		if endsDocument(next) || joined {
			return s.send(rest)
		}
	}
}
