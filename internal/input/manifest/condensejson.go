package manifest

// condenseJSON appends an object without the fields to drop. It checks only as
// much syntax as it needs to find its way; the decoder checks what is kept.
func condenseJSON(out, text []byte, drop fields) ([]byte, bool) {
	c := jsonCondenser{text: text, out: out}
	ok := c.value(drop, 0) && c.peek() == 0 && c.at == len(text)
	return c.out, ok
}

// maxCondensedDepth is beyond any Kubernetes object.
const maxCondensedDepth = 100

type jsonCondenser struct {
	text, out []byte
	at        int
}

// peek passes over blanks, and returns the next byte or 0.
func (c *jsonCondenser) peek() byte {
	if c.at = skipSpace(c.text, c.at); c.at == len(c.text) {
		return 0
	}
	return c.text[c.at]
}

func (c *jsonCondenser) take(b byte) bool {
	found := c.peek() == b
	if found {
		c.at++
	}
	return found
}

func (c *jsonCondenser) value(drop fields, depth int) bool {
	open := c.peek()
	if start := c.at; drop == nil || open != '{' && open != '[' {
		ok := c.skip()
		c.out = append(c.out, c.text[start:c.at]...)
		return ok
	}
	c.at++
	c.out = append(c.out, open)
	end, kept := open+'}'-'{', len(c.out)
	for first := true; !c.take(end); first = false {
		if depth > maxCondensedDepth || !first && !c.take(',') {
			return false
		}
		below, key := drop, []byte(nil)
		if open == '{' {
			if key = c.key(); key == nil {
				return false
			}
			below = drop[string(key[1:len(key)-1])]
		}
		if below.drops() {
			if !c.skip() {
				return false
			}
			continue
		}
		if len(c.out) > kept {
			c.out = append(c.out, ',')
		}
		if key != nil {
			c.out = append(append(c.out, key...), ':')
		}
		if !c.value(below, depth+1) {
			return false
		}
	}
	c.out = append(c.out, end)
	return true
}

// key returns a name with its quotes, and passes its colon.
func (c *jsonCondenser) key() []byte {
	if c.peek() != '"' {
		return nil
	}
	start := c.at
	c.at = min(endOfString(c.text, start+1)+1, len(c.text))
	if key := c.text[start:c.at]; c.take(':') {
		return key
	}
	return nil
}

// skip passes a value by counting its brackets.
func (c *jsonCondenser) skip() bool {
	text, depth := c.text, 0
	start := skipSpace(text, c.at)
	for i := start; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = endOfString(text, i+1)
		case ' ':
			i = skipSpace(text, i) - 1
		case '{', '[':
			depth++
		case '\'', '#':
			return false // This is YAML.
		case '}', ']', ',':
			if depth == 0 {
				c.at = i
				return i > start
			} else if text[i] != ',' {
				depth--
			}
		}
	}
	return false
}

// endOfString returns the index of the first quote from i on that is not escaped, or len(text).
func endOfString(text []byte, i int) int {
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return min(i, len(text))
}

const eightSpaces = "        "

// skipSpace returns the index of the first byte from i on that is not blank. Half of an indented dump is.
func skipSpace(text []byte, i int) int {
	for i < len(text) && isSpace(text[i]) {
		for i++; len(text)-i > 8 && string(text[i:i+8]) == eightSpaces; {
			i += 8
		}
	}
	return i
}
