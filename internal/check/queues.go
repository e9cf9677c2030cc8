package check

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const defaultQueue = "default"

// What queues count, in the units of a Queue. Each GPU model is one more.
const (
	queueGPU    = "gpu"
	queueCPU    = "cpu"
	queueMemory = "memory"
	modelPrefix = "gpu model "
)

// terms are infinite where they are unlimited.
type terms struct{ quota, limit float64 }

var unlimited = math.Inf(1)

type queue struct {
	name, parent string
	hasChildren  bool
	kai          bool
	// broken says that its object cannot be used.
	broken, isDefault, strictFIFO bool
	namespaces, nodes             *metav1.LabelSelector
	maxGangs                      *int32
	// kept is the idle quota that it does not lend, by resource.
	kept map[string]float64
	// terms has no entry for a resource that is unlimited.
	terms map[string]terms
}

// readQueues gives a name that several vendors declare to berth's own Queue, and else to KAI Scheduler's.
func readQueues(a *audit) map[string]*queue {
	queues := map[string]*queue{}
	for ref := range a.objects {
		if ref.Kind != "Queue" {
			continue
		}
		q := &queue{name: ref.Name, terms: map[string]terms{}}
		switch object := a.get("", ref.Name, objects.Queue, objects.KAIQueue, objects.VolcanoQueue).(type) {
		case *v1alpha1.Queue:
			q.read(&object.Spec, a.get("", ref.Name, objects.Queue) == nil)
		case *objects.Broken:
			q.broken = true
		case *objects.PeerQueue:
			q.readVolcano(object)
			if root, _ := a.get("", "root", objects.VolcanoQueue).(*objects.PeerQueue); q.parent == "" && root != nil && root != object && len(volcanoLimits(root)) > 0 {
				q.parent = "root"
			}
		}
		queues[q.name] = q
	}
	addForeignQueues(a, queues)
	for _, q := range queues {
		if parent := queues[q.parent]; parent != nil {
			parent.hasChildren = true
		}
	}
	return queues
}

func (q *queue) read(spec *v1alpha1.QueueSpec, kai bool) {
	q.parent, q.namespaces, q.nodes, q.kai = spec.ParentQueue, spec.NamespaceSelector, spec.NodeSelector, kai
	q.isDefault, q.strictFIFO, q.maxGangs, q.kept = spec.Default, spec.Order == v1alpha1.StrictFIFO, spec.MaxRunningGangs, map[string]float64{}
	_, err1 := metav1.LabelSelectorAsSelector(q.namespaces)
	_, err2 := metav1.LabelSelectorAsSelector(q.nodes)
	q.broken = err1 != nil || err2 != nil || ptr.Deref(q.maxGangs, 0) < 0 || !q.strictFIFO && spec.Order != "" && spec.Order != v1alpha1.BestEffortFIFO
	for name, given := range map[string]*v1alpha1.QueueResource{queueGPU: spec.Resources.GPU, queueCPU: spec.Resources.CPU, queueMemory: spec.Resources.Memory} {
		omitted := terms{unlimited, unlimited}
		if kai {
			omitted = terms{0, 0}
		} else if name == queueGPU {
			omitted.quota = 0
		}
		q.readTerms(name, ptr.Deref(given, v1alpha1.QueueResource{}), omitted)
	}
	for model, given := range spec.Resources.GPUModels {
		q.readTerms(modelPrefix+model, given, terms{0, unlimited})
	}
	for name, given := range spec.Resources.Extended {
		q.broken = q.broken || slices.Contains([]string{queueGPU, queueCPU, queueMemory, string(gpu), ""}, name)
		q.readTerms(name, given, terms{0, unlimited})
	}
}

func (q *queue) readTerms(resource string, given v1alpha1.QueueResource, omitted terms) {
	amount := func(given *float64, otherwise float64) float64 {
		value := ptr.Deref(given, otherwise)
		if value == -1 {
			return unlimited
		}
		q.broken = q.broken || value < 0
		return value
	}
	t := terms{amount(given.Quota, omitted.quota), amount(given.Limit, omitted.limit)}
	q.terms[resource] = t
	if lent := amount(given.LendingLimit, unlimited); lent < t.quota && t.quota != unlimited {
		q.kept[resource] = t.quota - lent
	}
}

func (q *queue) readVolcano(object *objects.PeerQueue) {
	if object.Spec.Parent != "root" {
		q.parent = object.Spec.Parent
	}
	q.terms = map[string]terms{queueGPU: {0, unlimited}, queueCPU: {unlimited, unlimited}, queueMemory: {unlimited, unlimited}}
	for _, list := range []corev1.ResourceList{object.Spec.Guarantee.Resource, object.Spec.Deserved} {
		for name, quota := range inQueueUnits(list) {
			q.terms[name] = terms{quota, unlimited}
		}
	}
	limits := volcanoLimits(object)
	for name, t := range q.terms {
		if limit, limited := limits[name]; limited {
			t.limit = limit
		}
		if object.Name == "root" && len(limits) > 0 {
			t.quota = t.limit
		}
		q.terms[name] = t
	}
	for name, limit := range extendedIn(object.Spec.Capability) {
		q.terms[name] = terms{unlimited, limit}
	}
	// The quota of another resource may be one of GPUs.
	if len(extendedIn(object.Spec.Deserved))+len(extendedIn(object.Spec.Guarantee.Resource)) > 0 {
		q.terms[queueGPU] = terms{unlimited, q.terms[queueGPU].limit}
	}
}

// volcanoLimits leaves out 0 of CPU or memory, which is no limit.
func volcanoLimits(object *objects.PeerQueue) map[string]float64 {
	limits := inQueueUnits(object.Spec.Capability)
	maps.DeleteFunc(limits, func(name string, limit float64) bool { return name != queueGPU && limit <= 0 })
	return limits
}

func inQueueUnits(list corev1.ResourceList) map[string]float64 {
	converted := map[string]float64{}
	for name, amount := range list {
		switch name {
		case gpu:
			converted[queueGPU] = amount.AsApproximateFloat64()
		case corev1.ResourceCPU:
			converted[queueCPU] = 1000 * amount.AsApproximateFloat64()
		case corev1.ResourceMemory:
			converted[queueMemory] = amount.AsApproximateFloat64() / 1e6
		}
	}
	return converted
}

// extendedIn returns the amounts that inQueueUnits leaves out.
func extendedIn(list corev1.ResourceList) map[string]float64 {
	others := map[string]float64{}
	for name, amount := range list {
		if name != gpu && name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			others[string(name)] = amount.AsApproximateFloat64()
		}
	}
	return others
}

// pathOf returns a queue and those above it, and false if that is no leaf's path to the top.
// The implicit default queue has an empty path.
func pathOf(queues map[string]*queue, name string) (path []*queue, usable bool) {
	if queues[name] == nil {
		return nil, name == defaultQueue
	}
	for q := queues[name]; q != nil && !slices.Contains(path, q); q = queues[q.parent] {
		path = append(path, q)
	}
	return path, isSound(path) && !path[0].hasChildren
}

func isSound(path []*queue) bool {
	return len(path) > 0 && path[len(path)-1].parent == "" && !slices.ContainsFunc(path, func(q *queue) bool { return q.broken })
}

// admits reports whether no queue at or above the named one refuses a namespace.
func (a *audit) admits(name, namespace string) bool {
	path, _ := pathOf(a.queues, name)
	return !slices.ContainsFunc(path, func(q *queue) bool {
		return q.namespaces != nil && !q.broken && !selectorOf(q.namespaces).Matches(a.namespaceLabels(namespace))
	})
}

// defaultQueueOf returns the first default queue by name that admits a namespace, or else the queue default.
func (a *audit) defaultQueueOf(namespace string) string {
	for _, q := range a.defaults {
		if a.admits(q, namespace) {
			return q
		}
	}
	return defaultQueue
}

func defaultsOf(queues map[string]*queue) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(queues)), func(name string) bool { return !queues[name].isDefault })
}
