package check

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// checkNodes verifies that each arriving pod may use its node, and has room there at both moments.
func checkNodes(a *audit) {
	for _, p := range a.arrivals {
		if a.exists(p.after.node, p) {
			checkRules(a, p, a.nodes[p.after.node])
		}
	}
	classes := a.classesByResource()
	for _, m := range a.moments() {
		for name := range m.entered {
			node := a.nodes[name]
			if node == nil {
				continue
			}
			checkSharedGPUs(a, node, m.byNode[name])
			checkPorts(a, m.byNode[name])
			used, asked := use(m.byNode[name])
			for resource := range asked {
				has, total := node.Status.Allocatable[resource], used[resource]
				comesByClaim := has.IsZero() && len(classes[resource]) > 0
				if total.Cmp(has) > 0 && !comesByClaim {
					a.fault("%s has %s of %s, and its pods ask for %s", name, &has, resource, &total)
				}
			}
		}
	}
}

// failed is true of a node that is not ready, or gone.
func (a *audit) failed(name string) bool {
	node := a.nodes[name]
	return node == nil || slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

func toleratesFailure(p *pod) bool {
	return slices.ContainsFunc([]string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}, func(key string) bool {
		return untolerated(p, []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}) == ""
	})
}

// untolerated returns the key of a taint that keeps the pod off, or "".
func untolerated(p *pod, taints []corev1.Taint) string {
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	taint, _ := helpers.FindMatchingUntoleratedTaint(klog.Logger{}, taints, p.Spec.Tolerations, hard, true)
	return taint.Key
}

func checkRules(a *audit, p *pod, node *corev1.Node) {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(p.Pod).Match(node); !matches {
		a.fault("%s does not select %s", p.key, node.Name)
	}
	taints := slices.Clone(node.Spec.Taints)
	if node.Spec.Unschedulable {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	if key := untolerated(p, taints); key != "" {
		a.fault("%s does not tolerate %s on %s", p.key, key, node.Name)
	}
}

// use returns what a node's tenants take, with each GPU that has sharers as a whole one,
// and the resources of which the plan adds some.
func use(tenants []tenant) (used corev1.ResourceList, asked map[corev1.ResourceName]bool) {
	used, asked = corev1.ResourceList{}, map[corev1.ResourceName]bool{}
	shared := map[int]bool{}
	for _, t := range tenants {
		addTo(used, t.requests())
		for name, amount := range t.requests() {
			if t.comes && !amount.IsZero() {
				asked[name] = true
			}
		}
		if t.sharedGPUs() == 0 {
			continue
		}
		for _, index := range t.gpus {
			shared[index] = true
		}
		if t.comes {
			asked[gpu] = true
		}
	}
	addTo(used, corev1.ResourceList{gpu: count(len(shared))})
	return used, asked
}

func checkSharedGPUs(a *audit, node *corev1.Node, tenants []tenant) {
	shares, entered := map[int]float64{}, map[int]bool{}
	for _, t := range tenants {
		distinct := slices.Compact(slices.Sorted(slices.Values(t.gpus)))
		if t.comes && len(distinct) != t.sharedGPUs() {
			a.fault("%s needs %d GPU indexes, and has %v", t.key, t.sharedGPUs(), t.gpus)
		}
		for _, index := range distinct {
			// Each share may have been cut to millionths.
			shares[index] += t.gpuShare(node) - 1e-6
			entered[index] = entered[index] || t.comes
		}
	}
	for index, share := range shares {
		exists := index >= 0 && int64(index) < node.Status.Allocatable.Name(gpu, "").Value()
		if entered[index] && (share > 1 || !exists) {
			a.fault("GPU %d of %s is overfull or does not exist", index, node.Name)
		}
	}
}

const anyAddress = "0.0.0.0"

func hostPorts(p *pod) (ports []corev1.ContainerPort) {
	for _, c := range lastingContainers(p) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				port.HostIP = cmp.Or(port.HostIP, anyAddress)
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// lastingContainers returns the sidecars and the app containers.
func lastingContainers(p *pod) []corev1.Container {
	sidecars := slices.DeleteFunc(slices.Clone(p.Spec.InitContainers), func(c corev1.Container) bool {
		return c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	return slices.Concat(sidecars, p.Spec.Containers)
}

func checkPorts(a *audit, tenants []tenant) {
	type taken struct {
		by      tenant
		address string
	}
	type port struct {
		number   int32
		protocol corev1.Protocol
	}
	takers := map[port][]taken{}
	for _, t := range tenants {
		for _, want := range hostPorts(t.pod) {
			key := port{want.HostPort, want.Protocol}
			for _, other := range takers[key] {
				overlap := other.address == want.HostIP || other.address == anyAddress || want.HostIP == anyAddress
				if overlap && other.by.pod != t.pod && (t.comes || other.by.comes) {
					a.fault("%s and %s both take host port %d", other.by.key, t.key, want.HostPort)
				}
			}
			takers[key] = append(takers[key], taken{t, want.HostIP})
		}
	}
}
