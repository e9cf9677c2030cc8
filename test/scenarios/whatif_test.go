package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
	"github.com/berth-scheduler/berth/internal/sim"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestQuotasMayBeQuantities(t *testing.T) {
	queue := func(resources string) Manifest {
		return Objectf(objects.Queue, "q", "spec: {resources: {%s}}", resources)
	}
	for resources, want := range map[string]report.Amounts{
		`gpu: {quota: 500m}, cpu: {quota: 500m}, memory: {quota: 64Gi}`: {GPU: 0.5, CPUMillis: 500, MemoryBytes: 64 << 30},
		`gpu: {quota: "2"}, cpu: {quota: "4"}, memory: {quota: "-1"}`:   {GPU: 2, CPUMillis: 4000, MemoryBytes: -1},
		`gpu: {quota: 2}, cpu: {quota: 4}, memory: {quota: 64}`:         {GPU: 2, CPUMillis: 4, MemoryBytes: 64e6},
	} {
		snapshot, _, _ := berth(queue(resources), "snapshot", "-f", "-")
		for _, input := range []Manifest{queue(resources), Manifest(snapshot)} {
			if got := decode[report.Queues](t, run(t, input, "queues", "-o", "json")).Queues[0].Quota; !reflect.DeepEqual(got, want) {
				t.Errorf("%s gives %+v", input, got)
			}
		}
	}
	_, stderr, status := berth(queue("memory: {limit: 64GB}"), "queues", "-f", "-")
	if status != 2 || !strings.Contains(stderr, `spec.resources.memory.limit: "64GB" is not a number, or a quantity`) {
		t.Errorf("exit %d: %s", status, stderr)
	}
}

func TestADiffOfQueuesShowsWhoGainsAndLoses(t *testing.T) {
	all := Join(Node("n1", "gpu=4", ""), Queue("a", 4, -1), Queue("b", 0, -1), Queue("c", 0, -1),
		Pods("a", 4, "gpu=1", On("n1"), In("a")), Pods("b", 2, "gpu=1", In("b")), Pod("c", "cpu=1", In("c")))
	proposal := file(t, "proposed.yaml", string(Join(Queue("a", 2, -1), Queue("b", 2, -1))))
	diff := func(args ...string) string {
		d := decode[report.QueueDiff](t, run(t, all, slices.Concat([]string{"queues", "--diff", "-o", "json", "-f", proposal}, args)...))
		var parts []string
		for _, q := range d.Queues {
			if q.After != nil {
				parts = append(parts, fmt.Sprintf("%s %v>%v", q.Name, q.Before.Allocated.GPU, q.After.Allocated.GPU))
			}
		}
		return fmt.Sprint(parts, " evicted ", len(d.Evicted), " started ", len(d.Started), " stopped ", len(d.Stopped), " barred ", len(d.Barred))
	}
	if got := diff(); got != "[a 4>2 b 0>2 c 0>0] evicted 2 started 2 stopped 0 barred 0" {
		t.Error(got)
	}
	if got := diff("--prune"); !strings.HasSuffix(got, "evicted 2 started 2 stopped 1 barred 1") {
		t.Error("with --prune:", got)
	}
	if _, stderr, status := berth(all, "queues", "--diff", "-f", proposal, "-f", "-"); status != 2 || !strings.Contains(stderr, "must come before") {
		t.Errorf("with the files the wrong way round: exit %d: %s", status, stderr)
	}
}

// ran has a pod made, started and ended so many minutes after Now. An end of 0 is yet to come.
func ran(created, started, ended int, conditions string) Option {
	at := func(minutes int) string { return Now.Add(time.Duration(minutes) * time.Minute).Format(time.RFC3339) }
	return func(pod *corev1.Pod) {
		On("n1")(pod)
		Age(-time.Duration(created) * time.Minute)(pod)
		Status(fmt.Sprintf("conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: '%s'}, %s]", at(started), conditions))(pod)
		if ended > 0 {
			Status(fmt.Sprintf("phase: Succeeded, containerStatuses: [{name: main, state: {terminated: {finishedAt: '%s'}}}]", at(ended)))(pod)
		}
	}
}

func TestADumpIsRecordedAsATraceThatReplaysIt(t *testing.T) {
	const evicted = "{type: DisruptionTarget, status: 'True'}"
	retried := Owner("batch/v1", "Job", "retried")
	dump := Join(Node("n1", "gpu=4", "nvidia.com/gpu.product=T4"), Queue("a", 4, -1), Pod("agent", "cpu=2", On("n1"), Owner("apps/v1", "DaemonSet", "agent")),
		Pods("g", 2, "gpu=2 cpu=1", In("a"), Gang("g", 2), ran(0, 0, 10, "")), Pod("next", "gpu=4", In("a"), Priority(0), ran(1, 10, 30, "")),
		Pod("try-1", "cpu=1", In("a"), retried, ran(2, 2, 3, evicted)), Pod("try-2", "cpu=1", In("a"), retried, ran(3, 3, 8, "")))
	dir := filepath.Join(t.TempDir(), "history")
	for range 2 {
		if stdout, stderr, status := berth(dump, "record", dir, "-f", "-"); status != 0 || !strings.Contains(stdout, "4 pods, 1 node and 1 queue") {
			t.Fatalf("exit %d: %s%s", status, stdout, stderr)
		}
	}
	nodes, _ := os.ReadFile(filepath.Join(dir, "nodes.csv"))
	pods, _ := os.ReadFile(filepath.Join(dir, "pods.csv"))
	_, rows, _ := strings.Cut(string(pods), "\n")
	const want = "ml/g-0,1000,0,2,1000,,0,0,600,a,0,true,Gang/ml/g,2\nml/g-1,1000,0,2,1000,,0,0,600,a,0,true,Gang/ml/g,2\n" +
		"ml/next,0,0,4,1000,,60,600,1200,a,0,true,,0\nml/try-1,1000,0,0,0,,120,120,300,a,0,true,,0\n"
	if rows != want || !strings.HasSuffix(string(nodes), "n1,62000,262144,4,T4\n") {
		t.Errorf("the trace is\n%s%s", nodes, pods)
	}
	if outcome, _ := simulate(t, string(nodes), string(pods), "--queues", filepath.Join(dir, "queues.yaml")); outcome.MeanWaitSeconds != 540.0/4 {
		t.Errorf("the replay's mean wait is %v s", outcome.MeanWaitSeconds)
	}
	if _, stderr, status := berth(dump, "record", filepath.Dir(file(t, "pods.csv", "mine")), "-f", "-"); status != 2 || !strings.Contains(stderr, "would be overwritten") {
		t.Errorf("into a folder with files of its own: exit %d: %s", status, stderr)
	}
}

func TestARecordedNodeHasTheGPUsOfItsResourceSlices(t *testing.T) {
	dir := t.TempDir()
	if _, stderr, status := berth(Join(Node("n1", "cpu=8", ""), GPUClass, Devices("n1", 3)), "record", dir, "-f", "-"); status != 0 {
		t.Fatal(stderr)
	}
	if nodes, _ := os.ReadFile(filepath.Join(dir, "nodes.csv")); !strings.Contains(string(nodes), "n1,8000,262144,3,") {
		t.Errorf("the nodes are\n%s", nodes)
	}
}

func TestQueuesAndConfigurationsAreComparedByTeam(t *testing.T) {
	const pods = podsHeader + ",creation_time,duration,queue,preemptible\nlong,1,1,2,1000,0,1000,a,\nshort,1,1,2,1000,100,100,b,no\n"
	queues := func(name string, more ...string) string {
		return file(t, name, string(Join(Queue("a", 0, -1, more...), Queue("b", 2, -1, "namespaceSelector: {matchLabels: {team: b}}"))))
	}
	page := filepath.Join(t.TempDir(), "report.html")
	stdout, stderr, status := berth("", "simulate", "-o", "json", "--nodes", file(t, "nodes.csv", twoNodes), "--pods", file(t, "pods.csv", pods), "--report", page,
		"--queues", queues("shielded.yaml", "reclaimMinRuntime: 1h")+","+queues("open.yaml"), "--config", configFile(t, ""), "--config", configFile(t, "batch: {maxMoves: 0}"))
	if status != 0 {
		t.Fatal(stderr)
	}
	var got []string
	for _, o := range decode[report.Simulation](t, stdout).Profiles {
		got = append(got, fmt.Sprint(o.QueuesFile, " ", o.Queues[0].Evictions, " ", o.Queues[1].DeniedSeconds))
	}
	if want := []string{"shielded.yaml 0 900", "shielded.yaml 0 900", "open.yaml 1 30", "open.yaml 1 30"}; !slices.Equal(got, want) {
		t.Errorf("a's evictions and b's denial are %q", got)
	}
	html, _ := os.ReadFile(page)
	for _, part := range []string{"<code>pods.csv</code>", "<code>open.yaml</code>", "<mark>30s</mark>", "<dt>Denied its quota</dt>"} {
		if !strings.Contains(string(html), part) {
			t.Errorf("the report lacks %s", part)
		}
	}
}

func TestAShortBurstSurvivesInTheCharts(t *testing.T) {
	trace := &sim.Trace{Nodes: []sim.Node{{Name: "n", CPU: 1000, MiB: 1000, GPUs: 4}}}
	for i := range 2000 {
		trace.Pods = append(trace.Pods, sim.Pod{GPUs: 1, Milli: 1000, Arrival: float64(100 * i), Duration: 50})
	}
	trace.Pods = append(trace.Pods, sim.Pod{GPUs: 3, Milli: 1000, Arrival: 77710, Duration: 1})
	outcome, err := sim.Run(trace, sim.Options{Scheduler: scheduler.Options{Config: newWorld(t, "").config}, Progress: func() {}})
	if err != nil {
		t.Fatal(err)
	}
	peak := slices.IndexFunc(outcome.Samples, func(s sim.Sample) bool { return s.AllocationPercent == 100 })
	if peak < 0 || len(outcome.Samples) > len(trace.Pods) {
		t.Errorf("the peak is sample %d of %d", peak, len(outcome.Samples))
	}
}
