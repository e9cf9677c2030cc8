// Package maintenance closes nodes for the windows of Maintenance objects, and drains them.
package maintenance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// defaultNotice is that of a window that gives none.
const defaultNotice = 24 * time.Hour

// Policy is a Closer, a Shedder and a Withholder.
type Policy struct {
	cluster fw.Cluster
	now     time.Time
	byName  map[string]*window
	// open are the valid windows that have not ended, by name, and closures are theirs.
	open     []*window
	closures []*fw.Closure
}

type window struct {
	fw.Closure
	name string
	// problem, if set, says why the window is ignored.
	problem  string
	selector labels.Selector
	// matches remembers the selector's answers, by NodeID.
	matches []match
}

type match struct {
	object   *corev1.Node
	selected bool
}

// New returns the policy.
func New(cluster fw.Cluster) *Policy { return &Policy{cluster: cluster, byName: map[string]*window{}} }

// Name implements framework.Policy.
func (*Policy) Name() string { return "Maintenance" }

// ObjectChanged implements framework.ObjectObserver.
func (p *Policy) ObjectChanged(before, after runtime.Object) {
	if old, was := before.(*v1alpha1.Maintenance); was {
		delete(p.byName, old.Name)
	}
	object, is := after.(*v1alpha1.Maintenance)
	if !is {
		return
	}
	w := readWindow(object)
	if w.problem != "" {
		p.cluster.Warn("Maintenance/"+w.name, "it is ignored: "+w.problem)
	}
	p.byName[w.name] = w
}

func readWindow(object *v1alpha1.Maintenance) *window {
	spec := &object.Spec
	w := &window{name: object.Name, Closure: fw.Closure{From: spec.Start.Time, Notice: defaultNotice, Empties: spec.Drain}}
	w.Covers = w.covers
	if spec.End != nil {
		w.Until = spec.End.Time
	}
	if spec.Notice != nil {
		w.Notice = spec.Notice.Duration
	}
	var err error
	w.selector, err = metav1.LabelSelectorAsSelector(cmp.Or(spec.NodeSelector, &metav1.LabelSelector{}))
	switch {
	case err != nil:
		w.problem = "spec.nodeSelector: " + err.Error()
	case w.From.IsZero():
		w.problem = "spec.start is missing"
	case w.Ended(w.From):
		w.problem = "spec.end is not after spec.start"
	case w.Notice < 0:
		w.problem = "spec.notice is negative"
	default:
		w.Refusal = w.refusal()
	}
	return w
}

func (w *window) refusal() *fw.Refusal {
	until := "until further notice"
	if !w.Until.IsZero() {
		until = "to " + w.Until.UTC().Format(time.RFC3339)
	}
	period := fmt.Sprintf("maintenance %s from %s %s", w.name, w.From.UTC().Format(time.RFC3339), until)
	return &fw.Refusal{Cause: "closed for " + period, Lasting: true, Wait: &fw.Wait{
		Reason: fw.Maintenance,
		// A new node would be under a window that selects them all.
		MoreNodesHelp: !w.selector.Empty(),
		Detail:        fw.Sayf("the nodes that fit are closed for %s; before that they take a pod that is expected to end in time", period),
	}}
}

func (w *window) covers(node *fw.Node) bool {
	if int(node.ID) >= len(w.matches) {
		w.matches = append(w.matches, make([]match, int(node.ID)+1-len(w.matches))...)
	}
	known := &w.matches[node.ID]
	if known.object != node.Object {
		*known = match{node.Object, node.Object != nil && w.selector.Matches(labels.Set(node.Object.Labels))}
	}
	return known.selected
}

// StartCycle implements framework.CycleStarter. The engine itself notices when the closures change.
func (p *Policy) StartCycle(now time.Time) (helps bool) {
	p.now, p.open, p.closures = now, nil, nil
	if len(p.byName) == 0 {
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(p.byName)) {
		if w := p.byName[name]; w.problem == "" && !w.Ended(now) {
			p.open, p.closures = append(p.open, w), append(p.closures, &w.Closure)
		}
	}
	return false
}

// Closures implements framework.Closer.
func (p *Policy) Closures() []*fw.Closure { return p.closures }

// NextCycle implements framework.Timer.
func (p *Policy) NextCycle() (first time.Time) {
	for _, w := range p.open {
		for _, change := range []time.Time{w.From, w.Until} {
			if change.After(p.now) && (first.IsZero() || change.Before(first)) {
				first = change
			}
		}
	}
	return first
}

// Shed implements framework.Shedder.
func (p *Policy) Shed() (all []fw.Excess) {
	for _, w := range p.open {
		if !w.Empties || !w.InForce(p.now) {
			continue
		}
		excess := fw.Excess{Action: fw.Drain, Source: "Maintenance/" + w.name}
		for _, node := range p.cluster.Nodes() {
			if w.covers(node) {
				excess.Pods = append(excess.Pods, node.Pods...)
			}
		}
		all = append(all, excess)
	}
	return all
}

// Withhold implements framework.Withholder. A closed node counts as a cordoned one does.
func (p *Policy) Withhold(total []float64) {
	active := slices.DeleteFunc(slices.Clone(p.open), func(w *window) bool { return !w.InForce(p.now) })
	if len(active) == 0 {
		return
	}
	for _, node := range p.cluster.Nodes() {
		if !node.Serves() || !slices.ContainsFunc(active, func(w *window) bool { return w.covers(node) }) {
			continue
		}
		for dim := range total {
			offered := p.cluster.CapacityIn(dim, node)
			for _, pod := range node.Pods {
				if pod.Gang == nil && pod.State.InSoon() {
					offered = max(0, offered-p.cluster.ChargeIn(dim, pod, node))
				}
			}
			total[dim] = max(0, total[dim]-float64(offered))
		}
	}
}
