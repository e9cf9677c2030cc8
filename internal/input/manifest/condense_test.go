package manifest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

var awkward = []string{
	"a", "name", "env", "web-7d9f", "500m", "4Gi", "10.0.0.1", "1.5", "1e3", "12e4-5", "007", "0x1F", "0b1", "0_1", "1_000", "12:30", "2026-01-01", "2026-01-01T09:00:00Z",
	"y", "No", "oN", "null", "~", "True", "", " ", "a b", "a: b", "a #b", "a#b", "a:", "a:b", "- a", "-", "-1", "? a", "*a", "&a", "!a", "|", ">", "<<", "{}", "[]", "{a}", "[a", "it's", `"q"`,
	`back\slash`, "tab\there", "é", "/path", "two\nlines", "end\n\n", "  lead\n# no comment\n- no: entry", "f:spec", `k:{"a":1}`, ".", ".inf", strings.Repeat("a long, long line ", 9),
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(8); {
	case depth == 0 || depth < 4 && kind < 2:
		object := map[string]any{}
		for range 1 + r.IntN(4) {
			object[awkward[r.IntN([]int{4, len(awkward)}[r.IntN(2)])]] = randomValue(r, depth+1)
		}
		return object
	case depth < 4 && kind == 2:
		list := make([]any, r.IntN(3))
		for i := range list {
			list[i] = randomValue(r, depth+1)
		}
		return list
	case kind == 3:
		return []any{nil, true, 0, 17, -3, 2.5}[r.IntN(6)]
	}
	return awkward[r.IntN(len(awkward))]
}

// mangle edits a line as a person might.
func mangle(r *rand.Rand, text string) string {
	lines := strings.SplitAfter(text, "\n")
	line, word := &lines[r.IntN(len(lines))], awkward[r.IntN(len(awkward))]
	key, _, _ := strings.Cut(*line, ":")
	*line = []string{" " + *line, "  " + *line, strings.TrimPrefix(*line, " "), "", "\n" + *line, "# note\n" + *line, "\t" + *line, "- " + *line,
		strings.TrimSuffix(*line, "\n") + " # note\n", key + ": " + word + "\n", key + ":\n", word + ": a\n" + *line, *line + "    " + word + "\n"}[r.IntN(13)]
	return strings.Join(lines, "")
}

// decoded reads JSON without the fields to drop, in the obvious way.
func decoded(data []byte, drop fields) (value any, ok bool) {
	var prune func(value any, drop fields)
	prune = func(value any, drop fields) {
		list, _ := value.([]any)
		for _, element := range list {
			prune(element, drop)
		}
		object, _ := value.(map[string]any)
		for key, member := range object {
			if prune(member, drop[key]); drop[key].drops() {
				delete(object, key)
			}
		}
	}
	ok = json.Unmarshal(data, &value) == nil
	prune(value, drop)
	return value, ok
}

func TestCondensingAgreesWithTheParser(t *testing.T) {
	const seeds = 5000
	short := 0
	for seed := range seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		data, _ := json.Marshal(randomValue(r, 0), json.Deterministic(true))
		drop := fields{"env": dropped, "a": {"name": dropped}}
		text, _ := yaml.JSONToYAML(data)
		for range r.IntN(3) {
			text, drop = []byte(mangle(r, string(text))), nil // What is dropped is not checked.
		}
		if seed%5 == 0 {
			text = []byte(strings.ReplaceAll(string(text), "\n", "\r\n"))
		}
		condensed, ok := condenseYAML(nil, text, drop)
		got, valid := decoded(condensed, drop)
		if !ok || !valid {
			continue
		}
		short++
		parsed, err := ToJSON(text)
		if err != nil && drop != nil {
			continue // The fault may be in what was dropped.
		}
		if want, _ := decoded(parsed, drop); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\ngives %s\n  not %s %v", text, condensed, parsed, err)
		}
	}
	if short < seeds/2 {
		t.Errorf("only %d of %d took the short cut", short, seeds)
	}
}

// FuzzCondensing holds the short cut to the parser: what it converts, the parser must convert alike.
func FuzzCondensing(f *testing.F) {
	f.Add(string(served(f, objects.Node)))
	for _, word := range awkward {
		f.Add("a: " + word + "\nb:\n- c: '" + word + "'\n  d: |\n    e\n- " + word + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		condensed, ok := condenseYAML(nil, []byte(text), nil)
		got, valid := decoded(condensed, nil)
		if !ok || !valid {
			return
		}
		parsed, err := ToJSON([]byte(text))
		if want, _ := decoded(parsed, nil); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q\ngives %s\n  not %s", text, condensed, parsed)
		}
	})
}

// served returns an object as kubectl prints it in YAML.
func served(t testing.TB, kind *objects.Kind) []byte {
	template, err := os.ReadFile("../../../test/scenarios/testdata/dump/" + strings.ToLower(kind.Kind) + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	data, err := yaml.YAMLToJSON(bytes.ReplaceAll(template, []byte("XCPU"), []byte("1")))
	if err != nil {
		t.Fatal(err)
	}
	text, err := yaml.JSONToYAML(data)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestCondensingDropsOnlyWhatDecodingSkips(t *testing.T) {
	for _, kind := range []*objects.Kind{objects.Pod, objects.Node} {
		// The times of these conditions are read.
		text := bytes.Replace(served(t, kind), []byte("\n  conditions:\n"), []byte(`
  conditions:
  - lastProbeTime: "2026-01-01T11:59:00Z"
    lastTransitionTime: "2026-01-01T10:00:00Z"
    status: "True"
    type: `+v1alpha1.ConditionIdle+`
  - lastTransitionTime: "2026-01-01T11:59:50Z"
    status: "False"
    type: Ready
`), 1)
		whole, _ := yaml.YAMLToJSON(text)
		condensed, ok := piece{text: text}.condense(nil, unread)
		if !ok || len(condensed) >= len(whole) {
			t.Fatalf("a %s is not condensed: %s", kind.Kind, condensed)
		}
		got, _ := kind.Decode(condensed)
		want, err := kind.Decode(whole)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v\ncondensed: %v\nwhole: %v", err, got.Object, want.Object)
		}
	}
}

func TestNothingThatDecodingSkipsIsNeeded(t *testing.T) {
	data, _ := yaml.YAMLToJSON(served(t, objects.Pod))
	var whole, skipping corev1.Pod
	if err := errors.Join(json.Unmarshal(data, &whole), objects.Unmarshal(data, &skipping)); err != nil {
		t.Fatal(err)
	}
	if got, want := objects.SlimPod(&skipping), objects.SlimPod(&whole); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

// BenchmarkYAML decodes a pod of a dump, with condenseYAML and with sigs.k8s.io/yaml in its place.
func BenchmarkYAML(b *testing.B) {
	text := served(b, objects.Pod)
	run := func(name string, toJSON func() []byte) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := objects.Pod.Decode(toJSON()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	buffer := make([]byte, 0, len(text))
	run("berth", func() []byte {
		data, _ := condenseYAML(buffer, text, unread)
		return data
	})
	run("library", func() []byte {
		data, _ := yaml.YAMLToJSONStrict(text)
		return data
	})
}
