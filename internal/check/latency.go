package check

import (
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

// boundsOf returns the longest round trip that a pod allows from each origin.
func boundsOf(p *pod) map[string]float64 {
	bounds := map[string]float64{}
	for key, value := range p.Labels {
		if origin, is := strings.CutPrefix(key, "delay_"); is {
			bounds[origin] = number(value)
		}
	}
	return bounds
}

// network is the measured round trips, and the places and pods that a bound can name.
type network struct {
	*audit
	measured map[string]*v1alpha1.NodeLatency
	places   map[string]bool
	// byOwner has pods under the namespace/name of their controller, and of their Deployment.
	byOwner map[string][]*pod
}

func readNetwork(a *audit) *network {
	net := &network{a, map[string]*v1alpha1.NodeLatency{}, map[string]bool{}, map[string][]*pod{}}
	for name := range a.nodes {
		net.places[name] = true
	}
	for _, object := range all[*v1alpha1.NodeLatency](a.Checker) {
		net.measured[object.Name] = object
		net.places[object.Name] = true
		for to, ms := range object.RTTMs {
			net.places[to] = net.places[to] || ms >= 0
		}
	}
	for from, row := range a.Times {
		net.places[from] = true
		for to := range row {
			net.places[to] = true
		}
	}
	for _, p := range a.pods {
		owner := metav1.GetControllerOfNoCopy(p)
		if owner == nil {
			continue
		}
		for _, name := range slices.Compact([]string{owner.Name, strings.TrimSuffix(owner.Name, "-"+p.Labels["pod-template-hash"])}) {
			net.byOwner[p.Namespace+"/"+name] = append(net.byOwner[p.Namespace+"/"+name], p)
		}
	}
	return net
}

func (net *network) checkBounds(p *pod, node string) {
	for origin, most := range boundsOf(p) {
		places, nearest := net.placesOf(p, origin), math.Inf(1)
		for _, place := range places {
			nearest = min(nearest, net.roundTrip(place, node))
		}
		// A pod that runs keeps its node and its backup while its origin is away.
		if nearest > most && (len(places) > 0 || p.placed) {
			net.fault("%s is %v ms from %s, past the bound of %s", node, nearest, origin, p.key)
		}
	}
}

func (net *network) oneWay(from, to string) (float64, bool) {
	if ms, given := net.Times[from][to]; given {
		return ms, true
	}
	if net.measured[from] == nil {
		return 0, false
	}
	ms, measured := net.measured[from].RTTMs[to]
	return float64(ms), measured && ms >= 0
}

func (net *network) roundTrip(x, y string) float64 {
	there, thereKnown := net.oneWay(x, y)
	back, backKnown := net.oneWay(y, x)
	switch {
	case x == y:
		return 0
	case thereKnown && backKnown:
		return max(there, back)
	case thereKnown:
		return there
	case backKnown:
		return back
	}
	return math.Inf(1)
}

// placesOf returns where a pod's origin is after the plan.
func (net *network) placesOf(p *pod, origin string) (places []string) {
	if net.places[origin] {
		return []string{origin}
	}
	key := p.Namespace + "/" + origin
	pods := []*pod{net.byKey[key]}
	if pods[0] == nil || pods[0].finished() {
		pods = slices.DeleteFunc(slices.Clone(net.byOwner[key]), func(other *pod) bool { return other == p })
	}
	for _, other := range pods {
		if other.lost {
			places = append(places, other.Annotations["berth.scheduler/backup-node"])
		} else if other.after.node != "" {
			places = append(places, other.after.node)
		}
	}
	return places
}
