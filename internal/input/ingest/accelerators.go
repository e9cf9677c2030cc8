package ingest

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/dra"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// accelerators is what it takes to tell which of a node's or a pod's devices are GPUs.
type accelerators struct {
	vendors   gpuvendor.Table
	inventory *dra.Inventory
	sizer     *dra.Sizer
	// classByResource has the device classes that a pod can ask for as a resource.
	classByResource map[string]string
	classesChanged  bool
}

func newAccelerators(more []v1alpha1.GPUVendor) accelerators {
	a := accelerators{vendors: gpuvendor.Known.With(more)}
	a.inventory = dra.Read(a.vendors, slices.Values([]*resourcev1.ResourceSlice{}))
	a.sizer = dra.NewSizer(a.inventory, func(string) *resourcev1.DeviceClass { return nil })
	return a
}

// readSlices follows a change to the resource slices or the device classes.
func (s *Store) readSlices() {
	a, old := &s.accelerators, s.accelerators.inventory
	a.inventory = dra.Read(a.vendors, all[*resourcev1.ResourceSlice](s.catalog, objects.ResourceSlice))
	if !a.classesChanged && a.inventory.SameStocks(old) {
		return
	}
	classes := map[string]*resourcev1.DeviceClass{}
	for class := range all[*resourcev1.DeviceClass](s.catalog, objects.DeviceClass) {
		classes[class.Name] = class
	}
	a.readClasses(classes)
	s.c.SetUnattachedGPUs(a.inventory.Stock("").GPUs)
	for _, node := range s.c.Nodes() {
		if node.Object != nil && a.inventory.Stock(node.Name) != old.Stock(node.Name) {
			// A node that has changed has a new object, which is how caches can tell.
			s.readNode(new(*node.Object))
		}
	}
	for _, e := range s.pods {
		if len(e.claims)+len(e.info.Shape.Requests.Other) > 0 {
			s.touchPod(e)
		}
	}
}

func (a *accelerators) readClasses(classes map[string]*resourcev1.DeviceClass) {
	a.sizer = dra.NewSizer(a.inventory, func(name string) *resourcev1.DeviceClass { return classes[name] })
	a.classByResource, a.classesChanged = map[string]string{}, false
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		a.classByResource[resourcev1.ResourceDeviceClassPrefix+name] = name
		if resource := classes[name].Spec.ExtendedResourceName; resource != nil {
			a.classByResource[*resource] = name
		}
	}
}

// gpuClaims returns the pod's claims that hold or ask for GPUs.
func (s *Store) gpuClaims(p *Pod) (claims []fw.GPUClaim) {
	for _, name := range p.claims {
		if claim, known := s.Get(objects.ResourceClaim.Ref(p.Namespace, name)).(*resourcev1.ResourceClaim); known {
			if size := s.accelerators.sizeOf(claim); size.Share > 0 || size.ByStock != nil {
				// Only a claim that was made for the pod is sure to have no other user.
				if owner := metav1.GetControllerOfNoCopy(claim); owner == nil || owner.UID != p.UID || len(claim.Status.ReservedFor) > 1 {
					size.Own = 0
				}
				claims = append(claims, size)
			}
		}
	}
	return claims
}

func (a *accelerators) sizeOf(claim *resourcev1.ResourceClaim) fw.GPUClaim {
	if claim.Status.Allocation != nil {
		return fw.GPUClaim{Name: claim.Name, Share: a.inventory.Held(claim.Status.Allocation), Own: a.inventory.Own(claim.Status.Allocation)}
	}
	size := a.sizer.Size(claim.Spec.Devices.Requests)
	size.Name = claim.Name
	return size
}

// devicesOf returns the GPUs in r.Other, those of configured vendors and of device classes too.
func (a *accelerators) devicesOf(r *fw.Resources) []fw.Device {
	devices := a.vendors.Devices(r)
	for _, amount := range r.Other {
		class, is := a.classByResource[amount.Name]
		if _, known := a.vendors.Device(amount.Name); known || !is {
			continue
		}
		one := a.sizer.Size([]resourcev1.DeviceRequest{{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class}}})
		if one.ByStock != nil {
			one.Share = slices.Max(slices.Collect(maps.Values(*one.ByStock)))
		}
		if one.Share > 0 {
			devices = append(devices, fw.Device{Resource: amount.Name, Count: amount.Value, Nominal: one.Share})
		}
	}
	return devices
}
