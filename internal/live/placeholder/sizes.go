package placeholder

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// amounts are resources other than pod slots, in the model's units.
type amounts map[string]int64

func isDevice(resource string) bool { return strings.Contains(resource, "/") }

func (a amounts) addList(list corev1.ResourceList) {
	for name, quantity := range list {
		a[string(name)] = fw.AddCapped(a[string(name)], objects.Amount(name, quantity))
	}
}

// less returns what a has beyond b.
func (a amounts) less(b amounts) amounts {
	rest := amounts{}
	for name, amount := range a {
		if amount > b[name] {
			rest[name] = amount - b[name]
		}
	}
	return rest
}

func (a amounts) within(b amounts) bool { return len(a.less(b)) == 0 }

// requirements always name CPU and memory. A resize cannot add a request, and a ResourceQuota may insist on them.
func (a amounts) requirements() corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Limits: corev1.ResourceList{}, Requests: corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}}
	for text, amount := range a {
		switch name := corev1.ResourceName(text); name {
		case corev1.ResourceCPU:
			r.Requests[name] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
			r.Requests[name] = *resource.NewQuantity(amount, resource.BinarySI)
		default: // These cannot be overcommitted, and so need a limit.
			r.Requests[name] = *resource.NewQuantity(amount, resource.BinarySI)
			r.Limits[name] = r.Requests[name]
		}
	}
	return r
}

// divide says which pause pods stay, which go, and the sizes of those to add. Each GPU has a pod
// of its own, which can be given up alone, and which a kubelet accepts in any NUMA zone.
func (d *desiredPods) divide(pods []*corev1.Pod) (kept, surplus []*corev1.Pod, added []amounts) {
	if d.empty() {
		return nil, pods, nil
	}
	size, held := maps.Clone(d.size), sizeOf(pods...)
	for name := range size {
		if d.noNewDevices && isDevice(name) {
			size[name] = min(size[name], held[name])
		}
	}
	missing := size.less(nil)
	for _, pod := range pods {
		its := sizeOf(pod)
		useful := len(kept) == 0 || !its.within(nil)
		if useful && its.within(missing) && len(kept) < d.maxPods && !resourcehelper.IsPodResizeInfeasible(pod) {
			kept, missing = append(kept, pod), missing.less(its)
		} else {
			surplus = append(surplus, pod)
		}
	}
	switch {
	case len(kept) > 0 && len(missing) == 0:
		return kept, surplus, nil
	case len(kept) == d.maxPods:
		kept, surplus = kept[:len(kept)-1], append(surplus, kept[len(kept)-1])
		missing = size.less(sizeOf(kept...))
	}
	apart := min(max(0, missing[fw.GPU]-1), int64(d.maxPods-len(kept)-1))
	added = slices.Repeat([]amounts{{fw.GPU: 1}}, int(apart))
	return kept, surplus, slices.Insert(added, 0, missing.less(amounts{fw.GPU: apart}))
}

// hasRoomFor reports whether the node can hold new pause pods beside all those that it has.
func (d *desiredPods) hasRoomFor(pods []*corev1.Pod, added []amounts) bool {
	free := d.room.less(sizeOf(pods...))
	for _, size := range added {
		if !size.within(free) {
			return false
		}
		free = free.less(size)
	}
	return int64(len(pods)+len(added)) <= d.room[fw.Pods]
}
