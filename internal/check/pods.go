package check

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/report"
)

const gpu corev1.ResourceName = "nvidia.com/gpu"

const ownNamespace = "berth-system"

// pod is a pod with what the plan does to it.
type pod struct {
	// priority is that at which it yields, and ownPriority the one that Kubernetes gave it.
	priority, ownPriority int32
	*corev1.Pod
	key  string
	ours bool
	// before is where it is, and after where it, or its successor, will be once all has settled.
	before, after    seat
	placed, bindsNow bool
	// reason is why the plan leaves it waiting.
	reason string
	// record is nil unless berth has bound it and kept its terms.
	record *record
	// listed counts its rows among the placements and the pending pods.
	listed int
	// eviction is nil unless it is a victim.
	eviction *report.Eviction
	// lost is a pod on a failed node that has a backup.
	lost bool
	// gang is nil for other schedulers' pods, and for failed ones.
	gang *gang

	cachedRequests corev1.ResourceList
}

type seat struct {
	node        string
	gpus, zones []int
}

func (p *pod) finished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p *pod) waits() bool {
	return p.ours && p.Spec.NodeName == "" && !p.finished() && p.DeletionTimestamp == nil
}

func (p *pod) runs() bool    { return p.before.node != "" && p.DeletionTimestamp == nil }
func (p *pod) evicted() bool { return p.eviction != nil }
func (p *pod) stays() bool   { return p.runs() && !p.evicted() }
func (p *pod) moved() bool   { return p.evicted() && p.after.node != "" }
func (p *pod) arrives() bool { return p.placed || p.moved() }

// controller returns "" for a pod that has none.
func (p *pod) controller() types.UID {
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		return owner.UID
	}
	return ""
}

// belongsToNode is true of DaemonSet and mirror pods.
func (p *pod) belongsToNode() bool {
	if p.record != nil {
		return p.record.Daemon
	}
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(p)
	return mirror || owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

func (p *pod) reservesGPU() bool {
	return p.Namespace == ownNamespace && p.Labels["berth.scheduler/gpu-reservation"] != "" || p.Namespace == "kai-resource-reservation" && p.Labels["runai-gpu-group"] != ""
}

// guards reports whether a reservation pod holds a GPU of a sharer on its node.
func (p *pod) guards(sharer tenant) bool {
	if group := p.Labels["runai-gpu-group"]; group != "" {
		return sharer.pod != p && sharer.Labels["runai-gpu-group"] == group
	}
	return slices.Contains(sharer.gpus, int(number(p.Labels["berth.scheduler/gpu-reservation"])))
}

func (p *pod) isPlaceholder() bool {
	return p.Labels["berth.scheduler/placeholder"] == "true" && p.Namespace == ownNamespace
}

// requests must not be modified.
func (p *pod) requests() corev1.ResourceList {
	if p.cachedRequests != nil {
		return p.cachedRequests
	}
	bound := p.Spec.NodeName != ""
	list := resourcehelper.PodRequests(p.Pod, resourcehelper.PodResourcesOptions{UseStatusResources: bound, InPlacePodLevelResourcesVerticalScalingEnabled: bound})
	list[corev1.ResourcePods] = count(1)
	// The GPU that a reservation pod holds is counted for its sharers.
	if p.reservesGPU() {
		delete(list, gpu)
	}
	p.cachedRequests = list
	return list
}

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func addTo(total, more corev1.ResourceList) {
	for name, amount := range more {
		sum := total[name].DeepCopy()
		sum.Add(amount)
		total[name] = sum
	}
}

// number returns 0 for text that is no number.
func number(text string) float64 {
	n, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n
}

// sharedGPUs returns how many GPUs the pod takes a share of.
func (p *pod) sharedGPUs() int {
	if p.record != nil {
		return p.record.Slice.Devices
	}
	fraction, byFraction := p.Annotations["gpu-fraction"]
	memory, byMemory := p.Annotations["gpu-memory"]
	// Annotations that could not have been granted ask for nothing.
	if byFraction == byMemory || !(number(fraction) > 0 && number(fraction) < 1) && wholeNumber(memory) <= 0 {
		return 0
	}
	devices, counted := p.Annotations["gpu-fraction-num-devices"]
	if !counted {
		return 1
	}
	if n := wholeNumber(devices); n > 0 && n <= fw.MaxGPUs {
		return n
	}
	return 0
}

// holdsNVIDIAs reports whether the pod asks for nvidia.com/gpu, whole or in part.
func (p *pod) holdsNVIDIAs() bool {
	return p.sharedGPUs() > 0 || new(p.requests()).Name(gpu, "").Sign() > 0
}

// gpuShare returns the share that the pod takes of each of those GPUs on a node, which may be nil.
func (p *pod) gpuShare(node *corev1.Node) float64 {
	fraction, mib := number(p.Annotations["gpu-fraction"]), number(p.Annotations["gpu-memory"])
	if p.record != nil {
		fraction, mib = p.record.Slice.Share/1e9, p.record.Slice.MiB
	}
	switch {
	case p.sharedGPUs() == 0:
		return 0
	case mib > 0 && node != nil:
		each := number(node.Labels["nvidia.com/gpu.memory"])
		// So large a number is in bytes.
		if each >= 1<<20 {
			each /= 1 << 20
		}
		return mib / each
	}
	return fraction
}

func (c *Checker) newAudit() *audit {
	a := &audit{Checker: c, byKey: map[string]*pod{}, nodes: map[string]*corev1.Node{}}
	for _, node := range all[*corev1.Node](c) {
		a.nodes[node.Name] = node
	}
	pods, schedulers := all[*corev1.Pod](c), c.schedulers
	if len(schedulers) == 0 && slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return p.Spec.SchedulerName == "berth" }) {
		schedulers = []string{"berth"}
	}
	for _, object := range pods {
		p := &pod{Pod: object, key: object.Namespace + "/" + object.Name, record: admissionOf(object)}
		p.ours = len(schedulers) == 0 || slices.Contains(schedulers, p.Spec.SchedulerName)
		if p.Spec.NodeName != "" && !p.finished() {
			p.before = seat{node: p.Spec.NodeName, gpus: gpuIndexes(p.Annotations["berth.scheduler/gpus"])}
			p.lost = p.Annotations["berth.scheduler/backup-node"] != "" && a.failed(p.Spec.NodeName)
		}
		if p.runs() {
			p.after = p.before
		}
		a.pods = append(a.pods, p)
		a.byKey[p.key] = p
	}
	return a
}

func gpuIndexes(text string) (indexes []int) {
	for field := range strings.SplitSeq(text, ",") {
		if index, err := strconv.Atoi(strings.TrimSpace(field)); err == nil {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func dropPlaceholderPods(a *audit) {
	for _, p := range a.pods {
		if p.isPlaceholder() {
			p.before, p.after = seat{}, seat{}
		}
	}
}

// apply notes on each pod what the plan does to it. A row that cannot be carried out is a fault, and has no effect.
func (a *audit) apply(plan *report.Plan) {
	for _, row := range plan.Pending {
		if p := a.list(row.Pod); p != nil {
			p.reason = string(row.Reason)
		}
	}
	for _, row := range plan.Placements {
		p := a.list(row.Pod)
		if p == nil || !a.exists(row.Node, p) {
			continue
		}
		p.after = seat{row.Node, row.GPUs, row.NUMA}
		p.placed, p.bindsNow = true, !row.AfterEvictions
		if len(p.Spec.SchedulingGates) > 0 {
			a.fault("%s is placed although it is gated", p.key)
		}
		if a.failed(row.Node) && !toleratesFailure(p) {
			a.fault("%s goes to %s, which is not ready", p.key, row.Node)
		}
	}
	for i, row := range plan.Evictions {
		p := a.byKey[row.Pod]
		if p == nil || !p.stays() {
			a.fault("%s cannot be a victim: it does not run, or is evicted twice", row.Pod)
			continue
		}
		p.eviction, p.after = &plan.Evictions[i], seat{}
		// A lost pod's room is in its backup's placeholder.
		if row.To != "" && !p.lost && a.exists(row.To, p) {
			p.after = seat{node: row.To, gpus: row.GPUs}
		}
	}
}

// list counts a row for a waiting pod, and returns nil if there is no such pod.
func (a *audit) list(key string) *pod {
	p := a.byKey[key]
	if p == nil || !p.waits() {
		a.fault("%s is listed as placed or pending, but is no waiting pod of berth's", key)
		return nil
	}
	p.listed++
	if p.listed > 1 {
		a.fault("%s is listed more than once as placed or pending", key)
	}
	return p
}

func (a *audit) exists(node string, p *pod) bool {
	if a.nodes[node] == nil {
		a.fault("%s goes to %s, which does not exist", p.key, node)
	}
	return a.nodes[node] != nil
}

func checkAllListed(a *audit) {
	for _, p := range a.pods {
		if p.waits() && p.listed == 0 {
			a.fault("%s is neither placed nor pending", p.key)
		}
	}
}

// tenant is a pod on a node at some moment.
type tenant struct {
	*pod
	seat
	// comes is set if the plan has brought the pod here, and so answers for it.
	comes bool
}

// moment is where the pods are at one point of a plan.
type moment struct {
	byNode map[string][]tenant
	byPod  map[*pod]tenant
	// entered are the nodes to which a pod comes.
	entered map[string]bool
}

func newMoment() moment {
	return moment{map[string][]tenant{}, map[*pod]tenant{}, map[string]bool{}}
}

func (m moment) add(t tenant) {
	m.byNode[t.node] = append(m.byNode[t.node], t)
	m.byPod[t.pod] = t
	if t.comes {
		m.entered[t.node] = true
	}
}

func (a *audit) moments() []moment { return []moment{a.atOnce, a.settled} }

func seatTenants(a *audit) {
	a.atOnce, a.settled = newMoment(), newMoment()
	for _, p := range a.pods {
		if p.arrives() {
			a.arrivals = append(a.arrivals, p)
		}
		if p.after.node != "" {
			a.settled.add(tenant{p, p.after, p.arrives()})
		}
		if p.bindsNow {
			a.atOnce.add(tenant{p, p.after, true})
		} else if p.before.node != "" {
			a.atOnce.add(tenant{p, p.before, false})
		}
	}
}
