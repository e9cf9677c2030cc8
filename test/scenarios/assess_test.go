package scenarios

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
	"github.com/berth-scheduler/berth/internal/testkit/mixed"
)

// assess returns an assessment whose plan and moves have passed the checker.
func assess(t *testing.T, cluster Manifest, args ...string) *report.Assessment {
	t.Helper()
	return decode[report.Assessment](t, run(t, cluster, append([]string{"assess", "--check", "-o", "json"}, args...)...))
}

// findings returns each one's objects with their parts, by ID.
func findings(a *report.Assessment) map[string]string {
	all := map[string]string{}
	for _, f := range a.Findings {
		var parts []string
		for _, o := range f.Objects {
			if f.Unit == "GPUs" || f.Unit == "pods" {
				o.Name += fmt.Sprint("=", o.Amount)
			}
			parts = append(parts, o.Name)
		}
		all[f.ID] = strings.Join(parts, ", ")
	}
	return all
}

func TestAssessFindsEachSortOfWaste(t *testing.T) {
	type want = map[string]string
	const taint = "taints: [{key: repair, effect: NoSchedule}]"
	for name, c := range map[string]struct {
		cluster cluster
		want    want
	}{
		"nothing in a full cluster": {cluster{Node("n1", "gpu=2", ""), Pod("r", "gpu=2", On("n1"))}, want{}},
		"GPUs with no CPU beside them": {
			cluster{Node("n1", "gpu=8 cpu=16", ""), Pod("hog", "cpu=12", On("n1")), Pod("r", "gpu=1 cpu=2", On("n1"))},
			want{report.Starved: "Node/n1=6"}},
		"GPUs too few on each node for the pod that waits": {
			cluster{Node("n1", "gpu=4", ""), Node("n2", "gpu=4", ""), Pod("a", "gpu=2", On("n1")), Pod("b", "gpu=1", On("n2")), Pod("w", "gpu=4")},
			want{report.Scattered: "Node/n2=3, Node/n1=2"}},
		"GPUs on tainted and cordoned nodes": {
			cluster{Node("n1", "gpu=2", "", taint), Node("n2", "gpu=4", "", "unschedulable: true"), Pod("r", "gpu=1", On("n1"))},
			want{report.Tainted: "Node/n1=1", report.Cordoned: "Node/n2=4"}},
		"no waste behind a taint that pods tolerate": {
			cluster{Node("n1", "gpu=2", "", taint), Pod("r", "gpu=1", On("n1"), Spec("tolerations: [{key: repair, operator: Exists}]"))}, want{}},
		"a gang that is half started": {
			cluster{Node("n1", "gpu=4", ""), Pod("other", "gpu=2", On("n1")), Pods("g", 2, "gpu=1", On("n1"), Gang("g", 3)), Pod("g-2", "gpu=1", Gang("g", 3))},
			want{"HalfStarted": "Gang/ml/g=2"}},
		"pods that are known to be idle": {
			cluster{Node("n1", "gpu=2", ""), Pod("r", "gpu=2", On("n1"), Status("conditions: [{type: berth.scheduler/Idle, status: 'True'}]"))},
			want{"Idle": "Pod/ml/r=2"}},
		"work that would start, with and without eviction": {
			cluster{Node("n1", "gpu=2", ""), Pod("low", "gpu=2", On("n1")), Pod("high", "gpu=2", Priority(90)), Pod("small", "cpu=1")},
			want{"WouldStart": "Pod/ml/small=1", "WouldStartByEvicting": "Pod/ml/high=1"}},
		"nodes that are empty, or could be": {
			cluster{Node("n1", "", ""), Node("n2", "", ""), Node("n3", "", ""), Pod("a", "cpu=30", On("n1"), Replica), Pod("b", "cpu=1", On("n2"), Replica)},
			want{"EmptyNodes": "Node/n3", "Repack": "Node/n2"}},
		"no move that a budget forbids": {
			cluster{Node("n1", "", ""), Node("n2", "", ""), Budget("db", 0), Pod("a", "cpu=30", On("n1")), Pod("b", "cpu=1", On("n2"), Replica, Labels("app=db"))}, want{}},
		"quotas that cannot be met": {
			cluster{Node("n1", "gpu=4", ""), Pod("r", "gpu=4", On("n1")), Queue("org", 3, 3), Queue("a", 4, -1, "parentQueue: org"), Queue("b", 2, -1)},
			want{"OverpromisedQuotas": "Cluster, Queue/org", "UnreachableQuota": "Queue/a", "NotHonoured": "Queue/org"}},
		"pods that can never start": {
			cluster{Node("n1", "gpu=4", ""), Pod("r", "gpu=4", On("n1")), Pod("huge", "gpu=8"), Pods("g", 5, "gpu=1", Gang("g", 5)), Pod("patient", "gpu=4")},
			want{"NeverStarts": "Gang/ml/g=5, Pod/ml/huge=1"}},
		"what berth would not honour": {cluster{
			Node("n1", "", ""), Pod("r", "cpu=1", On("n1"), Labels("yunikorn.apache.org/allow-preemption=false kai.scheduler/preemptibility=preemptible example.com/team=a")),
			Objectf(objects.Queue, "q", "spec: {weights: {gpu: 2}}"), "{apiVersion: config.koordinator.sh/v1alpha1, kind: ClusterColocationProfile, metadata: {name: c}}",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: volcano-scheduler-configmap, namespace: volcano-system}}", "{apiVersion: v1, kind: Service, metadata: {name: s}}",
		}, want{"NotHonoured": "field spec.weights of Queue.berth.scheduler, kind ClusterColocationProfile (config.koordinator.sh/v1alpha1), " +
			"label yunikorn.apache.org/allow-preemption, the configuration of another scheduler"}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := findings(assess(t, Join(c.cluster...))); !maps.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAssessmentsOfMixedClustersAddUp(t *testing.T) {
	forMixedSeeds(t, 0, 40, func(t *testing.T, seed int) {
		cluster := mixed.New(seed, mixed.Options{MaxDRANodes: 3})
		config := file(t, "config.yaml", cluster.Config)
		a := assess(t, cluster.Objects, "--config", config)
		unusable := 0.0
		for _, gpus := range a.GPUs.Unusable {
			unusable += gpus
		}
		if g := a.GPUs; g.Held < 0 || g.Held > g.Total || unusable > g.Free+0.01 {
			t.Errorf("the GPUs are %+v", g)
		}
		planned := plan(t, cluster.Objects, "--config", config)
		if !slices.EqualFunc(a.Plan.Placements, planned.Placements, func(a, b report.Placement) bool { return a.Pod == b.Pod && a.Node == b.Node }) {
			t.Errorf("assess and plan place differently:\n%s", changedLines(describe(planned), describe(a.Plan)))
		}
	})
}

func TestAnAssessmentFitsAScreenAndItsPageIsInert(t *testing.T) {
	all := cluster{Pod("evil", "", Labels("volcano.sh/<script>alert(1)</script>=x"))}
	for i := range 300 {
		name := fmt.Sprint("n", i)
		all = append(all, Node(name, "gpu=8 cpu=8", "", fmt.Sprint("unschedulable: ", i%3 == 0)), Pod("r"+name, "gpu=1 cpu=3", On(name), Replica), Pod("w"+name, "gpu=9"))
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if table := run(t, Join(all...), "assess", "--report", path); strings.Count(table, "\n") > 45 {
		t.Errorf("more than a screen:\n%s", table)
	}
	if page, _ := os.ReadFile(path); strings.Contains(string(page), "<script") || !strings.Contains(string(page), "standard input") {
		t.Errorf("the page has a script, or does not name its input:\n%.3000s", page)
	}
}
