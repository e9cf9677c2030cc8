package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// hasAnchor reports whether valid YAML defines an anchor.
func hasAnchor(text []byte) bool {
	var root yamlnodes.Node
	return mayHaveAnchor(text) && !isCrowdedYAML(text) && yamlnodes.Unmarshal(text, &root) == nil && isAnchored(&root)
}

func isAnchored(node *yamlnodes.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, isAnchored)
}

// mayHaveAnchor looks for a word that starts with an ampersand. It keeps the
// parser away from the ampersands of URLs and of shell commands.
func mayHaveAnchor(text []byte) bool {
	for {
		before, after, found := bytes.Cut(text, []byte("&"))
		if !found || len(after) == 0 {
			return false
		}
		startsWord := len(before) == 0 || strings.IndexByte(" \t\n[{,:", before[len(before)-1]) >= 0
		if startsWord && after[0] != '&' && !isSpace(after[0]) {
			return true
		}
		text = bytes.TrimLeft(after, "&")
	}
}

// errAliasBomb also stands for the YAML library's own refusal, which names no limit.
var errAliasBomb = errors.New("its YAML aliases expand past the limit of 100 times its size, or to more than 400,000 values")

// ToJSON converts one YAML document the way kubectl does, but refuses a key
// that is given twice, which would silently lose a value.
func ToJSON(text []byte) ([]byte, error) {
	if isCrowdedYAML(text) {
		return nil, errTooManyValues
	}
	// This is for YAML what jsontext.AllowInvalidUTF8 is for JSON.
	text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	aliased := bytes.ContainsRune(text, '*') && bytes.ContainsRune(text, '&')
	bracketed := bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("["))
	if !aliased && !bracketed && !bytes.Contains(text, []byte("<<")) {
		return yaml.YAMLToJSONStrict(text)
	}
	var root yamlnodes.Node
	decoder := yamlnodes.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// The conversion would silently ignore whatever follows a closing bracket.
	if err := decoder.Decode(&yamlnodes.Node{}); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	m := expansion{sizes: map[*yamlnodes.Node]int{}, limit: 100*len(text) + 64<<10}
	m.size(&root)
	if m.err != nil {
		return nil, m.err
	}
	// Strict conversion would take a key that overrides a merged one for a repeat.
	data, err := yaml.YAMLToJSON(text)
	if err != nil && strings.Contains(err.Error(), "excessive aliasing") {
		return nil, errAliasBomb
	}
	return data, err
}

// expansion measures a document as it would be with its aliases expanded.
type expansion struct {
	sizes map[*yamlnodes.Node]int
	limit int
	err   error
}

func (m *expansion) size(node *yamlnodes.Node) int {
	if size, known := m.sizes[node]; known || m.err != nil {
		return size
	}
	m.sizes[node] = m.limit // A node that contains itself is past the limit.
	size := len(node.Value) + 1
	if node.Alias != nil {
		size += m.size(node.Alias)
	}
	keys := map[string]bool{}
	for i, child := range node.Content {
		size += m.size(child)
		if node.Kind == yamlnodes.MappingNode && i%2 == 0 && child.Value != "<<" {
			if keys[child.Value] {
				m.err = fmt.Errorf("line %d: key %q already set in map", child.Line, child.Value)
			}
			keys[child.Value] = true
		}
	}
	if size > m.limit && m.err == nil {
		m.err = errAliasBomb
	}
	m.sizes[node] = min(size, m.limit)
	return m.sizes[node]
}

var yamlLine = regexp.MustCompile(`line (\d+): `)

// YAMLError places a parser's error in the file, given the line at which the parsed text starts.
func YAMLError(err error, firstLine int) *Error {
	if errors.Is(err, errTooManyValues) || errors.Is(err, errAliasBomb) {
		return &Error{Line: max(firstLine, 1), Err: err}
	}
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:\n  ")
	message, _, _ = strings.Cut(message, "\n")
	line := firstLine
	if match := yamlLine.FindStringSubmatch(message); match != nil {
		offset, _ := strconv.Atoi(match[1])
		line, message = firstLine+offset-1, strings.Replace(message, match[0], "", 1)
	}
	if strings.Contains(message, "cannot start any token") {
		message += " (a tab, or a template that was not rendered?)"
	}
	return &Error{Line: max(line, 1), Err: fmt.Errorf("not valid YAML: %.200s", message)}
}
