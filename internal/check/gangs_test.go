package check

import (
	"testing"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestEveryKindOfGangBindsWhole(t *testing.T) {
	ofTwo := func(name string, object Manifest, options ...Option) rule {
		return rule{name, cluster{object, Pods("p", 2, "", options...)}, "bind p-0 n1; bind p-1 n2", "bind p-0 n1; promise p-1 n2", "is bound in part"}
	}
	job := Objectf(objects.Job, "g, annotations: {kai.scheduler/batch-min-member: '2'}", "spec: {}")
	ray := Join(Objectf(objects.RayCluster, "g", "spec: {workerGroupSpecs: [{groupName: w, minReplicas: 1, numOfHosts: 2}]}"),
		Pod("head", "", On("n1"), Owner("ray.io/v1", "RayCluster", "g"), Labels("ray.io/node-type=head")))
	testRules(t, []rule{
		ofTwo("a label", "", Gang("g", 2)),
		ofTwo("berth's", PodGroup("g", "minMember: 2"), Member("g")),
		ofTwo("KAI's", Objectf(objects.KAIPodGroup, "g", "spec: {minMember: 2}"), Member("g")),
		ofTwo("Volcano's", Objectf(objects.VolcanoPodGroup, "g", "spec: {minMember: 2}"), Notes("scheduling.k8s.io/group-name=g")),
		ofTwo("a task of Volcano's", Objectf(objects.VolcanoPodGroup, "g", "spec: {minMember: 2, minTaskMember: {w: 2}}"), Notes("scheduling.volcano.sh/group-name=g volcano.sh/task-spec=w")),
		ofTwo("coscheduling's", Objectf(objects.CoPodGroup, "g", "spec: {minMember: 2}"), Labels("scheduling.x-k8s.io/pod-group=g")),
		ofTwo("Kubernetes'", Objectf(objects.NativePodGroup, "g", "spec: {schedulingPolicy: {gang: {minCount: 2}}}"), Spec("schedulingGroup: {podGroupName: g}")),
		ofTwo("a Job", job, Owner("batch/v1", "Job", "g")),
		ofTwo("a JobSet", Objectf(objects.JobSet, "g", "spec: {replicatedJobs: [{name: w, template: {spec: {parallelism: 2}}}]}"),
			Owner("batch/v1", "Job", "g-w-0"), Labels(objects.LabelJobSet+"=g "+objects.LabelReplicatedJob+"=w "+objects.LabelJobIndex+"=0")),
		ofTwo("a LeaderWorkerSet", Objectf(objects.LeaderWorkerSet, "g", "spec: {leaderWorkerTemplate: {size: 2}}"), Labels(objects.LabelLWS+"=g "+objects.LabelLWSGroup+"=0")),
		ofTwo("a PyTorchJob", Objectf(objects.PyTorchJob, "g", "spec: {pytorchReplicaSpecs: {Master: {}, Worker: {}}}"), Owner("kubeflow.org/v1", "PyTorchJob", "g")),
		ofTwo("an MPIJob with no launcher yet", Objectf(objects.MPIJob, "g", "spec: {launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 2}}}"),
			Owner("kubeflow.org/v2beta1", "MPIJob", "g")),
		ofTwo("a RayCluster", ray, Owner("ray.io/v1", "RayCluster", "g"), Labels("ray.io/group=w")),
	})
}

func TestGangs(t *testing.T) {
	const short = "is left running below its minimum"
	elastic := cluster{Pods("g", 3, "", On("n1"), Gang("g", 2), Replica), high("p", ""), Pod("late", "", Gang("g", 2))}
	either := cluster{PodGroup("g", "minSubGroup: 1, subGroups: [{name: a, minMember: 1}, {name: b}, {name: c, parent: b, minMember: 2}]"),
		Pod("a", "", Member("g/a")), Pods("c", 2, "", Member("g/c"))}
	indivisible := cluster{Objectf(objects.NativePodGroup, "g", "spec: {schedulingPolicy: {gang: {minCount: 1}}, disruptionMode: {all: {}}}"),
		Pods("g", 2, "", On("n1"), Spec("schedulingGroup: {podGroupName: g}")), high("p", "")}
	lacking := cluster{PodGroup("g", "subGroups: [{name: a, minMember: 2}, {name: b, minMember: 1}]"), Pods("a", 3, "", On("n1"), Member("g/a")), Pods("b", 2, "", Member("g/b"))}
	const own = "promise b-0 n1; evict a-2 Preempt for=b-0"
	const one = "promise p n1; evict g-0 Preempt for=p"
	testRules(t, []rule{
		{"room for the whole minimum", cluster{Pods("p", 2, "", Gang("g", 2))}, "promise p-0 n1; promise p-1 n1", "promise p-0 n1", "gets room for less"},
		{"a member that succeeded counts, and one that terminates does not", cluster{Pod("done", "", Gang("g", 2), On("n1"), Status("phase: Succeeded")), Pod("p", "", Gang("g", 2)),
			Pod("going", "", Gang("h", 2), On("n1"), leaving), Pod("q", "", Gang("h", 2))}, "bind p n1", "bind q n1", "gang ml/h is bound in part"},
		{"the PodGroup exists", cluster{Pod("p", "", Member("g"))}, "wait p", "bind p n1", "PodGroup does not exist"},
		{"only surplus goes alone", elastic, one, one + "; evict g-1 Preempt for=p", short},
		{"a moved pod does not run", elastic, one + " to=n2; evict g-1 Preempt for=p to=n2; evict g-2 Preempt for=p to=n2", one + " to=n2; evict g-1 Preempt for=p to=n2", short},
		{"nor does a promised one", elastic, one + "; evict g-1 Preempt for=p; bind late n2", one + "; evict g-1 Preempt for=p; promise late n2", short},
		{"a gang gives up only surplus for its own subgroup", lacking, own, own + "; evict a-1 Preempt for=b-0", "gang ml/g/a " + short},
		{"enough subgroups", either, "bind a n1", "bind c-0 n1", "gang ml/g is bound in part"},
		{"an optional subgroup is whole too", either, "bind a n1; bind c-0 n1; bind c-1 n1", "bind a n1; bind c-0 n1", "gang ml/g/b/c is bound in part"},
		{"disruptionMode all", indivisible, one + "; evict g-1 Preempt for=p", one, "evicted in part"},
		{"only a short gang is stale", cluster{Pod("g", "", On("n1"), Gang("g", 2)), Pod("h", "", On("n1"), Gang("h", 1))}, "evict g StaleGang", "evict h StaleGang", "evicted as stale"},
	})
}

func TestTopology(t *testing.T) {
	const good, bad = "bind p-0 n1; bind p-1 n2", "bind p-0 n1; bind p-1 n3"
	const zonal = "topologyConstraint: {topology: dc, requiredTopologyLevel: zone}"
	members := Pods("p", 2, "", Member("g/a"))
	testRules(t, []rule{
		{"a PodGroup's", cluster{PodGroup("g", zonal), members}, good, bad, "gang ml/g spans several of zone"},
		{"a subgroup's", cluster{PodGroup("g", "subGroups: [{name: a, "+zonal+"}]"), members}, good, bad, "gang ml/g/a spans several of zone"},
		{"by annotation", cluster{Pods("p", 2, "", Gang("g", 2), Notes("kai.scheduler/topology=dc kai.scheduler/topology-required-placement=zone"))}, good, bad, "spans several"},
		{"Kubernetes' own", cluster{Objectf(objects.NativePodGroup, "g", "spec: {schedulingConstraints: {topology: [{key: zone}]}}"), Pods("p", 2, "", Spec("schedulingGroup: {podGroupName: g}"))},
			good, bad, "spans several"},
		{"running pods count", cluster{PodGroup("g", zonal), members, Pod("r", "", On("n1"), Member("g"))}, "bind p-0 n2", "bind p-0 n3", "spans several"},
		{"wider levels count", cluster{PodGroup("g", "topologyConstraint: {topology: dc, requiredTopologyLevel: rack}"), members, Node("n3", "", "zone=b rack=a")},
			"bind p-0 n1; bind p-1 n1", bad, "spans several of zone"},
		{"the node has the label", cluster{PodGroup("g", zonal), members, Node("n3", "", "")}, good, "bind p-0 n3", "lacks the label zone"},
	})
}
