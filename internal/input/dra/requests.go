package dra

import (
	"context"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
)

// maxSizes bounds the answers that a Sizer keeps.
const maxSizes = 4096

// Sizer says what claims would get. It is valid until a slice or a class changes.
type Sizer struct {
	inventory *Inventory
	class     func(name string) *resourcev1.DeviceClass
	// programs is made on first use, as that is slow.
	programs *cel.Cache
	sizes    map[string]fw.GPUClaim
}

// NewSizer returns a sizer. class returns nil for a class that is not known.
func NewSizer(inventory *Inventory, class func(name string) *resourcev1.DeviceClass) *Sizer {
	return &Sizer{inventory: inventory, class: class, sizes: map[string]fw.GPUClaim{}}
}

// Size returns the GPUs that some requests would get, with no name.
func (s *Sizer) Size(requests []resourcev1.DeviceRequest) fw.GPUClaim {
	key, _ := (&resourcev1.DeviceClaim{Requests: requests}).Marshal() // These types always encode.
	size, known := s.sizes[string(key)]
	if !known {
		if len(s.sizes) == maxSizes {
			clear(s.sizes)
		}
		size = s.size(requests)
		size.Own = s.own(requests)
		s.sizes[string(key)] = size
	}
	return size
}

func (s *Sizer) size(requests []resourcev1.DeviceRequest) (size fw.GPUClaim) {
	// Only the stocks that can serve every request are left in sizes.
	sizes := fw.ClaimSizes{"": 0}
	for stock := range s.inventory.samples {
		sizes[stock] = 0
	}
	var unserved fw.Share
	for _, request := range requests {
		alternatives := alternativesOf(request)
		byStock := s.sizeByStock(alternatives)
		if len(byStock) == 0 {
			unserved = fw.AddCapped(unserved, s.guess(alternatives))
			continue
		}
		for stock := range sizes {
			if gpus, serves := byStock[stock]; serves {
				sizes[stock] = fw.AddCapped(sizes[stock], gpus)
			} else {
				delete(sizes, stock)
			}
		}
	}
	if len(sizes) == 0 {
		return fw.GPUClaim{Share: unserved}
	}
	for stock := range sizes {
		sizes[stock] = fw.AddCapped(sizes[stock], unserved)
	}
	all := slices.Collect(maps.Values(sizes))
	size.Share = slices.Min(all)
	if slices.Max(all) > size.Share {
		size.ByStock = &sizes
	}
	return size
}

// own counts the devices of the requests whose class has only exclusive ones.
func (s *Sizer) own(requests []resourcev1.DeviceRequest) (devices int64) {
	for _, request := range requests {
		r := request.Exactly
		if r == nil || ptr.Deref(r.AdminAccess, false) || s.class(r.DeviceClassName) == nil {
			continue
		}
		all := slices.Concat(append(slices.Collect(maps.Values(s.inventory.samples)), s.inventory.unattached)...)
		inClass := s.selected(all, s.class(r.DeviceClassName).Spec.Selectors)
		if len(inClass) > 0 && !slices.ContainsFunc(inClass, func(d *device) bool { return !d.exclusive() }) {
			devices = fw.AddCapped(devices, max(1, r.Count))
		}
	}
	return devices
}

// alternativesOf returns none for a request that takes nothing from others.
func alternativesOf(request resourcev1.DeviceRequest) []resourcev1.DeviceSubRequest {
	r := request.Exactly
	if r == nil || ptr.Deref(r.AdminAccess, false) {
		return request.FirstAvailable
	}
	return []resourcev1.DeviceSubRequest{{DeviceClassName: r.DeviceClassName, Selectors: r.Selectors, AllocationMode: r.AllocationMode, Count: r.Count, Capacity: r.Capacity}}
}

// sizeByStock returns the most that a request could get on each stock that has devices for it.
func (s *Sizer) sizeByStock(alternatives []resourcev1.DeviceSubRequest) fw.ClaimSizes {
	sizes := fw.ClaimSizes{}
	for _, r := range alternatives {
		class := s.class(r.DeviceClassName)
		if class == nil {
			continue
		}
		// A request may name one device of a node that is not among the samples.
		if !s.addSizes(sizes, r, slices.Concat(class.Spec.Selectors, r.Selectors)) {
			s.addSizes(sizes, r, class.Spec.Selectors)
		}
	}
	return sizes
}

func (s *Sizer) addSizes(sizes fw.ClaimSizes, r resourcev1.DeviceSubRequest, selectors []resourcev1.DeviceSelector) (found bool) {
	shared := s.selected(s.inventory.unattached, selectors)
	add := func(stock string, devices []*device) {
		if len(devices) > 0 {
			sizes[stock], found = max(sizes[stock], sizeAmong(r, devices)), true
		}
	}
	add("", shared)
	for stock, devices := range s.inventory.samples {
		add(stock, append(s.selected(devices, selectors), shared...))
	}
	return found
}

func sizeAmong(r resourcev1.DeviceSubRequest, devices []*device) (gpus fw.Share) {
	var largest fw.Share
	for _, d := range devices {
		part := d.part(ptr.Deref(r.Capacity, resourcev1.CapacityRequirements{}).Requests)
		gpus, largest = gpus+part, max(largest, part)
	}
	if r.AllocationMode == resourcev1.DeviceAllocationModeAll {
		return gpus
	}
	return fw.MulCapped(max(1, r.Count), largest)
}

// part returns what so much of a device's capacity counts as. A device that cannot be shared counts in full.
func (d *device) part(taken map[resourcev1.QualifiedName]resource.Quantity) fw.Share {
	if !ptr.Deref(d.AllowMultipleAllocations, false) || len(taken) == 0 || d.worth == 0 {
		return d.worth
	}
	var most float64
	for name, amount := range taken {
		if all := d.Capacity[name].Value; all.Sign() > 0 {
			most = max(most, amount.AsApproximateFloat64()/all.AsApproximateFloat64())
		}
	}
	return max(1, fw.Share(min(most, 1)*float64(d.worth)))
}

func (s *Sizer) selected(devices []*device, selectors []resourcev1.DeviceSelector) []*device {
	return slices.DeleteFunc(slices.Clone(devices), func(d *device) bool {
		return slices.ContainsFunc(selectors, func(selector resourcev1.DeviceSelector) bool {
			return selector.CEL != nil && !s.matches(selector.CEL.Expression, d)
		})
	})
}

func (s *Sizer) matches(expression string, d *device) bool {
	if s.programs == nil {
		s.programs = cel.NewCache(256, cel.Features{EnableConsumableCapacity: true})
	}
	program := s.programs.GetOrCompile(expression)
	if program.Error != nil {
		return false
	}
	matches, _, _ := program.DeviceMatches(context.Background(), cel.Device{Driver: d.driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity})
	return matches
}

// guess goes by names, for a request that no device suits yet, so that it counts as demand.
func (s *Sizer) guess(alternatives []resourcev1.DeviceSubRequest) (most fw.Share) {
	vendors := s.inventory.vendors
	for _, r := range alternatives {
		class := ptr.Deref(s.class(r.DeviceClassName), resourcev1.DeviceClass{})
		if vendors.IsDriver(r.DeviceClassName) || slices.ContainsFunc(class.Spec.Selectors, func(selector resourcev1.DeviceSelector) bool {
			return selector.CEL != nil && vendors.NamesDriver(selector.CEL.Expression)
		}) {
			most = max(most, fw.MulCapped(max(1, r.Count), fw.WholeGPU))
		}
	}
	return most
}
