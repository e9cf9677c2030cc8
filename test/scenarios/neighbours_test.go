package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestAnotherSchedulersNomination(t *testing.T) {
	theirs := Spec("schedulerName: default-scheduler")
	runAll(t, []scenario{
		{name: "keeps the room that was freed for it", cluster: cluster{Node("n1", "gpu=4", ""), Pod("theirs", "gpu=3", theirs, Status("nominatedNodeName: n1")), Pods("p", 2, "gpu=1")},
			want: `placed() == 1`},
		{name: "ends when the pod is deleted", cluster: cluster{Node("n1", "gpu=4", ""), Pod("theirs", "gpu=3", theirs, Status("nominatedNodeName: n1"), Terminating(0)), Pods("p", 2, "gpu=1")},
			want: `placed() == 2`},
	})
}

func TestAServiceIsOnTwoNodes(t *testing.T) {
	nodes, web := Join(Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), Node("n3", "gpu=8", "")), Owner("apps/v1", "ReplicaSet", "web")
	const hosts = `len({node("p-%d" % i): 0 for i in range(4)}) == `
	runAll(t, []scenario{
		{name: "and no more", cluster: cluster{nodes, Pods("p", 4, "gpu=1", web)}, want: hosts + "2"},
		{name: "with no GPU too", cluster: cluster{nodes, Pods("p", 4, "cpu=1", web)}, want: hosts + "2"},
		{name: "unless that opens a GPU", cluster: cluster{nodes, Pods("p", 4, "", web, Notes("gpu-fraction=0.25"))}, want: hosts + "1"},
		{name: "as soon as a GPU is opened anyway", cluster: cluster{nodes, Pods("p", 4, "", web, Notes("gpu-fraction=0.5"))}, want: hosts + "2"},
		{name: "and a Job is packed", cluster: cluster{nodes, Pods("p", 4, "gpu=1", Owner("batch/v1", "Job", "job"))}, want: hosts + "1"},
	})
}

func TestFailOverWaitsOutAMoment(t *testing.T) {
	down := func(name, status string, since time.Duration) Manifest {
		return Manifest(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 9},
			conditions: [{type: Ready, status: %q, lastTransitionTime: %q}]}}`, name, status, Now.Add(-since).Format(time.RFC3339)))
	}
	site := Join(Objectf(objects.NodeLatency, "tower", "rttMs: {a: 5, b: 5, c: 5, far: 50}"), Node("far", "cpu=4", ""),
		Pod("cam", "cpu=1", On("a"), Replica, Labels("delay_tower=10"), Notes(v1alpha1.AnnotationBackupNode+"=b")))
	runAll(t, []scenario{
		{name: "a moment", cluster: cluster{site, down("a", "False", 5*time.Second), Node("b", "cpu=4", "")}, want: `evicted() == 0`},
		{name: "longer", cluster: cluster{site, down("a", "False", time.Minute), Node("b", "cpu=4", "")}, want: `victims() == ["cam"]`},
		{name: "a site is cut off", cluster: cluster{site, down("a", "Unknown", time.Hour), down("b", "Unknown", time.Hour)}, want: `evicted() == 0`},
		{name: "a node of it is left", cluster: cluster{site, down("a", "Unknown", time.Hour), down("b", "Unknown", time.Hour), Node("c", "cpu=4", "")}, want: `victims() == ["cam"]`},
	})
}

func TestABackupPassesThePodsRules(t *testing.T) {
	site := Join(Objectf(objects.NodeLatency, "tower", "rttMs: {a: 5, b: 5, c: 5}"), Node("a", "cpu=8 memory=8Gi", ""), Node("b", "cpu=8 memory=64Gi", ""), Node("c", "cpu=8 memory=8Gi", ""))
	cam := func(options ...Option) Manifest {
		return Pod("cam", "cpu=2", append(options, Replica, Labels("delay_tower=10"), On("a"))...)
	}
	port := Container("ports: [{containerPort: 80, hostPort: 80}]")
	const onC = `[p["node"] for p in plan["placeholders"]] == ["c"]`
	runAll(t, []scenario{
		{name: "none", cluster: cluster{site, cam()}, want: strings.Replace(onC, `["c"]`, `["b"]`, 1)},
		{name: "ports", cluster: cluster{site, cam(port), Pod("other", "", On("b"), port)}, want: onC},
		{name: "anti-affinity", cluster: cluster{site, cam(Repels("db", hostname)), Pod("db", "", On("b"), Labels("app=db"))}, want: onC},
		{name: "zones", cluster: cluster{site, cam(Guaranteed), Zones("b", singleZone, "cpu=1/4", "cpu=1/4")}, want: onC},
	})
}

func TestNeighboursGangsAndQueues(t *testing.T) {
	node := Node("n1", "gpu=8", "")
	joins := func(ref string) Manifest {
		return rewritten(Pods("p", 3, "gpu=2"), `"schedulerName"`, `"workloadRef":`+ref+`,"schedulerName"`)
	}
	native := func(pod *corev1.Pod) { pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("g")} }
	job := Owner("kubeflow.org/v1", "PyTorchJob", "job")
	role := func(name string) Option { return Labels("training.kubeflow.org/replica-type=" + name) }
	runAll(t, []scenario{
		{name: "a gang of Kubernetes 1.35 starts", cluster: cluster{node, joins(`{"name":"w","podGroup":"g","podGroupReplicaKey":"0"}`),
			Objectf(objects.NativeWorkload, "w", "spec: {podGroups: [{name: g, policy: {gang: {minCount: 3}}}]}")}, want: `placed() == 3`},
		{name: "or waits for its Workload", cluster: cluster{node, joins(`{"name":"w","podGroup":"g"}`)}, want: `reason("p-0") == "GangIncomplete"`},
		{name: "a gang of Kubernetes 1.36 is whole", cluster: cluster{node, Pods("p", 3, "gpu=4", native),
			rewritten(Objectf(objects.NativePodGroup, "g", "spec: {disruptionMode: PodGroup, schedulingPolicy: {gang: {minCount: 3}}}"), "v1beta1", "v1alpha2")}, want: `reason("p-0") == "GangDoesNotFit"`},
		{name: "Volcano's root limits all", cluster: cluster{node, Objectf(objects.VolcanoQueue, "root", "spec: {capability: {nvidia.com/gpu: 3, cpu: 0}}"),
			Objectf(objects.VolcanoQueue, "a", "spec: {parent: root}"), Objectf(objects.VolcanoQueue, "b", "spec: {}"), Pods("a", 2, "gpu=1 cpu=1", In("a")), Pods("b", 2, "gpu=1", In("b"))}, want: `placed() == 3`},
		{name: "a replaced worker finds its subgroup of KAI Scheduler's", cluster: cluster{node,
			Objectf(objects.KAIPodGroup, "pg-job-uid-of-job", "spec: {subGroups: [{name: master, minMember: 1}, {name: worker, minMember: 1}]}"),
			Pod("master", "gpu=1", job, role("master"), On("n1"), Member("pg-job-uid-of-job/master")), Pod("worker", "gpu=1", job, role("worker"))}, want: `placed() == 1; evicted() == 0`},
	})
}
