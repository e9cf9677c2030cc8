package ingest

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// gpuClaims returns the pod's claims that hold or ask for GPUs.
func (s *Store) gpuClaims(p *Pod) (claims []fw.GPUClaim) {
	for _, name := range p.claims {
		if claim, known := s.others[objects.ResourceClaim.Ref(p.Namespace, name)].(*resourcev1.ResourceClaim); known {
			if gpus := s.claimedGPUs(claim); gpus > 0 {
				claims = append(claims, fw.GPUClaim{Name: name, GPUs: gpus})
			}
		}
	}
	return claims
}

func (s *Store) claimedGPUs(claim *resourcev1.ResourceClaim) (gpus int64) {
	if allocation := claim.Status.Allocation; allocation != nil {
		for _, result := range allocation.Devices.Results {
			if gpuvendor.Known.IsDriver(result.Driver) && (result.AdminAccess == nil || !*result.AdminAccess) {
				gpus++
			}
		}
		return gpus
	}
	for _, request := range claim.Spec.Devices.Requests {
		var most int64
		if r := request.Exactly; r != nil && s.isGPUClass(r.DeviceClassName) && (r.AdminAccess == nil || !*r.AdminAccess) {
			most = max(1, r.Count)
		}
		for _, r := range request.FirstAvailable {
			if s.isGPUClass(r.DeviceClassName) {
				most = max(most, 1, r.Count)
			}
		}
		gpus = fw.AddCapped(gpus, most)
	}
	return gpus
}

func (s *Store) isGPUClass(name string) bool {
	class, known := s.others[objects.DeviceClass.Ref("", name)].(*resourcev1.DeviceClass)
	return gpuvendor.Known.IsDriver(name) || known && slices.ContainsFunc(class.Spec.Selectors, func(selector resourcev1.DeviceSelector) bool {
		return selector.CEL != nil && gpuvendor.Known.NamesDriver(selector.CEL.Expression)
	})
}

// claimableGPUs counts the GPUs in the latest generation of each pool, by their node. unattached have none.
func (s *Store) claimableGPUs() (byNode map[string]int64, unattached int64) {
	type pool struct{ driver, name string }
	latest := map[pool]int64{}
	for slice := range all[*resourcev1.ResourceSlice](s, objects.ResourceSlice) {
		key := pool{slice.Spec.Driver, slice.Spec.Pool.Name}
		latest[key] = max(latest[key], slice.Spec.Pool.Generation)
	}
	byNode = map[string]int64{}
	for slice := range all[*resourcev1.ResourceSlice](s, objects.ResourceSlice) {
		spec := &slice.Spec
		if !gpuvendor.Known.IsDriver(spec.Driver) || spec.Pool.Generation < latest[pool{spec.Driver, spec.Pool.Name}] {
			continue
		}
		for i := range spec.Devices {
			if node := cmp.Or(ptr.Deref(spec.NodeName, ""), ptr.Deref(spec.Devices[i].NodeName, "")); node != "" {
				byNode[node]++
			} else {
				unattached++
			}
		}
	}
	return byNode, unattached
}
