package check

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const hostname = "kubernetes.io/hostname"

// site is in every test: each node has its own rack, and n1 and n2 share a zone.
var site = Join(Racks, Node("n1", "gpu=2", "zone=a rack=a"), Node("n2", "gpu=2", "zone=a rack=b"), Node("n3", "gpu=2", "zone=b rack=c"))

func checkerOf(t *testing.T, cluster ...Manifest) *Checker {
	t.Helper()
	checker := New(nil)
	checker.Now = Now
	reader := manifest.Reader{Emit: func(o objects.Object) error {
		checker.Add(o)
		return nil
	}}
	if err := reader.ReadStream("cluster", strings.NewReader(string(Join(site, Join(cluster...)))), true); err != nil {
		t.Fatal(err)
	}
	return checker
}

// planOf reads steps that semicolons separate:
//
//	bind POD NODE, promise POD NODE  with gpus=0,1 numa=0 backup=NODE
//	wait POD                         with why=REASON
//	evict POD REASON                 with for=POD to=NODE gpus=0
//	hold NODE POD,POD                with cpu=MILLICORES
func planOf(t *testing.T, text string) *report.Plan {
	t.Helper()
	plan := &report.Plan{}
	for step := range strings.SplitSeq(text, ";") {
		words := strings.Fields(step)
		if len(words) == 0 {
			continue
		}
		options := map[string]string{}
		for _, word := range words {
			key, value, _ := strings.Cut(word, "=")
			options[key] = value
		}
		key := words[1]
		if !strings.Contains(key, "/") {
			key = Namespace + "/" + key
		}
		switch words[0] {
		case "bind", "promise":
			plan.Placements = append(plan.Placements, report.Placement{Pod: key, Node: words[2], AfterEvictions: words[0] == "promise",
				GPUs: gpuIndexes(options["gpus"]), NUMA: gpuIndexes(options["numa"]), Backup: options["backup"]})
		case "wait":
			plan.Pending = append(plan.Pending, report.Pending{Pod: key, Reason: fw.Reason(options["why"])})
		case "evict":
			plan.Evictions = append(plan.Evictions, report.Eviction{Pod: key, Reason: fw.Action(words[2]), For: Namespace + "/" + options["for"],
				To: options["to"], GPUs: gpuIndexes(options["gpus"])})
		case "hold":
			millis, _ := strconv.ParseInt(options["cpu"], 10, 64)
			covers := strings.Split(Namespace+"/"+strings.ReplaceAll(words[2], ",", ","+Namespace+"/"), ",")
			plan.Placeholders = append(plan.Placeholders, report.Placeholder{Node: words[1], CPUMillis: millis, Covers: covers})
		default:
			t.Fatalf("unknown step %q", step)
		}
	}
	return plan
}

type cluster = []Manifest

// rule is a cluster with a plan that keeps a rule, and one that breaks it with the given fault.
type rule struct {
	name             string
	cluster          cluster
	good, bad, fault string
}

func testRules(t *testing.T, rules []rule) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			checker := checkerOf(t, r.cluster...)
			if err := checker.LaterPlan(planOf(t, r.good)); err != nil {
				t.Errorf("%s: %v", r.good, err)
			}
			if err := checker.LaterPlan(planOf(t, r.bad)); err == nil || !strings.Contains(err.Error(), r.fault) {
				t.Errorf("%s: want %q, got %v", r.bad, r.fault, err)
			}
		})
	}
}

// high is a pod that may preempt those of the default priority.
func high(name, requests string, options ...Option) Manifest {
	return Pod(name, requests, slices.Concat([]Option{Priority(10)}, options)...)
}

var leaving = Terminating(time.Minute)

func TestOnlyAFirstPlanMustListEveryWaitingPod(t *testing.T) {
	checker := checkerOf(t, Pods("p", 2, ""), Pod("foreign", "", Spec("schedulerName: other")), Pod("deleted", "", leaving))
	if err := checker.Plan(planOf(t, "bind p-0 n1; wait p-1")); err != nil {
		t.Error(err)
	}
	if err := checker.LaterPlan(planOf(t, "bind p-0 n1")); err != nil {
		t.Error(err)
	}
	if err := checker.Plan(planOf(t, "bind p-0 n1")); err == nil || !strings.Contains(err.Error(), "ml/p-1 is neither placed nor pending") {
		t.Errorf("got %v", err)
	}
}

func TestBoundPodsAreCheckedWithoutAPlan(t *testing.T) {
	if err := checkerOf(t, Pods("r", 2, "gpu=1", On("n1"))).Cluster(); err != nil {
		t.Error(err)
	}
	if err := checkerOf(t, Pods("r", 3, "gpu=1", On("n1"))).Cluster(); err == nil || !strings.Contains(err.Error(), "its pods ask for 3") {
		t.Errorf("got %v", err)
	}
}

func TestRows(t *testing.T) {
	testRules(t, []rule{
		{"a pod is listed once", cluster{Pod("p", "")}, "wait p", "bind p n1; wait p", "more than once"},
		{"only waiting pods are listed", cluster{Pod("p", ""), Pod("r", "", On("n1"))}, "wait p", "wait r", "no waiting pod"},
		{"the node exists", cluster{Pod("p", "")}, "bind p n1", "bind p n9", "does not exist"},
		{"a gated pod waits", cluster{Pod("p", "", Spec("schedulingGates: [{name: x}]"))}, "wait p", "bind p n1", "gated"},
	})
}

func TestNodes(t *testing.T) {
	sharer := Notes("gpu-fraction=0.6")
	testRules(t, []rule{
		{"capacity", cluster{Pods("p", 2, "gpu=2")}, "bind p-0 n1; bind p-1 n2", "bind p-0 n1; promise p-1 n1", "its pods ask for 4"},
		{"a victim holds its room at first", cluster{Pod("r", "gpu=2", On("n1")), high("p", "gpu=1")},
			"evict r Preempt for=p; promise p n1", "evict r Preempt for=p; bind p n1", "its pods ask for 3"},
		{"so does a terminating pod", cluster{Pod("r", "gpu=2", On("n1"), leaving), Pod("p", "gpu=1")}, "promise p n1", "bind p n1", "its pods ask for 3"},
		{"a moved pod needs room", cluster{Pod("r", "gpu=1", On("n1"), Replica), Pod("full", "gpu=2", On("n2")), Pod("p", "gpu=2")},
			"evict r Consolidate for=p to=n3; promise p n1", "evict r Consolidate for=p to=n2; promise p n1", "n2 has 2 of nvidia.com/gpu"},
		{"an overfull node refuses only what it lacks", cluster{Pod("r", "gpu=3", On("n1")), Pod("p", "cpu=1"), Pod("q", "gpu=1")}, "bind p n1", "bind q n1", "ask for 4"},
		{"shares of one GPU", cluster{Pods("p", 2, "", sharer)}, "bind p-0 n1 gpus=0; bind p-1 n1 gpus=1", "bind p-0 n1 gpus=0; bind p-1 n1 gpus=0", "GPU 0 of n1"},
		{"a share by memory", cluster{Node("n1", "gpu=2", "nvidia.com/gpu.memory=1000"), Node("n2", "gpu=2", "nvidia.com/gpu.memory=500"), Pod("p", "", Notes("gpu-memory=600"))},
			"bind p n1 gpus=0", "bind p n2 gpus=0", "GPU 0 of n2"},
		{"a sharer has its indexes", cluster{Pod("p", "", sharer)}, "bind p n1 gpus=1", "bind p n1", "needs 1 GPU indexes"},
		{"a shared GPU is not free", cluster{Pod("r", "", sharer, On("n1"), Notes("berth.scheduler/gpus=0")), Pod("p", "gpu=2")}, "bind p n2", "bind p n1", "ask for 3"},
		{"host ports", cluster{Pods("p", 2, "", Container("ports: [{hostPort: 80}]"))}, "bind p-0 n1; bind p-1 n2", "bind p-0 n1; bind p-1 n1", "host port 80"},
		{"selectors", cluster{Pod("p", "", Spec("nodeSelector: {zone: a}"))}, "bind p n1", "bind p n3", "does not select"},
		{"taints", cluster{Node("n1", "", "", "taints: [{key: x, effect: NoSchedule}]"), Pod("p", "")}, "bind p n2", "bind p n1", "does not tolerate x"},
		{"cordons", cluster{Node("n1", "", "", "unschedulable: true"), Pod("p", "")}, "bind p n2", "bind p n1", "does not tolerate node.kubernetes.io/unschedulable"},
		{"readiness", cluster{notReady("n1"), Pod("p", "")}, "bind p n2", "bind p n1", "not ready"},
	})
}

func notReady(node string) Manifest {
	return Objectf(objects.Node, node, "status: {capacity: {cpu: 8, pods: 8}, conditions: [{type: Ready, status: 'False'}]}")
}

func TestVictims(t *testing.T) {
	victim := func(options ...Option) cluster {
		return cluster{Queue("a", 9, -1), Queue("b", 9, -1), high("p", "", In("a")), Pod("plain", "", On("n1"), In("a"), Replica),
			Pod("r", "", slices.Concat([]Option{On("n1"), In("a"), Replica}, options)...)}
	}
	const (
		preemptPlain, preempt = "promise p n1; evict plain Preempt for=p", "promise p n1; evict r Preempt for=p"
		movePlain, move       = "promise p n1; evict plain Consolidate for=p to=n2", "promise p n1; evict r Consolidate for=p to=n2"
		reclaim               = "promise p n1; evict r Reclaim for=p"
	)
	testRules(t, []rule{
		{"a terminating pod", victim(leaving), preemptPlain, preempt, "does not run"},
		{"twice", victim(), preempt, preempt + "; evict r Preempt for=p", "evicted twice"},
		{"another scheduler's", victim(Spec("schedulerName: other")), preemptPlain, preempt, "another scheduler's"},
		{"a daemon", victim(Owner("apps/v1", "DaemonSet", "d")), preemptPlain, preempt, "belongs to its node"},
		{"marked non-preemptible", victim(Labels("kai.scheduler/preemptibility=non-preemptible")), preemptPlain, preempt, "not preemptible"},
		{"priority 100 protects only in a queue", append(victim(In("b"), Labels("priorityClassName=build")), Pod("unqueued", "", On("n1"), Priority(100))),
			"promise p n1; evict unqueued Reclaim for=p", reclaim, "not preemptible"},
		{"preemption needs a lower priority", victim(Priority(10)), preemptPlain, preempt, "not of a lower priority"},
		{"preemption stays in the queue", victim(In("b")), reclaim, preempt, "not of a lower priority in the queue"},
		{"reclaim does not", victim(), preempt, reclaim, "is in the queue of"},
		{"a move needs a place", victim(), move, "promise p n1; evict r Consolidate for=p", "no place to go"},
		{"a move needs a controller", append(victim(), Pod("r", "", On("n1"), In("a"))), preempt, move, "no controller"},
		{"a move needs a movable pod", victim(Notes("berth.scheduler/movable=false")), preempt, move, "not movable"},
		{"no move for a lower priority", victim(Priority(11)), movePlain, move, "priority is above"},
		{"somebody gains", victim(), preempt, "wait p; evict r Preempt for=p", "is not placed"},
		{"a claimant that never evicts", append(victim(), high("meek", "", In("a"), Spec("preemptionPolicy: Never"))),
			preempt, "promise meek n1; evict r Preempt for=meek", "preemptionPolicy Never"},
		{"a budget", cluster{Budget("web", 1), Pods("r", 2, "", On("n1"), Labels("app=web")), high("p", "")},
			"promise p n1; evict r-0 Preempt for=p", "promise p n1; evict r-0 Preempt for=p; evict r-1 Preempt for=p", "budget ml/web"},
		{"two budgets", append(victim(Labels("app=web")), Budget("web", 1), Objectf(objects.Budget, "all", "spec: {selector: {}}, status: {disruptionsAllowed: 9}")),
			preemptPlain, preempt, "two disruption budgets"},
	})
}

func TestBackups(t *testing.T) {
	bounded := cluster{Objectf(objects.NodeLatency, "mast", "rttMs: {n1: 2, n2: 4, n3: 30}"), Pods("p", 2, "cpu=20", Labels("delay_mast=5")), Pod("big", "cpu=50")}
	const backed = "bind p-0 n1 backup=n2; hold n2 p-0 cpu=20000"
	testRules(t, []rule{
		{"the host is in the radius", bounded, backed, "bind p-0 n3 backup=n2; hold n2 p-0 cpu=20000", "n3 is 30 ms from mast"},
		{"so is the backup", bounded, backed, "bind p-0 n1 backup=n3; hold n3 p-0 cpu=20000", "n3 is 30 ms from mast"},
		{"there is one", bounded, backed, "bind p-0 n1", "lacks a backup"},
		{"it is another node", bounded, backed, "bind p-0 n1 backup=n1; hold n1 p-0 cpu=20000", "cannot be the backup"},
		{"pods of one host add up", bounded, "bind p-0 n1 backup=n2; bind p-1 n1 backup=n2; hold n2 p-0,p-1 cpu=40000",
			"bind p-0 n1 backup=n2; bind p-1 n1 backup=n2; hold n2 p-0,p-1 cpu=20000", "should hold"},
		{"nobody borrows the room", bounded, backed + "; bind big n3", backed + "; bind big n2", "pods and placeholder ask for 70"},
		{"an origin that is a pod", append(bounded, Pod("db", "", On("n3")), Pod("near", "", Labels("delay_db=1"), Notes("berth.scheduler/backup=false"))),
			"bind near n3", "bind near n1", "past the bound of ml/near"},
	})
}
