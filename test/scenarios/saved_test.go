package scenarios

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/testkit"
)

const savedNodes = "sn,cpu_milli,memory_mib,gpu,model\na,64000,262144,2,Tesla T4\nb,96000,393216,4,A10\n"

func TestATraceIsReadAsMeantOrGetsAWarning(t *testing.T) {
	queues := file(t, "queues.yaml", "{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: vision}}")
	for name, c := range map[string]struct {
		nodes, pods  string
		args         []string
		gpus, placed int
		warning      string
	}{
		"a total":             {nodes: "Total,160000,655360,6,\n", pods: "\np,1,1,1,1000\n", placed: 1, warning: `"Total" is a total`},
		"a total by any name": {nodes: "Yhteensä,160000,655360,6,\n", pods: "\np,1,1,1,1000\n", gpus: 12, placed: 1, warning: "remove it if it is a total"},
		"models":              {pods: ",gpu_spec\np,1,1,1,1000,Tesla T4\nq,1,1,1,1000,a10\nr,1,1,1,1000,tesla-t4 | A10\n", placed: 3},
		"an unknown model":    {pods: ",gpu_spec\np,1,1,1,1000,H100\n", warning: "no node has the GPU model H100"},
		"numbered names":      {pods: "\n#1,1,1,1,1000\n# a note, in passing\n#2,1,1,1,1000\n", placed: 2},
		"a row put aside":     {pods: "\n#p,1,1,1,1000\nq,1,1,1,1000\n", placed: 1, warning: "1 row passed over"},
		"units":               {pods: ",Creation time (min),Duration [h]\np,1,1,4,1000,0,1\nq,1,1,4,1000,61,1\n", placed: 2},
		"an unknown unit":     {pods: ",Duration (weeks)\np,1,1,1,1000,1\n", placed: 1, warning: `not read: "Duration (weeks)"`},
		"too large":           {pods: "\np,1,1,8,1000\n", warning: "no node, even empty"},
		"a short gang":        {pods: ",gang,min_members\np,1,1,1,1000,g,2\n", warning: "fewer rows than its min_members"},
		"a queue's case":      {pods: ",queue\np,1,1,1,1000,VISION\n", args: []string{"--queues", queues}, placed: 1, warning: "VISION is read as vision"},
		"a missing queue":     {pods: ",queue\np,1,1,1,1000,speech\n", args: []string{"--queues", queues}, warning: "speech is not among the Queues"},
	} {
		stdout, stderr, status := berth("", append([]string{"simulate", "-o", "json",
			"--nodes", file(t, "nodes.csv", savedNodes+c.nodes), "--pods", file(t, "pods.csv", podsHeader+c.pods)}, c.args...)...)
		if status != 0 {
			t.Fatalf("%s: %s", name, stderr)
		}
		got := decode[report.Simulation](t, stdout)
		if outcome := got.Profiles[0]; got.GPUs != cmp.Or(c.gpus, 6) || outcome.Placed != c.placed || outcome.P99WaitSeconds != 0 ||
			!strings.Contains(stderr, c.warning) || c.warning == "" && stderr != "" {
			t.Errorf("%s: %d GPUs, %d placed after %v s, and %q", name, got.GPUs, outcome.Placed, outcome.P99WaitSeconds, stderr)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	_, decisions := simulate(t, savedNodes, podsHeader+"\na;=1+1,1,1,4,1000\n\x1b[31mred,1,1,4,1000\n", "--fill")
	if want := "pod,node,gpus\n\"a;=1+1\",b,0|1|2|3\n\ufffd[31mred,,\n"; decisions != want {
		t.Errorf("the decisions are %q", decisions)
	}
	const name = "p\u009b\u202e\x7f"
	pod := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"` + name + `"},"spec":{"containers":[{}]}}`
	for _, args := range [][]string{{"plan", "-o", "json"}, {"plan", "-o", "yaml"}, {"snapshot"}} {
		stdout, stderr, status := berth(testkit.Manifest(pod), append(args, "-f", "-")...)
		read, err := yaml.YAMLToJSON([]byte(stdout))
		if status != 0 || strings.ContainsAny(stdout, name[1:]) || err != nil || !strings.Contains(string(read), name) {
			t.Errorf("%v: %s %v\n%s", args, stderr, err, stdout)
		}
	}
}

func TestNoOutputReplacesAnInputOrALink(t *testing.T) {
	nodes, pods := file(t, "nodes.csv", savedNodes), file(t, "pods.csv", podsHeader+"\np,1,1,1,1000\n")
	dump := file(t, "dump.json", `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}`)
	toPods, toOld, old := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "link"), file(t, "old.csv", "old")
	if err := errors.Join(os.Symlink(pods, toPods), os.Symlink(old, toOld)); err != nil {
		t.Fatal(err)
	}
	trace := []string{"simulate", "--nodes", nodes, "--pods", pods}
	for _, args := range [][]string{
		slices.Concat(trace, []string{"--report", nodes}), slices.Concat(trace, []string{"--decisions", toPods}),
		{"snapshot", "-f", dump, dump}, {"snapshot", "-f", filepath.Dir(dump), dump},
	} {
		if _, stderr, status := berth("", args...); status != 2 || !strings.Contains(stderr, "would be overwritten") {
			t.Errorf("%v: status %d, %s", args, status, stderr)
		}
	}
	_, stderr, _ := berth("", append(trace, "--decisions", toOld)...)
	written, _ := os.ReadFile(old)
	if _, err := os.Readlink(toOld); err != nil || !strings.HasPrefix(string(written), "pod,node") {
		t.Errorf("the link gives %v, and its target holds %q; %s", err, written, stderr)
	}
}

func TestAKindInAnotherLetterCaseIsNotSkipped(t *testing.T) {
	queue := testkit.Manifest(strings.Replace(string(testkit.Queue("q", 1, -1)), "kind: Queue", "kind: queue", 1))
	if _, stderr, status := berth(queue, "queues", "-f", "-"); status != 2 || !strings.Contains(stderr, "must be spelt Queue") {
		t.Errorf("exit %d: %s", status, stderr)
	}
}
