package numa

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"

	fw "github.com/berth-scheduler/berth/framework"
)

// exporterLag is how far an exporter is assumed to trail its kubelet if no pod fingerprint matches.
const exporterLag = 2 * time.Minute

// nodeState is what is known of a node that has a NodeResourceTopology.
type nodeState struct {
	*topology
	accounting
	// dirty is set if the accounting must be reconciled again.
	dirty bool
	// departed are pods that are gone, but that the exporter may still count.
	departed []departedPod

	// now and soon are what is free in the node's two ledgers, as of a version of the node.
	now, soon table
	version   uint64
}

type departedPod struct {
	allocation
	until time.Time
}

// accounting reconciles the exporter's report with the pods that are bound to the
// node. Placements and evictions that are only planned do not change it.
type accounting struct {
	allocations map[*fw.Pod]allocation
	// parsed caches the pods' zone annotations, called records, by their text.
	parsed map[string][]fw.ZoneDraw
	// reported is what is available, less what the pods hold that the exporter has not seen.
	reported table
	// afterRecords is what is allocatable, less every record.
	afterRecords table
	// exactFor, if set, is the report whose fingerprint told which pods the exporter has seen.
	exactFor *topology
	// expires, if set, is when time alone will change the accounting.
	expires time.Time
}

// allocation is what a bound pod holds of each zone.
type allocation struct {
	draws []fw.ZoneDraw
	// reported is set if the exporter's report includes the pod.
	reported bool
	// inferred is set if the pod has no record, so that afterRecords does not include it.
	inferred bool
}

func isBound(state fw.State) bool { return fw.Binding <= state && state <= fw.Stuck }

func (b *accounting) expireAt(t time.Time) {
	if b.expires.IsZero() || t.Before(b.expires) {
		b.expires = t
	}
}

func (p *Policy) reconcile(s *nodeState, node *fw.Node) {
	previous := s.accounting
	s.dirty, s.version = false, 0
	s.accounting = accounting{allocations: map[*fw.Pod]allocation{}, parsed: map[string][]fw.ZoneDraw{}, reported: slices.Clone(s.available), afterRecords: slices.Clone(s.allocatable)}
	pods := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *fw.Pod) bool { return !isBound(pod.State) })
	pods = append(pods, p.bystanders[node.Name].placeholders...)
	slices.SortFunc(pods, oldestFirst)
	seen := s.reportedPods(pods, p.bystanders[node.Name].finished, &previous, p.now)

	var unrecorded, unexplained []*fw.Pod
	for i, pod := range pods {
		switch alloc := (allocation{draws: p.recordOf(pod, &s.accounting, &previous), reported: seen(i)}); {
		case alloc.draws != nil:
			s.addPod(pod, alloc)
		case len(pod.Shape.Aligned) == 0:
		case alloc.reported:
			unexplained = append(unexplained, pod)
		default:
			unrecorded = append(unrecorded, pod)
		}
	}
	s.inferZones(unexplained)
	for _, pod := range unrecorded {
		s.now = s.freeNow(s.now)
		if p.admission.run(s.topology, s.now, pod.Shape, s.policy) {
			s.addPod(pod, allocation{draws: p.admission.draws()})
		}
	}
	s.expireDeparted(p.now)
	if !s.expires.IsZero() && s.expires.Before(p.nextExpiry) {
		p.nextExpiry = s.expires
	}
}

func (s *nodeState) addPod(pod *fw.Pod, alloc allocation) {
	s.allocations[pod] = alloc
	s.add(s.afterRecords, alloc.draws, -1)
	if !alloc.reported {
		s.add(s.reported, alloc.draws, -1)
	}
}

// reportedPods returns a function that tells whether the exporter's report includes pods[i]. The pods are sorted oldest first.
func (s *nodeState) reportedPods(pods, finished []*fw.Pod, previous *accounting, now time.Time) func(i int) bool {
	seen, matched := s.matchFingerprint(nil, pods)
	if !matched && len(finished) > 0 {
		seen, matched = s.matchFingerprint(finished, pods)
	}
	switch {
	case matched:
		s.exactFor, s.departed = s.topology, nil
	case previous.exactFor == s.topology:
		// The fingerprint matched before a pod left. The report is the same, so it includes the same other pods.
		s.exactFor = s.topology
		return func(i int) bool { return previous.allocations[pods[i]].reported }
	default:
		seen = s.countOlderThanLag(pods, now)
	}
	return func(i int) bool { return i < seen }
}

func (s *nodeState) countOlderThanLag(pods []*fw.Pod, now time.Time) int {
	for i, pod := range pods {
		if pod.Started.IsZero() {
			return i
		}
		if old := pod.Started.Add(exporterLag); now.Before(old) {
			s.expireAt(old)
			return i
		}
	}
	return len(pods)
}

// matchFingerprint looks for the oldest pods that have the exporter's fingerprint, together with some that have finished.
func (t *topology) matchFingerprint(finished, pods []*fw.Pod) (seen int, matched bool) {
	if t.fingerprint == "" {
		return 0, false
	}
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range finished {
		if !t.exclusiveOnly || t.holdsAlignedResources(pod.Shape) {
			_ = sum.Add(pod.Namespace, pod.Name) // It cannot fail.
		}
	}
	matched = sum.Sign() == t.fingerprint
	for i, pod := range pods {
		switch counted := !t.exclusiveOnly || t.holdsAlignedResources(pod.Shape); {
		case matched && (counted || pod.Started.IsZero()):
			return i, true
		case counted:
			_ = sum.Add(pod.Namespace, pod.Name) // It cannot fail.
			matched = sum.Sign() == t.fingerprint
		}
	}
	return len(pods), matched
}

func (t *topology) holdsAlignedResources(shape *fw.Shape) bool {
	return slices.ContainsFunc(shape.Aligned, func(c fw.Container) bool {
		return !c.Ends && slices.ContainsFunc(t.resources, func(name string) bool { return c.Requests.Get(name) > 0 })
	})
}

// inferZones puts each reported pod with no record in the one zone whose use could hold it, once the records
// are taken out of that use. If several could, the pod holds nothing that is known. Reservations are all
// alike, and come last: each takes the lowest zone that is left.
func (s *nodeState) inferZones(pods []*fw.Pod) {
	if len(pods) == 0 {
		return
	}
	used := slices.Clone(s.allocatable)
	for i := range used {
		used[i] -= s.available[i]
	}
	unexplained := slices.Clone(used)
	for _, alloc := range s.allocations {
		if alloc.reported {
			s.add(unexplained, alloc.draws, -1)
		}
	}
	slices.SortStableFunc(pods, func(a, b *fw.Pod) int { return fw.TrueFirst(a.Reserves == nil, b.Reserves == nil) })
	for _, pod := range pods {
		alloc := allocation{reported: true, inferred: true}
		if zones := cmp.Or(s.zonesThatHold(unexplained, pod.Shape), s.zonesThatHold(used, pod.Shape)); zones.size() == 1 || zones != 0 && pod.Reserves != nil {
			alloc.draws = []fw.ZoneDraw{s.drawOf(bits.TrailingZeros64(uint64(zones)), func(r int) int64 { return peak(pod.Shape, s.resources[r]) })}
			s.add(unexplained, alloc.draws, -1)
		}
		s.allocations[pod] = alloc
	}
}

func (t *topology) zonesThatHold(amounts table, shape *fw.Shape) zoneMask {
	zones := zoneMask(1)<<len(t.ids) - 1
	for r, name := range t.resources {
		want := peak(shape, name)
		for zone := range zones.all {
			if want > 0 && t.row(amounts, r)[zone] < want {
				zones &^= 1 << zone
			}
		}
	}
	return zones
}

// depart keeps the draws of a pod that is gone. Its zones are free only once the exporter reports it, but no other pod need be evicted meanwhile.
func (s *nodeState) depart(pod *fw.Pod) {
	if alloc := s.allocations[pod]; alloc.reported {
		s.departed = append(s.departed, departedPod{allocation: alloc})
		delete(s.allocations, pod)
	}
}

// expireDeparted forgets the pods that the exporter has had time to drop.
func (s *nodeState) expireDeparted(now time.Time) {
	for i := range s.departed {
		if d := &s.departed[i]; d.until.IsZero() {
			d.until = now.Add(exporterLag).Truncate(time.Second)
		}
	}
	s.departed = slices.DeleteFunc(s.departed, func(d departedPod) bool { return !now.Before(d.until) })
	for _, d := range s.departed {
		s.expireAt(d.until)
	}
}

// freeNow fills a table with what the bound pods leave free.
func (s *nodeState) freeNow(free table) table {
	return s.capByRecords(append(free[:0], s.reported...), s.afterRecords)
}

// capByRecords lowers what the report leaves free to what the records do, unless the report is exact.
func (s *nodeState) capByRecords(reported, afterRecords table) table {
	if s.exactFor != nil {
		afterRecords = s.allocatable
	}
	for i := range reported {
		reported[i] = max(0, min(reported[i], afterRecords[i]))
	}
	return reported
}

// updateLedgers brings the two ledgers up to date with the plan so far.
func (p *Policy) updateLedgers(s *nodeState, node *fw.Node) {
	s.version = node.Version
	s.soon, p.afterRecords = append(s.soon[:0], s.reported...), append(p.afterRecords[:0], s.afterRecords...)
	release := func(pod *fw.Pod) {
		alloc := s.allocations[pod]
		s.add(s.soon, alloc.draws, +1)
		if !alloc.inferred {
			s.add(p.afterRecords, alloc.draws, +1)
		}
	}
	for _, pod := range p.bystanders[node.Name].placeholders {
		release(pod)
	}
	s.now = s.capByRecords(append(s.now[:0], s.soon...), p.afterRecords)
	for _, d := range s.departed {
		s.add(s.soon, d.draws, +1)
	}
	idle, missingSoon := idleReservations(node, &node.Soon)
	var planned []*fw.Pod
	for _, pod := range node.Pods {
		if pod.State == fw.Leaving || slices.Contains(idle, pod) {
			release(pod)
		} else if pod.State.Planned() && len(pod.Shape.Aligned) > 0 {
			planned = append(planned, pod)
		}
	}
	s.capByRecords(s.soon, p.afterRecords)
	if s.policy == none {
		slices.SortFunc(planned, oldestFirst)
	}
	for _, pod := range planned {
		draws := pod.Zones
		// A kubelet that aligns nothing leaves no record, but the score must still count the pod.
		if s.policy == none && p.admission.run(s.topology, s.soon, pod.Shape, none) {
			draws = p.admission.draws()
		}
		s.add(s.soon, draws, -1)
		if pod.State == fw.Placed {
			s.add(s.now, draws, -1)
		}
	}
	for i := range s.now {
		s.now[i], s.soon[i] = max(0, s.now[i]), max(0, s.soon[i])
	}
	if node.Now.SharedGPUs+node.Soon.SharedGPUs > 0 {
		_, missingNow := idleReservations(node, &node.Now)
		p.chargeMissing(s, s.now, node, &node.Now, missingNow)
		p.chargeMissing(s, s.soon, node, &node.Soon, missingSoon)
	}
}
