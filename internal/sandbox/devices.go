package sandbox

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

const gpu corev1.ResourceName = "nvidia.com/gpu"

// DeviceUUID names one GPU of a node.
func DeviceUUID(node string, index int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", node, index))
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// devices plays the device plugin of every node.
type devices struct {
	pods corelisters.PodLister

	mu sync.Mutex
	// holders has the last pod that each device was given to.
	holders map[string]*corev1.Pod
}

// admit gives a pod's containers their GPUs and shows them in its status, or reports that too few are free.
// An init container reuses the devices of the others, and leaves the first as its termination message.
func (d *devices) admit(pod *corev1.Pod, node *corev1.Node) bool {
	wanted, has := 0, node.Status.Allocatable[gpu]
	count := func(c corev1.Container) int { return int(new(c.Resources.Limits[gpu]).Value()) }
	for _, c := range pod.Spec.Containers {
		wanted += count(c)
	}
	// On a node without the resource, a DeviceClass provides it.
	if wanted == 0 || has.IsZero() {
		return true
	}
	given := d.take(pod, node.Name, int(has.Value()), wanted)
	if given == nil {
		return false
	}
	for _, c := range pod.Spec.InitContainers {
		if count(c) > 0 && c.RestartPolicy == nil {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses,
				corev1.ContainerStatus{Name: c.Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: given[0]}}})
		}
	}
	for _, c := range pod.Spec.Containers {
		held := corev1.ResourceStatus{Name: gpu}
		for range count(c) {
			held.Resources, given = append(held.Resources, corev1.ResourceHealth{ResourceID: corev1.ResourceID(given[0]), Health: corev1.ResourceHealthStatusHealthy}), given[1:]
		}
		if held.Resources != nil {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, AllocatedResourcesStatus: []corev1.ResourceStatus{held}})
		}
	}
	return true
}

// take gives the same devices again to a pod whose status could not be written.
func (d *devices) take(pod *corev1.Pod, node string, has, wanted int) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var own, free []string
	for index := range has {
		device := DeviceUUID(node, index)
		if holder := d.holders[device]; holder != nil && holder.UID == pod.UID {
			own = append(own, device)
		} else if holder == nil || d.ended(holder) {
			free = append(free, device)
		}
	}
	given := slices.Concat(own, free)
	if len(given) < wanted {
		return nil
	}
	for _, device := range given[:wanted] {
		d.holders[device] = pod
	}
	return given[:wanted]
}

func (d *devices) ended(pod *corev1.Pod) bool {
	now, err := d.pods.Pods(pod.Namespace).Get(pod.Name)
	return err != nil || now.UID != pod.UID || podutil.IsPodTerminal(now)
}
