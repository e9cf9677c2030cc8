package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func (t typeMeta) isList() bool { return strings.HasSuffix(t.Kind, "List") }

// itemType is the type of a typed list's items, which do not state it.
func (t typeMeta) itemType() typeMeta {
	if !t.isList() || t.Kind == "List" || t.APIVersion == "" {
		return typeMeta{}
	}
	return typeMeta{t.APIVersion, strings.TrimSuffix(t.Kind, "List")}
}

// listTypeOf returns the type of a list's items, if the fields before them, in
// JSON, give it. It reports false if they show that the document is no list.
func listTypeOf(header []byte) (items typeMeta, isList bool) {
	var t typeMeta
	_ = json.Unmarshal(header, &t) // A fault is reported when the rest of the list is decoded.
	return t.itemType(), t.Kind == "" || t.isList()
}

// result is one outcome of decoding a piece. Besides line, it is one of an object, a skipped kind and so on.
type result struct {
	line   int
	object objects.Object
	// source is the object's JSON.
	source []byte
	// skipped is the kind of an object that berth does not read.
	skipped  string
	kindless []byte
	// list marks the end of a list's items.
	list *typeMeta
	// ended is the kind of a list that has been read.
	ended string
	// warning says that the input may be cut off.
	warning string
	err     *Error
}

// foreignError is text that is no Kubernetes object at all, and not one with a fault.
type foreignError struct{ error }

// decode appends the piece's objects to results, which keep nothing of its text or of the buffer.
func (p piece) decode(results []result, buffer []byte, r *Reader) []result {
	before, drop := len(results), unread
	if r.Whole {
		drop = nil
	}
	results = p.decodeText(results, buffer, drop)
	for i := before; i < len(results); i++ {
		if r.Inspect != nil {
			results[i].source = slices.Clone(results[i].source)
		} else {
			results[i].source = nil
		}
	}
	if p.last && len(results) > before {
		return p.checkEnd(results)
	}
	return results
}

func (p piece) decodeText(results []result, buffer []byte, drop fields) []result {
	if p.isJSON {
		return p.decodeJSON(results, p.text)
	}
	// After a fault the text goes to the YAML parser too, whose errors have a line.
	if data, ok := p.condense(buffer, drop); ok {
		decoded := p.decodeJSON(results, data)
		last := decoded[len(decoded)-1]
		if last.err == nil && (last.object.Kind != nil || jsontext.Value(data).IsValid()) || last.err != nil && errors.Is(last.err, errTooManyValues) {
			return decoded
		}
	}
	data, err := ToJSON(p.text)
	if err != nil {
		return append(results, result{err: cmp.Or(p.jsonError, YAMLError(err, p.line-p.shift))})
	}
	if p.form == listItem {
		var entries []jsontext.Value
		if err := objects.Unmarshal(data, &entries); err != nil || len(entries) != 1 {
			return append(results, result{err: &Error{Line: p.line, Err: errors.New("items is not a list of objects")}})
		}
		data = entries[0]
	}
	return p.decodeJSON(results, data)
}

// condense converts a piece of block YAML to JSON without a YAML parser. It
// reports false for anything unusual, and what it returns may yet be invalid.
func (p piece) condense(out []byte, drop fields) ([]byte, bool) {
	if p.unfinished() || p.form == listRest {
		return nil, false
	}
	data, ok := condenseYAML(out, p.text, drop)
	if ok && p.form == listItem {
		data = data[1 : len(data)-1]
	}
	return data, ok && bytes.HasPrefix(data, []byte("{"))
}

func (p piece) decodeJSON(results []result, data []byte) []result {
	switch {
	case string(data) == "null":
		return results
	case p.form == listRest:
		return decodeListRest(results, data, p.line)
	}
	return decodeObject(results, data, p.line, p.within, p.form == document)
}

// decodeListRest appends the type of a list, for the items that came before, and then the items that it still has.
func decodeListRest(results []result, data []byte, line int) []result {
	t := typeMeta{Kind: "List"}
	if data[0] != '[' {
		t = typeMeta{}
		if err := objects.Unmarshal(data, &t); err != nil {
			return append(results, result{err: &Error{Line: line, Err: err}})
		}
	}
	if !t.isList() {
		err := errors.New(`it has items but no "kind: List"; was the file cut off?`)
		if t.APIVersion == "" {
			err = foreignError{err}
		}
		return append(results, result{err: &Error{Line: line, Err: err}})
	}
	const unknownLine = 0 // The items were parsed together.
	return decodeList(append(results, result{list: &t}), data, unknownLine, t)
}

var errNotAnObject = foreignError{errors.New("this is not a Kubernetes object; kubectl writes those with -o yaml or -o json")}

// decodeObject appends at least one result. Unless final, an object with no
// kind is handed back to wait for its list's.
func decodeObject(results []result, data []byte, line int, within typeMeta, final bool) []result {
	fail := func(t typeMeta, err error) []result {
		if _, name := nameIn(data); name == "" && objects.LookupVersion(t.APIVersion, t.Kind) == nil && (t == typeMeta{} || !bytes.Contains(data, []byte(`"spec"`))) {
			err = foreignError{err}
		}
		return append(results, result{err: &Error{Line: line, Object: identify(t, data), Err: err}})
	}
	if !bytes.HasPrefix(data, []byte("{")) && !bytes.HasPrefix(data, []byte("[")) {
		return append(results, result{err: &Error{Line: line, Err: errNotAnObject}})
	}
	t, err := typeOf(data)
	if err != nil {
		return fail(t, err)
	}
	if t.Kind == "" && within.APIVersion == unknownVersion {
		if _, name := nameIn(data); name == "" {
			return fail(t, errNotAnObject)
		}
		return append(results, result{skipped: within.Kind})
	} else if t.Kind == "" {
		t = within
	}
	kind := objects.LookupVersion(cmp.Or(t.APIVersion, within.APIVersion), t.Kind)
	switch {
	case t.isList():
		return decodeList(results, data, line, t)
	case t.Kind == "" && !final:
		return append(results, result{line: line, kindless: slices.Clone(data)})
	case t.Kind == "":
		return fail(t, errors.New("kind: the field is missing"))
	case kind == nil && t.APIVersion == "":
		return fail(t, errors.New("apiVersion: the field is missing"))
	case kind == nil:
		if err := misspelt(t); err != nil {
			return fail(t, err)
		}
		return append(results, result{skipped: t.Kind + " (" + t.APIVersion + ")"})
	}
	if HasMoreValues(data, MaxValues) {
		return fail(t, errTooManyValues)
	}
	o, err := kind.DecodeVersion(cmp.Or(t.APIVersion, within.APIVersion), data)
	if err == nil {
		err = validate(o)
	}
	if err != nil {
		return fail(t, err)
	}
	objects.Default(o)
	return append(results, result{line: line, object: o, source: data})
}

var kindName = regexp.MustCompile(`^[-0-9A-Za-z]+$`)

// misspelt catches an object that would be skipped as an unknown kind, leaving a smaller cluster.
func misspelt(t typeMeta) error {
	if !kindName.MatchString(t.Kind) {
		return fmt.Errorf("kind: %+.40q has a character that no kind has", t.Kind)
	}
	for _, kind := range []string{"Pod", "Node"} {
		if strings.EqualFold(t.Kind, kind) && !strings.Contains(t.APIVersion, "/") {
			return fmt.Errorf("apiVersion and kind must be v1 and %s", kind)
		}
	}
	for _, kind := range objects.Kinds {
		if t.Kind != kind.Kind && strings.EqualFold(t.Kind, kind.Kind) && strings.HasPrefix(t.APIVersion, kind.Group+"/") {
			return fmt.Errorf("kind: it must be spelt %s", kind.Kind)
		}
	}
	return nil
}

func decodeList(results []result, data []byte, line int, t typeMeta) []result {
	var list struct {
		Items []jsontext.Value `json:"items"`
	}
	if data[0] == '[' {
		data = slices.Concat([]byte(`{"items":`), data, []byte("}"))
	}
	if HasMoreValues(data, maxListValues) {
		return append(results, result{err: &Error{Line: line, Object: t.Kind, Err: errors.New("a list inside a list has more than the limit of 4,000,000 fields and list entries")}})
	}
	if err := objects.Unmarshal(data, &list); err != nil {
		return append(results, result{err: &Error{Line: line, Object: t.Kind, Err: err}})
	}
	for _, item := range list.Items {
		if string(item) == "null" {
			continue
		}
		if nested, _ := typeOf(item); nested.isList() && bytes.Count(item, []byte(`List"`)) > maxNestedLists {
			return append(results, result{err: &Error{Line: line, Err: fmt.Errorf("more than %d lists are nested in a list", maxNestedLists)}})
		}
		results = decodeObject(results, item, line, t.itemType(), true)
		if results[len(results)-1].err != nil {
			return results
		}
	}
	return append(results, result{ended: t.Kind})
}

const (
	maxNestedLists = 64
	// maxListValues bounds a list that is decoded whole.
	maxListValues = 4_000_000
)

// typeOf reads only as far as it must to learn the type.
func typeOf(data []byte) (t typeMeta, err error) {
	if !bytes.HasPrefix(data, []byte("{")) {
		if bytes.HasPrefix(data, []byte("[{")) {
			return typeMeta{Kind: "List"}, nil
		}
		return t, errNotAnObject
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	_, err = d.ReadToken()
	for err == nil && d.PeekKind() != '}' && (t.Kind == "" || t.APIVersion == "") {
		var token jsontext.Token
		if token, err = d.ReadToken(); err != nil {
			break
		}
		name, into := token.String(), (*string)(nil)
		switch name {
		case "kind":
			into = &t.Kind
		case "apiVersion":
			into = &t.APIVersion
		}
		if kind := d.PeekKind(); into == nil || kind == 'n' || kind == 0 {
			err = d.SkipValue()
		} else if kind != '"' {
			err = &objects.FieldError{Field: name, Problem: "it must be text"}
		} else if token, err = d.ReadToken(); err == nil {
			*into = token.String()
		}
	}
	return t, err
}

// identify names an object that could not be decoded, as well as it can.
func identify(t typeMeta, data []byte) string {
	namespace, name := nameIn(data)
	return describe(t.Kind, namespace, name)
}

func nameIn(data []byte) (namespace, name string) {
	var o struct {
		Metadata struct {
			Name      jsontext.Value `json:"name"`
			Namespace jsontext.Value `json:"namespace"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(data, &o, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	text := func(v jsontext.Value) string { return strings.Trim(string(v[:min(len(v), 256)]), `"`) }
	return text(o.Metadata.Namespace), text(o.Metadata.Name)
}

// validate catches what the API server would refuse and berth would misread.
func validate(o objects.Object) error {
	if o.GetName() == "" && o.GetGenerateName() == "" {
		return &objects.FieldError{Field: "metadata.name", Problem: "the field is missing"}
	}
	if pod, ok := o.Object.(*corev1.Pod); ok && len(pod.Spec.Containers) == 0 {
		return &objects.FieldError{Field: "spec.containers", Problem: "a pod needs at least one container; was the file cut off?"}
	}
	return nil
}
