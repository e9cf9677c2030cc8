package scenarios

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const oneGPUTemplate = "{spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}}"

func groupMember(index int, options ...Option) Manifest {
	keys := fmt.Sprintf("%s=w %s=0 %s=%d", objects.LabelLWS, objects.LabelLWSGroup, objects.LabelLWSWorker, index)
	return Pod(fmt.Sprint("w-", index), "gpu=1", append(options, Labels(keys))...)
}

func leaderFirst() Manifest {
	return Objectf(objects.LeaderWorkerSet, "w", "spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 3, workerTemplate: %s}}", oneGPUTemplate)
}

func wantPlaced(t *testing.T, p *report.Plan, want string) {
	t.Helper()
	var got []string
	for _, placement := range p.Placements {
		got = append(got, strings.TrimPrefix(placement.Pod, "ml/"))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("want %q placed:\n%s", want, describe(p))
	}
}

func TestALaterStageGetsItsRoomPodByPod(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		w := newWorld(t, Join(Node("n1", "gpu=3", ""), leaderFirst(), groupMember(0, Age(time.Minute)), Pod("other", "gpu=1", Age(time.Second))))
		wantPlaced(t, w.cycle(), "w-0")
		for index := 1; index < 3; index++ {
			if restarts {
				w.restart()
			}
			wantPlaced(t, w.cycle(), "")
			w.create(groupMember(index))
			wantPlaced(t, w.cycle(), fmt.Sprint("w-", index))
		}
	}
}

func TestAFirstStageEvictsForTheRest(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=3", ""), leaderFirst(), groupMember(0, Priority(10)), Pods("low", 2, "gpu=1", On("n1"), Replica)))
	if p := w.cycle(); len(p.Evictions) != 2 {
		t.Fatalf("want two victims:\n%s", describe(p))
	}
	w.replaceTerminating()
	wantPlaced(t, w.cycle(), "w-0")
	w.create(Join(groupMember(1, Priority(10)), groupMember(2, Priority(10))))
	wantPlaced(t, w.cycle(), "w-1 w-2")
}

func taskGroupMember(name, style string) Manifest {
	return Pod(name, "gpu=1", Labels("yunikorn.apache.org/app-id=app"), func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{
			"yunikorn.apache.org/task-group-name":            "g",
			"yunikorn.apache.org/task-groups":                `[{"name": "g", "minMember": 3, "minResource": {"nvidia.com/gpu": 1}}]`,
			"yunikorn.apache.org/schedulingPolicyParameters": "placeholderTimeoutInSeconds=7200 gangSchedulingStyle=" + style,
		}
	})
}

func TestOnlyASoftGangStartsSinglyAfterItsTimeout(t *testing.T) {
	for style, want := range map[string]string{"Soft": "a", "Hard": ""} {
		w := newWorld(t, Join(Node("n1", "gpu=2", ""), taskGroupMember("a", style)))
		wantPlaced(t, w.cycle(), "")
		w.now = w.now.Add(3 * time.Hour)
		wantPlaced(t, w.cycle(), want)
	}
}

func TestRoomForPodsThatNeverComeIsGivenUp(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=3", ""), taskGroupMember("a", "Hard")))
	wantPlaced(t, w.cycle(), "a")
	w.create(Pod("other", "gpu=2"))
	wantPlaced(t, w.cycle(), "")
	w.now = w.now.Add(3 * time.Hour)
	wantPlaced(t, w.cycle(), "other")
}

func TestWhatIfsMakeOtherProjectsPods(t *testing.T) {
	node := Node("n1", "gpu=4 cpu=8", "")
	podSpec := "{containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}"
	spark := func(executors int) Manifest {
		return Objectf(objects.SparkApplication, "s", "spec: {driver: {cores: 2, memory: 1g}, executor: {instances: %d, cores: 2, memory: 512m}}", executors)
	}
	knative := func(pods int) Manifest {
		return Objectf(objects.KnativeService, "k", "spec: {template: {metadata: {annotations: {%s: '%d'}}, spec: %s}}", objects.AnnotationMinScale, pods, podSpec)
	}
	grove := func(pods int) Manifest {
		return Objectf(objects.PodCliqueSet, "g", "spec: {template: {cliques: [{name: a, spec: {podSpec: %s}}, {name: b, spec: {replicas: %d, podSpec: %[1]s}}]}}", podSpec, pods)
	}
	for name, c := range map[string]struct{ fits, tooLarge Manifest }{"Spark": {spark(3), spark(4)}, "Knative": {knative(4), knative(5)}, "Grove": {grove(3), grove(4)}} {
		if p := plan(t, Join(node, c.fits)); len(p.Placements) != 4 {
			t.Errorf("%s: want four pods placed:\n%s", name, describe(p))
		}
		if p := plan(t, Join(node, c.tooLarge)); len(p.Placements) != 0 || len(p.Pending) != 5 {
			t.Errorf("%s: want five pods pending:\n%s", name, describe(p))
		}
	}
}

// Jobs of 4 to 16 whole nodes start on a cluster of 16 racks that is half full.
func TestNeighbouringRanksCrossARackOnlyWhereTheyMust(t *testing.T) {
	const racks, perRack = 16, 8
	random, rackOf := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	cluster := []Manifest{Objectf(objects.Topology, "dc", "spec: {levels: [{nodeLabel: rack}]}")}
	for i, place := range random.Perm(racks * perRack) {
		name := fmt.Sprint("n", i)
		rackOf[name] = place / perRack
		cluster = append(cluster, Node(name, "gpu=8", fmt.Sprint("rack=r", rackOf[name])))
		if random.IntN(2) == 0 {
			cluster = append(cluster, Pod("busy-"+name, "gpu=8", On(name)))
		}
	}
	sizes := []int{16, 12, 8, 8, 4}
	for job, size := range sizes {
		for rank := range size {
			cluster = append(cluster, Pod(fmt.Sprintf("j%d-%d", job, rank), "gpu=8", Gang(fmt.Sprint("j", job), size),
				Labels(fmt.Sprint("batch.kubernetes.io/job-completion-index=", rank)), Notes("berth.scheduler/topology=dc berth.scheduler/topology-preferred-placement=rack")))
		}
	}
	saveInput(t, "ranks", Join(cluster...), "")
	at := map[string]int{}
	for _, placement := range plan(t, Join(cluster...)).Placements {
		at[placement.Pod] = 1 + rackOf[placement.Node]
	}
	for job, size := range sizes {
		used, crossings := map[int]bool{}, 0
		for rank := range size {
			rack := at[fmt.Sprintf("ml/j%d-%d", job, rank)]
			if used[rack] = true; rank > 0 && rack != at[fmt.Sprintf("ml/j%d-%d", job, rank-1)] {
				crossings++
			}
		}
		if used[0] || crossings != len(used)-1 {
			t.Errorf("job %d crosses %d times between %d racks", job, crossings, len(used))
		}
	}
}

func TestAGangTakesTheFirstFlavorWithQuotaLeft(t *testing.T) {
	flavor := func(name string) Manifest {
		return Objectf(objects.ResourceFlavor, name, "spec: {nodeLabels: {pool: %s}}", name)
	}
	quota := "{name: %s, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}"
	inQueue := Labels("kueue.x-k8s.io/queue-name=local")
	w := newWorld(t, Join(Node("n1", "gpu=8", "pool=owned"), Node("n2", "gpu=8", "pool=spot"), flavor("owned"), flavor("spot"),
		Objectf(objects.ClusterQueue, "team", "spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: ["+quota+", "+quota+"]}]}", "owned", "spot"),
		Objectf(objects.LocalQueue, "local", "spec: {clusterQueue: team}"), Pod("a", "gpu=2", inQueue), Pod("b", "gpu=2", inQueue), Pod("c", "gpu=2", inQueue)))
	wantPlaced(t, w.cycle(), "a b")
	w.remove(podRef("ml/b"))
	wantPlaced(t, w.cycle(), "c")
	if first, last := w.pod("ml/a").Spec.NodeName, w.pod("ml/c").Spec.NodeName; first != "n1" || last != "n2" {
		t.Errorf("a is on %s and c on %s", first, last)
	}
}

func TestANegativeBorrowingLimitIsNoneAndIsPointedOut(t *testing.T) {
	queue := func(name, terms string) Manifest {
		return Objectf(objects.ClusterQueue, name, "spec: {namespaceSelector: {}, cohortName: all, resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: any, resources: [{name: nvidia.com/gpu, %s}]}]}]}", terms)
	}
	runAll(t, []scenario{{name: "as it would lift a limit in a Queue", cluster: cluster{
		Node("n1", "gpu=8", ""), Objectf(objects.ResourceFlavor, "any", "spec: {}"), queue("team", "nominalQuota: 2, borrowingLimit: -1"), queue("other", "nominalQuota: 6"),
		Objectf(objects.LocalQueue, "local", "spec: {clusterQueue: team}"), Pods("p", 2, "gpu=2", Labels("kueue.x-k8s.io/queue-name=local")),
	}, want: `placed() == 1; "negative" in warning("ClusterQueue/team")`}})
}
