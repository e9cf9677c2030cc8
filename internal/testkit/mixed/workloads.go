package mixed

import (
	"fmt"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// workload is a gang, or the replicas of a service, or a lone pod.
type workload struct {
	name, queue string
	age         time.Duration
	protected   bool
	// options are those of every pod.
	options []Option
	// The first minimum pods are enough for it to run.
	pods    []*pod
	minimum int
	// together is the node label on which its running pods agree, if any.
	together string

	// kind and spec are those of its PodGroup or owner object, if it has one.
	kind              *objects.Kind
	spec, annotations string
}

func (w *workload) manifest() Manifest {
	all := w.claims()
	if w.kind != nil {
		all = append(all, object(w.kind, w.name, w.age, w.annotations, "spec: {"+w.spec+"}"))
	}
	for _, p := range w.pods {
		all = append(all, Encode(p.Pod))
	}
	return Join(all...)
}

// newWorkload returns one with no pods yet.
func (g *generator) newWorkload(age time.Duration) *workload {
	g.named++
	w := &workload{name: fmt.Sprint("w", g.named), age: age, minimum: 1}
	w.options = []Option{Age(age), Labels("workload=" + w.name)}
	sometimes := func(percent int, option Option) {
		if g.chance(percent) {
			w.options = append(w.options, option)
		}
	}
	if len(g.leaves) > 0 && !g.chance(g.unqueued) {
		w.queue = pick(g, g.leaves...)
		w.options = append(w.options, In(w.queue))
	}
	priority := pick(g, 0, 0, 10, 10, 50, 75)
	w.protected = g.chance(g.protected)
	if w.protected && g.chance(70) {
		priority = pick(g, 100, 125)
	} else if w.protected {
		w.options = append(w.options, Labels("berth.scheduler/preemptibility=non-preemptible"))
	}
	w.options = append(w.options, Priority(priority))
	sometimes(g.interPod, Labels("app=cache"))
	sometimes(g.budgets, Labels("app="+pick(g, guarded...)))
	sometimes(g.estimates, Notes("berth.scheduler/expected-runtime="+pick(g, "10m", "40m", "90m", "4h")))
	sometimes(g.profiles, Labels("berth.scheduler/profile="+pick(g, "spread", "power", "planner", "blend")))
	sometimes(3, Notes("berth.scheduler/movable=false"))
	sometimes(3, Spec("preemptionPolicy: Never"))
	return w
}

// drawWorkload returns a workload whose pods all wait.
func (g *generator) drawWorkload(age time.Duration, sizes []int) *workload {
	w := g.newWorkload(age)
	if !g.chance(g.gangs) {
		g.addLonePods(w, g.drawNeeds(w.name, sizes))
		return w
	}
	members := make([]needs, pick(g, 2, 2, 3, 3, 4, 5))
	for i := range members {
		if i == 0 || g.chance(10) {
			members[i] = g.drawNeeds(w.name, runningSizes)
		} else {
			members[i] = members[0]
		}
	}
	addGang := pick(g, g.addLabelGang, g.addLabelGang, g.addPodGroup, g.addPodGroup, g.addSubgroups, g.addPeerPodGroup, g.addOwnedGang)
	addGang(w, members)
	return w
}

func (g *generator) addLonePods(w *workload, n needs) {
	if g.chance(12) {
		w.add(n)
		return
	}
	for range pick(g, 1, 1, 1, 1, 2, 3) {
		w.add(n, Owner("apps/v1", "ReplicaSet", w.name))
	}
}

// drawMinimum makes the gang elastic half of the time, and mostly gives its pods a controller.
func (g *generator) drawMinimum(w *workload, size int) {
	w.minimum = pick(g, size, 1+g.IntN(size))
	if g.chance(85) {
		w.options = append(w.options, pick(g, Owner("batch/v1", "Job", w.name), Owner("apps/v1", "ReplicaSet", w.name)))
	}
}

func (w *workload) addAll(members []needs, options ...Option) {
	for _, n := range members {
		w.add(n, options...)
	}
}

func (g *generator) addLabelGang(w *workload, members []needs) {
	g.drawMinimum(w, len(members))
	w.addAll(members, Gang(w.name, w.minimum))
}

func (g *generator) addPodGroup(w *workload, members []needs) {
	g.drawMinimum(w, len(members))
	w.kind = pick(g, objects.PodGroup, objects.PodGroup, objects.KAIPodGroup)
	w.together = pick(g, "", "rack", "zone")
	w.spec = fmt.Sprintf("queue: %q, minMember: %d, topologyConstraint: {topology: dc, requiredTopologyLevel: %q, preferredTopologyLevel: %q}",
		w.queue, w.minimum, w.together, pick(g, "", "rack", "host"))
	w.addAll(members, Member(w.name))
}

// addSubgroups makes a gang of the leaves a and b. Either both are needed, or one is enough.
func (g *generator) addSubgroups(w *workload, members []needs) {
	g.drawMinimum(w, len(members))
	inA := (len(members) + 1) / 2
	needed, leastOfB := pick(g, 1, 2, 2), 1+g.IntN(len(members)-inA)
	w.minimum = inA + leastOfB
	if needed == 1 {
		w.minimum = inA
	}
	w.kind, w.together = objects.PodGroup, "rack"
	w.spec = fmt.Sprintf(`minSubGroup: %d, topologyConstraint: {topology: dc, requiredTopologyLevel: %q}, subGroups: [
 {name: a, minMember: %d, topologyConstraint: {topology: dc, requiredTopologyLevel: %q}},
 {name: b, minMember: %d, topologyConstraint: {topology: dc, preferredTopologyLevel: %q}}]`,
		needed, pick(g, "", "zone"), inA, pick(g, "", "rack", "rack"), leastOfB, pick(g, "", "host"))
	w.addAll(members[:inA], Member(w.name+"/a"))
	w.addAll(members[inA:], Member(w.name+"/b"))
}

func (g *generator) addPeerPodGroup(w *workload, members []needs) {
	g.drawMinimum(w, len(members))
	w.kind = pick(g, objects.VolcanoPodGroup, objects.CoPodGroup, objects.NativePodGroup)
	w.spec = fmt.Sprint("minMember: ", w.minimum)
	switch w.kind {
	case objects.VolcanoPodGroup:
		w.addAll(members, Notes("scheduling.k8s.io/group-name="+w.name))
	case objects.CoPodGroup:
		w.addAll(members, Labels("scheduling.x-k8s.io/pod-group="+w.name))
	default:
		w.spec = fmt.Sprintf("schedulingPolicy: {gang: {minCount: %d}}", w.minimum)
		w.addAll(members, Spec("schedulingGroup: {podGroupName: "+w.name+"}"))
	}
}

// addOwnedGang makes a gang that only its owner's spec declares.
func (g *generator) addOwnedGang(w *workload, members []needs) {
	size := len(members)
	w.kind = pick(g, objects.Job, objects.PyTorchJob, objects.JobSet, objects.LeaderWorkerSet, objects.RayCluster)
	w.minimum = size
	owner := Owner(w.kind.At(w.kind.Versions[0]).GroupVersion().String(), w.kind.Kind, w.name)
	switch w.kind {
	case objects.Job:
		w.minimum = 1 + g.IntN(size)
		w.spec = fmt.Sprint("parallelism: ", size)
		w.annotations = fmt.Sprintf("berth.scheduler/batch-min-member: '%d'", w.minimum)
		w.addAll(members, owner)
	case objects.PyTorchJob:
		w.spec = fmt.Sprintf("pytorchReplicaSpecs: {Master: {replicas: 1}, Worker: {replicas: %d}}", size-1)
		w.add(members[0], owner, Labels(objects.LabelKubeflowRole+"=master"))
		w.addAll(members[1:], owner)
	case objects.JobSet:
		w.spec = fmt.Sprintf("replicatedJobs: [{name: work, replicas: 1, template: {spec: {parallelism: %d}}}]", size)
		w.addAll(members, Owner("batch/v1", "Job", w.name+"-work-0"),
			Labels(objects.LabelJobSet+"="+w.name+" "+objects.LabelReplicatedJob+"=work "+objects.LabelJobIndex+"=0"))
	case objects.LeaderWorkerSet:
		w.spec = fmt.Sprintf("leaderWorkerTemplate: {size: %d}", size)
		for i, n := range members {
			w.add(n, Owner("apps/v1", "StatefulSet", w.name),
				Labels(fmt.Sprintf("%s=%s %s=0 %s=%d", objects.LabelLWS, w.name, objects.LabelLWSGroup, objects.LabelLWSWorker, i)))
		}
	default:
		w.minimum = 2 + g.IntN(size-1)
		w.spec = fmt.Sprintf("workerGroupSpecs: [{groupName: work, replicas: %d, minReplicas: %d}]", size-1, w.minimum-1)
		w.add(members[0], owner, Labels(objects.LabelRayNodeType+"=head"))
		w.addAll(members[1:], owner, Labels(objects.LabelRayGroup+"=work"))
	}
}
