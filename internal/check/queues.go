package check

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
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
	namespaces   *metav1.LabelSelector
	// terms has no entry for a resource that is unlimited.
	terms map[string]terms
}

// readQueues gives a name that several vendors declare to berth's own Queue, and else to KAI Scheduler's.
func (a *audit) readQueues() map[string]*queue {
	queues := map[string]*queue{}
	for ref := range a.objects {
		if ref.Kind != "Queue" {
			continue
		}
		q := &queue{name: ref.Name, terms: map[string]terms{}}
		switch object := a.get("", ref.Name, objects.Queue, objects.KAIQueue, objects.VolcanoQueue).(type) {
		case *v1alpha1.Queue:
			q.read(&object.Spec, a.get("", ref.Name, objects.Queue) == nil)
		case *objects.PeerQueue:
			q.readVolcano(object)
			if root, _ := a.get("", "root", objects.VolcanoQueue).(*objects.PeerQueue); q.parent == "" && root != nil && root != object && len(volcanoLimits(root)) > 0 {
				q.parent = "root"
			}
		}
		queues[q.name] = q
	}
	a.addForeignQueues(queues)
	for _, q := range queues {
		if parent := queues[q.parent]; parent != nil {
			parent.hasChildren = true
		}
	}
	return queues
}

func (q *queue) read(spec *v1alpha1.QueueSpec, kai bool) {
	q.parent, q.namespaces, q.kai = spec.ParentQueue, spec.NamespaceSelector, kai
	amount := func(given *float64, otherwise float64) float64 {
		if ptr.Deref(given, 0) == -1 {
			return unlimited
		}
		return ptr.Deref(given, otherwise)
	}
	// In KAI Scheduler's group whatever is left out is 0.
	limit := unlimited
	if kai {
		limit = 0
	}
	for name, given := range map[string]*v1alpha1.QueueResource{queueGPU: spec.Resources.GPU, queueCPU: spec.Resources.CPU, queueMemory: spec.Resources.Memory} {
		if given != nil && given.Quota == nil && name != queueGPU && !kai {
			q.terms[name] = terms{unlimited, amount(given.Limit, limit)}
		} else if given != nil {
			q.terms[name] = terms{amount(given.Quota, 0), amount(given.Limit, limit)}
		} else if kai || name == queueGPU {
			q.terms[name] = terms{0, limit}
		}
	}
	for model, given := range spec.Resources.GPUModels {
		q.terms[modelPrefix+model] = terms{amount(given.Quota, 0), amount(given.Limit, unlimited)}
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

// pathOf returns a queue and those above it, and false if that is no leaf's path to the top.
// The implicit default queue has an empty path.
func pathOf(queues map[string]*queue, name string) (path []*queue, usable bool) {
	if queues[name] == nil {
		return nil, name == defaultQueue
	}
	for q := queues[name]; q != nil && !slices.Contains(path, q); q = queues[q.parent] {
		path = append(path, q)
	}
	return path, path[len(path)-1].parent == "" && !path[0].hasChildren
}

var migDevice = regexp.MustCompile(`^nvidia\.com/mig-(?:\d+c\.)?(\d+)g\.`)

// chargeOf returns what a pod on a node costs its queues, but for its resource claims.
func chargeOf(p *pod, node *corev1.Node, kai bool) map[string]float64 {
	charge := inQueueUnits(p.requests())
	// The share of a running pod is unknown if its node has lost the label for its GPUs' memory.
	if share := p.gpuShare(node); share <= 1 {
		charge[queueGPU] += share * float64(p.sharedGPUs())
	}
	for name, amount := range p.requests() {
		if match := migDevice.FindStringSubmatch(string(name)); match != nil {
			each := number(match[1])
			if !kai {
				each /= 7
			}
			charge[queueGPU] += each * amount.AsApproximateFloat64()
		}
	}
	if node != nil {
		charge[modelPrefix+node.Labels["nvidia.com/gpu.product"]] = charge[queueGPU]
	}
	return charge
}

// claimedGPUs returns the GPUs that a claim holds, or the fewest that it may get. Drivers and classes of GPUs start with "gpu.".
func claimedGPUs(u claimUse) (gpus float64) {
	if u.object != nil && u.object.Status.Allocation != nil {
		for _, result := range u.object.Status.Allocation.Devices.Results {
			if strings.HasPrefix(result.Driver, "gpu.") && !ptr.Deref(result.AdminAccess, false) {
				gpus++
			}
		}
		return gpus
	}
	asked := func(class string, count int64) float64 {
		if !strings.HasPrefix(class, "gpu.") {
			return 0
		}
		return float64(max(1, count))
	}
	for _, request := range ptr.Deref(u.spec, resourcev1.ResourceClaimSpec{}).Devices.Requests {
		var alternatives []float64
		if r := request.Exactly; r != nil && !ptr.Deref(r.AdminAccess, false) {
			alternatives = append(alternatives, asked(r.DeviceClassName, r.Count))
		}
		for _, r := range request.FirstAvailable {
			alternatives = append(alternatives, asked(r.DeviceClassName, r.Count))
		}
		if len(alternatives) > 0 {
			gpus += slices.Min(alternatives)
		}
	}
	return gpus
}

// account is what one queue holds of one resource, in all or through its non-preemptible pods.
type account struct {
	queue          *queue
	resource       string
	nonPreemptible bool
}

// balance is an account once all has settled.
type balance struct {
	staying, arriving float64
	arrivals          []*pod
	// moving is what the open moves of earlier plans hold, by moved pod.
	moving map[*pod]float64
	// claims are the resource claims that it has been charged, each only once.
	claims map[string]bool
}

// checkQueues verifies that each placed pod may use its queue, and that no arrival takes a queue past a limit,
// or its non-preemptible pods past a quota.
func (a *audit) checkQueues() {
	queues := a.readQueues()
	balances := map[account]*balance{}
	// A claim that a staying pod holds is charged to that pod.
	for _, p := range a.pods {
		if p.gang != nil && p.stays() {
			a.post(balances, queues, p, a.nodes[p.after.node])
		}
	}
	for _, p := range a.arrivals {
		if p.gang != nil {
			a.post(balances, queues, p, a.nodes[p.after.node])
			a.checkAdmitted(queues, p)
		}
	}
	for p, node := range a.openMoves() {
		a.post(balances, queues, p, node)
	}
	for key, b := range balances {
		a.checkBalance(key, b)
	}
}

func (a *audit) checkAdmitted(queues map[string]*queue, p *pod) {
	path, usable := pathOf(queues, p.gang.queue)
	barred := slices.ContainsFunc(path, func(q *queue) bool {
		return q.namespaces != nil && !selectorOf(q.namespaces).Matches(a.namespaceLabels(p.Namespace))
	})
	if !usable || barred {
		a.fault("%s gets a node although it cannot use the queue %s", p.key, p.gang.queue)
	}
}

func (a *audit) post(balances map[account]*balance, queues map[string]*queue, p *pod, node *corev1.Node) {
	path, usable := pathOf(queues, p.gang.queue)
	if !usable || len(path) == 0 {
		return
	}
	charge, claims := chargeOf(p, node, path[0].kai), a.claimsOf(p)
	for _, q := range path {
		for resource := range q.terms {
			for _, key := range []account{{q, resource, false}, {q, resource, true}} {
				if key.nonPreemptible && p.gang.preemptible() {
					continue
				}
				if balances[key] == nil {
					balances[key] = &balance{moving: map[*pod]float64{}, claims: map[string]bool{}}
				}
				amount := charge[resource]
				if resource == queueGPU {
					amount += balances[key].newlyClaimed(p, claims)
				}
				balances[key].add(p, amount)
			}
		}
	}
}

func (b *balance) newlyClaimed(p *pod, claims []claimUse) (gpus float64) {
	for _, u := range claims {
		if key := p.Namespace + "/" + u.name; !b.claims[key] {
			b.claims[key] = true
			gpus += claimedGPUs(u)
		}
	}
	return gpus
}

func (b *balance) add(p *pod, amount float64) {
	switch {
	case amount == 0:
	case p.stays():
		b.staying += amount
	case p.arrives():
		b.arriving += amount
		b.arrivals = append(b.arrivals, p)
	default:
		b.moving[p] = amount
	}
}

// slack allows for shares that are cut to millionths.
const slack = 1e-3

func (a *audit) checkBalance(key account, b *balance) {
	if len(b.arrivals) == 0 {
		return
	}
	bound, what := key.queue.terms[key.resource].limit, "limit"
	if key.nonPreemptible {
		bound, what = key.queue.terms[key.resource].quota, "quota for non-preemptible pods"
	}
	held := b.staying + b.arriving
	if held > bound+slack {
		a.fault("queue %s holds %v of %s, past its %s of %v", key.queue.name, held, key.resource, what, bound)
		return
	}
	for moved, amount := range b.moving {
		// A hold may lapse if it is past the bound by itself, or yield to an earlier hold or to a pod that could evict it.
		yields := b.staying+amount > bound+slack || slices.ContainsFunc(b.arrivals, func(p *pod) bool {
			return p.Status.NominatedNodeName != "" || p.gang.queue != moved.gang.queue || p.gang.priority > moved.gang.priority
		})
		if !yields && held+amount > bound+slack {
			a.fault("queue %s holds %v of %s with the room of the moved pod %s, past its %s of %v", key.queue.name, held+amount, key.resource, moved.key, what, bound)
		}
	}
}
