package check

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// gangID is the object that makes pods a gang, and which part of it if it makes several.
type gangID struct {
	objects.Ref
	part string
}

var labelGang = schema.GroupKind{Kind: "Gang"}

// gang is the pods that start together. A lone pod is a gang of one.
type gang struct {
	gangID
	// object is its PodGroup or its owner, or nil.
	object metav1.Object
	// members are sorted oldest first.
	members []*pod
	// sources are asked in turn for a label or an annotation: the PodGroup, the owners from the top, the pods.
	sources []metav1.Object

	recordedTerms
	// byPod says that each pod claims and yields at its own priority.
	byPod, neverEvicts bool
	// anyPriority says that no priority makes it non-preemptible.
	anyPriority   bool
	kueuePriority *int32
}

func (g *gang) key() string { return g.Namespace + "/" + g.Name + g.part }

func readGangs(a *audit) {
	byID := map[gangID]*gang{}
	for _, p := range a.pods {
		if !p.ours || p.Status.Phase == corev1.PodFailed || p.Spec.NodeName == "" && p.DeletionTimestamp != nil {
			continue
		}
		id := gangIDOf(a, p)
		if byID[id] == nil {
			byID[id] = &gang{gangID: id}
			a.gangs = append(a.gangs, byID[id])
		}
		p.gang = byID[id]
		p.gang.members = append(p.gang.members, p)
	}
	defaultClass := ""
	for _, class := range all[*schedulingv1.PriorityClass](a.Checker) {
		if class.GlobalDefault {
			defaultClass = class.Name
		}
	}
	for _, g := range a.gangs {
		slices.SortStableFunc(g.members, func(x, y *pod) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
		findSources(a, g)
		readSettings(a, g, defaultClass)
		a.gangs = append(a.gangs, applyRecords(a, g)...)
	}
	a.gangs = slices.DeleteFunc(a.gangs, func(g *gang) bool { return len(g.members) == 0 })
}

func gangIDOf(a *audit, p *pod) gangID {
	if p.Labels[objects.LabelRayNodeType] == "redis-cleanup" {
		return gangID{Ref: objects.Pod.Ref(p.Namespace, p.Name)}
	}
	native := ptr.Deref(p.Spec.SchedulingGroup, corev1.PodSchedulingGroup{}).PodGroupName
	// This is how a pod of Kubernetes 1.35 has been read.
	if workload, group, old := strings.Cut(ptr.Deref(native, ""), "/"); old {
		return gangID{objects.NativeWorkload.Ref(p.Namespace, workload), "/" + group}
	}
	for _, named := range []objects.Ref{
		objects.PodGroup.Ref(p.Namespace, p.Annotations["pod-group-name"]),
		objects.VolcanoPodGroup.Ref(p.Namespace, p.Annotations["scheduling.k8s.io/group-name"]),
		objects.VolcanoPodGroup.Ref(p.Namespace, p.Annotations["scheduling.volcano.sh/group-name"]),
		objects.CoPodGroup.Ref(p.Namespace, p.Labels["scheduling.x-k8s.io/pod-group"]),
		objects.PodGang.Ref(p.Namespace, p.Labels["grove.io/podgang"]),
		objects.NativePodGroup.Ref(p.Namespace, ptr.Deref(native, "")),
		{GroupKind: labelGang, Namespace: p.Namespace, Name: p.Labels[v1alpha1.LabelGang]},
		{GroupKind: kueueGroup, Namespace: p.Namespace, Name: cmp.Or(p.Labels[kueue+"pod-group-name"], p.Annotations[kueue+"pod-group-name"])},
	} {
		if named.Name != "" {
			return gangID{Ref: named}
		}
	}
	own := gangByOwner(a, p)
	// Volcano and KAI Scheduler name a PodGroup after the workload that they make it for.
	if name := "podgroup-" + string(p.controller()); a.get(p.Namespace, name, objects.VolcanoPodGroup) != nil {
		return gangID{Ref: objects.VolcanoPodGroup.Ref(p.Namespace, name)}
	}
	for i, owner := range slices.Backward(a.ownersOf(p)) {
		uid := p.controller()
		if i > 0 && a.objects[owner] != nil {
			uid = a.objects[owner].GetUID()
		}
		name := "pg-" + owner.Name + "-" + string(uid) + strings.Replace(own.part, "-", "-group-", 1)
		if own.Kind != "Pod" && a.get(p.Namespace, name, objects.KAIPodGroup) != nil {
			return gangID{Ref: objects.PodGroup.Ref(p.Namespace, name)}
		}
	}
	return own
}

// volcanoMinimum returns what a pod's workload asks of Volcano, or 0.
func (a *audit) volcanoMinimum(p *pod) int {
	owners := a.ownersOf(p)
	for _, ref := range owners[:min(2, len(owners))] {
		if owner := a.objects[ref]; owner != nil {
			return wholeNumber(owner.GetAnnotations()["scheduling.volcano.sh/group-min-member"])
		}
	}
	return 0
}

func gangByOwner(a *audit, p *pod) gangID {
	alone := gangID{Ref: objects.Pod.Ref(p.Namespace, p.Name)}
	owners := a.ownersOf(p)
	skips := func(o metav1.Object) bool {
		return o != nil && setting(o.GetAnnotations(), "skip-podgrouper") == "true"
	}
	if p.belongsToNode() || skips(p) || slices.ContainsFunc(owners, func(ref objects.Ref) bool { return skips(a.objects[ref]) }) {
		return alone
	}
	if a.volcanoMinimum(p) > 0 {
		return gangID{Ref: owners[0]}
	}
	if app := p.Labels[objects.LabelSparkApp]; app != "" {
		return gangID{Ref: objects.Ref{GroupKind: schema.GroupKind{Kind: "SparkApplication"}, Namespace: p.Namespace, Name: app}}
	}
	if id, implied := impliedGang(a, p, owners); implied {
		return gangID{Ref: id}
	}
	for _, owner := range slices.Backward(owners) {
		switch objects.Lookup(owner.GroupKind) {
		case objects.Deployment, objects.ReplicaSet:
			return alone
		case objects.LeaderWorkerSet:
			return gangID{owner, "-" + p.Labels[objects.LabelLWSGroup]}
		case objects.Job, objects.StatefulSet, objects.JobSet, objects.RayCluster,
			objects.PyTorchJob, objects.TFJob, objects.MPIJob, objects.JAXJob, objects.XGBoostJob:
			return gangID{Ref: owner}
		}
	}
	if len(owners) == 0 || owners[0].Kind == "Pod" {
		return alone
	}
	return gangID{Ref: owners[len(owners)-1]}
}

// maxOwners is how far up berth follows a pod's controllers.
const maxOwners = 8

// ownersOf returns a pod's controllers, nearest first.
func (a *audit) ownersOf(p *pod) (owners []objects.Ref) {
	climb := func(ref objects.Ref) {
		for ref.Name != "" && len(owners) < maxOwners && !slices.Contains(owners, ref) {
			owners = append(owners, ref)
			ref = ownerAbove(a, ref, p)
		}
	}
	climb(controllerOf(p))
	climb(objects.JobSet.Ref(p.Namespace, p.Labels[objects.LabelJobSet]))
	climb(objects.LeaderWorkerSet.Ref(p.Namespace, p.Labels[objects.LabelLWS]))
	climb(objects.SparkApplication.Ref(p.Namespace, p.Labels["sparkoperator.k8s.io/app-name"]))
	climb(objects.KnativeRevision.Ref(p.Namespace, p.Labels[labelRevision]))
	return owners
}

// ownerAbove returns the controller of one of a pod's owners, or the zero Ref.
func ownerAbove(a *audit, owner objects.Ref, p *pod) objects.Ref {
	if object := a.objects[owner]; object != nil && owner.Kind != "Pod" {
		return controllerOf(object)
	}
	// A dump may have Deployments without their ReplicaSets.
	name, hashed := strings.CutSuffix(owner.Name, "-"+p.Labels["pod-template-hash"])
	if owner.Kind == "ReplicaSet" && hashed && a.get(p.Namespace, name, objects.Deployment) != nil {
		return objects.Deployment.Ref(p.Namespace, name)
	}
	return objects.Ref{}
}

// controllerOf returns the zero Ref if there is none. An Argo Workflow does not count, as its steps are no gang.
func controllerOf(o metav1.Object) objects.Ref {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil || owner.Kind == "Workflow" && strings.HasPrefix(owner.APIVersion, "argoproj.io/") {
		return objects.Ref{}
	}
	return objects.Ref{GroupKind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), Namespace: o.GetNamespace(), Name: owner.Name}
}

func findSources(a *audit, g *gang) {
	g.object = a.objects[g.Ref]
	if g.GroupKind == objects.PodGroup.GroupKind {
		g.object = a.get(g.Namespace, g.Name, objects.PodGroup, objects.KAIPodGroup)
	}
	if (g.Kind == "PodGroup" || g.Kind == "PodGang") && g.object != nil {
		g.sources = append(g.sources, g.object)
	}
	for _, ref := range slices.Backward(a.ownersOf(g.members[0])) {
		if owner := a.objects[ref]; owner != nil && ref.Kind != "Pod" {
			g.sources = append(g.sources, owner)
		}
	}
	// A pod that berth has bound speaks last.
	for _, recorded := range []bool{false, true} {
		for _, p := range g.members {
			if (p.record != nil) == recorded {
				g.sources = append(g.sources, p)
			}
		}
	}
}

// setting returns the value of a key under berth's prefix, or else under KAI Scheduler's.
func setting(values map[string]string, key string) string {
	return cmp.Or(values["berth.scheduler/"+key], values["kai.scheduler/"+key])
}

// first returns the first value that a source has.
func (g *gang) first(of func(metav1.Object) string) string {
	for _, source := range g.sources {
		if value := of(source); value != "" {
			return value
		}
	}
	return ""
}

func (g *gang) label(key string) string {
	return g.first(func(o metav1.Object) string { return setting(o.GetLabels(), key) })
}

func (g *gang) annotation(key string) string {
	return g.first(func(o metav1.Object) string { return setting(o.GetAnnotations(), key) })
}

func readSettings(a *audit, g *gang, defaultClass string) {
	var class, marked string
	var priority *int32
	switch group := g.object.(type) {
	case *v1alpha1.PodGroup:
		g.Queue, marked, class = group.Spec.Queue, group.Spec.Preemptibility, group.Spec.PriorityClassName
	case *objects.PeerPodGroup:
		g.Queue, class = group.Spec.Queue, group.Spec.PriorityClassName
	case *objects.VolcanoBatchJob:
		g.Queue, class = group.Spec.Queue, group.Spec.PriorityClassName
	case *objects.GroveGang:
		class = group.Spec.PriorityClassName
	case *objects.Workload:
		class = cmp.Or(group.Spec.RunPolicy.SchedulingPolicy.PriorityClass, g.plainLabel("ray.io/priority-class-name"))
	case *schedulingv1beta1.PodGroup:
		priority, class = group.Spec.Priority, group.Spec.PriorityClassName
		g.neverEvicts = ptr.Deref(group.Spec.PreemptionPolicy, "") == schedulingv1beta1.PreemptNever
	}
	volcanoQueue := g.first(func(o metav1.Object) string { return o.GetAnnotations()["scheduling.volcano.sh/queue-name"] })
	g.Queue = cmp.Or(g.Queue, g.label("queue"), volcanoQueue, a.foreignQueue(g))
	if g.Queue == "" || g.Queue == defaultQueue && a.queues[defaultQueue] == nil {
		g.Queue = a.defaultQueueOf(g.Namespace)
	}
	g.anyPriority, priority = a.ignoresPriority(g.Queue), cmp.Or(g.kueuePriority, priority)
	marked = cmp.Or(marked, g.label("preemptibility"))

	var own []int32
	for _, p := range g.members {
		own = append(own, ptr.Deref(cmp.Or(p.Spec.Priority, classPriority(a, cmp.Or(p.Spec.PriorityClassName, defaultClass))), 0))
		g.neverEvicts = g.neverEvicts || ptr.Deref(p.Spec.PreemptionPolicy, "") == corev1.PreemptNever
	}
	class = cmp.Or(class, g.first(func(o metav1.Object) string { return o.GetLabels()["priorityClassName"] }))
	if strings.HasPrefix(class, "system-") && class != g.members[0].Spec.PriorityClassName {
		class = ""
	}
	if class == "" && defaultClass == "" {
		class = classUnderKAI(a, g)
	}
	g.Priority = ptr.Deref(cmp.Or(priority, classPriority(a, class)), slices.Max(own))
	g.byPod = priority == nil && classPriority(a, class) == nil && !g.hasOnePriority() && slices.Min(own) < slices.Max(own)
	for i, p := range g.members {
		p.ownPriority = own[i]
	}
	g.Protected = marked == "non-preemptible"
	g.Preemptible = !g.members[0].belongsToNode() && (marked == "preemptible" || !g.Protected && (g.anyPriority || g.Priority < 100))
	g.adopt(g.recordedTerms)
}

// classUnderKAI returns the class that KAI Scheduler gives a gang that has none, in one of its queues.
func classUnderKAI(a *audit, g *gang) string {
	q, first := a.queues[g.Queue], g.members[0]
	if q == nil || !q.kai || g.Kind == "PodGroup" || first.Spec.PriorityClassName != "" || ptr.Deref(first.Spec.Priority, 0) != 0 {
		return ""
	}
	for _, owner := range a.ownersOf(first) {
		if owner.Kind == "Notebook" {
			return "build"
		}
		if owner.Kind == "Deployment" || owner.Group == "serving.knative.dev" || owner.Kind == "ReplicaSet" && first.Labels["pod-template-hash"] != "" {
			return "inference"
		}
	}
	return "train"
}

// builtInPriorities are KAI Scheduler's classes, which need no object.
var builtInPriorities = map[string]int32{"train": 50, "build-preemptible": 75, "build": 100, "inference": 125}

// classPriority returns nil for an unknown class.
func classPriority(a *audit, name string) *int32 {
	if class, known := a.get("", name, objects.PriorityClass).(*schedulingv1.PriorityClass); known {
		return &class.Value
	}
	if value, known := builtInPriorities[name]; known {
		return &value
	}
	return nil
}
