package manifest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

func readPath(t *testing.T, path string) (ids, warnings string, err error) {
	t.Helper()
	r := &Reader{
		Emit: func(o objects.Object) error { ids += o.ID() + " "; return nil },
		Warn: func(_, message string) { warnings += message + "\n" },
	}
	err = r.ReadPath(path)
	return ids, warnings, err
}

func saved(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// packed returns the same files as a folder, a gzipped tar archive and a zip archive.
func packed(t *testing.T, texts map[string]string) []string {
	t.Helper()
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o600}
	}
	var tarred, zip64 bytes.Buffer
	folder, tarWriter, zipWriter := t.TempDir(), tar.NewWriter(&tarred), zip.NewWriter(&zip64)
	if err := errors.Join(os.CopyFS(folder, files), tarWriter.AddFS(files), tarWriter.Close(), zipWriter.AddFS(files), zipWriter.Close()); err != nil {
		t.Fatal(err)
	}
	return []string{folder, saved(t, "bundle.tgz", zipped(tarred.String())), saved(t, "bundle.zip", zip64.String())}
}

func TestBundlesAreReadInEveryPacking(t *testing.T) {
	for _, path := range packed(t, map[string]string{
		"b/analysis.json":                           `[{"name":"cluster.version","severity":"debug"}]`,
		"b/broken.json":                             "error: " + strings.Repeat("connection: refused\n", 50_000),
		"b/cluster-resources/events-errors.json":    `["forbidden"]`,
		"b/cluster-resources/groups.json":           `[{"name":"apps"}]`,
		"b/cluster-resources/nodes.json":            `[{"metadata":{"name":"n"}}]`,
		"b/cluster-resources/pods-errors.json":      `{"secret-team": "pods is forbidden"}`,
		"b/cluster-resources/pods/default.json":     `[{"metadata":{"name":"p"},"spec":{"containers":[{}]}}]`,
		"b/cluster-resources/services/default.json": `[{"metadata":{"name":"s"},"spec":{}}]`,
		"b/.hidden/pod.json":                        podJSON,
	}) {
		ids, warnings, err := readPath(t, path)
		if err != nil || ids != "Node/n Pod/default/p " {
			t.Errorf("%s: %q %v", path, ids, err)
		}
		if strings.Count(warnings, "\n") != 2 || !strings.Contains(warnings, "3 files with no Kubernetes object") || !strings.Contains(warnings, "secret-team") {
			t.Errorf("%s warns %q", path, warnings)
		}
	}
}

func TestAFaultyManifestInAFolderIsNotPassedOver(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: v1\nmetadata: {name: p}\n":     "kind: the field is missing",
		"apiVersion: v1\nkind: Pod\n":               "metadata.name",
		"apiVersion: v1\nitems:\n" + entry(podYAML): "cut off",
		podYAML + "   a: b: c\n":                    "not valid YAML",
		"just: text\n---\n" + podYAML:               "kind: the field is missing",
	} {
		for _, path := range packed(t, map[string]string{"a.yaml": text, "b.json": nodeJSON}) {
			if _, _, err := readPath(t, path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "a.yaml") {
				t.Errorf("%q gives %v, want %q", text, err, want)
			}
		}
	}
}

func TestLogsBetweenListsArePassedOver(t *testing.T) {
	log := func(text string) string {
		return "==== START logs for container c of pod a/b ====\n" + text + "==== END logs for container c of pod a/b ====\n"
	}
	logs := log("") + log(podJSON+"\n---\n"+podYAML) + log("\x00\r no line break") + log("==== END logs for container x of pod y/z ====\n")
	for padding := bufferBytes - 400; padding < bufferBytes; padding += 7 {
		for _, text := range []string{nodeJSON + "\n" + log(strings.Repeat("x", padding)) + logs + podJSON, "kind: NodeList\napiVersion: v1\nitems:\n" + entry(nodeYAML) + logs + "---\n" + podYAML} {
			if ids, _, err := read(text); err != nil || ids != "Node/n Pod/default/p " {
				t.Fatalf("with a log of %d bytes: %q %v", padding, ids, err)
			}
		}
	}
	if _, _, err := read(nodeJSON + "\n" + logs[:len(logs)-10]); err == nil || !strings.Contains(err.Error(), "cut off") {
		t.Errorf("a dump that ends in a log gives %v", err)
	}
}

func TestADumpOfFewNamespacesGetsAWarning(t *testing.T) {
	list := func(kind string) string { return `{"apiVersion":"v1","kind":"` + kind + `List","items":[]}` }
	for namespaces, warns := range map[int]bool{2: true, 5: false} {
		dump := list("Node") + strings.Repeat(list("ReplicationController")+list("Pod"), namespaces)
		if _, warnings, err := readPath(t, saved(t, "dump.txt", dump)); err != nil || strings.Contains(warnings, "--all-namespaces") != warns {
			t.Errorf("%d namespaces: %q %v", namespaces, warnings, err)
		}
	}
}

func TestACutStreamOfServedObjectsNeverReadsInSilence(t *testing.T) {
	const meta = "metadata:\n  creationTimestamp: \"2026-01-01T00:00:00Z\"\n  name: x\n  resourceVersion: \"7\"\n"
	for _, last := range []string{
		"apiVersion: v1\nkind: Pod\n" + meta + "spec:\n  containers:\n  - name: c\n    resources:\n      limits:\n        cpu: \"12\"\n  nodeName: n1\nstatus:\n  phase: Running\n",
		"apiVersion: v1\nkind: Node\n" + meta + "spec: {}\nstatus:\n  allocatable:\n    cpu: \"8\"\n    pods: \"110\"\n  conditions:\n  - status: \"False\"\n",
		"apiVersion: batch/v1\nkind: Job\n" + meta + "spec:\n  completions: 4\n  parallelism: 4\nstatus: {}\n",
	} {
		first := podYAML + "---\n"
		for length := 1; length <= len(last); length++ {
			_, warnings, err := readPath(t, saved(t, "stream.yaml", first+last[:length]))
			if noticed := err != nil || warnings != ""; noticed != (length < len(last)) {
				t.Errorf("%q gives %q and %v", last[:length], warnings, err)
			}
		}
	}
}

func TestInputThatWouldSwellInMemoryIsRefusedByItsLimit(t *testing.T) {
	const head = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:"
	many := strings.Repeat("{},", 3*MaxValues) + "{}"
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"JSON":         {strings.Replace(podJSON, `{"name":"c"}`, many, 1), errTooManyValues},
		"flow YAML":    {head + " [" + many + "]\n", errTooManyValues},
		"in a list":    {"kind: List\nitems:\n" + entry(head+" ["+many+"]\n"), errTooManyValues},
		"block YAML":   {head + "\n" + strings.Repeat("  - {}\n", MaxValues), errTooManyValues},
		"with no kind": {`{"items":[` + strings.Repeat("{},", maxKindlessItems+1) + "{}]}", errTooManyKindless},
	} {
		if _, _, err := read(c.text); !errors.Is(err, c.want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	commas := strings.Replace(nodeJSON, `"a":"`, `"a":"`+strings.Repeat("{,", MaxValues), 1)
	if _, _, err := read(commas); err != nil {
		t.Errorf("marks inside a text count as values: %v", err)
	}
	if _, err := ReadText(saved(t, "a.csv.gz", zipped(strings.Repeat("a", 1<<20+1))), 1); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("a large text gives %v", err)
	}
}
