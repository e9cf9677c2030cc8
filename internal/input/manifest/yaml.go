package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// anchors lets an item be decoded alone although it refers to earlier ones.
type anchors struct {
	items  []anchoredItem
	byName map[string]int
}

type anchoredItem struct {
	text  []byte
	needs []int
}

// namesAfter returns the names of anchors, or of aliases. It also finds some
// inside strings, which only costs a needless look at an earlier item.
func namesAfter(sign byte, text []byte) (names []string) {
	for at := 0; ; {
		i := bytes.IndexByte(text[at:], sign)
		if i < 0 {
			return names
		}
		start := at + i + 1
		for at = start; at < len(text) && isNameByte(text[at]); {
			at++
		}
		if at > start && (start == 1 || isSpace(text[start-2]) || strings.IndexByte("[{,", text[start-2]) >= 0) {
			names = append(names, string(text[start:at]))
		}
	}
}

func isNameByte(b byte) bool {
	return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' || b == '_' || b == '-'
}

// resolve returns the earlier items that an item refers to, and whether it has any alias.
func (a *anchors) resolve(text []byte) (earlier [][]byte, aliased bool) {
	defines, aliases := namesAfter('&', text), namesAfter('*', text)
	if len(defines)+len(aliases) == 0 {
		return nil, false
	}
	var needs []int
	for _, name := range aliases {
		if i, known := a.byName[name]; known {
			needs = append(needs, i)
		}
	}
	needed := map[int]bool{}
	for queue := slices.Clone(needs); len(queue) > 0; queue = queue[1:] {
		if !needed[queue[0]] {
			needed[queue[0]] = true
			queue = append(queue, a.items[queue[0]].needs...)
		}
	}
	for _, i := range slices.Sorted(maps.Keys(needed)) {
		earlier = append(earlier, a.items[i].text)
	}
	if len(defines) > 0 && a.byName == nil {
		a.byName = map[string]int{}
	}
	for _, name := range defines {
		a.byName[name] = len(a.items)
	}
	if len(defines) > 0 {
		a.items = append(a.items, anchoredItem{slices.Clone(text), needs})
	}
	return earlier, len(aliases) > 0
}

var errAliasBomb = errors.New("its YAML aliases expand to more than 100 times its size")

// ToJSON converts one YAML document the way kubectl does, but refuses a key
// that is given twice, which would silently lose a value.
func ToJSON(text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	}
	if aliased := bytes.ContainsRune(text, '*') && bytes.ContainsRune(text, '&'); !aliased && !bytes.Contains(text, []byte("<<")) {
		return yaml.YAMLToJSONStrict(text)
	}
	var root yamlnodes.Node
	if err := yamlnodes.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	w := aliasWalk{sizes: map[*yamlnodes.Node]int{}, limit: 100*len(text) + 64<<10}
	if w.size(&root); w.err != nil {
		return nil, w.err
	}
	// Strict conversion would take a key that overrides a merged one for a repeat.
	return yaml.YAMLToJSON(text)
}

// aliasWalk measures a document as it would be with its aliases expanded.
type aliasWalk struct {
	sizes map[*yamlnodes.Node]int
	limit int
	err   error
}

func (w *aliasWalk) size(node *yamlnodes.Node) int {
	if size, known := w.sizes[node]; known || w.err != nil {
		return size
	}
	w.sizes[node] = w.limit // Should the node contain itself.
	size := len(node.Value) + 1
	if node.Alias != nil {
		size += w.size(node.Alias)
	}
	keys := map[string]bool{}
	for i, child := range node.Content {
		if size += w.size(child); node.Kind == yamlnodes.MappingNode && i%2 == 0 && child.Value != "<<" {
			if keys[child.Value] {
				w.err = fmt.Errorf("line %d: key %q already set in map", child.Line, child.Value)
			}
			keys[child.Value] = true
		}
	}
	if size > w.limit && w.err == nil {
		w.err = errAliasBomb
	}
	w.sizes[node] = min(size, w.limit)
	return w.sizes[node]
}

var yamlLine = regexp.MustCompile(`line (\d+): `)

// YAMLError places a parser's error in the file, given the line at which the parsed text starts.
func YAMLError(err error, firstLine int) *Error {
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
