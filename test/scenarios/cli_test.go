package scenarios

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestBadInputIsOneMessageAndStatus2(t *testing.T) {
	node := Node("n1", "", "")
	configured := func(body string) []string { return []string{"plan", "-f", "-", "--config", configFile(t, body)} }
	for _, row := range []struct {
		input Manifest
		args  []string
		want  string
	}{
		{"kind: Pod\napiVersion: v1\n  metadata: [", nil, "standard input:3: not valid YAML"},
		{Join(node, "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: ml}\nspec: {priority: high}"), nil, `standard input:5: Pod ml/a: spec.priority: "high" is not a whole number`},
		{"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{resources: {requests: {cpu: lots}}}]}}", nil, `Pod a: spec.containers[0].resources.requests.cpu: "lots" is not a quantity`},
		{"{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {gpu-fraction: 0.5}}}", nil, "metadata.annotations.gpu-fraction: 0.5 is not text; put it in quotes"},
		{PodGroup("g", "minMember: two"), nil, "PodGroup ml/g: spec.minMember"},
		{Objectf(objects.Deployment, "d", "spec: {replicas: 2000000, template: {spec: {containers: [{name: c}]}}}"), nil, "Deployment/ml/d: this makes more than the limit of 1000000 pods"},
		{"", nil, "standard input: there is no Kubernetes object"},
		{"", []string{"plan", "-f", "missing.yaml"}, "missing.yaml: no such file"},
		{node, []string{"plan", "-f", "-", "--profile", "fast"}, `--profile: there is no profile "fast"; there are default, power, safe-balance, safe-overload, spread`},
		{node, []string{"plan", "-f", "-", "-o", "xml"}, "table, json or yaml"},
		{node, []string{"plan", "-f", "-", "--now", "noon"}, `--now: "noon"`},
		{node, []string{"plan", "-f", "-", "--drain", "n9"}, `--drain: there is no node "n9"`},
		{node, []string{"plan", "-f", "-", "--add-nodes", "n1"}, "--add-nodes"},
		{node, []string{"plan", "-f", "-", "--add-nodes", "n1=20000"}, "limit of 20000 nodes"},
		{node, []string{"explain", "ml/x", "-f", "-"}, "no pod or gang ml/x"},
		{node, []string{"plan", "--frobnicate"}, "unknown flag: --frobnicate"},
		{node, []string{"run", "--kubeconfig", "missing"}, "kubeconfig: stat missing"},
		{node, configured("batch: {maxMove: 1}"), "config.yaml: Configuration: batch.maxMove: unknown field"},
		{node, configured("batch: {maxMoves: -1}"), "batch.maxMoves: it must be at least 0"},
		{node, configured("batch: {reservationAfter: 10}"), "batch.reservationAfter: 10 is not a duration"},
		{node, configured("batch: {generatorBudgets: {Fast: 1}}"), `no generator "Fast"`},
		{node, configured("profiles: [{name: a, policies: [{name: Pak}]}]"), `profiles[0].policies[0].name: there is no scoring policy "Pak"`},
		{node, configured("profiles: [{name: a, policies: [{name: Pack, args: {x: 1}}]}]"), "profiles[0].policies[0].args: x: unknown field"},
		{node, configured("profiles: [{name: a, policies: [{name: Pack, weight: -1}]}]"), "profiles[0].policies[0].weight"},
		{node, configured("profiles: [{name: a, policies: [{name: PowerAware, args: {optimizer: Best}}]}]"), `args: optimizer: "Best" is not one of`},
		{node, configured("profiles: [{name: a, policies: [{name: PowerAware, args: {powerCriteria: {weight: -1}}}]}]"), "powerCriteria.weight"},
		{node, configured("profiles: [{name: a, policies: [{name: PowerAware, args: {powerCriteria: {weight: 0}, " + powerOnly + "}}]}]"), "every criterion has weight 0"},
		{"", []string{"simulate", "--profile", "default,fast"}, `there is no profile "fast"`},
		{node, configured("batch: {}\nbatch: {}"), `config.yaml:4: not valid YAML: key "batch" already set`},
	} {
		if row.args == nil {
			row.args = []string{"plan", "-f", "-"}
		}
		stdout, stderr, status := berth(row.input, row.args...)
		if status != 2 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, row.want) {
			t.Errorf("%v: status %d and %q, want 2 and %q", row.args, status, stderr, row.want)
		}
	}
}

func TestAnUnreachableServerIsStatus1(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := "https://" + listener.Addr().String()
	_ = listener.Close()
	kubeconfig := file(t, "kubeconfig", fmt.Sprintf("{clusters: [{name: c, cluster: {server: '%s'}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", server))
	for _, args := range [][]string{{"plan"}, {"snapshot"}, {"run", "--listen", ""}} {
		if _, stderr, status := berth("", append(args, "--kubeconfig", kubeconfig)...); status != 1 || !strings.Contains(stderr, "cannot reach the API server at "+server) {
			t.Errorf("%v: status %d and %q", args, status, stderr)
		}
	}
}

func TestWhatIf(t *testing.T) {
	const template = "template: {spec: {schedulerName: berth, containers: [{name: c, resources: {requests: {cpu: 1}}}]}}"
	daemon := Owner("apps/v1", "DaemonSet", "agent")
	runAll(t, []scenario{
		{name: "only workloads that have no pods, and should, get some", cluster: cluster{
			Node("n1", "", ""), Objectf(objects.Deployment, "new", "spec: {replicas: 2, %s}", template),
			Objectf(objects.Deployment, "old", "spec: {replicas: 2, %s}", template), Pod("old-abc-1", "", On("n1"), Labels("pod-template-hash=abc"), Owner("apps/v1", "ReplicaSet", "old-abc")),
			Objectf(objects.Job, "done", "spec: {%s}, status: {conditions: [{type: Complete, status: 'True'}]}", template),
			Objectf(objects.Job, "paused", "spec: {suspend: true, %s}", template), Objectf(objects.CronJob, "nightly, uid: u", "spec: {jobTemplate: {spec: {%s}}}", template),
		}, want: `placed() == 2 and placed("new-*") == 2`},
		{name: "a StatefulSet's claims are made, in the default class", cluster: cluster{
			Node("n1", "", ""), Node("n2", "", ""), LocalVolume("v", "n2"),
			Objectf(objects.StorageClass, "local, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}", "provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer"),
			Objectf(objects.StatefulSet, "db", "spec: {replicas: 2, %s, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}", template),
		}, want: `node("db-0") == "n2"; pending("db-1") == 1`},
		{name: "a drained node's pods wait again, and its daemons do not", args: []string{"--drain", "n1"}, cluster: cluster{
			Node("n1", "gpu=2", ""), Node("n2", "gpu=1", ""), GPUClass, Devices("n1", 1), Devices("n2", 1), HeldDevice("held", "n1", "claimer"),
			Pods("r", 2, "gpu=1", On("n1")), Pod("claimer", "", On("n1"), Claims("held")), Pod("agent", "", On("n1"), daemon),
		}, want: `nodes() == ["n2"] and placed("claimer") == 1; placed("r-*") == 1 and pending() == 1`},
		{name: "copies of a node bring its daemons, and not its cordon", args: []string{"--add-nodes", "n1=2"}, cluster: cluster{
			Node("n1", "cpu=2", "", "unschedulable: true"), Pod("agent", "cpu=1", On("n1"), daemon), Pods("p", 3, "cpu=1", Labels("app=web")),
		}, want: `nodes() == ["n1-copy-1", "n1-copy-2"] and placed() == 2`},
		{name: "a what-if that another scheduler would place says so", cluster: cluster{
			Node("n1", "", ""), Pod("ours", ""), Objectf(objects.Job, "j", "spec: {template: {spec: {containers: [{name: c}]}}}"),
		}, want: `placed() == 1; "--scheduler-name default-scheduler" in warning("Scheduler")`},
		{name: "missing kinds are named", cluster: cluster{Pod("a", "", Labels("kai.scheduler/queue=q")), Pod("b", "", Member("g")), Pod("c", "", Claims("x"))},
			want: `"add nodes" in warning("Node"); "queues.scheduling.run.ai" in warning("Queue"); "podgroups" in warning("PodGroup"); "resourceslices" in warning("ResourceSlice")`},
	})
}

func TestExplainShowsWhatTheDecisionSaw(t *testing.T) {
	all := Join(Node("full", "gpu=1", ""), Node("tainted", "gpu=4", "", "taints: [{key: k, effect: NoSchedule}]"), Node("x", "gpu=2", ""), Node("y", "gpu=4", ""),
		Pod("first", "gpu=1", Age(time.Hour)), Pod("p", "gpu=1"), Pod("q", "gpu=4"), Pods("z", 2, "gpu=1", Gang("team", 2)))
	x := explain(t, all, "p")
	var got []string
	for _, c := range x.Candidates {
		_, scored := c.Scores["Pack"]
		got = append(got, fmt.Sprint(c.Node, " ", c.Fits, " ", c.Rank, " ", scored, " ", c.Reasons))
	}
	// The later pod q takes y, which must not show here.
	want := []string{"full false 0 false [too little nvidia.com/gpu (needs 1, 0 free)]", "tainted false 0 false [taint k:NoSchedule]", "x true 1 true []", "y true 2 true []"}
	if x.Node != "x" || !reflect.DeepEqual(got, want) {
		t.Errorf("%s, with candidates %q", x.Node, got)
	}
	if gang := explain(t, all, "team"); gang.Reason != "GangDoesNotFit" || !strings.HasPrefix(gang.Message, "1 of 2 fit") || gang.Gang.Waiting != 2 {
		t.Errorf("the gang is explained as %+v", gang)
	}
}

func TestAProfileSumsWeightedScores(t *testing.T) {
	all := Join(Node("busy", "gpu=4", ""), Node("idle", "gpu=4", ""), Pod("r", "gpu=2 cpu=1", On("busy")), Pod("p", "gpu=1 cpu=1"))
	for weight, want := range map[string]string{"0.01": "busy", "10": "idle"} {
		x := explain(t, all, "p", "--config", configFile(t, "profiles: [{name: mine, policies: [{name: Pack}, {name: Spread, weight: "+weight+"}]}]"))
		// Free after placing: 63 of 64 CPUs, all memory, 3 of 4 GPUs.
		if spread := x.Candidates[1].Scores["Spread"]; x.Node != want || spread != 100*(63.0/64+1+0.75)/3 {
			t.Errorf("with weight %s: %s, and a Spread score of %v", weight, x.Node, spread)
		}
	}
}

func TestQueuesListsTheLineInOrder(t *testing.T) {
	all := Join(Node("n1", "gpu=2", ""), Queue("org", 2, -1), Queue("a", 1, -1, "parentQueue: org"), Queue("b", 1, -1, "parentQueue: org"),
		Pod("ra", "gpu=1", On("n1"), In("a"), Priority(60), Notes("berth.scheduler/expected-runtime=2h")), Pod("rb", "gpu=1", On("n1"), In("b"), Priority(60)),
		Pods("a", 2, "gpu=1", In("a")), Pod("a-urgent", "gpu=1", In("a"), Priority(9)), Pod("b", "gpu=1", In("b")), Pod("lost", "", In("none"), Age(time.Hour)))
	var line []string
	queues := decode[report.Queues](t, run(t, all, "queues", "-o", "json"))
	for _, gang := range queues.Waiting {
		line = append(line, gang.Gang)
	}
	if got := strings.Join(line, " "); got != "ml/a-urgent ml/b ml/a-0 ml/a-1 ml/lost" || queues.Queues[0].Requested.GPU != 6 {
		t.Errorf("the line is %s, and the queues %+v", got, queues.Queues)
	}
	reserving := Join(Node("n1", "gpu=2", ""), Pod("r", "gpu=1", On("n1"), Notes("berth.scheduler/expected-runtime=2h")), Pod("big", "gpu=2", Age(time.Hour)))
	for _, args := range [][]string{{"queues"}, {"explain", "ml/big"}, {"plan"}} {
		if table := run(t, reserving, args...); !strings.Contains(table, "2026-01-01T13:00:00Z") {
			t.Errorf("%v lacks the expected start:\n%s", args, table)
		}
	}
}

func TestTheTableStaysShortAndInert(t *testing.T) {
	all := cluster{Node("n1", "cpu=500 pods=999", ""), Pod("evil", "", Spec(`schedulingGates: [{name: "\e[2J\n"}]`))}
	for i := range 2000 {
		all = append(all, Pod(fmt.Sprint("p", i), fmt.Sprintf("cpu=%dm", 1000+i)))
	}
	table := run(t, Join(all...), "plan")
	if lines := strings.Count(table, "\n"); lines > 40 || strings.Contains(table, "\x1b") || !strings.Contains(table, "Waiting, NoFit: 1,") {
		t.Errorf("%d lines:\n%.4000s", lines, table)
	}
	if lines := strings.Count(run(t, Join(all...), "plan", "--all"), "\n"); lines < 2000 {
		t.Errorf("--all gives only %d lines", lines)
	}
}

func TestTheExamplesPlan(t *testing.T) {
	examples := filepath.Join("..", "..", "examples")
	files, _ := filepath.Glob(filepath.Join(examples, "teams", "*.yaml"))
	var all cluster
	for _, name := range files {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, Manifest(text))
	}
	expect(t, run(t, Join(all...), "plan", "--check", "-o", "json", "--config", filepath.Join(examples, "config", "berth.yaml")),
		`placed("train-*") == 2`, `placed("notebook-*") == 8`, `placed("sweep-*") == 14`, `plan["warnings"] == []`)
}

// Each reload of the configuration builds an engine. synctest fails a test that leaves a goroutine behind.
func TestAnEngineLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { newWorld(t, Join(Node("n1", "", ""), Pod("p", ""))).mustPlace("ml/p") })
}
