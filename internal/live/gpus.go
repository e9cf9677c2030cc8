package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const (
	// lingerFor is how long a reservation outlasts its sharers, unless its device is needed.
	lingerFor = 10 * time.Second
	// askAgainAfter is how long the watch has to show a create or a delete.
	askAgainAfter = 3 * time.Second
)

// gpuKeeper has a reservation pod hold each shared GPU, so that the kubelet
// gives it to nobody else, and tells the sharers which device that is.
//
// The model counts a shared GPU for its sharers. A reservation that has none
// therefore holds a device that looks free, and must go before that is used.
type gpuKeeper struct {
	*runner
	nodes map[string]*gpuNode
	dirty map[*gpuNode]bool
}

type gpuNode struct {
	name string
	// slots are berth's reservations by GPU index, and groups KAI Scheduler's by name.
	slots   map[int]*reservation
	groups  map[string]*reservation
	waiters []*gpuWaiter
}

type reservation struct {
	// uid is empty until the watch shows the pod.
	uid                          types.UID
	name, group, device, problem string
	// asked is when the last create or delete was answered.
	asked, idleSince time.Time
	calling, leaving bool
}

func newGPUKeeper(r *runner) *gpuKeeper {
	return &gpuKeeper{runner: r, nodes: map[string]*gpuNode{}, dirty: map[*gpuNode]bool{}}
}

func (*gpuKeeper) name() string { return "GPU reservations" }

// touch returns a node's record, which the next cycle will look at.
func (k *gpuKeeper) touch(name string) *gpuNode {
	if k.nodes[name] == nil {
		k.nodes[name] = &gpuNode{name: name, slots: map[int]*reservation{}, groups: map[string]*reservation{}}
	}
	k.dirty[k.nodes[name]] = true
	return k.nodes[name]
}

func (k *gpuKeeper) objectChanged(o objects.Object, deleted bool) {
	pod, is := o.Object.(*ingest.Pod)
	if !is || pod.Node == "" || pod.Namespace != k.options.Namespace && pod.Namespace != ingest.KAIReservations {
		return
	}
	slot, err := strconv.Atoi(pod.Labels[v1alpha1.LabelGPUReservation])
	group := pod.Labels[ingest.LabelKAIGPUGroup]
	var n *gpuNode
	switch {
	case pod.Namespace == ingest.KAIReservations && group != "":
		n = k.touch(pod.Node)
		track(n.groups, group, pod, deleted)
	case pod.Namespace == k.options.Namespace && err == nil && slot >= 0 && pod.Name == reservationName(pod.Node, slot):
		n = k.touch(pod.Node)
		track(n.slots, slot, pod, deleted)
	default:
		return
	}
	k.forgetIfEmpty(n)
}

func track[K comparable](all map[K]*reservation, key K, pod *ingest.Pod, deleted bool) {
	if deleted {
		delete(all, key)
		return
	}
	r := all[key]
	if r == nil || r.uid != pod.UID {
		r = &reservation{uid: pod.UID, name: pod.Name, group: pod.Labels[ingest.LabelKAIGPUGroup]}
		all[key] = r
	}
	// The report is missing for a moment when a node restarts.
	r.device, r.problem = cmp.Or(pod.Annotations[v1alpha1.AnnotationVisibleDevices], r.device), pod.Annotations[annotationProblem]
	if pod.DeletionTimestamp != nil {
		r.leaving, r.calling = true, true // There is nothing left to ask.
	}
}

func (k *gpuKeeper) forgetIfEmpty(n *gpuNode) {
	if len(n.slots)+len(n.groups)+len(n.waiters) == 0 {
		delete(k.nodes, n.name)
		delete(k.dirty, n)
	}
}

func (k *gpuKeeper) prepare(pod *fw.Pod) preparation {
	shares, reserves := len(pod.GPUs) > 0, k.options.GPUs.Image != ""
	if shares && !reserves {
		k.Cluster.Warn("--gpu-reservation-image", "pods share GPUs, and without this flag they are not told which device is theirs")
	}
	wanted := shares && reserves
	if !wanted && (k.nodes[pod.Node.Name] == nil || !shares && pod.Shape.Requests.GPUs == 0) {
		return nil
	}
	w := &gpuWaiter{runner: k.runner, pod: pod, meta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		slots: slices.Sorted(slices.Values(pod.GPUs)), done: make(chan error, 1), over: make(chan struct{})}
	n := k.touch(pod.Node.Name)
	n.waiters = append(n.waiters, w)
	return w
}

func (k *gpuKeeper) afterCycle(now time.Time, _ *engine.Result, ticked bool) {
	if ticked {
		for _, n := range k.nodes {
			k.dirty[n] = true
		}
	}
	for n := range k.dirty {
		delete(k.dirty, n)
		k.reconcile(now, n)
		k.forgetIfEmpty(n)
	}
}

func (k *gpuKeeper) reconcile(now time.Time, n *gpuNode) {
	node := k.Cluster.Node(n.name)
	// The garbage collector sees to a node that is gone, and another berth to one outside the pool.
	if node == nil || node.Problem != "" {
		for _, w := range n.waiters {
			w.done <- errOvertaken
		}
		n.waiters = nil
		for slot, r := range n.slots {
			if r.uid == "" {
				delete(n.slots, slot)
			}
		}
		return
	}
	adopted := n.adopted(node)
	crowded := k.retire(now, n, node, adopted)
	n.waiters = slices.DeleteFunc(n.waiters, func(w *gpuWaiter) bool {
		ready, err := k.supply(now, w, n, node, adopted, crowded)
		if ready || err != nil {
			w.done <- err
		}
		return ready || err != nil
	})
	for slot, r := range n.slots {
		if r.uid == "" && r.problem != "" {
			delete(n.slots, slot)
		}
	}
}

// adopted returns KAI Scheduler's reservations by the slots that their sharers are counted on.
func (n *gpuNode) adopted(node *fw.Node) map[int]*reservation {
	if len(n.groups) == 0 {
		return nil
	}
	bySlot := map[int]*reservation{}
	for _, pod := range node.Pods {
		groups, devices := ingest.KAIGroups(pod.Labels), strings.Split(pod.Annotations[v1alpha1.AnnotationVisibleDevices], ",")
		for i, slot := range pod.GPUs {
			for group, r := range n.groups {
				if devices[0] == "" && len(groups) == len(pod.GPUs) && groups[i] == group || i < len(devices) && devices[i] != "" && devices[i] == r.device {
					bySlot[slot] = r
				}
			}
		}
	}
	return bySlot
}

// retire deletes the reservations that serve nobody. It reports whether they keep a placed pod from its device.
func (k *gpuKeeper) retire(now time.Time, n *gpuNode, node *fw.Node, adopted map[int]*reservation) (crowded bool) {
	var idle []int
	for slot, r := range n.slots {
		if node.Now.Held(slot) > 0 && adopted[slot] == nil {
			r.idleSince = time.Time{}
		} else if idle = append(idle, slot); r.idleSince.IsZero() {
			r.idleSince = now
		}
	}
	foreign := n.idleGroups(adopted)
	surplus := int64(len(idle) + len(foreign))
	crowded = surplus > 0 && node.Now.Used.GPUs+node.Now.SharedGPUs+surplus > node.Allocatable.GPUs
	for slot, r := range n.slots {
		expired := !r.idleSince.IsZero() && (crowded || now.Sub(r.idleSince) >= lingerFor)
		switch {
		case r.uid == "":
			// A create that went unanswered may land as late as this.
			if expired && !r.calling && now.Sub(r.asked) >= lingerFor {
				delete(n.slots, slot)
			}
		case expired || r.leaving || r.problem != "":
			k.remove(now, n, r)
		}
	}
	if crowded && len(foreign) > 0 && len(n.waiters) > 0 {
		k.Cluster.Warn("Pod/"+ingest.KAIReservations+"/"+slices.Min(foreign), "it holds a GPU that has no sharer, and a pod waits until it is deleted")
	}
	return crowded
}

// idleGroups names those of KAI Scheduler's reservation pods that hold a GPU for nobody.
func (n *gpuNode) idleGroups(adopted map[int]*reservation) (names []string) {
	for _, r := range n.groups {
		idle := r.problem == ""
		for _, used := range adopted {
			idle = idle && used != r
		}
		if idle {
			names = append(names, r.name)
		}
	}
	return names
}

// supply reports whether a pod's devices are ready for it, and asks for those that are not.
func (k *gpuKeeper) supply(now time.Time, w *gpuWaiter, n *gpuNode, node *fw.Node, adopted map[int]*reservation, crowded bool) (ready bool, err error) {
	if w.pod.State != fw.Binding || w.pod.Node != node || w.abandoned() {
		return false, errOvertaken
	}
	if len(w.slots) == 0 {
		return !crowded, nil
	}
	var devices, groups []string
	for _, slot := range w.slots {
		switch r := cmp.Or(adopted[slot], n.slots[slot]); {
		case r == nil && k.options.GPUs.Image == "":
			return true, nil
		case r != nil && r.problem != "":
			return false, fmt.Errorf("the pod %s was to reserve its GPU on %s, but %s", r.name, n.name, r.problem)
		case r == nil && crowded:
		case r == nil || r.uid == "":
			k.create(now, n, node, slot)
		case r.device != "" && !r.leaving:
			if devices = append(devices, r.device); r.group != "" {
				groups = append(groups, r.group)
			}
		}
	}
	if ready = len(devices) == len(w.slots); ready {
		w.devices, w.groups = devices, groups
	}
	return ready, nil
}

func (k *gpuKeeper) create(now time.Time, n *gpuNode, node *fw.Node, slot int) {
	pod := k.options.GPUs.reservationPod(k.options.Namespace, node.Object, slot)
	if n.slots[slot] == nil {
		n.slots[slot] = &reservation{name: pod.Name}
	}
	k.ask(now, n, n.slots[slot], "created", func(ctx context.Context) error {
		_, err := k.binds.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

func (k *gpuKeeper) remove(now time.Time, n *gpuNode, r *reservation) {
	r.leaving = true
	pods, name, uid := k.binds.CoreV1().Pods(k.options.Namespace), r.name, r.uid
	k.ask(now, n, r, "deleted", func(ctx context.Context) error {
		return pods.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}})
	})
}

// ask makes a call about a reservation, unless the watch may be about to show the last one.
func (k *gpuKeeper) ask(now time.Time, n *gpuNode, r *reservation, verb string, call func(context.Context) error) {
	if r.calling || now.Sub(r.asked) < askAgainAfter {
		return
	}
	r.calling = true
	k.workers.Go(func() {
		err := k.call(call)
		k.inbox.post(func() {
			r.calling, r.asked = false, time.Now()
			if err == nil || transient(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || r.leaving && apierrors.IsNotFound(err) {
				return
			}
			problem := fmt.Sprintf("it could not be %s: %s", verb, err)
			if k.Cluster.Warn("Pod/"+k.options.Namespace+"/"+r.name, problem); r.uid == "" {
				r.problem = problem
				k.touch(n.name)
			}
		})
	})
}

// gpuWaiter is the preparation of a pod that waits for its devices. The loop
// sets devices and groups before it sends on done.
type gpuWaiter struct {
	*runner
	pod  *fw.Pod
	meta metav1.ObjectMeta
	// slots is empty for a pod that takes whole GPUs.
	slots           []int
	devices, groups []string
	done            chan error
	// over is closed once nobody reads done.
	over     chan struct{}
	labelled bool
}

func (w *gpuWaiter) abandoned() bool {
	select {
	case <-w.over:
		return true
	default:
		return false
	}
}

func (w *gpuWaiter) Write(ctx context.Context) error {
	defer close(w.over)
	select {
	case <-ctx.Done():
		return errors.New("a pod that reserves a GPU of its node neither started nor left in time")
	case err := <-w.done:
		if w.labelled = err == nil && len(w.groups) > 0; w.labelled {
			return w.label(ctx, true)
		}
		return err
	}
}

func (w *gpuWaiter) Undo(ctx context.Context) {
	if w.labelled {
		_ = w.label(ctx, false) // A label on a pod that waits does no harm until it is bound.
	}
}

// label has KAI Scheduler count the pod among the sharers of its reservations, and so keep them.
func (w *gpuWaiter) label(ctx context.Context, member bool) error {
	var patch struct {
		Metadata struct {
			UID    types.UID          `json:"uid"`
			Labels map[string]*string `json:"labels"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Labels = w.meta.UID, map[string]*string{}
	for _, group := range w.groups {
		key := ingest.LabelKAIGPUGroup
		if len(w.slots) > 1 {
			key += "/" + group
		}
		if patch.Metadata.Labels[key] = nil; member {
			patch.Metadata.Labels[key] = &group
		}
	}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = w.binds.CoreV1().Pods(w.meta.Namespace).Patch(ctx, w.meta.Name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	return err
}

func (w *gpuWaiter) Annotations() map[string]string {
	if len(w.devices) == 0 {
		return nil
	}
	return map[string]string{v1alpha1.AnnotationVisibleDevices: strings.Join(w.devices, ",")}
}
