package manifest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	nodeJSON = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n","annotations":{"a":"}\"]["}},"future":{"items":[1]}}`
	podJSON  = `{"kind":"Pod","apiVersion":"v1","metadata":{"name":"p"},"spec":{"containers":[{"name":"c"}]}}`
	listJSON = `{"apiVersion":"v1","items":[` + nodeJSON + ",\n" + podJSON + `],"kind":"List"}`
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: 'n'\n"
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n  annotations:\n    script: |\n      ---\n      - items:\nspec:\n  containers:\n  - name: c\n"
)

func entry(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  ") + "\n"
}

var listYAML = "apiVersion: v1\nitems:\n" + entry(nodeYAML) + "# between\n\n" + entry(podYAML) + "kind: List\nmetadata: {}\n"

func read(text string) (ids string, skipped map[string]int, err error) {
	r := &Reader{Emit: func(o objects.Object) error {
		ids += o.ID() + " "
		return nil
	}}
	err = r.ReadStream("in", strings.NewReader(text), true)
	return ids, r.Skipped, err
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func utf16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

var forms = map[string]string{
	"a JSON list": listJSON, "a YAML list": listYAML, "JSON Lines": nodeJSON + "\n" + podJSON + "\n", "joined JSON": nodeJSON + podJSON,
	"a JSON array":     "[" + nodeJSON + ", " + podJSON + "]",
	"a YAML stream":    "%YAML 1.1\n# top\n---\n---\n" + nodeYAML + "...\n--- # next\n# only a comment\n---\n" + podYAML + "---\n",
	"joined YAML":      nodeYAML + podYAML,
	"joined lists":     "apiVersion: v1\nitems:\n" + entry(nodeYAML) + "kind: List\napiVersion: v1\nitems:\n" + entry(podYAML) + "kind: List\n",
	"JSON amid YAML":   nodeJSON + "\n---\n" + podYAML,
	"a YAML sequence":  entry(nodeYAML) + entry(podYAML),
	"indented items":   "kind: List\napiVersion: v1\nitems:\n  " + strings.ReplaceAll(entry(nodeYAML)+entry(podYAML), "\n", "\n  "),
	"flow YAML":        "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Node, metadata: {name: 'n', labels: {a: 'it''s }'}}}, # don't ]\n" + podJSON + ",]}",
	"a nested list":    `{"apiVersion":"v1","kind":"List","items":[` + listJSON + "]}",
	"an empty list":    "apiVersion: v1\nitems: []\nkind: List\n---\n" + listJSON,
	"typed lists":      `{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"n"}}]}` + "\n---\napiVersion: v1\nitems:\n- {metadata: {name: p}, spec: {containers: [{}]}}\nkind: PodList\n",
	"a late list kind": `{"items":[{"metadata":{"name":"n"}}],"kind":"NodeList","apiVersion":"v1"}` + podJSON,
	"aliases across items": "apiVersion: &v v1\nkind: List\nitems:\n- {apiVersion: *v, kind: Node, metadata: &m {name: 'n'}}\n" +
		"- {apiVersion: *v, kind: Pod, metadata: {<<: *m, name: p}, spec: {containers: [{}]}}\n",
	"an anchor in a later item":  "apiVersion: v1\nitems:\n" + entry(nodeYAML) + "- {apiVersion: &v v1, kind: List}\n- {apiVersion: *v, kind: Pod, metadata: {name: p}, spec: {containers: [{}]}}\nkind: List\n",
	"an anchor in a typed list":  "apiVersion: v1\nitems:\n- {metadata: {name: 'n'}}\n- &a null\n- *a\nkind: NodeList\n---\n" + podYAML,
	"an ampersand in a string":   "apiVersion: v1\nkind: List\nitems:\n" + entry(nodeYAML+"  annotations: {a: 'this &that'}\n") + entry(podYAML),
	"JSON that turns into YAML":  `{"apiVersion":"v1","items":[` + nodeJSON + ", # a pod\n" + podJSON + ",],\nkind: List}\n---\n",
	"an array with a last comma": "[" + nodeJSON + ",\n" + podJSON + ",]",
	"joined flow YAML":           "{apiVersion: v1, kind: Node,\n metadata: {name: 'n'}}\n{'apiVersion': 'v1', 'kind': 'Pod', 'metadata': {'name': 'p'}, 'spec': {'containers': [{}]}}\n",
	"Latin-1 in a comment":       "# caf\xe9\n" + nodeYAML + "# caf\xe9\n---\n" + podYAML,
	"JSON between separators":    "---\n" + nodeJSON + "\n---\n[]\n---\n" + podJSON + "\n---\n",
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	encodings := map[string]func(string) string{
		"plain": func(s string) string { return s }, "gzip": zipped, "BOM": func(s string) string { return "\ufeff" + s },
		"CRLF": func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"PowerShell": func(s string) string {
			return utf16(strings.ReplaceAll(s, "\n", "\r\n"), unicode.LittleEndian, unicode.UseBOM)
		},
		"UTF-16BE": func(s string) string { return zipped(utf16(s, unicode.BigEndian, unicode.UseBOM)) },
	}
	for form, text := range forms {
		for encoding, encode := range encodings {
			if ids, skipped, err := read(encode(text)); err != nil || ids != "Node/n Pod/default/p " || len(skipped) > 0 {
				t.Errorf("%s, %s: %q %v %v", form, encoding, ids, skipped, err)
			}
		}
	}
}

func TestBytesThatAreNotUTF8DoNotStopAFile(t *testing.T) {
	if ids, _, err := read("# caf\xe9\n" + nodeYAML + "  annotations: {a: caf\xe9}\n"); err != nil || ids != "Node/n " {
		t.Errorf("%q %v", ids, err)
	}
}

func TestLongInputsAreReadAcrossBuffers(t *testing.T) {
	const nodes = 5000
	flowNode := strings.Replace(nodeJSON, `"Node"`, "Node", 1)
	for name, text := range map[string]string{
		"JSON Lines":        strings.Repeat(nodeJSON+"\n", nodes),
		"JSON and YAML":     strings.Repeat(nodeJSON+"\n---\n"+flowNode+"\n---\n", nodes/2),
		"a list, then YAML": `{"kind":"List","items":[` + strings.Repeat(nodeJSON+",\n", nodes-1) + flowNode + "\n]}\n",
	} {
		if ids, _, err := read(text); err != nil || ids != strings.Repeat("Node/n ", nodes) {
			t.Errorf("%s: %d nodes, %v", name, strings.Count(ids, " "), err)
		}
		want := fmt.Sprintf("in:%d: ", strings.Count(text, "\n")+2)
		if _, _, err := read(text + "---\n{\"kind\":7}"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: a fault after it gives %v, want %s", name, err, want)
		}
	}
}

func TestOnlyTheFieldsThatAreReadAreChecked(t *testing.T) {
	for _, metadata := range []string{"name: p", "name: p\n  resourceVersion: '7'"} {
		pod := strings.Replace(podYAML, "name: p", metadata, 1)
		for member, valid := range map[string]bool{"    env:\n    - name: A\n      value: 5\n": true, "    ports:\n    - hostPort: many\n": false} {
			data, _ := ToJSON([]byte(pod + member))
			for _, text := range []string{pod + member, string(data), "&anchored\n" + pod + member} {
				if _, _, err := read(text); (err == nil) != valid {
					t.Errorf("%s\ngives %v", text, err)
				}
			}
		}
	}
}

func TestUnknownKindsAreCounted(t *testing.T) {
	service := `{"apiVersion":"v1","kind":"Service","spec":7}`
	ids, skipped, err := read(service + nodeJSON + service + `{"apiVersion":"x.example.com/v1","kind":"Menu","items":["soup",{"a":1}]}`)
	if err != nil || ids != "Node/n " || fmt.Sprint(skipped) != "map[Menu (x.example.com/v1):1 Service (v1):2]" {
		t.Errorf("%q %v %v", ids, skipped, err)
	}
}

func TestACutOffListIsAnError(t *testing.T) {
	for name, whole := range map[string]string{"JSON": listJSON, "YAML": strings.TrimSuffix(listYAML, "\nmetadata: {}\n"), "gzip": zipped(nodeYAML + "---\n" + podYAML)} {
		for length := range len(whole) {
			if ids, _, err := read(whole[:length]); err == nil {
				t.Fatalf("%s cut to %d bytes reads as %q", name, length, ids)
			}
		}
	}
	served := strings.Replace(podYAML, "name: p", "name: p\n  resourceVersion: '7'", 1)
	if _, _, err := read(strings.TrimSuffix(served, "\n")); !errors.Is(err, errCutOff) {
		t.Errorf("a served pod that stops before its status gives %v", err)
	}
}

func TestFaultsAreLocated(t *testing.T) {
	bomb := "apiVersion: v1\nkind: Node\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for text, want := range map[string]string{
		bomb:                            "aliases expand",
		"apiVersion: v1\nkind: Node.\n": "has a character that no kind has",
		"kind: Node\nbig: &a " + strings.Repeat("x", 100_000) + "\nlist: [" + strings.Repeat("*a,", 5000) + "]": "aliases expand",
		strings.Replace(listYAML, "- name: c", "- name: [c", 1):                                                 "in:19: not valid YAML",
		strings.Replace(listYAML, "- name: c", "- name: [c]", 1):                                                "in:9: Pod p: spec.containers[0].name",
		strings.Replace(listJSON, `"spec":`, `"spec"`, 1):                                                       "in:2: not valid JSON",
		strings.Replace(podJSON, `"name":"p"`, `"name":"p","name":"q"`, 1):                                      "metadata.name: the field is given twice",
		strings.Replace(podJSON, `"c"`, `"c","resources":{"limits":{"cpu":"1e999999999"}}`, 1):                  "limits.cpu",
		strings.Replace(podJSON, "Pod", "pod", 1):                                                               "must be v1 and Pod",
		podYAML + "    image: a\n      resources: {}\n":                                                         "in:13: not valid YAML",
		podYAML + "    env:\n      - name: A\n     resources: {}\n":                                             "not valid YAML",
		"{apiVersion: v1, kind: Node, metadata: {name: a}}\n" + podYAML:                                         "not valid YAML",
		"[" + nodeJSON + ",\n" + nodeJSON + "\n" + podJSON + "]":                                                "not valid JSON",
		strings.ReplaceAll("# top\n"+nodeYAML+"---\n"+podYAML, "\n", "\r"):                                      "carriage return alone",
		utf16(nodeYAML, unicode.LittleEndian, unicode.IgnoreBOM):                                                "UTF-16 with no byte-order mark",
		utf16(nodeJSON, unicode.LittleEndian, unicode.IgnoreBOM):                                                "UTF-16 with no byte-order mark",
		utf16(nodeJSON, unicode.BigEndian, unicode.IgnoreBOM):                                                   "UTF-16 with no byte-order mark",
		"{kind: List, items: [\n" + strings.Repeat(" "+nodeJSON+",\n", MaxObjectBytes/len(nodeJSON)):            "parsed whole",
		"```yaml\n" + listYAML: "in:1: not valid YAML",
		listYAML + "a: b: c\n": "in:22: not valid YAML",
		strings.Replace(listYAML, "- apiVersion: v1", "- apiVersion: &v v1", 1) + "a: b: c\n": "in:22: not valid YAML",
		strings.Replace(listJSON, `"c"`, "\n7\n", 1):                                          "in:2: Pod p: spec.containers[0].name",
		"metadata: {name: x}":      "kind: the field is missing",
		"NAME  READY\nweb   1/1\n": "-o yaml or -o json",
		`{"kind":"Node","x":"` + strings.Repeat("x", MaxObjectBytes): "limit of 32 MiB",
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", text, err, want)
		}
	}
	nearlyFull := &Reader{Emit: func(objects.Object) error { return nil }, bytes: MaxBytes - 10}
	if err := nearlyFull.ReadStream("in", strings.NewReader(zipped(listJSON)), true); !errors.Is(err, errTooMuch) {
		t.Errorf("passing the limit gives %v", err)
	}
}

func TestFoldersAreReadInDepth(t *testing.T) {
	dir, ids := t.TempDir(), ""
	for name, text := range map[string]string{"a.YAML": nodeYAML, "b/c.json.gz": zipped(podJSON), "empty.yml": "", "notes.txt": "?", ".git/x.json": "?"} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	r := &Reader{Emit: func(o objects.Object) error { ids += o.ID() + " "; return nil }}
	if err := r.ReadPath(dir); err != nil || ids != "Node/n Pod/default/p " {
		t.Errorf("%q %v", ids, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range forms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ids, _, err := read(text)
		if _, located := errors.AsType[*Error](err); err != nil && !located {
			t.Fatalf("an error that names no file: %v", err)
		}
		// Compression moves every buffer's edge, and must change nothing else.
		if again, _, againErr := read(zipped(text)); !strings.HasPrefix(text, "\x1f\x8b") && (again != ids || (againErr == nil) != (err == nil)) {
			t.Fatalf("plain: %q %v; compressed: %q %v", ids, err, again, againErr)
		}
	})
}
