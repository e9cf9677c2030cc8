package kubelet

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager/bitmask"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

type slot struct {
	resource corev1.ResourceName
	zone     int
}

// stock counts devices.
type stock map[slot]int

func (s stock) in(resource corev1.ResourceName, ids []int) (count int) {
	for _, id := range ids {
		count += s[slot{resource, id}]
	}
	return count
}

// deviceProvider stands in for the device manager, whose hints are private to its package.
type deviceProvider struct {
	affinity         topologymanager.Store
	homes            map[corev1.ResourceName][]int
	all, free, spare stock
	// given has the zones of each container's devices, by the pod's UID and its name.
	given map[string][]int
}

func newDeviceProvider(zones []zone, affinity topologymanager.Store) *deviceProvider {
	p := &deviceProvider{affinity, map[corev1.ResourceName][]int{}, stock{}, stock{}, stock{}, map[string][]int{}}
	for _, z := range zones {
		for name, count := range z.devices {
			p.homes[name] = append(p.homes[name], z.id)
			p.all[slot{name, z.id}], p.free[slot{name, z.id}] = count, count
		}
	}
	return p
}

func (p *deviceProvider) hints(limits corev1.ResourceList) hints {
	all := hints{}
	for name, quantity := range limits {
		homes, want := p.homes[name], int(quantity.Value())
		if homes == nil {
			continue
		}
		found, narrowest := []topologymanager.TopologyHint{}, len(homes)
		bitmask.IterateBitMasks(homes, func(mask bitmask.BitMask) {
			ids := mask.GetBits()
			if p.all.in(name, ids) >= want {
				narrowest = min(narrowest, len(ids))
			}
			if spare := p.spare.in(name, ids); spare == p.spare.in(name, homes) && spare+p.free.in(name, ids) >= want {
				found = append(found, topologymanager.TopologyHint{NUMANodeAffinity: mask})
			}
		})
		for i := range found {
			found[i].Preferred = found[i].NUMANodeAffinity.Count() == narrowest
		}
		all[string(name)] = found
	}
	return all
}

func (p *deviceProvider) GetTopologyHints(_ klog.Logger, _ *corev1.Pod, c *corev1.Container, _ lifecycle.Operation) hints {
	return p.hints(c.Resources.Limits)
}

func (p *deviceProvider) GetPodTopologyHints(_ klog.Logger, pod *corev1.Pod, _ lifecycle.Operation) hints {
	return p.hints(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true}))
}

func (*deviceProvider) AllocatePod(klog.Logger, *corev1.Pod, lifecycle.Operation) error { return nil }

func (p *deviceProvider) Allocate(_ context.Context, pod *corev1.Pod, c *corev1.Container, _ lifecycle.Operation) error {
	mask := p.affinity.GetAffinity(quiet, string(pod.UID), c.Name).NUMANodeAffinity
	for name, homes := range p.homes {
		limit, taken := c.Resources.Limits[name], stock{}
		want, ids := int(limit.Value()), slices.DeleteFunc(slices.Clone(homes), func(id int) bool { return mask != nil && !mask.IsSet(id) })
		for _, from := range []stock{p.spare, p.free} {
			for _, id := range ids {
				if n := min(want, from[slot{name, id}]); n > 0 {
					want -= n
					from[slot{name, id}] -= n
					taken[slot{name, id}] += n
					p.given[string(pod.UID)+c.Name] = append(p.given[string(pod.UID)+c.Name], id)
				}
			}
		}
		if want > 0 {
			return errors.New("too few devices")
		}
		for where, n := range taken {
			if endsEarly(pod, c) {
				p.spare[where] += n
			}
		}
	}
	return nil
}
