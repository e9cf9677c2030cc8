package manifest

import (
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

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

func TestCondensingAgreesWithTheParsers(t *testing.T) {
	const seeds = 5000
	short := 0
	for seed := range seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		data, _ := json.Marshal(randomValue(r, 0), json.Deterministic(true), jsontext.Multiline(seed%2 == 0))
		drop := fields{"env": dropped, "a": {"name": dropped}}
		want, _ := decoded(data, drop)
		condensed, ok := condenseJSON(nil, data, drop)
		if got, _ := decoded(condensed, nil); !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\ngives %s", data, condensed)
		}

		text, _ := yaml.JSONToYAML(data)
		for range r.IntN(3) {
			text, drop = []byte(mangle(r, string(text))), nil // What is dropped is not checked.
		}
		if seed%5 == 0 {
			text = []byte(strings.ReplaceAll(string(text), "\n", "\r\n"))
		}
		condensed, ok = condenseYAML(nil, text, drop)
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

func TestNothingUnreadIsNeeded(t *testing.T) {
	slim := func(data []byte) *corev1.Pod {
		o, err := objects.Pod.Decode(data)
		if err != nil {
			t.Fatal(err)
		}
		return objects.SlimPod(o.Object.(*corev1.Pod))
	}
	template, err := os.ReadFile("../../../test/scenarios/testdata/dump/pod.yaml")
	if err != nil {
		t.Fatal(err)
	}
	whole, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(string(template), "XCPU", "1")))
	condensed, ok := piece{text: whole}.condense(nil)
	if err != nil || !ok || 2*len(condensed) > len(whole) || !reflect.DeepEqual(slim(condensed), slim(whole)) {
		t.Errorf("%v: %s", err, condensed)
	}
}
