package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/heap"
	"github.com/berth-scheduler/berth/internal/engine/policyset"
)

// parking keeps refused gangs out of the cycles that cannot help them.
//
// Gangs that must share a fate stand in one lot, and only the first is called
// back; the next follows if that one is placed. So an event costs the number of
// different requests that wait, not the number of pods.
type parking struct {
	lots map[lotKey]*lot
	// hopeful are the lots that room, quota or an eviction could help.
	hopeful map[*lot]struct{}
	tickets map[*fw.Gang]*ticket
	// loose gangs wait for something that no lot describes, so any relief wakes them.
	loose gangSet
	// refused are the last cycle's, and are parked when the next begins.
	refused     gangSet
	refreshedAt time.Time
}

// lack is what the gangs of a lot wait for.
type lack uint8

const (
	lacksRoom lack = iota
	lacksQuota
	// lacksObjects is for gangs that only their own pods, or a queue, can make eligible.
	lacksObjects
)

type lotKey struct {
	lack lack
	// only is set for a gang that is like no other.
	only *fw.Gang

	reason                   fw.Reason
	shape                    *fw.Shape
	count                    int
	estimate                 time.Duration
	profile                  *policyset.Profile
	constraint               *fw.Constraint
	queue                    *fw.Queue
	priority                 int32
	preemptible, neverEvicts bool
}

type lot struct {
	lotKey
	// line may hold tickets that are void.
	line *heap.Heap[*ticket]
	size int
	// shapes are those of the waiting pods, and charge what they would cost their queue.
	shapes []*fw.Shape
	charge []float64
	since  time.Time
	// out is the gang that was last called back.
	out *fw.Gang
}

// ticket copies what orders a lot, as a void one's gang may have changed.
type ticket struct {
	gang                  *fw.Gang
	lot                   *lot
	created               time.Time
	namespace, name, kind string
}

func compareTickets(a, b *ticket) int {
	return cmp.Or(a.created.Compare(b.created), strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name), strings.Compare(a.kind, b.kind))
}

func newParking() parking {
	return parking{lots: map[lotKey]*lot{}, hopeful: map[*lot]struct{}{}, tickets: map[*fw.Gang]*ticket{}, loose: gangSet{}}
}

// parkRefused parks the last cycle's refused gangs, but for those that have changed since.
func (e *Engine) parkRefused() {
	for gang := range e.refused {
		_, waits := e.loose[gang]
		if _, changed := e.inPlay[gang]; !waits || changed || e.Forgetful {
			continue
		}
		key, shapes, ok := e.lotFor(gang)
		if !ok {
			continue
		}
		l := e.lots[key]
		if l == nil {
			l = &lot{lotKey: key, line: heap.New(nil, compareTickets), shapes: shapes, since: e.now}
			if e.lots[key] = l; key.lack == lacksQuota {
				l.charge = e.c.ChargeOf(gang.Pods)
			}
			if key.lack == lacksQuota || e.couldHold(l, e.c.Nodes()) {
				e.hopeful[l] = struct{}{}
			}
		}
		t := &ticket{gang, l, gang.Created, gang.Namespace, gang.Name, gang.Kind}
		l.line.Push(t)
		l.size, e.tickets[gang] = l.size+1, t
		delete(e.loose, gang)
	}
	e.refused = nil
}

// maxShapes is the most shapes that a parked gang is watched for.
const maxShapes = 8

// lotFor reports false for a gang that must stay loose.
func (e *Engine) lotFor(gang *fw.Gang) (key lotKey, shapes []*fw.Shape, ok bool) {
	var first *fw.Pod
	alike := !e.Discerning && gang.Root.Active == 0 && gang.Root.Need() == len(gang.Pods) && len(gang.Root.Children) == 0 && gang.PreemptionDelay == 0
	for _, pod := range gang.Pods {
		if pod.State != fw.Waiting || pod.Blocked != nil {
			alike = false
			continue
		}
		if first = cmp.Or(first, pod); pod.Wait == nil || pod.Wait.ArrivalsHelp || pod.Nominated != "" || pod.Wait.Reason != first.Wait.Reason {
			return key, nil, false
		}
		if !slices.Contains(shapes, pod.Shape) {
			if shapes = append(shapes, pod.Shape); len(shapes) > maxShapes {
				return key, nil, false
			}
		}
		alike = alike && pod.Shape == first.Shape && pod.Estimate == first.Estimate
	}
	if key.reason = fw.Gated; first != nil {
		key.reason = first.Wait.Reason
	}
	switch key.profile = e.policies.ProfileOf(gang); key.reason {
	case fw.Gated, fw.InvalidRequest, fw.NoQueue, fw.GangIncomplete:
		return lotKey{lack: lacksObjects}, nil, gang.BlockedUntil.IsZero()
	case fw.OverLimit, fw.OverQuota:
		key.lack, ok = lacksQuota, alike
	case fw.NoFit, fw.GangDoesNotFit, fw.Topology, fw.Reserved, fw.NUMA, fw.OverloadRisk, fw.Latency:
		key.lack, ok = lacksRoom, true
	}
	if !ok || key.profile == nil || gang.Queue == nil || e.c.ReservationOf(gang) != nil {
		return key, nil, false
	}
	if e.policies.Examined(gang.Pods...) {
		// Its rules span nodes, so only a plain lack of room tells what could help it.
		alike, ok = false, key.lack == lacksRoom && !e.fitsAnywhere(shapes, key.profile)
	}
	if !alike {
		key.only = gang
		return key, shapes, ok
	}
	key.shape, key.count, key.estimate, key.constraint = first.Shape, len(gang.Pods), first.Estimate, gang.Root.Topology
	key.queue, key.priority, key.preemptible, key.neverEvicts = gang.Queue, gang.Priority, gang.Preemptible, gang.NeverEvicts
	return key, shapes, true
}

func (e *Engine) fitsAnywhere(shapes []*fw.Shape, prof *policyset.Profile) bool {
	return slices.ContainsFunc(shapes, func(shape *fw.Shape) bool { return e.placer.Ranker.FitsSomewhere(shape, prof) })
}

// couldHold reports whether one of the nodes could take a pod of the lot, if it were empty.
func (e *Engine) couldHold(l *lot, nodes []*fw.Node) bool {
	return slices.ContainsFunc(l.shapes, func(shape *fw.Shape) bool {
		return slices.ContainsFunc(nodes, func(node *fw.Node) bool { return e.placer.Ranker.FitsIfEmpty(shape, l.profile, node) })
	})
}

// unpark voids a gang's ticket, if it has one.
func (p *parking) unpark(gang *fw.Gang) {
	t := p.tickets[gang]
	if t == nil {
		return
	}
	delete(p.tickets, gang)
	p.loose[gang] = struct{}{}
	switch l := t.lot; {
	case l.size == 1:
		p.close(l)
	case 2*l.size < len(l.line.Items()):
		l.size, l.line = l.size-1, heap.New(p.valid(l), compareTickets)
	default:
		l.size--
	}
}

func (p *parking) valid(l *lot) []*ticket {
	return slices.DeleteFunc(slices.Clone(l.line.Items()), func(t *ticket) bool { return p.tickets[t.gang] != t })
}

// first returns nil for an empty lot.
func (p *parking) first(l *lot) *fw.Gang {
	for ; l.size > 0; l.line.Pop() {
		if t := l.line.First(); p.tickets[t.gang] == t {
			return t.gang
		}
	}
	return nil
}

// disband unparks a whole lot, and returns its gangs.
func (p *parking) disband(l *lot) (gangs []*fw.Gang) {
	for _, t := range p.valid(l) {
		gangs, p.loose[t.gang] = append(gangs, t.gang), struct{}{}
		delete(p.tickets, t.gang)
	}
	if l.size > 0 {
		p.close(l)
	}
	return gangs
}

func (p *parking) close(l *lot) {
	l.size = 0
	delete(p.lots, l.lotKey)
	delete(p.hopeful, l)
}

// beyondHope reports whether a gang stands in a lot that no room would help.
func (p *parking) beyondHope(gang *fw.Gang) bool {
	t := p.tickets[gang]
	if t == nil {
		return false
	}
	_, hopeful := p.hopeful[t.lot]
	return !hopeful
}

const (
	// refreshInterval is how often parked gangs get a turn only to bring the numbers in
	// their reasons up to date. At most refreshedLots do at a time, the oldest first.
	refreshInterval = time.Minute
	refreshedLots   = 512
)

func (p *parking) dueForRefresh(now time.Time) []*lot {
	if now.Sub(p.refreshedAt).Abs() < refreshInterval {
		return nil
	}
	p.refreshedAt = now
	lots := slices.Collect(maps.Values(p.lots))
	if len(lots) > refreshedLots {
		slices.SortFunc(lots, func(a, b *lot) int {
			if c := a.since.Compare(b.since); c != 0 {
				return c
			}
			return policyset.CompareGangNames(p.first(a), p.first(b))
		})
	}
	return lots[:min(len(lots), refreshedLots)]
}
