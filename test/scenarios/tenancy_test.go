package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	modelcluster "github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const onlyML = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ml}}"

var (
	eightGPUs = Node("n1", "gpu=8", "")
	// claimant is within the quota of queue b.
	claimant = Join(Queue("b", 8, -1), Pod("claim", "gpu=8", In("b")))
)

func TestTermsAreFixedAtBinding(t *testing.T) {
	borrower := func(edits ...Option) cluster {
		return cluster{eightGPUs, claimant, Queue("a", 0, 8), Pod("r", "gpu=8", append(edits, On("n1"), Admitted("queue: a, preemptible: true"))...)}
	}
	const reclaimed = `victims() == ["r"]; waits("claim"); allocated("b") == 8`
	started := Now.Add(-time.Hour).Format(time.RFC3339)
	runAll(t, []scenario{
		{name: "another team's queue", cluster: borrower(In("b")), want: reclaimed},
		{name: "a queue that does not exist", cluster: borrower(In("nosuch")), want: reclaimed},
		{name: "a mark", cluster: borrower(In("a"), Labels("berth.scheduler/preemptibility=non-preemptible")), want: reclaimed},
		{name: "a priority", cluster: borrower(In("a"), Labels("priorityClassName=inference")), want: reclaimed},
		{name: "a forged DaemonSet", cluster: borrower(In("a"), Owner("apps/v1", "DaemonSet", "d")), want: reclaimed},
		{name: "Volcano's mark", cluster: borrower(In("a"), Labels("volcano.sh/preemptable=false")), want: reclaimed},
		{name: "a PodGroup that names other terms", cluster: append(borrower(Member("g")), PodGroup("g", "queue: b, preemptibility: non-preemptible")), want: reclaimed},
		{name: "a start in the future", batch: "reclaimMinRuntime: 10m", cluster: borrower(In("a"), Notes("berth.scheduler/last-start-timestamp=2099-01-01T00:00:00Z")), want: reclaimed},
		{name: "a start that has been renewed", batch: "reclaimMinRuntime: 10m", cluster: cluster{eightGPUs, claimant, Queue("a", 0, 8),
			Pod("r", "gpu=8", On("n1"), Admitted("queue: a, preemptible: true, at: "+started), Notes("berth.scheduler/last-start-timestamp="+Now.Format(time.RFC3339)))}, want: reclaimed},
		{name: "a smaller share", cluster: cluster{Node("n1", "gpu=1", ""), Pod("p", "", Notes("gpu-fraction=0.9")),
			Pod("r", "", On("n1"), Notes("gpu-fraction=0.01 berth.scheduler/gpus=0"), Admitted("queue: default, preemptible: true, slice: {Devices: 1, Share: 900000000}"))}, want: `placed() == 0`},
		{name: "a share that was added", cluster: cluster{eightGPUs, claimant,
			Pod("r", "cpu=1", On("n1"), Notes("gpu-fraction=0.99 gpu-fraction-num-devices=8"), Admitted("queue: default"))}, want: `placed("claim") == 1; evicted() == 0`},
		{name: "a record on a waiting pod counts for nothing", cluster: cluster{eightGPUs, Queue("a", 0, 4), Queue("b", 8, -1), Pod("p", "gpu=8", In("a"), Admitted("queue: b"))},
			want: `reason("p") == "OverLimit"`},
		{name: "a pod that came by itself is charged to no queue that refuses it", cluster: cluster{eightGPUs, Node("n2", "gpu=8", ""), Queue("b", 8, 8, onlyML),
			Pod("r", "gpu=8", On("n1"), In("b"), Elsewhere("other")), Pod("own", "gpu=8", In("b"))}, want: `node("own") == "n2"; allocated("(not admitted)") == 8`},
		{name: "and is not protected past its quota", cluster: cluster{eightGPUs, claimant, Queue("a", 0, -1), Pod("r", "gpu=8", On("n1"), Age(time.Minute), In("a"), Priority(100)),
			Pod("earlier", "", On("n1"), Admitted("queue: b, at: "+started))}, want: reclaimed},
		{name: "a pod of the last release is read from its labels", cluster: cluster{eightGPUs, claimant, Queue("a", 0, -1), Pod("r", "gpu=8", On("n1"), In("a"), Priority(100))}, want: `evicted() == 0`},
		{name: "a named priority outranks no other namespace", cluster: cluster{eightGPUs, Pod("r", "gpu=8", On("n1"), Elsewhere("other"), Priority(10)),
			Pod("p", "gpu=8", Labels("priorityClassName=inference"))}, want: `evicted() == 0`},
		{name: "but its own", cluster: cluster{eightGPUs, Pod("r", "gpu=8", On("n1"), Priority(10)), Pod("p", "gpu=8", Labels("priorityClassName=inference"))}, want: `victims() == ["r"]`},
		{name: "nor does it pass another namespace in the line", cluster: cluster{eightGPUs, Pod("first", "gpu=8", Elsewhere("other"), Age(time.Hour)),
			Pod("p", "gpu=8", Labels("priorityClassName=inference"))}, want: `placed("first") == 1`},
	})
}

func TestWhatMayBorrow(t *testing.T) {
	running := func(options ...Option) Manifest { return Pod("r", "gpu=8", append(options, On("n1"))...) }
	gang := func(queue string) Manifest {
		return Join(Pod("g-0", "gpu=1", On("n1"), Gang("g", 2), Notes("berth.scheduler/started-with=2"), Admitted("queue: "+queue)), Pods("new", 2, "gpu=1", Gang("g", 2), In(queue)))
	}
	budget := func(spec string, expected, allowed int) Manifest {
		return Objectf(objects.Budget, "web", "spec: {%s, selector: {matchLabels: {app: web}}}, status: {expectedPods: %d, disruptionsAllowed: %d}", spec, expected, allowed)
	}
	web := []Option{In("a"), Labels("app=web"), Revision("web", "a")}
	serving := func(name, hash string, count int, options ...Option) Manifest {
		return Pods(name, count, "gpu=4", append(options, In("a"), Priority(125), Revision("web", hash))...)
	}
	rollout := Join(eightGPUs, Node("n2", "gpu=8", ""), Objectf(objects.Deployment, "web", "spec: {replicas: 2}"), serving("old", "a", 2, On("n1")), serving("new", "b", 1))
	const reclaimed = `victims() == ["r"]; waits("claim")`
	day := Spec("terminationGracePeriodSeconds: 86400")
	quarter := Notes("gpu-fraction=0.25")
	pinning := func(gpu int) Manifest {
		return Pod(fmt.Sprint("r-", gpu), "", On("n1"), quarter, Notes(fmt.Sprint("berth.scheduler/gpus=", gpu)), Admitted("queue: a, slice: {Devices: 1, Share: 250000000}"))
	}
	runAll(t, []scenario{
		{name: "nothing shields a pod with no queue", cluster: cluster{eightGPUs, claimant, running(Labels("priorityClassName=build berth.scheduler/preemptibility=non-preemptible"))}, want: reclaimed},
		{name: "a default queue takes such pods, whatever they name", cluster: cluster{eightGPUs, Queue("a", 0, 4, "default: true", onlyML), Pod("p", "gpu=8"), Pod("q", "gpu=8", In("default")),
			Pod("theirs", "gpu=8", Elsewhere("other"))}, want: `reason("p") == "OverLimit" and reason("q") == "OverLimit"; placed("theirs") == 1`},
		{name: "a deleted queue", cluster: cluster{eightGPUs, claimant, running(Admitted("queue: a"))}, want: reclaimed + `; "does not exist" in warning("Queue/a")`},
		{name: "a broken queue", cluster: cluster{eightGPUs, claimant, Queue("a", 4, -1, "parentQueue: nosuch"), running(Admitted("queue: a"))}, want: reclaimed},
		{name: "a queue that has been given a child", cluster: cluster{eightGPUs, claimant, Queue("a", 4, -1), Queue("child", 4, -1, "parentQueue: a"), running(Admitted("queue: a"))},
			want: reclaimed + `; "has children" in warning("Queue/a")`},
		{name: "its gang replaces a member, and does not grow", cluster: cluster{eightGPUs, Queue("a", 4, -1), Queue("child", 4, -1, "parentQueue: a"), gang("a")},
			want: `placed() == 1; reason("new-1") == "NoQueue"; allocated("a") == 2`},
		{name: "so does one whose PodGroup is gone", cluster: cluster{eightGPUs, Queue("a", 4, -1),
			Pod("g-0", "gpu=1", On("n1"), Member("g"), Notes("berth.scheduler/started-with=2"), Admitted("queue: a")), Pods("new", 2, "gpu=1", Member("g"))}, want: `placed() == 1; allocated("a") == 2`},
		{name: "a DaemonSet stays within the quota", cluster: cluster{eightGPUs, Queue("a", 0, -1), Queue("b", 8, -1), Pod("d", "gpu=8", In("a"), Owner("apps/v1", "DaemonSet", "d")),
			Pod("e", "gpu=8", Owner("apps/v1", "DaemonSet", "e"))}, want: `reason("d") == "OverQuota" and reason("e") == "OverQuota"`},
		{name: "a budget that lets none go", cluster: cluster{eightGPUs, Queue("a", 2, -1), budget("maxUnavailable: 0", 8, 0), Pods("web", 8, "gpu=1", web...)},
			want: `placed() == 2; reason("web-7") == "OverQuota" and "disruption budget" in message("web-7")`},
		{name: "a budget that comes later", cluster: cluster{eightGPUs, Node("n2", "gpu=1", ""), claimant, Queue("a", 0, -1), budget("maxUnavailable: 1", 8, 1),
			Pods("web", 8, "gpu=1", append(web, On("n1"))...), Pod("more", "gpu=1", In("a"))},
			want: `evicted() == 0; "disruption budget keeps queue a from giving back 7 GPUs" in message("claim"); reason("more") == "OverQuota"`},
		{name: "a pod that is slow to stop fills the limit", cluster: cluster{eightGPUs, Node("n2", "gpu=8", ""), Queue("a", 0, 8), running(In("a"), day, Terminating(24*time.Hour)),
			Pod("next", "gpu=8", In("a"))}, want: `reason("next") == "OverLimit"`},
		{name: "and one that is quick delays the next", cluster: cluster{eightGPUs, Node("n2", "gpu=8", ""), Queue("a", 0, 8), running(In("a"), Terminating(time.Second)),
			Pod("next", "gpu=8", In("a"))}, want: `waits("next")`},
		{name: "a claimant does not wait for a day", cluster: cluster{eightGPUs, Node("n2", "gpu=8", ""), claimant, Queue("a", 0, -1), running(In("a")),
			Pod("slow", "gpu=8", In("a"), On("n2"), day, Terminating(24*time.Hour))}, want: reclaimed + `; node("claim") == "n1"`},
		{name: "shares keep to the whole GPUs of their limit", cluster: cluster{Node("n1", "gpu=4", ""), Queue("a", 1, 1),
			Pods("p", 4, "", In("a"), quarter, Labels("berth.scheduler/profile=spread")), Pod("wide", "", In("a"), Age(time.Hour), Notes("gpu-fraction=0.01 gpu-fraction-num-devices=4"))},
			want: `gpus("p-0") == gpus("p-3"); reason("wide") == "OverLimit"`},
		{name: "shares that others have left alone give up their GPUs", cluster: cluster{Node("n1", "gpu=3", ""), Queue("a", 1, -1), Queue("b", 2, -1), pinning(0), pinning(1), pinning(2),
			Pod("claim", "gpu=2", In("b"))}, want: `evicted() == 2; waits("claim")`},
		{name: "CPU-only pods deny no GPU quota", cluster: cluster{eightGPUs, Queue("a", 0, -1), Queue("b", 8, -1), Pod("r", "cpu=63", On("n1"), In("a"), Priority(100)),
			Pod("claim", "gpu=8 cpu=8", In("b"))}, want: reclaimed},
		{name: "a model's quota, by any rule", cluster: cluster{Node("n1", "gpu=8", "nvidia.com/gpu.product=H100 pool=fast"), Node("n2", "gpu=8", "nvidia.com/gpu.product=T4"), Queue("a", 8, -1),
			QueueWith("b", "resources: {gpu: {quota: 8}, gpuModels: {H100: {quota: 8}}}"), running(In("a")), Pod("claim", "gpu=8", In("b"), Spec("nodeSelector: {pool: fast}"))}, want: reclaimed},
		{name: "a Deployment at its quota rolls", cluster: cluster{rollout, Queue("a", 8, -1)}, want: `node("new-0") == "n2"`},
		{name: "but not past its limit", cluster: cluster{rollout, Queue("a", 8, 8)}, want: `reason("new-0") == "OverLimit" and "maxSurge: 0" in message("new-0")`},
		{name: "nor at the cost of another team's gang", cluster: cluster{rollout, Queue("a", 12, -1), Queue("b", 0, -1), Pods("g", 2, "gpu=4", In("b"), On("n2"), Gang("g", 2))}, want: `evicted() == 0`},
		{name: "a surge pod is borrowed", cluster: cluster{eightGPUs, Node("n2", "gpu=8", ""), claimant, Queue("a", 8, -1), running(Admitted("queue: a, priority: 125, borrowed: true")),
			Pod("old", "gpu=8", On("n2"), Admitted("queue: a, priority: 125"))}, want: reclaimed},
		{name: "under KAI a Deployment stays non-preemptible", cluster: cluster{eightGPUs, claimant,
			Objectf(objects.KAIQueue, "a", "spec: {resources: {gpu: {limit: -1}, cpu: {limit: -1}, memory: {limit: -1}}}"), Pod("web", "gpu=1", web...)}, want: `reason("web") == "OverQuota"`},
		{name: "queues that look right and bar pods", cluster: cluster{eightGPUs, QueueWith("org", ""), Queue("a", 8, -1, "parentQueue: org"), QueueWith("c", "resources: {gpu: {limit: 4}}"),
			QueueWith("d", "resources: {gpu: {quota: 1}, cpu: {limit: 64000}}"), Pod("p", "cpu=1 gpu=1", In("d"), Priority(100))},
			want: `"below that of its child a" in warning("Queue/org"); "no quota" in warning("Queue/c"); placed("p") == 1; not warned("Queue/a")`},
	})
}

func TestAMoveInAnotherNamespaceIsRecordedByDigestAndHeldAfterARestart(t *testing.T) {
	other := []Option{In("a"), Elsewhere("apricot"), Owner("apps/v1", "ReplicaSet", "peach")}
	w := configuredWorld(t, configFile(t, "batch: {consolidationPatience: 0}"), Join(eightGPUs, Node("n2", "gpu=8", ""), claimant, Queue("a", 8, -1),
		Pod("plum", "gpu=4", append(other, On("n1"))...), Pod("fixed", "gpu=4", In("a"), On("n2"), Priority(100))))
	moves := w.decide().moves["ml/claim"]
	for _, secret := range []string{"apricot", "peach", "plum"} {
		if moves == "" || strings.Contains(moves, secret) {
			t.Fatalf("the record is %q", moves)
		}
	}
	w.create(Pod("plum", "gpu=4", append(other, On("n1"), Terminating(time.Minute))...))
	w.update("claim", func(pod *corev1.Pod) {
		pod.Status = corev1.PodStatus{NominatedNodeName: "n1", Conditions: []corev1.PodCondition{{Type: objects.ConditionMoves, Message: moves}}}
	})
	for _, holds := range w.Cluster.Holds(modelcluster.Move).All() {
		if holds[0].Predecessor.UID != "uid-plum" {
			t.Errorf("the engine's own hold has become %+v", holds[0].Predecessor)
		}
	}

	// The successor comes only after the restart, when the moved pod has gone.
	w.remove(objects.Pod.Ref("apricot", "plum"))
	w.create(Pod("rival", "gpu=4", In("a"), Age(time.Hour)))
	w.restart()
	w.cycle()
	w.create(Pod("successor", "gpu=4", append(other, Age(0))...))
	if placed := w.decide().Placements; len(placed) != 1 || placed[0].Pod != "apricot/successor" || placed[0].Node != "n2" {
		t.Errorf("placed %+v", placed)
	}
}

func TestEveryTermOfAQueueIsShown(t *testing.T) {
	all := Join(Node("n1", "gpu=8 google.com/tpu=8", "pool=a"), Pod("p", "google.com/tpu=2"), Pod("orphan", "gpu=1", On("n1"), Admitted("queue: gone")),
		QueueWith("q", `default: true, order: StrictFIFO, maxRunningGangs: 3, nodeSelector: {matchLabels: {pool: a}},
		 resources: {gpu: {quota: 4, lendingLimit: "1"}, extended: {google.com/tpu: {quota: 4, limit: 6}}}`))
	for _, command := range [][]string{{"queues"}, {"explain", "ml/p"}} {
		table := run(t, all, command...)
		for _, want := range []string{"google.com/tpu: use 2, quota 4, limit 6", "lends at most 1 GPU", "runs 1 of at most 3 gangs", "pool=a", "StrictFIFO", "name no queue"} {
			if !strings.Contains(table, want) {
				t.Errorf("%s lacks %q:\n%s", command[0], want, table)
			}
		}
	}
	rows := decode[report.Queues](t, run(t, all, "queues", "-o", "json")).Queues
	if gone := rows[0]; gone.Name != "gone" || gone.Allocated.GPU != 1 || gone.Problem == "" {
		t.Errorf("the deleted queue is %+v", gone)
	}
	if q := rows[1]; q.Limit.Extended["google.com/tpu"] != 6 || q.LendingLimit.GPU != 1 || *q.MaxRunningGangs != 3 || q.NodeSelector != "pool=a" || q.Order != "StrictFIFO" {
		t.Errorf("the queue is %+v", q)
	}
	if q := plan(t, all).Queues[1]; q.Allocated.Extended["google.com/tpu"] != 2 {
		t.Errorf("the plan has %+v", q)
	}
}

func TestAnUnknownBoardIsWarnedOfOnce(t *testing.T) {
	var nodes []Manifest
	for i := range 50 {
		nodes = append(nodes, Node(fmt.Sprint("n", i), "gpu=8", "nvidia.com/gpu.product=X9000"))
	}
	if table := run(t, Join(nodes...), "plan"); strings.Count(table, "X9000") != 1 || !strings.Contains(table, "and 47 more") {
		t.Error(table)
	}
}

func TestAGangThatMaxRunningGangsLetsGoPreemptsWithinTheLimitAtOnce(t *testing.T) {
	w := newWorld(t, Join(eightGPUs, Queue("a", 4, 4, "maxRunningGangs: 2"), Pod("low", "gpu=4", On("n1"), In("a"), Priority(10)),
		Pod("short", "cpu=1", On("n1"), In("a"), Priority(60)), Pod("high", "gpu=4", In("a"), Priority(50))))
	if plan := w.cycle(); acts(plan) {
		t.Fatalf("with two gangs running:\n%s", describe(plan))
	}
	w.end("short", corev1.PodSucceeded)
	if plan := w.cycle(); len(plan.Evictions) != 1 {
		t.Errorf("with one gang running:\n%s", describe(plan))
	}
}
