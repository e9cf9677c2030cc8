package scenarios

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

var (
	dumpNodes = flag.Int("dump-nodes", 5000, "the nodes in BenchmarkDump")
	dumpPods  = flag.Int("dump-pods", 150_000, "the running pods in BenchmarkDump")
	dumpBare  = flag.Bool("dump-bare", false, "leave managedFields out of BenchmarkDump, as kubectl does by default")
	dumpDir   = flag.String("dump-dir", "", "keep BenchmarkDump's files in this folder")
)

// dumpForms are named for the file that each is written to.
var dumpForms = []string{"list.json", "list.json.gz", "list.yaml", "stream.yaml", "stream.yaml.gz"}

// dump is a steady cluster as an API server gives it, and 100 waiting pods.
type dump struct {
	nodes, pods int
	bare        bool
}

const dumpWaiting = 100

// templates returns the objects of testdata/dump, each as an entry of the form.
func (d dump) templates(t testing.TB, form string) map[string]string {
	entries := map[string]string{}
	for _, name := range []string{"node", "web", "spread", "stateful", "waiting"} {
		base := "pod"
		if name == "node" {
			base = name
		}
		text, err := os.ReadFile(filepath.Join("testdata", "dump", base+".yaml"))
		if err != nil {
			t.Fatal(err)
		}
		// A line that ends in "# only a b" is for those objects alone.
		var kept []byte
		for line := range bytes.Lines(text) {
			_, only, marked := strings.Cut(string(line), "# only ")
			if !marked || strings.Contains(only, name) || strings.Contains(only, "managed") && !d.bare || strings.Contains(only, "running") && name != "waiting" {
				kept = append(kept, line...)
			}
		}
		data, err := yaml.YAMLToJSONStrict(kept)
		if err == nil && strings.Contains(form, "yaml") {
			data, err = yaml.JSONToYAML(data)
		}
		if err != nil || !strings.Contains(form, "yaml") && !jsontext.Value(data).IsValid() {
			t.Fatal(name, err)
		}
		switch entries[name] = string(data); {
		case strings.HasPrefix(form, "list.yaml"):
			entries[name] = "- " + strings.ReplaceAll(strings.TrimSuffix(string(data), "\n"), "\n", "\n  ") + "\n"
		case strings.HasPrefix(form, "stream"):
			entries[name] = "---\n" + string(data)
		}
	}
	return entries
}

var placeholder = regexp.MustCompile(`X(NAME|UID|APP|TEAM|NODE|ZONE|CPU)`)

// write returns the size of the text. Each app has 30 pods, which lie far apart in it.
func (d dump) write(t testing.TB, to io.Writer, form string) (size int) {
	out, isJSON, templates := bufio.NewWriterSize(to, 1<<20), strings.Contains(form, "json"), map[string][]string{}
	for name, text := range d.templates(t, form) {
		templates[name] = strings.Split(placeholder.ReplaceAllString(text, "\x00$1\x00"), "\x00")
	}
	put := func(text string) {
		n, _ := out.WriteString(text)
		size += n
	}
	first := true
	object := func(template string, i int) {
		app, node := i%max(1, d.pods/30), i%d.nodes
		if template != "node" {
			node = (i + i/d.nodes*7) % d.nodes
		}
		values := map[string]string{
			"NAME": fmt.Sprintf("app-%d-7d9f8b6c5-%x", app, i), "UID": fmt.Sprintf("f%07x-698a-436b-9d60-e31740ea07e3", i), "APP": fmt.Sprint("app-", app), "TEAM": fmt.Sprint("team-", app%50),
			"NODE": fmt.Sprintf("node-%05d", node), "ZONE": fmt.Sprint("zone-", node%3), "CPU": strconv.Itoa(100+50*(app%10)) + "m",
		}
		if isJSON && !first {
			put(",\n")
		}
		first = false
		for i, part := range templates[template] {
			if i%2 == 1 {
				part = values[part]
			}
			put(part)
		}
	}
	frame := map[string][2]string{"list.json": {`{"apiVersion":"v1","items":[`, `],"kind":"List"}`}, "list.yaml": {"apiVersion: v1\nitems:\n", "kind: List\n"}}[strings.TrimSuffix(form, ".gz")]
	put(frame[0])
	for i := range d.nodes {
		object("node", i)
	}
	for i := range d.pods {
		object([]string{"web", "web", "web", "web", "web", "web", "web", "spread", "spread", "stateful"}[i%max(1, d.pods/30)%10], i)
	}
	for i := range dumpWaiting {
		object("waiting", d.pods+i)
	}
	if put(frame[1]); out.Flush() != nil {
		t.Fatal(out.Flush())
	}
	return size
}

func (d dump) writeFile(t testing.TB, path string) (size int) {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if form := filepath.Base(path); strings.HasSuffix(form, ".gz") {
		zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
		size = d.write(t, zipped, form)
		err = zipped.Close()
	} else {
		size = d.write(t, file, form)
	}
	if err != nil || file.Close() != nil {
		t.Fatal("writing", path, err)
	}
	return size
}

func TestEveryFormOfADumpGivesOnePlan(t *testing.T) {
	var want string
	for _, form := range dumpForms {
		path := filepath.Join(t.TempDir(), form)
		dump{nodes: 10, pods: 300}.writeFile(t, path)
		p := plan(t, Node("spare", "", ""), "-f", path, "--drain", "node-00003")
		got := fmt.Sprint(p.Placements, p.Pending, p.Queues)
		if want == "" {
			want = got
		}
		if got != want || len(p.Placements) <= dumpWaiting {
			t.Errorf("%s gives %s\nand %s gave %s", form, got, dumpForms[0], want)
		}
	}
}

// BenchmarkDump runs `berth plan` as a process of its own on each form of a dump.
// Run it alone: Linux reports a child's peak memory as at least its parent's.
func BenchmarkDump(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "berth")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../../cmd/berth").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for _, form := range dumpForms {
		b.Run(form, func(b *testing.B) {
			dir := *dumpDir
			if dir == "" {
				dir = b.TempDir()
			}
			size := dump{*dumpNodes, *dumpPods, *dumpBare}.writeFile(b, filepath.Join(dir, form))
			var cpu time.Duration
			var peak int64
			for b.Loop() {
				state := planInProcess(b.Context(), b, binary, filepath.Join(dir, form))
				cpu, peak = cpu+state.UserTime()+state.SystemTime(), max(peak, peakMemory(state))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s")
			b.ReportMetric(cpu.Seconds()/float64(b.N), "CPU-s")
			b.ReportMetric(float64(size)/1e6, "MB-of-text")
			b.ReportMetric(float64(peak)/1e6, "MB-peak-RSS")
		})
	}
}

func planInProcess(ctx context.Context, b *testing.B, binary, path string) *os.ProcessState {
	cmd := exec.CommandContext(ctx, binary, "plan", "-o", "json", "--now", Now.Format(time.RFC3339), "-f", path)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		b.Fatal(err)
	}
	if placed := len(decode[report.Plan](b, string(out)).Placements); placed != dumpWaiting {
		b.Fatalf("placed %d", placed)
	}
	return cmd.ProcessState
}
