// Package powerbudget keeps the modelled watts of racks, rows and sites within their PowerBudgets.
package powerbudget

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
)

// Policy is a Limiter, a Shedder and a Withholder.
type Policy struct {
	cluster fw.Cluster
	closer  fw.Closer
	now     time.Time
	byName  map[string]*budget
	// changed says that byName has changed since the cycle started.
	changed bool
	meter   meter
}

type budget struct {
	name string
	spec v1alpha1.PowerBudgetSpec
	// problem, if set, says why the budget is ignored.
	problem  string
	selector labels.Selector
	most     microwatts
	// groups are by the value of the label spec.Per.
	groups map[string]*group
}

// New returns the policy. The nodes that closer has closed get no watts in the fair shares.
func New(cluster fw.Cluster, closer fw.Closer) *Policy {
	return &Policy{cluster: cluster, closer: closer, byName: map[string]*budget{}, meter: meter{cluster: cluster}}
}

// Name implements framework.Policy.
func (*Policy) Name() string { return "PowerBudget" }

// ObjectChanged implements framework.ObjectObserver.
func (p *Policy) ObjectChanged(before, after runtime.Object) {
	if old, was := before.(*v1alpha1.PowerBudget); was {
		delete(p.byName, old.Name)
		p.changed = true
	}
	object, is := after.(*v1alpha1.PowerBudget)
	if !is {
		return
	}
	b := readBudget(object)
	if b.problem != "" {
		p.cluster.Warn("PowerBudget/"+b.name, "it is ignored: "+b.problem)
	}
	p.byName[b.name], p.changed = b, true
}

// maxBudgetWatts is above what the most nodes can be modelled to draw.
const maxBudgetWatts = 4e12

func readBudget(object *v1alpha1.PowerBudget) *budget {
	b := &budget{name: object.Name, spec: object.Spec, most: toMicrowatts(min(object.Spec.Watts, maxBudgetWatts))}
	var err error
	b.selector, err = metav1.LabelSelectorAsSelector(cmp.Or(b.spec.NodeSelector, &metav1.LabelSelector{}))
	switch {
	case err != nil:
		b.problem = "spec.nodeSelector: " + err.Error()
	case b.spec.Watts <= 0:
		b.problem = "spec.watts must be above 0"
	case b.spec.Per != "" && len(validation.IsQualifiedName(b.spec.Per)) > 0:
		b.problem = fmt.Sprintf("spec.per: %.60q is not the name of a label", b.spec.Per)
	}
	return b
}

// StartCycle implements framework.CycleStarter.
func (p *Policy) StartCycle(now time.Time) (helps bool) {
	helps, p.changed, p.now = p.changed, false, now
	if helps {
		p.meter.restart(slices.DeleteFunc(p.budgets(), func(b *budget) bool { return b.problem != "" }))
	}
	return helps
}

// budgets returns them by name.
func (p *Policy) budgets() []*budget {
	return slices.SortedFunc(maps.Values(p.byName), func(a, b *budget) int { return strings.Compare(a.name, b.name) })
}

// PodMoved implements framework.PodObserver.
func (p *Policy) PodMoved(pod *fw.Pod, from fw.Position) {
	if p.Limited() {
		p.meter.outdate(from.Node)
		p.meter.outdate(pod.Node)
	}
}

// Limited implements framework.Limiter.
func (p *Policy) Limited() bool { return len(p.meter.budgets) > 0 }

// Reliefs implements framework.Limiter.
func (p *Policy) Reliefs() uint64 { return p.meter.update().reliefs }

// Overdraft implements framework.Limiter. A pod that adds nothing passes no budget, not even one that is passed already.
func (p *Policy) Overdraft(shape *fw.Shape, node *fw.Node, gpus []int) fw.Overdraft {
	n := &p.meter.update().nodes[node.ID]
	for _, when := range [...]moment{soon, now} {
		adds := microwatts(-1)
		for _, g := range n.groups {
			left := g.budget.most - g.draws[when]
			if left >= n.full-n.draws[when] {
				continue
			}
			if adds < 0 {
				adds = n.adds(shape, node, gpus, when)
			}
			if adds > max(0, left) {
				g.leastRefused[when] = min(g.leastRefused[when], adds)
				return fw.Overdraft{Limit: g, Adds: int64(adds), Amount: int64(adds - left), Passing: when == now}
			}
		}
	}
	return fw.Overdraft{}
}

// Keep implements framework.Limiter.
func (p *Policy) Keep(shapes map[*fw.Node][]*fw.Shape) func(*fw.Shape, *fw.Node) bool {
	kept, keptAt := map[*group]microwatts{}, uint64(0)
	return func(shape *fw.Shape, node *fw.Node) bool {
		m := p.meter.update()
		if keptAt != m.version {
			keptAt = m.version
			m.sumKept(kept, shapes)
		}
		n := &m.nodes[node.ID]
		return slices.ContainsFunc(n.groups, func(g *group) bool {
			if kept[g] == 0 {
				return false
			}
			adds := n.drawAt(power.LoadIn(node, &node.Soon).With(shape, node, shape.Slice.Devices)) - n.draws[soon]
			return adds > max(0, g.budget.most-g.draws[soon]-kept[g])
		})
	}
}

// Shed implements framework.Shedder. Small groups come first, as what a rack gives up also helps its site.
func (p *Policy) Shed() (all []fw.Excess) {
	var passed []*group
	for _, b := range p.meter.update().budgets {
		if b.spec.Evict {
			passed = append(passed, b.passed()...)
		}
	}
	slices.SortStableFunc(passed, func(a, b *group) int { return len(a.nodes) - len(b.nodes) })
	for _, g := range passed {
		excess := fw.Excess{Action: fw.Shed, Source: "PowerBudget/" + g.budget.name, Left: func() int64 {
			p.meter.update()
			return int64(g.draws[soon] - g.budget.most)
		}}
		for _, node := range g.nodes {
			excess.Pods = append(excess.Pods, node.Pods...)
		}
		all = append(all, excess)
	}
	return all
}

// passed returns the groups that will draw too much even once leaving pods are gone, by name.
func (b *budget) passed() (groups []*group) {
	for _, g := range b.groups {
		if g.draws[soon] > b.most {
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(x, y *group) int { return strings.Compare(x.name, y.name) })
	return groups
}
