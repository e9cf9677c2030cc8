package edge

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

// namespacedName is a name in a namespace.
type namespacedName struct{ namespace, name string }

type podSet = map[*fw.Pod]struct{}

// index finds pods by name. A pod may have several names.
type index struct {
	pods  map[namespacedName]podSet
	names map[*fw.Pod][]string
}

func newIndex() *index { return &index{map[namespacedName]podSet{}, map[*fw.Pod][]string{}} }

// set replaces the names that a pod is indexed under.
func (x *index) set(pod *fw.Pod, names []string) {
	if pod.State == fw.Gone || pod.State == fw.Succeeded {
		names = nil
	}
	if slices.Equal(names, x.names[pod]) {
		return
	}
	for _, old := range x.names[pod] {
		key := namespacedName{pod.Namespace, old}
		delete(x.pods[key], pod)
		if len(x.pods[key]) == 0 {
			delete(x.pods, key)
		}
	}
	x.names[pod] = names
	if names == nil {
		delete(x.names, pod)
	}
	for _, next := range names {
		key := namespacedName{pod.Namespace, next}
		if x.pods[key] == nil {
			x.pods[key] = podSet{}
		}
		x.pods[key][pod] = struct{}{}
	}
}

// namesOf returns what a bound may call a pod: its own name first, then its controller's.
func namesOf(pod *fw.Pod) []string {
	names := []string{pod.Name}
	if pod.ControllerName != "" {
		names = append(names, pod.ControllerName)
		if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" {
			names = append(names, strings.TrimSuffix(pod.ControllerName, "-"+hash))
		}
	}
	return names
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, _ fw.Position) {
	if pod.Bounds != nil || len(p.byOrigin.names) > 0 {
		var origins []string
		if pod.Bounds != nil && pod.Gang != nil {
			for _, bound := range pod.Bounds.Each {
				origins = append(origins, bound.Origin)
			}
		}
		p.byOrigin.set(pod, origins)
	}
	if p.byName != nil {
		p.byName.set(pod, namesOf(pod))
	}
}

// originPods returns the pods that a bound of the given pod names.
func (p *Policy) originPods(pod *fw.Pod, origin string) (pods []*fw.Pod) {
	if p.byName == nil {
		p.byName = newIndex()
		for other := range p.cluster.Pods() {
			p.byName.set(other, namesOf(other))
		}
	}
	var owned []*fw.Pod
	for other := range p.byName.pods[namespacedName{pod.Namespace, origin}] {
		if other.Name == origin {
			pods = append(pods, other)
		} else if other.Name != pod.Name {
			owned = append(owned, other)
		}
	}
	if pods == nil {
		return owned
	}
	return pods
}

// locationOf returns the node that a pod will run on once the plan is carried out, or nil.
func locationOf(pod *fw.Pod) *fw.Node {
	switch {
	case pod.Backup != nil && pod.Node.Failed() && !pod.State.Active():
		return pod.Backup
	case pod.State.Active():
		return pod.Node
	}
	return nil
}

// locations returns where a bound is measured from. The nearest counts.
func (p *Policy) locations(pod *fw.Pod, origin string) (locations []string, wait *fw.Wait) {
	if p.knows(origin) {
		return []string{origin}, nil
	}
	pods := p.originPods(pod, origin)
	for _, other := range pods {
		if node := locationOf(other); node != nil {
			locations = append(locations, node.Name)
		}
	}
	if locations != nil {
		slices.Sort(locations)
		return slices.Compact(locations), nil
	}
	wait = fw.Waitf(fw.Latency, "its origin %s is not placed", origin)
	if pods == nil {
		wait = fw.Waitf(fw.Latency, "its origin %s is no node, no name in the latency data, and no pod or controller in namespace %s", origin, pod.Namespace)
	}
	wait.ArrivalsHelp = true
	return nil, wait
}

// Followers returns the pods with a bound that names this one, in no fixed order.
func (p *Policy) Followers(pod *fw.Pod) (followers []*fw.Pod) {
	if len(p.byOrigin.names) == 0 {
		return nil
	}
	for _, origin := range slices.Compact(namesOf(pod)) {
		if p.knows(origin) {
			continue
		}
		for other := range p.byOrigin.pods[namespacedName{pod.Namespace, origin}] {
			if other.Name != pod.Name {
				followers = append(followers, other)
			}
		}
	}
	return followers
}

// JudgeVictim implements framework.VictimFilter. An origin is not moved from under its followers.
func (p *Policy) JudgeVictim(claim *fw.Claim, eviction fw.Eviction) fw.Verdict {
	if claim.Action != fw.Consolidate && claim.Action != fw.Reoptimize {
		return fw.Allowed
	}
	for _, pod := range eviction.Pods {
		for _, follower := range p.Followers(pod) {
			if follower.State.Active() && !slices.Contains(eviction.Pods, follower) {
				return fw.Forbidden
			}
		}
	}
	return fw.Allowed
}

// DependsOnPods implements policyset.Dependency.
func (*Policy) DependsOnPods(pod *fw.Pod) bool { return pod.Bounds != nil }

// Needs implements policyset.Dependency.
func (p *Policy) Needs(pod *fw.Pod) (origins []*fw.Pod) {
	for _, bound := range pod.Bounds.Each {
		if !p.knows(bound.Origin) {
			origins = append(origins, p.originPods(pod, bound.Origin)...)
		}
	}
	return origins
}
