package scenarios

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// job is a gang as its owner wrote it.
type job struct {
	pods                 int
	requests, model      string
	level, estimate      string
	preemptibility       string
	priority, deadlineIn int
}

func (j job) manifest() Manifest {
	options := []Option{Gang("train", j.pods), In("mine"), Priority(j.priority), Owner("example.com/v1", "Training", "train"), Age(time.Second)}
	for _, optional := range []struct {
		value  string
		option Option
	}{
		{j.model, Spec("nodeSelector: {nvidia.com/gpu.product: '" + j.model + "'}")},
		{j.level, Notes("berth.scheduler/topology=dc berth.scheduler/topology-required-placement=" + j.level)},
		{j.estimate, Notes("berth.scheduler/expected-runtime=" + j.estimate)},
		{j.preemptibility, Labels("berth.scheduler/preemptibility=" + j.preemptibility)},
	} {
		if optional.value != "" {
			options = append(options, optional.option)
		}
	}
	if j.deadlineIn > 0 {
		options = append(options, Spec("activeDeadlineSeconds: "+strconv.Itoa(j.deadlineIn)))
	}
	return Pods("train", j.pods, j.requests, options...)
}

func (j job) with(change advice.Change) job {
	for _, edit := range change.Edits {
		switch edit.Kind {
		case advice.Minimum:
			j.pods, _ = strconv.Atoi(edit.Value)
		case advice.GPUModel:
			j.model = edit.Value
		case advice.RequiredTopology:
			j.level = edit.Value
		case advice.ExpectedRuntime:
			j.estimate = edit.Value
		case advice.Deadline:
			length, _ := time.ParseDuration(edit.Value)
			j.deadlineIn = int(length.Seconds())
		case advice.Preemptibility:
			j.preemptibility = edit.Value
		}
	}
	return j
}

// theirs puts a pod in another team's namespace and queue.
func theirs(pod *corev1.Pod) {
	pod.Namespace = "secret-team"
	In("theirs")(pod)
}

func TestAWaitingJobIsToldWhyAndWhatWouldStartIt(t *testing.T) {
	queues := func(mine, others float64, more ...string) Manifest {
		return Join(Queue("mine", mine, -1), Queue("theirs", others, -1, more...))
	}
	model := func(name string) string { return "nvidia.com/gpu.product=" + name }
	ends := Notes("berth.scheduler/expected-runtime=3h")
	reserving := Join(queues(0, 4), Node("n1", "gpu=4", ""), Pod("secret-a", "gpu=2", On("n1"), theirs, ends), Pod("secret-b", "gpu=4", theirs, Age(time.Hour)))
	for name, c := range map[string]struct {
		cluster cluster
		job     job
		basis   advice.Basis
		// obstacle is one that must be named, and changes are all of them, with their values.
		obstacle, changes string
	}{
		"fewer pods": {cluster{queues(0, 8), Node("n1", "gpu=8", ""), Pod("secret", "gpu=5", On("n1"), theirs)},
			job{pods: 6, requests: "gpu=1"}, advice.OthersEnd, "OverShare", "Minimum=3"},
		"another model": {cluster{queues(2, 2), Node("n1", "gpu=2", model("H100")), Node("n2", "gpu=2", model("A100")), Pod("secret", "gpu=2", On("n1"), theirs, Priority(200), ends)},
			job{pods: 1, requests: "gpu=2", model: "H100"}, advice.Estimates, "NotBorrowed", "GPUModel=A100"},
		"no model outside the queue's nodes": {cluster{Queue("mine", 2, -1, "nodeSelector: {matchLabels: {pool: own}}"), Queue("theirs", 2, -1), Node("n1", "gpu=2", model("H100")+" pool=own"),
			Node("n2", "gpu=2", model("A100")), Pod("secret", "gpu=2", On("n1"), theirs, Priority(200), ends)},
			job{pods: 1, requests: "gpu=2", model: "H100"}, advice.Estimates, "NotBorrowed", ""},
		"a wider level": {cluster{queues(4, 0), Racks, Node("n1", "gpu=2", "zone=z rack=a"), Node("n2", "gpu=2", "zone=z rack=b")},
			job{pods: 2, requests: "gpu=2", level: "rack"}, advice.Never, "", "RequiredTopology=zone; Minimum=1"},
		"preemptible": {cluster{queues(1, 0), Node("n1", "gpu=2", "")},
			job{pods: 1, requests: "gpu=2", priority: 200}, advice.Never, "", "Preemptibility=preemptible"},
		"an estimate": {cluster{reserving}, job{pods: 1, requests: "gpu=2"}, advice.OthersEnd, "", "ExpectedRuntime=1h55m"},
		"victims that have not run long enough": {cluster{queues(2, 0, "reclaimMinRuntime: 2h"), Node("n1", "gpu=2", ""), Pod("secret", "gpu=2", On("n1"), theirs)},
			job{pods: 1, requests: "gpu=2"}, advice.OthersEnd, "MinRuntime", ""},
		"victims with a budget": {cluster{queues(2, 0), Budget("db", 0), Node("n1", "gpu=2", ""), Pod("db", "gpu=2", On("n1"), In("theirs"), Labels("app=db"))},
			job{pods: 1, requests: "gpu=2"}, advice.OthersEnd, "DisruptionBudget", ""},
	} {
		t.Run(name, func(t *testing.T) {
			others := Join(c.cluster...)
			a := explain(t, Join(others, c.job.manifest()), "training/train").Advice
			if a == nil {
				t.Fatal("there is no advice")
			}
			var changes []string
			for _, change := range a.Changes {
				var edits []string
				for _, edit := range change.Edits {
					edits = append(edits, string(edit.Kind)+"="+edit.Value)
				}
				changes = append(changes, strings.Join(edits, " "))
				if x := explain(t, Join(others, c.job.with(change).manifest()), "training/train"); x.Node == "" {
					t.Errorf("%s, and it still waits: %s", change, x.Message)
				}
			}
			named := c.obstacle == "" || slices.ContainsFunc(a.Obstacles, func(o advice.Obstacle) bool { return o.Kind == c.obstacle })
			if !named || a.Start.Basis != c.basis || strings.Join(changes, "; ") != c.changes || strings.Contains(a.JSON(), "secret") {
				t.Errorf("the advice is %s", a.JSON())
			}
		})
	}
}

func TestExplainTakesAnyOwner(t *testing.T) {
	all := Join(Node("n1", "gpu=1", ""), Objectf(objects.Job, "done", "spec: {}, status: {conditions: [{type: Complete, status: 'True'}]}"),
		Objectf(objects.ReplicaSet, "web-1, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: u, controller: true}]", "spec: {}"),
		Pods("web", 3, "gpu=1", Owner("apps/v1", "ReplicaSet", "web-1")))
	for _, args := range [][]string{{"deploy/web", "-n", "ml"}, {"deployments.apps/web", "-n", "ml"}, {"ml/Deployment/web"}} {
		x := decode[report.Explanation](t, run(t, all, slices.Concat([]string{"explain", "-o", "json"}, args)...))
		if x.Owner == nil || x.Owner.Waiting != 3 || x.Pod != "ml/web-1" || x.Advice == nil || x.Advice.Place.InQueue != 1 {
			t.Errorf("%v gives %+v", args, x)
		}
	}
	if text := run(t, all, "explain", "job/done", "-n", "ml"); !strings.Contains(text, "has no pods") {
		t.Errorf("a job that has ended gives %q", text)
	}
}

// An answer's trials must leave the model as they found it, whatever the cluster has.
func TestAdviceLeavesNoTrace(t *testing.T) {
	forMixedSeeds(t, 2, 20, func(t *testing.T, seed int) {
		plain, advised := newControlPlane(t, seed), newControlPlane(t, seed)
		advised.advises = true
		want, got := plain.live(8, time.Second, 3*time.Minute), advised.live(8, time.Second, 3*time.Minute)
		for i := range want {
			// Advice may cost a waiting gang a needless turn, which lists it again.
			if decisions(got[i]) != decisions(want[i]) {
				t.Fatalf("advice has changed plan %d:\n%s", i, changedLines(describe(want[i]), describe(got[i])))
			}
		}
	})
}
