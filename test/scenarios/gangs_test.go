package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestGangs(t *testing.T) {
	runAll(t, []scenario{
		{name: "a half-bound gang is finished before an older one starts", cluster: cluster{
			Node("n1", "gpu=3", ""), Pod("half-0", "gpu=1", Gang("half", 3), On("n1"), Age(time.Minute)), Pods("half-w", 2, "gpu=1", Gang("half", 3)),
			Pods("old", 2, "gpu=1", Gang("old", 2), Age(5*time.Minute)),
		}, want: `placed("half-*") == 2 and placed("old-*") == 0`},
		{name: "a gang says how near it came", cluster: cluster{Node("n1", "gpu=6", ""), Pods("g", 8, "gpu=1", Gang("g", 8))},
			want: `message("g-7").startswith("6 of 8 fit") and more_nodes_help("g-0") and more_nodes_help("g-7")`},
		{name: "members that succeeded are not waited for", cluster: cluster{
			Node("n1", "gpu=2", ""), Pods("done", 2, "gpu=1", Gang("g", 3), On("n1"), Status("phase: Succeeded")), Pod("last", "gpu=1", Gang("g", 3)),
		}, want: `placed() == 1`},
		{name: "minSubGroup tries other children when the first do not fit", cluster: cluster{
			Node("n1", "gpu=4", ""), PodGroup("g", "minSubGroup: 1, subGroups: [{name: a}, {name: a-lead, parent: a, minMember: 1}, {name: a-work, parent: a, minMember: 4}, {name: b, minMember: 3}]"),
			Pod("lead", "gpu=1", Member("g/a-lead")), Pods("work", 4, "gpu=1", Member("g/a-work")), Pods("b", 3, "gpu=1", Member("g/b")),
		}, want: `placed() == 3 and placed("b-*") == 3; reason("lead") == "GangDoesNotFit"`},
		{name: "a surplus pod that fits nowhere holds no other back", cluster: cluster{
			Node("n1", "gpu=2", ""), Pod("a", "gpu=4", Gang("g", 1)), Pods("b", 2, "gpu=1", Gang("g", 1)),
		}, want: `placed("b-*") == 2`},
		{name: "the leader and higher task priorities make up the minimum", cluster: cluster{
			Node("n1", "gpu=2", ""), Pods("a", 2, "gpu=1", Gang("g", 2)), Pod("master", "gpu=1", Gang("g", 2), Labels("training.kubeflow.org/job-role=master")),
			Pod("z", "gpu=1", Gang("g", 2), Labels("kai.scheduler/task-priority=-5")),
		}, want: `placed("master") == 1 and placed("z") == 1`},
		{name: "a gang whose Job owes pods is pointed to what may refuse them", cluster: cluster{
			Node("n1", "gpu=8", ""), Objectf(objects.Job, "j", "spec: {parallelism: 4}"), Pods("j", 2, "gpu=1", Gang("j", 4), Owner("batch/v1", "Job", "j")), Pod("bare", "", Gang("g", 2)),
		}, want: `"ResourceQuota" in message("j-0"); reason("bare") == "GangIncomplete"; "ResourceQuota" not in message("bare")`},
		{name: "a bad subgroup tree stops only its own pods", cluster: cluster{
			Node("n1", "", ""), Pod("good", ""),
			PodGroup("loop", "subGroups: [{name: a, parent: b}, {name: b, parent: a}]"), Pod("loop", "", Member("loop/a")),
			PodGroup("orphan", "subGroups: [{name: a, parent: x}]"), Pod("orphan", "", Member("orphan/a")),
			PodGroup("twice", "subGroups: [{name: a}, {name: a}]"), Pod("twice", "", Member("twice/a")),
			PodGroup("many", "minSubGroup: 2, subGroups: [{name: a}]"), Pod("many", "", Member("many/a")),
			PodGroup("garbled", "preemptionDelay: soon"), Pod("garbled", "", Member("garbled")),
			PodGroup("fine", "subGroups: [{name: a, minMember: 1}]"), Pod("stray", "", Member("fine/b")), Pod("member", "", Member("fine/a")),
		}, want: `placed() == 2 and placed("good") == 1 and placed("member") == 1; distinct([r["reason"] for r in plan["pending"]]) == ["InvalidRequest"];
			"loop" in message("loop"); '"x"' in message("orphan"); "twice" in message("twice"); "minSubGroup" in message("many"); "preemptionDelay" in message("garbled")`},
		{name: "Volcano's minimum by task holds beside its total", cluster: cluster{
			Node("n1", "gpu=3", ""), Objectf(objects.VolcanoPodGroup, "g", "spec: {minMember: 3, minTaskMember: {ps: 1}, networkTopology: {mode: hard}}"),
			Pods("a", 3, "gpu=1", Notes("scheduling.k8s.io/group-name=g volcano.sh/task-spec=worker")), Pod("ps", "gpu=1", Notes("scheduling.k8s.io/group-name=g volcano.sh/task-spec=ps")),
		}, want: `placed() == 3 and placed("ps") == 1; "networkTopology" in warning("ml/g")`},
	})
}

func TestTopology(t *testing.T) {
	node := func(name string, gpus int) Manifest {
		return Node(name, fmt.Sprintf("gpu=%d", gpus), fmt.Sprintf("zone=z%c rack=r%c", name[1], name[2]))
	}
	group := func(minimum int, levels string) Manifest {
		return Join(Racks, PodGroup("g", fmt.Sprintf("minMember: %d, topologyConstraint: {topology: dc, %s}", minimum, levels)))
	}
	member := Member("g")
	runAll(t, []scenario{
		{name: "the tightest rack that fits is taken", cluster: cluster{node("n11", 8), node("n12", 3), node("n13", 1), group(2, "requiredTopologyLevel: rack"), Pods("g", 2, "gpu=1", member)},
			want: `nodes() == ["n12"]`},
		{name: "of equal racks, the one in the fuller zone is taken", cluster: cluster{
			node("n11", 8), node("n12", 8), node("n23", 8), node("n24", 8), Pod("r", "gpu=8", On("n23")), group(1, "requiredTopologyLevel: rack"), Pod("g", "gpu=8", member),
		}, want: `node("g") == "n24"`},
		{name: "racks of one name in two zones are two racks", cluster: cluster{node("n11", 1), node("n21", 1), group(2, "requiredTopologyLevel: rack"), Pods("g", 2, "gpu=1", member)},
			want: `reason("g-0") == "Topology" and more_nodes_help("g-0")`},
		{name: "the nearest miss is named", cluster: cluster{node("n11", 4), node("n13", 6), group(8, "requiredTopologyLevel: rack"), Pods("g", 8, "gpu=1", member)},
			want: `message("g-0") == "6 of 8 fit\x3b the best rack, r3, lacks 2 GPUs"`},
		{name: "surplus stays in the rack of the running pods", cluster: cluster{
			node("n11", 2), node("n12", 8), group(1, "requiredTopologyLevel: rack"), Pod("r", "gpu=1", member, On("n11")), Pods("g", 2, "gpu=1", member),
		}, want: `nodes() == ["n11"] and placed() == 1; reason("g-1") == "Topology"`},
		{name: "spanning uses as few racks as it can", cluster: cluster{
			node("n11", 1), node("n12", 1), node("n13", 3), node("n14", 2), group(5, "preferredTopologyLevel: rack"), Pods("g", 5, "gpu=1", member),
		}, want: `nodes() == ["n13", "n14"]`},
		{name: "a preference never widens past the required level", cluster: cluster{
			node("n11", 1), node("n21", 1), group(2, "requiredTopologyLevel: zone, preferredTopologyLevel: host"), Pods("g", 2, "gpu=1", member),
		}, want: `reason("g-0") == "Topology"`},
		{name: "a node without the labels takes no constrained pod", cluster: cluster{Node("bare", "gpu=8", "zone=z1"), group(1, "preferredTopologyLevel: zone"), Pod("g", "gpu=1", member)},
			want: `reason("g") == "Topology"`},
		{name: "an unknown topology or level is nothing that nodes would cure", cluster: cluster{
			node("n11", 8), group(1, "requiredTopologyLevel: row"), Pod("level", "", member),
			Pod("name", "", Notes("kai.scheduler/topology=none kai.scheduler/topology-required-placement=rack")),
		}, want: `reason("level") == "Topology" and reason("name") == "Topology"; not more_nodes_help("level"); "row" in message("level")`},
		{name: "when a subgroup fails the parent's next domain is tried", cluster: cluster{
			node("n11", 3), node("n12", 1), node("n21", 3), node("n22", 3), Racks,
			PodGroup("g", `topologyConstraint: {topology: dc, requiredTopologyLevel: zone}, subGroups: [
			 {name: a, minMember: 2, topologyConstraint: {requiredTopologyLevel: rack}}, {name: b, minMember: 2, topologyConstraint: {requiredTopologyLevel: rack}}]`),
			Pods("a", 2, "gpu=1", Member("g/a")), Pods("b", 2, "gpu=1", Member("g/b")),
		}, want: `nodes() == ["n21", "n22"] and len(nodes("a-*")) == 1`},
		{name: "a rack that is free now beats a tighter one that must be waited for", cluster: cluster{
			node("n11", 2), node("n12", 8), group(2, "requiredTopologyLevel: rack"), Pod("t", "gpu=2", On("n11"), Terminating(0)), Pods("g", 2, "gpu=1", member),
		}, want: `nodes() == ["n12"] and not waits("g-0")`},
		{name: "a native PodGroup's key is a required level", cluster: cluster{
			node("n11", 1), node("n12", 1), Objectf(objects.NativePodGroup, "g", "spec: {schedulingPolicy: {gang: {minCount: 2}}, schedulingConstraints: {topology: [{key: rack}]}}"),
			Pods("g", 2, "gpu=1", Spec("schedulingGroup: {podGroupName: g}")),
		}, want: `reason("g-0") == "Topology"`},
	})
}

// TestOwners gives each kind of owner exactly the room for its minimum, and then one GPU less.
func TestOwners(t *testing.T) {
	const template = "template: {spec: {schedulerName: berth, containers: [{name: node, resources: {limits: {nvidia.com/gpu: 1}}}]}}"
	fill := strings.NewReplacer("POD", template, "WORKER", "workerT"+template[1:], "MIN3", "annotations: {kai.scheduler/batch-min-member: '3'}").Replace
	jobs := "replicatedJobs: [{name: a, template: {spec: {POD}}}, {name: node, replicas: 2, template: {spec: {parallelism: 2, POD}}}]"
	ray := "headGroupSpec: {POD}, workerGroupSpecs: [{groupName: a, replicas: 3, minReplicas: 1, numOfHosts: 2, POD}, {groupName: b, replicas: 1, POD}]"
	for _, row := range []struct {
		kind          *objects.Kind
		meta, spec    string
		pods, minimum int
	}{
		{objects.Deployment, "", "replicas: 3, POD", 3, 1},
		{objects.ReplicaSet, "", "replicas: 3, POD", 3, 1},
		{objects.StatefulSet, "", "replicas: 3, POD", 3, 1},
		{objects.Job, "", "parallelism: 4, completions: 3, POD", 3, 1},
		{objects.Job, "MIN3", "parallelism: 4, POD", 4, 3},
		{objects.Job, "annotations: {kai.scheduler/batch-min-member: '3', kai.scheduler/skip-podgrouper: 'true'}", "parallelism: 4, POD", 4, 1},
		{objects.CronJob, "", "jobTemplate: {metadata: {MIN3}, spec: {parallelism: 3, POD}}", 3, 3},
		{objects.JobSet, "", jobs, 5, 5},
		{objects.JobSet, "", "startupPolicy: {startupPolicyOrder: InOrder}, " + jobs, 5, 5},
		{objects.TrainJob, "", "runtimeRef: {name: torch}, trainer: {numNodes: 3}", 7, 7},
		{objects.LeaderWorkerSet, "", "replicas: 2, leaderWorkerTemplate: {size: 3, WORKER}", 6, 3},
		{objects.LeaderWorkerSet, "", "startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 3, WORKER}", 3, 3},
		{objects.PyTorchJob, "", "pytorchReplicaSpecs: {Master: {POD}, Worker: {replicas: 3, POD}}", 4, 4},
		{objects.PyTorchJob, "", "elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 4, POD}}", 4, 2},
		{objects.TFJob, "", "runPolicy: {schedulingPolicy: {minAvailable: 3}}, tfReplicaSpecs: {PS: {POD}, Worker: {replicas: 4, POD}}", 5, 3},
		{objects.MPIJob, "", "mpiReplicaSpecs: {Launcher: {POD}, Worker: {replicas: 2, POD}}", 3, 3},
		{objects.MPIJob, "", "launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 2, POD}}", 2, 2},
		{objects.JAXJob, "", "jaxReplicaSpecs: {Worker: {replicas: 2, POD}}", 2, 2},
		{objects.XGBoostJob, "", "xgbReplicaSpecs: {Master: {POD}, Worker: {replicas: 2, POD}}", 3, 3},
		{objects.RayCluster, "", ray, 8, 4},
		{objects.RayJob, "", "rayClusterSpec: {" + ray + "}", 8, 4},
		{objects.RayService, "", "rayClusterConfig: {" + ray + "}", 8, 4},
	} {
		owner := Objectf(row.kind, "w, labels: {kai.scheduler/queue: team}, "+fill(strings.TrimPrefix(row.meta+", uid: ''", ", ")), "spec: {%s}", fill(row.spec))
		given := func(gpus int) cluster {
			return cluster{Node("n1", fmt.Sprintf("gpu=%d", gpus), ""), Queue("team", 0, -1), owner,
				Objectf(objects.ClusterTrainingRuntime, "torch", "spec: {template: {spec: {%s}}}", fill(jobs))}
		}
		runAll(t, []scenario{
			{name: row.kind.Kind + " starts", cluster: given(row.minimum), want: fmt.Sprintf(`placed() == %d; pending() == %d; allocated("team") == %[1]d`, row.minimum, row.pods-row.minimum)},
			{name: row.kind.Kind + " waits", cluster: given(row.minimum - 1), want: `placed() == 0`},
		})
	}
}

// TestGrouping looks at the gangs whose minimum of 1 shows in no plan.
func TestGrouping(t *testing.T) {
	ownedJob := func(name, apiVersion, kind string) Manifest {
		return Objectf(objects.Job, fmt.Sprintf("%s, ownerReferences: [{apiVersion: %s, kind: %s, name: top, uid: u, controller: true}]", name, apiVersion, kind), "spec: {}")
	}
	for name, row := range map[string]struct {
		option Option
		more   Manifest
		gang   string
	}{
		"no owner":            {option: Labels(""), gang: ""},
		"a ReplicaSet":        {option: Owner("apps/v1", "ReplicaSet", "rs"), gang: ""},
		"a StatefulSet":       {option: Owner("apps/v1", "StatefulSet", "db"), gang: "ml/db"},
		"an unknown kind":     {option: Owner("example.com/v1", "Thing", "thing"), gang: "ml/thing"},
		"a missing owner":     {option: Owner("kubeflow.org/v1", "PyTorchJob", "torch"), gang: "ml/torch"},
		"Spark":               {option: Labels("spark-app-selector=app1"), gang: "ml/app1"},
		"an Argo workflow":    {option: Owner("argoproj.io/v1alpha1", "Workflow", "flow"), gang: ""},
		"a Job in a workflow": {Owner("batch/v1", "Job", "step"), ownedJob("step", "argoproj.io/v1alpha1", "Workflow"), "ml/step"},
		"a Job of a CronJob":  {Owner("batch/v1", "Job", "run"), ownedJob("run", "batch/v1", "CronJob"), "ml/run"},
		"an MPI launcher":     {Owner("batch/v1", "Job", "launcher"), ownedJob("launcher", "kubeflow.org/v2beta1", "MPIJob"), "ml/top"},
	} {
		x, got := explain(t, Join(Node("n1", "", ""), Pods("p", 2, "", row.option), row.more), "p-0"), ""
		if x.Gang != nil {
			got = x.Gang.Name
		}
		if got != row.gang || x.Node != "n1" {
			t.Errorf("%s: gang %q on %q, want %q on n1", name, got, x.Node, row.gang)
		}
	}
}

func TestQueues(t *testing.T) {
	runAll(t, []scenario{
		{name: "past use shifts the surplus", cluster: cluster{
			Node("n1", "gpu=16", ""), Pods("a", 16, "gpu=1", In("a")), Pods("b", 16, "gpu=1", In("b")),
			Objectf(objects.Queue, `a, annotations: {berth.scheduler/usage: '{"gpu":0.75}'}`, "spec: {}"), Objectf(objects.Queue, `b, annotations: {berth.scheduler/usage: '{"gpu":0.25}'}`, "spec: {}"),
		}, want: `placed("a-*") == 4 and placed("b-*") == 12`},
		{name: "other schedulers' pods shrink the total", cluster: cluster{
			Node("n1", "gpu=8", ""), Node("down", "gpu=8", "", "unschedulable: true"), Pod("foreign", "gpu=2", On("n1"), Spec("schedulerName: other")), Queue("a", 0, -1), Pods("a", 9, "gpu=1", In("a")),
		}, want: `fair_share("a") == 6`},
		{name: "a parent wins no share that its children cannot use", cluster: cluster{
			Node("n1", "gpu=8", ""), Queue("org", 0, -1), Queue("a", 0, 1, "parentQueue: org"), Queue("b", 0, -1), Pods("a", 8, "gpu=1", In("a")), Pods("b", 8, "gpu=1", In("b")),
		}, want: `fair_share("org") == 1 and fair_share("b") == 7`},
		{name: "requireQueue leaves no way round a quota", batch: "requireQueue: true", cluster: cluster{
			Node("n1", "", ""), Queue("a", 0, -1), Pod("none", ""), Pod("implicit", "", In("default")), Pod("a", "", In("a")),
		}, want: `reason("none") == "NoQueue" and reason("implicit") == "NoQueue"; placed("a") == 1`},
		{name: "a parent's namespaceSelector guards its leaves", cluster: cluster{
			Node("n1", "", ""), Queue("org", 0, -1, "namespaceSelector: {matchLabels: {team: x}}"), Queue("a", 0, -1, "parentQueue: org"),
			Queue("b", 0, -1, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ml}}"), Pod("a", "", In("a")), Pod("b", "", In("b")),
		}, want: `reason("a") == "NoQueue" and "namespace ml" in message("a"); placed("b") == 1`},
		{name: "in KAI's group a missing block bars its resource", cluster: cluster{
			Node("n1", "gpu=1", ""), Objectf(objects.KAIQueue, "a", "spec: {resources: {gpu: {quota: 1, limit: -1}}}"), Pod("a", "gpu=1 cpu=1", In("a")),
		}, want: `reason("a") == "OverLimit"; "cpu" in warning("Queue/a")`},
		{name: "a garbled queue stops only its own pods", cluster: cluster{
			Node("n1", "", ""), Queue("a", 0, -1, "preemptMinRuntime: 5 minutes"), Queue("b", 0, -1, "parentQueue: a"), Pod("b", "", In("b")), Pod("z", ""),
		}, want: `reason("b") == "NoQueue" and "preemptMinRuntime" in message("b"); placed("z") == 1`},
		{name: "gpu-memory is charged by the node it lands on", cluster: cluster{
			Node("small", "gpu=1", "nvidia.com/gpu.memory=16000"), Node("large", "gpu=1", "nvidia.com/gpu.memory=80000"), Queue("a", 0, 0.25), Pods("p", 3, "", In("a"), Notes("gpu-memory=8000")),
		}, want: `nodes() == ["large"] and placed() == 2; reason("p-2") == "OverLimit"`},
		{name: "autoscalers are asked for no more than the limit admits", cluster: cluster{
			Node("n1", "gpu=1", ""), Queue("org", 0, 3), Queue("a", 0, -1, "parentQueue: org"), Pods("p", 5, "gpu=1", In("a")), Pods("gang", 4, "gpu=1", In("a"), Gang("g", 4)),
		}, want: `[more_nodes_help("p-%d" % i) for i in range(1, 5)] == [True, True, False, False]; reason("gang-0") == "OverLimit" and not more_nodes_help("gang-0")`},
		{name: "a PodGroup's field beats the pod's label", cluster: cluster{
			Node("n1", "gpu=1", ""), Queue("a", 0, -1), Queue("b", 0, -1), PodGroup("g", "queue: a"), Pod("p", "gpu=1", Member("g"), In("b")),
		}, want: `allocated("a") == 1`},
	})
}
