package numa

import (
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"

	fw "github.com/berth-scheduler/berth/framework"
)

// lag is how far an exporter is taken to trail its kubelet, where no fingerprint says.
const lag = 2 * time.Minute

// site is a node that has a NodeResourceTopology.
type site struct {
	*topology
	books
	// stale says that the books must be settled again.
	stale bool
	// departed hold what the exporter may still count for pods that are gone.
	departed []departure

	// now and soon are what is free in the node's two ledgers, as of a version of the node.
	now, soon table
	version   uint64
}

type departure struct {
	holding
	until time.Time
}

// books squares the exporter's report with the pods that are bound to the node.
// Placing and evicting in a trial do not change them.
type books struct {
	held map[*fw.Pod]holding
	// parsed has the records by their text.
	parsed map[string][]fw.ZoneDraw
	// reported is what is available, less what the pods hold that the exporter has not seen.
	reported table
	// booked is what is allocatable, less every record.
	booked table
	// exactFor, if set, is the report whose fingerprint told which pods the exporter has seen.
	exactFor *topology
	// expires, if set, is when time alone will change them.
	expires time.Time
}

// holding is what a bound pod would give back.
type holding struct {
	draws []fw.ZoneDraw
	seen  bool
	// guessed draws were never taken from books.booked.
	guessed bool
}

func isBound(state fw.State) bool { return fw.Binding <= state && state <= fw.Stuck }

func (b *books) expireAt(t time.Time) {
	if b.expires.IsZero() || t.Before(b.expires) {
		b.expires = t
	}
}

func (p *Policy) settle(s *site, node *fw.Node) {
	earlier := s.books
	s.stale, s.version = false, 0
	s.books = books{held: map[*fw.Pod]holding{}, parsed: map[string][]fw.ZoneDraw{}, reported: slices.Clone(s.available), booked: slices.Clone(s.allocatable)}
	pods := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *fw.Pod) bool { return !isBound(pod.State) })
	slices.SortFunc(pods, oldestFirst)
	seen := s.sawWhich(pods, &earlier, p.now)

	var unrecorded []*fw.Pod
	for i, pod := range pods {
		switch h := (holding{draws: p.recordOf(pod, &s.books, &earlier), seen: seen(i)}); {
		case h.draws != nil:
			s.enter(pod, h)
		case len(pod.Shape.Aligned) == 0:
		case h.seen:
			s.held[pod] = holding{draws: s.guess(pod.Shape), seen: true, guessed: true}
		default:
			unrecorded = append(unrecorded, pod)
		}
	}
	for _, pod := range unrecorded {
		if s.now = s.present(s.now); p.walk.run(s.topology, s.now, pod.Shape, s.rule) {
			s.enter(pod, holding{draws: p.walk.draws()})
		}
	}
	s.expireDepartures(p.now)
	if !s.expires.IsZero() && s.expires.Before(p.nextExpiry) {
		p.nextExpiry = s.expires
	}
}

func (s *site) enter(pod *fw.Pod, h holding) {
	s.held[pod] = h
	if s.add(s.booked, h.draws, -1); !h.seen {
		s.add(s.reported, h.draws, -1)
	}
}

// sawWhich tells by their index which of the pods, oldest first, the exporter has seen.
func (s *site) sawWhich(pods []*fw.Pod, earlier *books, now time.Time) func(i int) bool {
	seen, matched := s.matchFingerprint(pods)
	switch {
	case matched:
		s.exactFor, s.departed = s.topology, nil
	case earlier.exactFor == s.topology:
		// A pod that it saw has left since, which makes the report no less clear about the others.
		s.exactFor = s.topology
		return func(i int) bool { return earlier.held[pods[i]].seen }
	default:
		seen = s.countOld(pods, now)
	}
	return func(i int) bool { return i < seen }
}

func (s *site) countOld(pods []*fw.Pod, now time.Time) int {
	for i, pod := range pods {
		if pod.Started.IsZero() {
			return i
		}
		if old := pod.Started.Add(lag); now.Before(old) {
			s.expireAt(old)
			return i
		}
	}
	return len(pods)
}

// matchFingerprint looks for the oldest pods that have the exporter's fingerprint.
func (t *topology) matchFingerprint(pods []*fw.Pod) (seen int, matched bool) {
	if t.fingerprint == "" {
		return 0, false
	}
	sum := podfingerprint.NewFingerprint(len(pods))
	matched = sum.Sign() == t.fingerprint
	for i, pod := range pods {
		switch counted := !t.exclusiveOnly || t.keepsAligned(pod.Shape); {
		case matched && (counted || pod.Started.IsZero()):
			return i, true
		case counted:
			_ = sum.Add(pod.Namespace, pod.Name) // It cannot fail.
			matched = sum.Sign() == t.fingerprint
		}
	}
	return len(pods), matched
}

func (t *topology) keepsAligned(shape *fw.Shape) bool {
	return slices.ContainsFunc(shape.Aligned, func(c fw.Container) bool {
		return !c.Ends && slices.ContainsFunc(t.resources, func(name string) bool { return c.Requests.Get(name) > 0 })
	})
}

// guess puts a pod with no record in the one zone whose use could hold it. If several could, it returns nil.
func (t *topology) guess(shape *fw.Shape) []fw.ZoneDraw {
	could := set(1)<<len(t.ids) - 1
	for r, name := range t.resources {
		want, allocatable, available := peak(shape, name), t.row(t.allocatable, r), t.row(t.available, r)
		for zone := range could.all {
			if allocatable[zone]-available[zone] < want {
				could &^= 1 << zone
			}
		}
	}
	if could.size() != 1 {
		return nil
	}
	return []fw.ZoneDraw{t.drawOf((could - 1).size(), func(r int) int64 { return peak(shape, t.resources[r]) })}
}

// expireDepartures forgets the pods that the exporter has had time to drop.
func (s *site) expireDepartures(now time.Time) {
	for i := range s.departed {
		if d := &s.departed[i]; d.until.IsZero() {
			d.until = now.Add(lag).Truncate(time.Second)
		}
	}
	s.departed = slices.DeleteFunc(s.departed, func(d departure) bool { return !now.Before(d.until) })
	for _, d := range s.departed {
		s.expireAt(d.until)
	}
}

// present fills a table with what the bound pods leave free.
func (s *site) present(free table) table {
	return s.lesser(append(free[:0], s.reported...), s.booked)
}

// lesser lowers what the report leaves free to what the records do, unless the report is exact.
func (s *site) lesser(reported, booked table) table {
	if s.exactFor != nil {
		booked = s.allocatable
	}
	for i := range reported {
		reported[i] = max(0, min(reported[i], booked[i]))
	}
	return reported
}

// count brings the two ledgers up to date with the plan so far.
func (p *Policy) count(s *site, node *fw.Node) {
	s.version, s.now = node.Version, s.present(s.now)
	s.soon, p.booked = append(s.soon[:0], s.reported...), append(p.booked[:0], s.booked...)
	for _, d := range s.departed {
		s.add(s.soon, d.draws, +1)
	}
	var planned []*fw.Pod
	for _, pod := range node.Pods {
		if pod.State == fw.Leaving {
			h := s.held[pod]
			if s.add(s.soon, h.draws, +1); !h.guessed {
				s.add(p.booked, h.draws, +1)
			}
		} else if pod.State.Planned() && len(pod.Shape.Aligned) > 0 {
			planned = append(planned, pod)
		}
	}
	s.lesser(s.soon, p.booked)
	if s.rule == none {
		slices.SortFunc(planned, oldestFirst)
	}
	for _, pod := range planned {
		draws := pod.Zones
		// A kubelet that aligns nothing leaves no record, but the score must still count the pod.
		if s.rule == none && p.walk.run(s.topology, s.soon, pod.Shape, none) {
			draws = p.walk.draws()
		}
		if s.add(s.soon, draws, -1); pod.State == fw.Placed {
			s.add(s.now, draws, -1)
		}
	}
	for i := range s.now {
		s.now[i], s.soon[i] = max(0, s.now[i]), max(0, s.soon[i])
	}
}
