package objects

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FieldError is a value that does not fit its field.
type FieldError struct {
	// Field is a path such as spec.containers[0].name.
	Field, Problem string
	// garbled says that the value has the right type, so an API server may well hold it.
	garbled bool
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Problem
	}
	return e.Field + ": " + e.Problem
}

var decodeOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(decodeQuantity), json.UnmarshalFromFunc(decodeQuota), skipUnread)))

// EncodeOptions write an object as the API server would.
var EncodeOptions = jsonv1.OmitEmptyWithLegacySemantics(true)

var errOutOfRange = errors.New("the quantity is out of range")

// decodeQuantity refuses exponents that would take the parser minutes to expand.
func decodeQuantity(data []byte, q *resource.Quantity) error {
	if i := bytes.LastIndexAny(data, "eE"); len(data) > 100 || i >= 0 && len(bytes.Trim(data[i+1:], `+-" `)) > 3 {
		return errOutOfRange
	}
	return q.UnmarshalJSON(data)
}

// Unmarshal decodes JSON. A value that does not fit its field gives a *FieldError.
// The fields that skipUnread covers are neither decoded nor checked.
func Unmarshal[T any](data []byte, into T, options ...json.Options) error {
	err := json.Unmarshal(data, into, append(options, decodeOptions)...)
	semantic, isSemantic := errors.AsType[*json.SemanticError](err)
	if !isSemantic {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
			return &FieldError{Field: fieldPath(syntax.JSONPointer), Problem: "the field is given twice"}
		}
		return err
	}
	e := &FieldError{Field: fieldPath(semantic.JSONPointer)}
	value := valueAt(data, semantic.JSONPointer)
	want := describe(semantic.GoType)
	if errors.Is(semantic.Err, json.ErrUnknownName) {
		e.Problem = "unknown field"
		return e
	}
	if errors.Is(semantic.Err, errNoAmount) {
		want = "a number, or a quantity such as 500m or 64Gi"
	}
	e.Problem = fmt.Sprintf("%s is not %s", value, want)
	if want == "text" && !strings.ContainsAny(value, "{[") {
		e.Problem += "; put it in quotes"
	}
	e.garbled = errors.Is(semantic.Err, errOutOfRange) || strings.HasPrefix(value, `"`) && semantic.GoType != nil && semantic.GoType.Kind() == reflect.Struct && semantic.Err != nil
	return e
}

func describe(t reflect.Type) string {
	if t == nil {
		return "valid here"
	}
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return "a quantity such as 500m, 2 or 4Gi"
	case reflect.TypeFor[metav1.Time]():
		return "a time such as 2026-01-31T09:00:00Z"
	case reflect.TypeFor[metav1.Duration]():
		return "a duration such as 90s or 2h"
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return describe(t.Elem())
	case kind == reflect.String:
		return "text"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Float64:
		return "a number"
	case reflect.Int <= kind && kind <= reflect.Uint64:
		return fmt.Sprintf("a whole number of at most %d bits", t.Bits())
	}
	return "a map of fields"
}

func fieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			path.WriteString("[" + token + "]")
		} else {
			path.WriteString("." + token)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// valueAt returns the start of the value at a pointer, for a message.
func valueAt(data jsontext.Value, pointer jsontext.Pointer) string {
	lenient := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for token := range pointer.Tokens() {
		var fields map[string]jsontext.Value
		var items []jsontext.Value
		if i, err := strconv.Atoi(token); err == nil && json.Unmarshal(data, &items, lenient) == nil && i < len(items) {
			data = items[i]
		} else if json.Unmarshal(data, &fields, lenient) == nil {
			data = fields[token]
		}
	}
	text := strings.Join(strings.Fields(string(data[:min(len(data), 200)])), " ")
	if len(text) > 60 {
		return strings.ToValidUTF8(text[:57], "") + "..."
	}
	return text
}

// Decode reads one object of a kind. A custom resource with a garbled value
// comes back as *Broken, since one such object must not stop a cluster.
func (k *Kind) Decode(data []byte) (Object, error) {
	o := Object{k, k.New()}
	err := Unmarshal(data, o.Object)
	if pod, is := o.Object.(*corev1.Pod); is && err == nil {
		err = readWorkloadRef(pod, data)
	}
	if field, ok := errors.AsType[*FieldError](err); ok && field.garbled && k.Custom {
		return k.Broken(data, err)
	}
	if problem := o.GetAnnotations()[AnnotationProblem]; problem != "" && k.Custom {
		return k.Broken(data, errors.New(problem))
	}
	return o, err
}

// Broken keeps the metadata of an object that cannot be decoded.
func (k *Kind) Broken(data []byte, cause error) (Object, error) {
	broken := &Broken{Problem: cause.Error()}
	return Object{k, broken}, Unmarshal(data, broken)
}
