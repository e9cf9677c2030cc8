package manifest

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxValues is the most fields and list entries in one object. A few bytes of text can stand
// for a large struct, so bytes alone do not bound memory. No object that fits etcd comes near it in practice.
const MaxValues = 250_000

var errTooManyValues = errors.New("one object has more than the limit of 250,000 fields and list entries")

// marks bounds the number of values in JSON, or in flow-style YAML, from above.
func marks(text []byte) int {
	return bytes.Count(text, []byte(",")) + bytes.Count(text, []byte("{")) + bytes.Count(text, []byte("["))
}

// HasMoreValues reports whether JSON has more fields and list entries than a limit. It leaves faults to the decoder.
func HasMoreValues(data []byte, limit int) bool {
	if len(data) < 2*limit || marks(data) <= limit {
		return false
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for values := 0; values <= limit; {
		within, tokens := d.StackIndex(d.StackDepth())
		token, err := d.ReadToken()
		if err != nil {
			return false
		}
		isName := within == '{' && tokens%2 == 0
		if !isName && token.Kind() != ']' {
			values++
		}
	}
	return true
}

// isCrowdedYAML is HasMoreValues for text that the YAML parser, which needs hundreds of bytes a value, has not
// seen yet. It spares what an API server could store, and lists whose items are no denser than real objects.
func isCrowdedYAML(text []byte) bool {
	const storableBytes, leastBytesPerValue = 2 << 20, 6
	if len(text) <= storableBytes {
		return false
	}
	values, start := marks(text), bytes.TrimSpace(text)
	mayBeList := bytes.Contains(text, []byte("items")) || bytes.HasPrefix(start, []byte("[")) || bytes.HasPrefix(start, []byte("-"))
	return values > MaxValues && (!mayBeList || values > len(text)/leastBytesPerValue)
}
