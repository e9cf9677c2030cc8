package manifest

import (
	"bytes"
	"slices"
)

// condenseYAML appends the JSON of a block mapping or sequence, without the fields
// to drop. It goes by indents and knows only the simplest scalars, and hands any
// other entry to the parser. BenchmarkYAML compares it with the parser alone.
func condenseYAML(out, text []byte, drop fields) ([]byte, bool) {
	if hasRareLineBreak(text) {
		return out, false
	}
	c := yamlCondenser{text: text, out: out}
	c.advance()
	ok := c.indent >= 0 && c.collection(drop, 0) && c.indent < 0
	return c.out, ok
}

// hasRareLineBreak reports whether the parser would end a line anywhere but at a line feed.
func hasRareLineBreak(text []byte) bool {
	if returns := bytes.Count(text, []byte("\r")); returns > 0 && returns > bytes.Count(text, []byte("\r\n")) {
		return true
	}
	return bytes.Contains(text, []byte("\u0085")) || bytes.Contains(text, []byte("\u2028")) || bytes.Contains(text, []byte("\u2029"))
}

// maxCondensedDepth is beyond any Kubernetes object.
const maxCondensedDepth = 100

type yamlCondenser struct {
	text, out []byte
	// line is what is left of the present line, and indent its column, or -1 after the last.
	line   []byte
	indent int
	// from is the index of that rest in the text, and next that of the next line.
	from, next int
}

// advance goes to the next line that is neither blank nor a comment.
func (c *yamlCondenser) advance() {
	for c.next < len(c.text) {
		start, end := c.next, len(c.text)
		if n := bytes.IndexByte(c.text[start:], '\n'); n >= 0 {
			end = start + n
		}
		c.next, c.from = end+1, start
		for c.from < end && c.text[c.from] == ' ' {
			c.from++
		}
		for end > c.from && (c.text[end-1] == ' ' || c.text[end-1] == '\r') {
			end--
		}
		c.line, c.indent = c.text[c.from:end], c.from-start
		if len(c.line) > 0 && c.line[0] != '#' {
			return
		}
	}
	c.line, c.indent, c.from = nil, -1, len(c.text)
}

func (c *yamlCondenser) atDash() bool {
	return len(c.line) > 0 && c.line[0] == '-' && (len(c.line) == 1 || c.line[1] == ' ')
}

// collection converts the entries that start in the present column.
func (c *yamlCondenser) collection(drop fields, depth int) bool {
	indent, isList, brackets := c.indent, c.atDash(), "{}"
	if isList {
		brackets = "[]"
	}
	c.out = append(c.out, brackets[0])
	for c.indent == indent && c.atDash() == isList {
		before := len(c.out)
		if depth > maxCondensedDepth || isList && !c.element(drop, depth) || !isList && !c.member(drop, depth) {
			return false
		}
		if len(c.out) > before {
			c.out = append(c.out, ',')
		}
	}
	c.out = append(bytes.TrimSuffix(c.out, []byte(",")), brackets[1])
	return c.indent <= indent
}

func (c *yamlCondenser) element(drop fields, depth int) bool {
	from, indent := c.from, c.indent
	rest := bytes.TrimLeft(c.line[1:], " ")
	if key, _ := splitKey(rest); key != nil {
		passed := len(c.line) - len(rest)
		c.line, c.from, c.indent = rest, from+passed, indent+passed
		return c.collection(drop, depth+1)
	}
	c.advance()
	return c.indent <= indent && c.scalar(rest) || c.parse(from, indent, false)
}

func (c *yamlCondenser) member(drop fields, depth int) bool {
	from, indent, before := c.from, c.indent, len(c.out)
	key, value := splitKey(c.line)
	if key == nil && (!bytes.Contains(c.line, []byte(":")) || bytes.IndexByte([]byte("?:<&!*{[-\t"), c.line[0]) >= 0) {
		return false
	}
	below := drop[string(key)]
	c.advance()
	nested := c.indent > indent || c.indent == indent && c.atDash()
	switch {
	case !below.drops():
	case !nested:
		return true
	case len(value) == 0:
		return c.skipCollection(indent)
	case value[0] == '|' || value[0] == '>':
		return c.skipBlockScalar(indent)
	}
	c.out = append(append(append(c.out, '"'), key...), `":`...)
	if key != nil && len(value) == 0 && nested {
		if first, _ := splitKey(c.line); first != nil || c.atDash() {
			return c.collection(below, depth+1)
		}
	} else if key != nil && !nested && c.scalar(value) {
		return true
	}
	c.out = c.out[:before]
	return c.parse(from, indent, true)
}

// skipCollection passes the value of a dropped member. It reports false for a line
// that may be a later member with the wrong indent, which must not be lost silently.
func (c *yamlCondenser) skipCollection(indent int) bool {
	column, isList := c.indent, c.atDash()
	for c.indent > column || c.indent == column && (c.atDash() || !isList) {
		c.advance()
	}
	return c.indent <= indent
}

// skipBlockScalar is skipCollection for the lines after a | or >.
func (c *yamlCondenser) skipBlockScalar(indent int) bool {
	column := max(c.indent, indent+1)
	for c.indent >= column {
		c.advance()
	}
	return c.indent <= indent
}

// passEntry goes past the lines that continue an entry. A member's list may stand in its own column.
func (c *yamlCondenser) passEntry(indent int, isMember bool) {
	for c.indent > indent || isMember && c.indent == indent && c.atDash() {
		c.advance()
	}
}

// parse has the parser convert one entry, as a collection of its own.
func (c *yamlCondenser) parse(from, indent int, isMember bool) bool {
	c.passEntry(indent, isMember)
	entry := c.text[from : c.from-max(0, c.indent)]
	data, err := ToJSON(slices.Concat(bytes.Repeat([]byte(" "), indent), entry))
	if err != nil || len(data) <= 2 || data[0] != '{' && isMember || data[0] != '[' && !isMember {
		return false
	}
	c.out = append(c.out, data[1:len(data)-1]...)
	return true
}

// splitKey returns a nil key unless the line starts with one that is plainly text.
func splitKey(line []byte) (key, value []byte) {
	for i, b := range line {
		if b == ':' && (i+1 == len(line) || line[i+1] == ' ') && i < 1000 && isPlainText(line[:i]) {
			return line[:i], bytes.TrimLeft(line[i+1:], " ")
		} else if b == ' ' {
			break
		}
	}
	return nil, nil
}

// scalar appends a value that fills its line, if it is a simple one.
func (c *yamlCondenser) scalar(value []byte) bool {
	switch last := len(value) - 1; {
	case last < 0:
		c.out = append(c.out, "null"...)
	case last > 0 && (value[0] == '"' || value[0] == '\'') && value[last] == value[0] && isQuotedText(value[1:last], value[0]):
		c.out = append(append(append(c.out, '"'), value[1:last]...), '"')
	case isPlainText(value):
		c.out = append(append(append(c.out, '"'), value...), '"')
	case isSameInJSON(value):
		c.out = append(c.out, value...)
	default:
		return false
	}
	return true
}

// isQuotedText reports whether what stands between two quotes means the same in a JSON string.
func isQuotedText(text []byte, quote byte) bool {
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\' && quote == '"' && i+1 < len(text) && (text[i+1] == '"' || text[i+1] == 'n' || text[i+1] == '\\'):
			i++
		case !needsNoEscape(b) || b == quote:
			return false
		}
	}
	return true
}

func needsNoEscape(b byte) bool { return ' ' <= b && b <= '~' && b != '"' && b != '\\' }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isSameInJSON(value []byte) bool {
	switch string(value) {
	case "true", "false", "null", "{}", "[]", "0":
		return true
	}
	return len(value) < 19 && value[0] != '0' && !slices.ContainsFunc(value, func(b byte) bool { return !isDigit(b) })
}

// isPlainText reports whether a scalar without quotes is sure to be a string, and to need no escapes.
func isPlainText(text []byte) bool {
	if len(text) == 0 || text[len(text)-1] == ':' {
		return false
	}
	for i, b := range text {
		if !needsNoEscape(b) || b == ' ' && i > 0 && (text[i-1] == ':' || i+1 < len(text) && text[i+1] == '#') {
			return false
		}
	}
	if isDigit(text[0]) {
		return !mayBeNumber(text)
	}
	if len(text) <= len("false") {
		var lower [len("false")]byte
		for i, b := range text {
			lower[i] = b | 0x20
		}
		switch string(lower[:len(text)]) {
		case "y", "n", "yes", "no", "on", "off", "true", "false", "null":
			return false
		}
	}
	return text[0] == '/' || 'a' <= text[0]|0x20 && text[0]|0x20 <= 'z'
}

// mayBeNumber also covers dates, and numbers in base 2, 8, 16 and 60.
func mayBeNumber(text []byte) bool {
	if text[0] == '0' && len(text) > 1 && bytes.IndexByte([]byte("xXoObB_"), text[1]) >= 0 || len(text) > 4 && text[4] == '-' {
		return true
	}
	dots := 0
	for _, b := range text {
		if b == '.' {
			dots++
		} else if !isDigit(b) && bytes.IndexByte([]byte("+-_:eE"), b) < 0 {
			return false
		}
	}
	return dots < 2
}
