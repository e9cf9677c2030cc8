package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// checkOrder verifies that in a StrictFIFO queue no gang starts while an earlier one of its priority is left waiting for room.
func checkOrder(a *audit) {
	type lane struct {
		queue    string
		priority int32
	}
	waitingSince := map[lane]time.Time{}
	var started []*gang
	for _, g := range a.gangs {
		path := a.usablePathOf(g.members[0])
		if g.byPod || !slices.ContainsFunc(path, func(q *queue) bool { return q.strictFIFO }) {
			continue
		}
		_, latest := g.created()
		since, waits := waitingSince[lane{g.Queue, g.Priority}]
		if a.starts(g) {
			started = append(started, g)
		} else if (!waits || latest.Before(since)) && waitsForRoom(a, g, path) {
			waitingSince[lane{g.Queue, g.Priority}] = latest
		}
	}
	for _, g := range started {
		earliest, _ := g.created()
		if since, waits := waitingSince[lane{g.Queue, g.Priority}]; waits && since.Before(earliest) {
			a.fault("gang %s passes an earlier one that waits for room in the StrictFIFO queue %s", g.key(), g.Queue)
		}
	}
}

// created returns the times of a gang's oldest pod and of its object, in order.
func (g *gang) created() (earliest, latest time.Time) {
	earliest, latest = g.members[0].CreationTimestamp.Time, g.members[0].CreationTimestamp.Time
	if g.object == nil || g.object.GetCreationTimestamp().Time.IsZero() {
		return earliest, latest
	}
	if at := g.object.GetCreationTimestamp().Time; at.After(latest) {
		return earliest, at
	}
	return g.object.GetCreationTimestamp().Time, latest
}

// waitsForRoom is true only where it is plain that the gang would start once the queues' pods had ended.
func waitsForRoom(a *audit, g *gang, path []*queue) bool {
	if slices.ContainsFunc(g.members, func(p *pod) bool { return p.reason != "NoFit" && p.reason != "GangDoesNotFit" || !isPlain(p) }) {
		return false
	}
	if root := a.treeOf(g); len(root.together)+len(root.children) > 0 || slices.ContainsFunc(g.sources, makesPodsLate) || len(all[*v1alpha1.Maintenance](a.Checker)) > 0 {
		return false
	}
	left := slices.Clone(g.members)
	for _, node := range all[*corev1.Node](a.Checker) {
		if !a.serves(node) || !mayUse(path, node) || a.get("", node.Name, objects.NodeTopology) != nil {
			continue
		}
		tenants := slices.DeleteFunc(slices.Clone(a.atOnce.byNode[node.Name]), func(t tenant) bool { return t.gang != nil && !t.belongsToNode() })
		left = slices.DeleteFunc(left, func(p *pod) bool {
			selects, _ := nodeaffinity.GetRequiredNodeAffinity(p.Pod).Match(node)
			if !selects || untolerated(p, node.Spec.Taints) != "" || !fitsBeside(p, node, tenants) {
				return false
			}
			tenants = append(tenants, tenant{pod: p})
			return true
		})
	}
	return len(left) == 0
}

// isPlain is true of a pod that only its requests and its node rules can keep off an empty node.
func isPlain(p *pod) bool {
	spec, affinity := &p.Spec, cmp.Or(p.Spec.Affinity, &corev1.Affinity{})
	for key := range p.Labels {
		if strings.HasPrefix(key, "delay_") {
			return false
		}
	}
	return p.sharedGPUs()+len(hostPorts(p))+len(spec.Volumes)+len(spec.ResourceClaims)+len(spec.TopologySpreadConstraints) == 0 &&
		affinity.PodAffinity == nil && affinity.PodAntiAffinity == nil
}
