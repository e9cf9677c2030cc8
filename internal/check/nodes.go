package check

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

const gpu corev1.ResourceName = "nvidia.com/gpu"

type tenant struct {
	*pod
	gpus []int
	// arrives is set if the plan brings the pod here, and so answers for it.
	arrives bool
}

// checkNodes looks at each node twice: once all has settled, and at the moment
// of the first binds, when victims and terminating pods are still there.
func (a *audit) checkNodes(arrives func(*pod) bool) {
	settled, atOnce := map[string][]tenant{}, map[string][]tenant{}
	for _, p := range a.pods {
		if p.after.node != "" {
			settled[p.after.node] = append(settled[p.after.node], tenant{p, p.after.gpus, arrives(p)})
		}
		if p.bindsNow {
			atOnce[p.after.node] = append(atOnce[p.after.node], tenant{p, p.after.gpus, true})
		} else if p.before.node != "" {
			atOnce[p.before.node] = append(atOnce[p.before.node], tenant{p, p.before.gpus, false})
		}
		if arrives(p) {
			a.checkRules(p, a.nodes[p.after.node])
		}
	}
	for name, node := range a.nodes {
		a.checkRoom(node, settled[name])
		a.checkRoom(node, atOnce[name])
		a.checkHeld(node, settled[name])
	}
}

func (a *audit) checkRules(p *pod, node *corev1.Node) {
	if node == nil {
		a.fault("%s goes to %s, which does not exist", p.key, p.after.node)
		return
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(p.Pod).Match(node); !matches {
		a.fault("%s does not select %s", p.key, node.Name)
	}
	taints := slices.Clone(node.Spec.Taints)
	if node.Spec.Unschedulable {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := helpers.FindMatchingUntoleratedTaint(klog.Logger{}, taints, p.Spec.Tolerations, hard, true); found {
		a.fault("%s does not tolerate %s on %s", p.key, taint.Key, node.Name)
	}
}

func requests(p *pod) corev1.ResourceList {
	bound := p.Spec.NodeName != ""
	list := resourcehelper.PodRequests(p.Pod, resourcehelper.PodResourcesOptions{UseStatusResources: bound, InPlacePodLevelResourcesVerticalScalingEnabled: bound})
	list[corev1.ResourcePods] = resource.MustParse("1")
	// The GPU that a reservation pod holds is counted for its sharers.
	if p.Namespace == "berth-system" && p.Labels["berth.scheduler/gpu-reservation"] != "" || p.Namespace == "kai-resource-reservation" && p.Labels["runai-gpu-group"] != "" {
		delete(list, gpu)
	}
	return list
}

// slice returns the share that a pod takes of each of so many GPUs.
func slice(p *pod, node *corev1.Node) (share float64, devices int) {
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return n
	}
	share = number(p.Annotations["gpu-fraction"])
	if share >= 1 {
		return 0, 0 // It is no fraction, so the pod was given no share.
	}
	if mib := number(p.Annotations["gpu-memory"]); mib > 0 && node != nil {
		each := number(node.Labels["nvidia.com/gpu.memory"])
		if each >= 1<<20 {
			each /= 1 << 20
		}
		share = mib / each
	}
	if !(share > 0) {
		return 0, 0
	}
	return share, max(1, int(number(p.Annotations["gpu-fraction-num-devices"])))
}

func (a *audit) checkRoom(node *corev1.Node, tenants []tenant) {
	used, asked := corev1.ResourceList{}, map[corev1.ResourceName]bool{}
	shares, sharers, entered := map[int]float64{}, map[int]int{}, map[int]bool{}
	for _, t := range tenants {
		for name, amount := range requests(t.pod) {
			sum := used[name]
			sum.Add(amount)
			used[name], asked[name] = sum, asked[name] || t.arrives && !amount.IsZero()
		}
		share, devices := slice(t.pod, node)
		if distinct := slices.Compact(slices.Sorted(slices.Values(t.gpus))); t.arrives && len(distinct) != devices {
			a.fault("%s needs %d GPU indexes, and has %v", t.key, devices, t.gpus)
		}
		for _, index := range t.gpus {
			if devices > 0 {
				shares[index], sharers[index], entered[index] = shares[index]+share, sharers[index]+1, entered[index] || t.arrives
			}
		}
		a.checkPorts(t, tenants)
	}
	for index, share := range shares {
		// Each share may have been cut to millionths.
		if entered[index] && (share > 1+1e-6*float64(sharers[index]) || int64(index) >= node.Status.Allocatable.Name(gpu, "").Value()) {
			a.fault("GPU %d of %s is overfull or does not exist", index, node.Name)
		}
		sum := used[gpu]
		sum.Add(resource.MustParse("1"))
		used[gpu], asked[gpu] = sum, asked[gpu] || entered[index]
	}
	for name, sum := range used {
		has := node.Status.Allocatable[name]
		if asked[name] && sum.Cmp(has) > 0 && (!has.IsZero() || !a.comesByClaim(name)) {
			a.fault("%s has %s of %s, and its pods ask for %s", node.Name, has.String(), name, sum.String())
		}
	}
}

func (a *audit) comesByClaim(name corev1.ResourceName) bool {
	for _, o := range a.objects {
		if class, ok := o.(*resourcev1.DeviceClass); ok && (string(name) == resourcev1.ResourceDeviceClassPrefix+class.Name ||
			class.Spec.ExtendedResourceName != nil && string(name) == *class.Spec.ExtendedResourceName) {
			return true
		}
	}
	return false
}

func hostPorts(p *pod) (ports []corev1.ContainerPort) {
	sidecars := slices.DeleteFunc(slices.Clone(p.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, c := range slices.Concat(sidecars, p.Spec.Containers) {
		for _, port := range c.Ports {
			if port.HostIP = cmp.Or(port.HostIP, "0.0.0.0"); port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func (a *audit) checkPorts(t tenant, tenants []tenant) {
	for _, want := range hostPorts(t.pod) {
		for _, other := range tenants {
			for _, held := range hostPorts(other.pod) {
				if t.arrives && other.pod != t.pod && held.HostPort == want.HostPort && held.Protocol == want.Protocol &&
					(held.HostIP == want.HostIP || held.HostIP == "0.0.0.0" || want.HostIP == "0.0.0.0") {
					a.fault("%s and %s both take host port %d", t.key, other.key, want.HostPort)
				}
			}
		}
	}
}
