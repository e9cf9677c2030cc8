package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

// epoch is the time at which every trace starts.
var epoch = time.Unix(1e9, 0).UTC()

func clock(seconds float64) time.Time {
	return epoch.Add(time.Duration(seconds * float64(time.Second)))
}

// world plays the API server and the kubelets for one scheduler.
type world struct {
	*scheduler.Scheduler
	trace    *Trace
	pods     map[string]*life
	machines map[string]*machine
	gpus     float64
}

// life is one pod of the trace, through all its restarts.
type life struct {
	*Pod
	index, runs int
	object      *corev1.Pod
	// started is when its present run began. devices are the GPUs that it holds.
	started float64
	devices []int
	running bool

	// saved is the seconds of its work that are done for good, and lost those that evictions have wasted.
	saved, lost float64
	evictions   int
	finished    bool
	// ended is when its last run did.
	ended float64
}

// machine maps berth's slots, which only sharers have, to the node's devices.
type machine struct {
	held  []int64
	slots map[int]int
}

func size(cpu, mib, gpus int64) corev1.ResourceList {
	return corev1.ResourceList{
		fw.CPU: *resource.NewMilliQuantity(cpu, resource.DecimalSI), fw.Memory: *resource.NewQuantity(mib<<20, resource.BinarySI),
		fw.GPU: *resource.NewQuantity(gpus, resource.DecimalSI),
	}
}

func newWorld(trace *Trace, options scheduler.Options) (*world, error) {
	s, err := scheduler.New(options)
	if err != nil {
		return nil, err
	}
	w := &world{Scheduler: s, trace: trace, pods: map[string]*life{}, machines: map[string]*machine{}}
	for _, n := range trace.Nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{gpuvendor.Known.Shareable().ModelLabel: n.Model}}}
		if n.Rack != "" {
			node.Labels["rack"] = n.Rack
		}
		// The trace has no limit on pods.
		node.Status.Allocatable = size(n.CPU, n.MiB, n.GPUs)
		node.Status.Allocatable[fw.Pods] = *resource.NewQuantity(maxPods, resource.DecimalSI)
		w.Store.Set(objects.Object{Kind: objects.Node, Object: node})
		w.machines[n.Name], w.gpus = &machine{make([]int64, n.GPUs), map[int]int{}}, w.gpus+float64(n.GPUs)
	}
	return w, nil
}

// submit creates the pod, or its successor.
func (w *world) submit(l *life, now float64, decorate func(*corev1.Pod)) {
	l.runs++
	// Names sort as the file does, which orders the pods that arrive together.
	name := strconv.Itoa(10*maxPods+l.index) + "-" + strconv.Itoa(l.runs)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "trace", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(clock(now)), Labels: map[string]string{}, Annotations: map[string]string{},
	}}
	whole := l.GPUs
	if l.GPUs > 0 && l.Milli < 1000 {
		whole = 0
		pod.Annotations[v1alpha1.AnnotationGPUFraction] = strconv.FormatFloat(float64(l.Milli)/1000, 'f', -1, 64)
		pod.Annotations[v1alpha1.AnnotationGPUDevices] = strconv.FormatInt(l.GPUs, 10)
	}
	pod.Spec = corev1.PodSpec{SchedulerName: v1alpha1.SchedulerName, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: size(l.CPU, l.MiB, whole)}}}}
	if len(l.Models) > 0 {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: gpuvendor.Known.Shareable().ModelLabel, Operator: corev1.NodeSelectorOpIn, Values: l.Models}}}},
		}}}
	}
	decorate(pod)
	l.object, w.pods[name] = pod, l
	w.Store.Set(objects.Object{Kind: objects.Pod, Object: pod})
}

// start binds a placed pod, and gives it devices as a kubelet would: the lowest that are idle.
func (w *world) start(pod *fw.Pod, now float64) *life {
	l, m := w.pods[pod.Name], w.machines[pod.Node.Name]
	l.devices, l.started, l.running = nil, now, true
	var slots []string
	for i := range int(l.GPUs) {
		device := slices.Index(m.held, 0)
		if i < len(pod.GPUs) {
			if known, shared := m.slots[pod.GPUs[i]]; shared {
				device = known
			}
			m.slots[pod.GPUs[i]], slots = device, append(slots, strconv.Itoa(pod.GPUs[i]))
		}
		m.held[device] += l.Milli
		l.devices = append(l.devices, device)
	}
	slices.Sort(l.devices)
	l.object.Spec.NodeName, l.object.Status.StartTime = pod.Node.Name, new(metav1.NewTime(clock(now)))
	if slots != nil {
		l.object.Annotations[v1alpha1.AnnotationGPUs] = strings.Join(slots, ",")
	}
	w.Store.Set(objects.Object{Kind: objects.Pod, Object: l.object})
	return l
}

// stop frees a pod's devices. One that has succeeded stays, for its gang to count.
func (w *world) stop(l *life, succeeded bool) {
	m := w.machines[l.object.Spec.NodeName]
	for _, device := range l.devices {
		m.held[device] -= l.Milli
	}
	for slot, device := range m.slots {
		if m.held[device] == 0 {
			delete(m.slots, slot)
		}
	}
	l.running = false
	delete(w.pods, l.object.Name)
	o := objects.Object{Kind: objects.Pod, Object: l.object}
	if succeeded {
		l.object.Status.Phase = corev1.PodSucceeded
		w.Store.Set(o)
	} else {
		w.Store.Delete(o)
	}
}

func (w *world) allocated() (gpus float64) {
	for _, pool := range w.Cluster.Pools() {
		gpus += pool.Used[fw.DimGPU].Float() / float64(fw.WholeGPU)
	}
	return gpus
}

func (w *world) percent(gpus float64) float64 { return 100 * gpus / max(w.gpus, 1) }

// gpuMap returns the thousandths held of each GPU, by node.
func (w *world) gpuMap() (held [][]int64) {
	for _, node := range w.trace.Nodes {
		held = append(held, slices.Clone(w.machines[node.Name].held))
	}
	return held
}
