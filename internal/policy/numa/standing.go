package numa

import (
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
)

// The zones are told of a shared GPU by the pod that reserves it, which comes after the plan and goes after its sharers.
// A placeholder's pause pods give up their devices while a pod is bound, and so keep no pod out of a zone.

// oneGPU is what a reservation asks of the zones.
var oneGPU = &fw.Shape{Aligned: []fw.Container{{Requests: fw.Resources{GPUs: 1}}}}

// bystanders are those of one node. The placeholders are kept as pods, so that they are accounted like any other.
type bystanders struct{ placeholders, finished []*fw.Pod }

// BystanderChanged implements framework.BystanderObserver.
func (p *Policy) BystanderChanged(node string, changed fw.Bystander, gone bool) {
	b, s := p.bystanders[node], p.nodes[node]
	pod := &fw.Pod{Position: fw.Position{State: fw.Running}}
	without := func(pods []*fw.Pod) []*fw.Pod {
		return slices.DeleteFunc(pods, func(known *fw.Pod) bool {
			if known.UID == changed.UID {
				pod = known
			}
			return known.UID == changed.UID
		})
	}
	b.placeholders, b.finished = without(b.placeholders), without(b.finished)
	switch pod.PodInfo = *changed.PodInfo; {
	case gone:
	case changed.Finished:
		b.finished = append(b.finished, pod)
	default:
		b.placeholders = append(b.placeholders, pod)
	}
	if p.bystanders[node] = b; len(b.placeholders)+len(b.finished) == 0 {
		delete(p.bystanders, node)
	}
	if s == nil {
		return
	}
	if gone || changed.Finished {
		s.depart(pod)
	}
	p.markDirty(node, s)
	if known := p.cluster.Node(node); known != nil {
		p.cluster.Outdate(known)
	}
}

// indexOf returns the GPU index that a reservation serves, or -1.
func indexOf(r *fw.Reservation, node *fw.Node) int {
	for _, pod := range node.Pods {
		if i := slices.Index(pod.Devices(), r.Device); i >= 0 {
			return slices.Sorted(slices.Values(pod.GPUs))[i]
		}
		if r.KAIGroup != "" && len(pod.GPUs) == 1 && pod.Labels[fw.LabelKAIGPUGroup] == r.KAIGroup {
			return pod.GPUs[0]
		}
	}
	if r.Device == "" && r.KAIGroup == "" {
		return r.Index
	}
	return -1
}

// idleReservations returns those that serve no sharer of a ledger and will go, or else how many shared GPUs have none yet.
func idleReservations(node *fw.Node, l *fw.Ledger) (idle []*fw.Pod, missing int) {
	missing = int(l.SharedGPUs)
	for _, pod := range node.Pods {
		if pod.Reserves == nil || pod.State == fw.Leaving {
			continue
		}
		if index := indexOf(pod.Reserves, node); index >= 0 && l.Held(index) > 0 {
			missing--
		} else {
			idle = append(idle, pod)
		}
	}
	slices.SortFunc(idle, oldestFirst)
	adopted := min(max(0, missing), len(idle))
	return idle[adopted:], missing - adopted
}

// chargeMissing takes from a table the GPUs of the reservations that have yet to start. A report that shows
// no more free GPUs than the ledger does counts them already, though their pods are not known.
func (p *Policy) chargeMissing(s *nodeState, free table, node *fw.Node, l *fw.Ledger, missing int) {
	r, aligned := slices.BinarySearch(s.resources, fw.GPU)
	if !aligned {
		return
	}
	surplus := -node.IdleGPUs(l) - node.Placeholder.GPUs
	for _, gpus := range s.row(free, r) {
		surplus += gpus
	}
	for range min(int64(missing), surplus) {
		if p.admission.run(s.topology, free, oneGPU, s.policy) {
			s.add(free, p.admission.draws(), -1)
		}
	}
}

// passToSharers has a shared GPU count for its sharers in equal parts, as it goes once they all have.
// One that has no reservation yet may be in any zone.
func passToSharers(held map[*fw.Pod]int64, node *fw.Node) {
	reserved := map[int]int64{}
	for _, pod := range node.Pods {
		if pod.Reserves != nil {
			reserved[indexOf(pod.Reserves, node)] += held[pod]
			delete(held, pod)
		}
	}
	for index := range node.Soon.Shares {
		amount, known := reserved[index]
		if !known {
			amount = fw.WholeGPU
		}
		sharers := slices.DeleteFunc(slices.Clone(node.Pods), func(sharer *fw.Pod) bool { return !sharer.State.InSoon() || !slices.Contains(sharer.GPUs, index) })
		for _, sharer := range sharers {
			held[sharer] += (amount + int64(len(sharers)) - 1) / int64(len(sharers))
		}
	}
}

// RecordsFor returns the zone annotations for pods that berth starts on a node one after another, each with
// one container that asks for these devices. An entry is nil where the zones are not known.
func (p *Policy) RecordsFor(node *fw.Node, devices ...fw.Resources) []map[string]string {
	records := make([]map[string]string, len(devices))
	s := p.stateOf(node)
	if s == nil || s.policy == none {
		return records
	}
	free := s.freeNow(nil)
	for _, d := range s.departed {
		s.add(free, d.draws, +1)
	}
	// The kubelet has yet to hear of these.
	for _, pod := range node.Pods {
		if pod.State == fw.Binding {
			s.add(free, s.allocations[pod].draws, +1)
		}
	}
	for i, requests := range devices {
		if p.admission.run(s.topology, free, &fw.Shape{Aligned: []fw.Container{{Requests: requests}}}, s.policy) {
			draws := p.admission.draws()
			s.add(free, draws, -1)
			records[i] = p.AnnotateBinding(&fw.Pod{Position: fw.Position{Zones: draws}})
		}
	}
	return records
}
