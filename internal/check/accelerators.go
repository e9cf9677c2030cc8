package check

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

const (
	nvidiaProduct, amdProduct, gkeProduct = "nvidia.com/gpu.product", "amd.com/gpu.product-name", "cloud.google.com/gke-accelerator"
	nvidiaDriver, amdDriver               = "gpu.nvidia.com", "gpu.amd.com"
)

// builtInVendors leaves out the resources of NVIDIA and AMD, whose names follow a pattern.
var builtInVendors = []v1alpha1.GPUVendor{
	{Driver: nvidiaDriver, ModelLabel: nvidiaProduct, ModelAttribute: "productName"},
	{Driver: amdDriver, ModelLabel: amdProduct, ModelAttribute: "productName"},
	{Resources: []string{"habana.ai/gaudi"}, Driver: "gaudi.intel.com", ModelLabel: "habana.ai/device.name", ModelAttribute: "model"},
	{Resources: []string{"gpu.intel.com/i915", "gpu.intel.com/xe"}, Driver: "gpu.intel.com", ModelLabel: "gpu.intel.com/product", ModelAttribute: "model", CountLabel: "gpu.intel.com/device.count"},
	{ModelLabel: gkeProduct},
}

var (
	nvidiaResource = regexp.MustCompile(`^(nvidia\.com/(?:gpu|mig-((?:\dc\.)?(\d\d?)g\..*?)))(\.shared)?$`)
	amdResource    = regexp.MustCompile(`^amd\.com/(?:gpu|([sdtqc]px)(?:_nps.*)?)$`)
	migSlices      = regexp.MustCompile(`^(\d\d?)[cg]\.`)
)

// accelerators says which devices are GPUs, and what part of a board each is.
type accelerators struct {
	vendors []v1alpha1.GPUVendor
	stock   *inventory
	byID    map[deviceID]*device
	classes map[corev1.ResourceName][]string
}

func readAccelerators(a *audit) *accelerators {
	x := &accelerators{vendors: builtInVendors, stock: readInventory(a, nil), byID: map[deviceID]*device{}, classes: a.classesByResource()}
	if a.Config != nil {
		x.vendors = slices.Concat(builtInVendors, a.Config.GPUVendors)
	}
	for _, devices := range x.stock.byNode {
		for _, d := range devices {
			x.byID[d.deviceID] = d
		}
	}
	return x
}

// migPart returns what a profile such as 3g.40gb is of a board. Any other text is a whole one.
func migPart(profile, product string) float64 {
	match := migSlices.FindStringSubmatch(profile)
	if match == nil {
		return 1
	}
	all := 7.0
	for name, slices := range map[string]float64{"A30": 4, "PRO-6000": 4, "PRO-5000": 2, "PRO-4500": 2} {
		if strings.Contains(strings.ToUpper(product), name) {
			all = slices
		}
	}
	return min(1, number(match[1])/all)
}

// amdPart returns what a partition such as cpx_nps4 is of a board.
func amdPart(profile, product string) float64 {
	mode, _, _ := strings.Cut(strings.ToLower(profile), "_")
	if mode == "cpx" && strings.Contains(product, "MI300A") {
		return 1.0 / 6
	}
	return 1 / max(1, map[string]float64{"dpx": 2, "tpx": 3, "qpx": 4, "cpx": 8}[mode])
}

// unit returns the boards in one unit of a node's resource, which is 0 if that is no GPU. The node may be nil.
func (x *accelerators) unit(name corev1.ResourceName, node *corev1.Node) float64 {
	if !strings.Contains(string(name), "/") {
		return 0
	}
	node = cmp.Or(node, &corev1.Node{})
	labels := node.Labels
	if match := nvidiaResource.FindStringSubmatch(string(name)); match != nil {
		product := cmp.Or(labels[match[1]+".product"], labels[nvidiaProduct], labels[gkeProduct])
		_, inProduct, _ := strings.Cut(product, "-MIG-")
		part := migPart(cmp.Or(match[2], inProduct, labels["cloud.google.com/gke-gpu-partition-size"]), product)
		// Where the replicas have a name of their own, the plain name is for the devices that are not replicated.
		if renamed := node.Status.Allocatable[name+".shared"]; !renamed.IsZero() {
			return part
		}
		return part / max(1, cmp.Or(number(labels[match[1]+".replicas"]), number(labels["cloud.google.com/gke-max-shared-clients-per-gpu"])))
	}
	if match := amdResource.FindStringSubmatch(string(name)); match != nil {
		return amdPart(cmp.Or(match[1], labels["amd.com/compute-memory-partition"]), labels[amdProduct])
	}
	for _, vendor := range x.vendors {
		if !slices.Contains(vendor.Resources, string(name)) {
			continue
		}
		if boards, units := number(labels[vendor.CountLabel]), node.Status.Allocatable[name]; boards > 0 && boards < units.AsApproximateFloat64() {
			return boards / units.AsApproximateFloat64()
		}
		return 1
	}
	return 0
}

// requested returns the boards that a pod holds on a node, but for those of its claims. KAI Scheduler counts each slice of a MIG device as one.
func (x *accelerators) requested(p *pod, node *corev1.Node, kai bool) (boards float64) {
	// The share of a running pod is unknown if its node has lost the label for its GPUs' memory.
	if share := p.gpuShare(node); share > 0 && share <= 1 {
		boards = share * float64(p.sharedGPUs()) * x.unit(gpu, node)
	}
	for name, amount := range p.requests() {
		each := x.unit(name, node)
		if each == 0 && len(x.classes[name]) > 0 {
			var alternatives []resourcev1.DeviceSubRequest
			for _, class := range x.classes[name] {
				alternatives = append(alternatives, resourcev1.DeviceSubRequest{DeviceClassName: class})
			}
			each = x.leastOf(alternatives, p)
		} else if kai {
			if match := nvidiaResource.FindStringSubmatch(string(name)); match != nil && match[3] != "" {
				each = number(match[3])
			}
		}
		boards += each * amount.AsApproximateFloat64()
	}
	return boards
}

func (d *device) text(attribute string) string {
	given, has := d.spec.Attributes[resourcev1.QualifiedName(attribute)]
	if !has {
		given = d.spec.Attributes[resourcev1.QualifiedName(d.driver+"/"+attribute)]
	}
	return ptr.Deref(given.StringValue, "")
}

func (x *accelerators) vendorOf(driver string) (vendor v1alpha1.GPUVendor, givesGPUs bool) {
	if i := slices.IndexFunc(x.vendors, func(v v1alpha1.GPUVendor) bool { return v.Driver == driver }); i >= 0 {
		return x.vendors[i], true
	}
	return vendor, strings.HasPrefix(driver, "gpu.")
}

// describe returns a device's model, and the boards that it is. Those are 0 if it is no GPU.
func (x *accelerators) describe(d *device) (model string, boards float64) {
	vendor, givesGPUs := x.vendorOf(d.driver)
	model = strings.Join(strings.Fields(d.text(vendor.ModelAttribute)), "-")
	switch profile := cmp.Or(d.text("profile"), d.text("partitionProfile")); {
	case !givesGPUs:
		return "", 0
	case d.driver == nvidiaDriver:
		return model, migPart(profile, model)
	case d.driver == amdDriver:
		return model, amdPart(profile, model)
	}
	return model, 1
}

// taken returns the boards in so much of a device's capacity. One that cannot be shared is taken whole.
func (x *accelerators) taken(d *device, amounts map[resourcev1.QualifiedName]resource.Quantity) float64 {
	_, boards := x.describe(d)
	if !ptr.Deref(d.spec.AllowMultipleAllocations, false) || len(amounts) == 0 {
		return boards
	}
	part := 0.0
	for name, amount := range amounts {
		if all := d.spec.Capacity[name].Value; !all.IsZero() {
			part = max(part, amount.AsApproximateFloat64()/all.AsApproximateFloat64())
		}
	}
	return boards * min(1, part)
}

// claimed returns the boards that one of a pod's claims holds, or the fewest that it may get on the pod's node.
func (x *accelerators) claimed(u claimUse, p *pod) (boards float64) {
	if u.object != nil && u.object.Status.Allocation != nil {
		for _, result := range u.object.Status.Allocation.Devices.Results {
			_, givesGPUs := x.vendorOf(result.Driver)
			switch d := x.byID[deviceID{result.Driver, result.Pool, result.Device}]; {
			case !givesGPUs || ptr.Deref(result.AdminAccess, false):
			case d == nil:
				boards++
			default:
				boards += x.taken(d, result.ConsumedCapacity)
			}
		}
		return boards
	}
	for _, request := range ptr.Deref(u.spec, resourcev1.ResourceClaimSpec{}).Devices.Requests {
		boards += x.leastOf(alternativesOf(request), p)
	}
	return boards
}

// leastOf passes over the alternatives for which the pod's node has no device.
func (x *accelerators) leastOf(alternatives []resourcev1.DeviceSubRequest, p *pod) float64 {
	if x.stock.nodes[p.after.node] == nil {
		return 0
	}
	var sizes []float64
	for _, r := range alternatives {
		sum, least := 0.0, unlimited
		suited := x.stock.suited(r, []*pod{p})
		for _, d := range suited {
			boards := x.taken(d, ptr.Deref(r.Capacity, resourcev1.CapacityRequirements{}).Requests)
			sum, least = sum+boards, min(least, boards)
		}
		switch {
		case len(suited) == 0:
		case r.AllocationMode == resourcev1.DeviceAllocationModeAll:
			sizes = append(sizes, sum)
		default:
			sizes = append(sizes, least*float64(max(1, r.Count)))
		}
	}
	if len(sizes) == 0 {
		return 0
	}
	return slices.Min(sizes)
}

// modelOf returns "" for a node that names none, or is nil.
func (x *accelerators) modelOf(node *corev1.Node) (model string) {
	if node == nil {
		return ""
	}
	for _, vendor := range x.vendors {
		model = cmp.Or(model, node.Labels[vendor.ModelLabel])
	}
	if model != "" {
		return model
	}
	for _, d := range x.stock.byNode[node.Name] {
		named, _ := x.describe(d)
		model = max(model, named)
	}
	return model
}

// boardsOf returns all that a node offers.
func (x *accelerators) boardsOf(node *corev1.Node) float64 {
	boards := x.inSlices(node.Name)
	for name, units := range node.Status.Allocatable {
		boards += x.unit(name, node) * units.AsApproximateFloat64()
	}
	return boards
}

// inSlices counts only once a board that is listed both whole and in parts. With no node it counts those that belong to none.
func (x *accelerators) inSlices(node string) (boards float64) {
	byBoard := map[[2]string]float64{}
	for _, d := range x.stock.byNode[node] {
		_, part := x.describe(d)
		byBoard[[2]string{d.driver, cmp.Or(d.text("parentUUID"), d.text("uuid"), d.name)}] += part
	}
	for _, part := range byBoard {
		boards += min(1, part)
	}
	return boards
}
