package gpu

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/ingest"
	"github.com/berth-scheduler/berth/internal/live/apiclient"
	"github.com/berth-scheduler/berth/internal/live/bind"
)

// noIndex is the GPU index of a reservation that serves no sharer.
const noIndex = -1

// nodeState is the reservations of one node, and the pods that wait for them.
type nodeState struct {
	name string
	// reservations are berth's and KAI Scheduler's.
	reservations []*reservation
	// waiters are in the order of the plan. released are the sharers that have been given devices, and are not yet seen bound.
	waiters  []*waiter
	released map[*fw.Pod]*waiter
	// shared has the GPUs that have sharers, by index. astray are sharers that use another device than the others of their index.
	shared  map[int]*sharedGPU
	astray  []*fw.Pod
	search  search
	evicted map[apiclient.PodRef]time.Time
	// settled says that only an event can give the node something to do.
	settled bool
}

// sharedGPU is what the sharers of one index say of it.
type sharedGPU struct {
	sharers []*fw.Pod
	// device is empty until a sharer has been given one. kaiGroup stands for it among the sharers that KAI Scheduler bound.
	device, kaiGroup string
	guard            *reservation
}

// unguarded reports whether the kubelet may give the sharers' device to another pod, now or in a moment.
func (g *sharedGPU) unguarded() bool { return g.device != "" && (g.guard == nil || g.guard.leaving) }

// reservation is a pod that holds one GPU for its sharers.
type reservation struct {
	// uid is empty until the watch shows the pod. Until then, pending is what to create.
	uid             types.UID
	pending         *corev1.Pod
	namespace, name string
	kaiGroup        string
	created         time.Time
	device, problem string
	// index is the GPU that it serves. idleSince is since when it has served none.
	index     int
	idleSince time.Time
	// searches marks one that was started to find a lost device.
	searches bool
	// leaving says that the pod takes no more sharers, terminating that it has a deletion timestamp, and ended that it holds no device.
	leaving, terminating, ended bool
	// labelled says that a budget can select the pod.
	labelled bool
	// calling is set while a call about the pod is under way, and lastCall is when the last one was answered.
	calling  bool
	lastCall time.Time
}

func (r *reservation) own() bool  { return r.kaiGroup == "" }
func (r *reservation) idle() bool { return r.index == noIndex }

func (r *reservation) ref() apiclient.PodRef {
	return apiclient.PodRef{Namespace: r.namespace, Name: r.name, UID: r.uid}
}

// track records what the watch shows of a reservation pod.
func (n *nodeState) track(pod *ingest.Pod, deleted bool) {
	i := slices.IndexFunc(n.reservations, func(r *reservation) bool { return r.namespace == pod.Namespace && r.name == pod.Name })
	if deleted {
		if i >= 0 {
			n.reservations = slices.Delete(n.reservations, i, i+1)
		}
		return
	}
	if i < 0 {
		i, n.reservations = len(n.reservations), append(n.reservations, nil)
	}
	r := n.reservations[i]
	if r == nil || r.uid != pod.UID {
		seen := &reservation{uid: pod.UID, namespace: pod.Namespace, name: pod.Name, created: pod.CreationTimestamp.Time, index: noIndex}
		if pod.Namespace == ingest.KAIReservations {
			seen.kaiGroup = pod.Labels[fw.LabelKAIGPUGroup]
		} else if r != nil && r.uid == "" {
			seen.index, seen.searches = r.index, r.searches
		} else if index, err := strconv.Atoi(pod.Labels[v1alpha1.LabelGPUReservation]); err == nil {
			seen.index = index
		}
		r, n.reservations[i] = seen, seen
	}
	// The device is not reported for a moment when a node restarts.
	r.device, r.problem, r.ended = cmp.Or(pod.Reservation.Device, r.device), pod.Reservation.Problem, pod.Reservation.Ended
	r.labelled = pod.Labels[v1alpha1.LabelReservationName] == pod.Name
	if pod.DeletionTimestamp != nil {
		r.leaving, r.terminating = true, true
	}
}

// abandon gives up what was under way on a node that berth no longer serves.
func (n *nodeState) abandon() {
	for _, w := range n.waiters {
		w.result <- bind.ErrObsolete
	}
	seen := slices.DeleteFunc(n.reservations, func(r *reservation) bool { return r.uid == "" })
	*n = nodeState{name: n.name, reservations: seen, released: map[*fw.Pod]*waiter{}, settled: true}
}

// unseen returns the reservation that is being created, or nil. They are made one at a time, so that their order is known.
func (n *nodeState) unseen() *reservation {
	return n.find(func(r *reservation) bool { return r.uid == "" })
}

func (n *nodeState) find(is func(*reservation) bool) *reservation {
	if i := slices.IndexFunc(n.reservations, is); i >= 0 {
		return n.reservations[i]
	}
	return nil
}

// holderOf returns the reservation that keeps a device from other pods, or nil.
func (n *nodeState) holderOf(device string) *reservation {
	return n.find(func(r *reservation) bool { return device != "" && r.device == device && !r.ended })
}

func (n *nodeState) lacksReservation(w *waiter) bool {
	return slices.ContainsFunc(w.indexes, func(index int) bool { return n.shared[index].guard == nil })
}

// unguarded returns the GPUs that have lost their reservation, by index.
func (n *nodeState) unguarded() (lost []*sharedGPU) {
	for _, index := range slices.Sorted(maps.Keys(n.shared)) {
		if n.shared[index].unguarded() {
			lost = append(lost, n.shared[index])
		}
	}
	return lost
}

// devicesOf returns the devices that a sharer has been given, in the order of its sorted indexes, or nil.
func (n *nodeState) devicesOf(pod *fw.Pod) []string {
	if pod.State != fw.Binding {
		return pod.Devices()
	}
	if w := n.released[pod]; w != nil && !w.abandoned.Load() {
		return w.devices
	}
	return nil
}

// readSharers works out from the sharers which device each index is. The oldest that has a reservation decides.
func (n *nodeState) readSharers(node *fw.Node) {
	maps.DeleteFunc(n.released, func(pod *fw.Pod, _ *waiter) bool { return pod.State != fw.Binding || pod.Node != node })
	sharers := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *fw.Pod) bool { return len(pod.GPUs) == 0 || !pod.State.InNow() })
	slices.SortFunc(sharers, func(a, b *fw.Pod) int { return cmp.Or(a.Created.Compare(b.Created), cluster.ByName(a, b)) })
	n.shared, n.astray = map[int]*sharedGPU{}, nil
	for _, pod := range sharers {
		devices, groups := n.devicesOf(pod), ingest.KAIGroups(pod.Labels)
		for i, index := range slices.Sorted(slices.Values(pod.GPUs)) {
			gpu := cmp.Or(n.shared[index], &sharedGPU{})
			n.shared[index], gpu.sharers = gpu, append(gpu.sharers, pod)
			switch {
			case devices == nil && len(groups) == len(pod.GPUs) && pod.State != fw.Binding:
				gpu.kaiGroup = groups[slices.Index(pod.GPUs, index)]
			case devices == nil:
			case gpu.device == "" || n.holderOf(gpu.device) == nil && n.holderOf(devices[i]) != nil:
				gpu.device = devices[i]
			}
		}
	}
	for _, pod := range sharers {
		devices := n.devicesOf(pod)
		for i, index := range slices.Sorted(slices.Values(pod.GPUs)) {
			if devices != nil && devices[i] != n.shared[index].device {
				n.astray = append(n.astray, pod)
				break
			}
		}
	}
}

// match gives each shared GPU its reservation: the one that holds its device, else the one that was started for it, else an idle one.
func (n *nodeState) match(now time.Time, node *fw.Node) {
	n.readSharers(node)
	served := map[*reservation]int{}
	assign := func(fits func(*sharedGPU, int, *reservation) bool) {
		for _, index := range slices.Sorted(maps.Keys(n.shared)) {
			if gpu := n.shared[index]; gpu.guard == nil {
				if gpu.guard = n.find(func(r *reservation) bool { return fits(gpu, index, r) }); gpu.guard != nil {
					served[gpu.guard] = index
				}
			}
		}
	}
	free := func(r *reservation) bool {
		_, serves := served[r]
		return r.own() && !serves
	}
	assign(func(gpu *sharedGPU, _ int, r *reservation) bool {
		return r == n.holderOf(gpu.device) || gpu.device == "" && !r.own() && r.kaiGroup == gpu.kaiGroup && !r.ended
	})
	assign(func(gpu *sharedGPU, index int, r *reservation) bool {
		return free(r) && r.index == index && (gpu.device == "" || r.device == "" && r.problem == "")
	})
	assign(func(gpu *sharedGPU, _ int, r *reservation) bool {
		return free(r) && gpu.device == "" && r.device != "" && r.problem == "" && !r.leaving
	})
	for _, r := range n.reservations {
		if index, serves := served[r]; serves {
			r.index, r.idleSince, r.searches = index, time.Time{}, false
		} else if r.index = noIndex; r.idleSince.IsZero() {
			r.idleSince = now
		}
	}
}
