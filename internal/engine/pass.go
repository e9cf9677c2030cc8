package engine

import (
	"cmp"
	"slices"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/evict"
	"github.com/berth-scheduler/berth/internal/engine/gang"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/queue"
)

// pass is one cycle's walk along the line. A pod's way from the queue to a
// decision is run, take, try, and then commit or refuse.
type pass struct {
	*parts
	// first are the gangs that start in line.
	first []*fw.Gang
	line  *queue.Line[*turn]
	turns map[*fw.Gang]*turn
	// released are to join it, as the gang that they stood behind has gone.
	released []*fw.Gang
	// frees counts the decisions that have freed room.
	frees int

	// swept are the gangs that are in line only because of the sweep.
	swept         map[*fw.Gang]bool
	missedWakeUps int
	// carried is what is left for the next cycle.
	carried cluster.Events
}

// turn is a gang's progress through the pass.
type turn struct {
	gang.Steps
	entry queue.Entry[*turn]
	// held is the next step if that has room from an earlier cycle.
	held *fw.Step
	// key is set if there is no more to the gang than one step.
	key      *plan.ClaimKey
	claimKey plan.ClaimKey

	// refused are the steps that could not be placed, and refusal is what they wait for together.
	refused []*fw.Step
	refusal plan.Refusal
	// frees is the pass's count at the first refusal.
	frees int
	// retry says that the gang comes from the pool, so its pods know why they wait.
	retry bool
	// standing is where its refusals leave it in a StrictFIFO queue.
	standing queue.Standing
}

// newPass works out who is in line: the gangs that have changed, and those of the pool that the events could help.
func newPass(parts *parts, events cluster.Events) *pass {
	p := &pass{parts: parts}
	for _, g := range events.Gangs {
		p.pool.Remove(g)
		p.release(p.fifo.Settle(g, queue.Clear))
	}
	p.first = slices.Concat(events.Gangs, p.pool.StartCycle(p.draft.Now, events))
	for _, g := range p.pool.Sweep() {
		if p.swept == nil {
			p.swept = map[*fw.Gang]bool{}
		}
		p.swept[g], p.first = true, append(p.first, g)
	}
	return p
}

func (p *pass) run() {
	for gangs := p.first; ; {
		gangs = p.propose(gangs)
		p.lineUp(gangs)
		for entry, probe := p.next(); entry != nil; entry, probe = p.next() {
			p.take(entry.Value, probe)
		}
		// A pod may have waited for one that came after it in the line.
		gangs = p.pool.AwaitingArrivals()
		if len(gangs) == 0 {
			return
		}
	}
}

// take is one step's turn. With probe it only finds out whether the step could be served.
func (p *pass) take(t *turn, probe bool) {
	if t.held == nil && p.evictor.MustYield(t.Gang) {
		delete(p.turns, t.Gang)
		p.carried.Touch(t.Gang)
		return
	}
	if t.held == nil && p.fifo.Blocked(t.Gang) {
		t.standing = queue.Behind
		p.refuse(t, plan.Refusal{Wait: fw.Waitf(fw.Reserved, "queue %s is StrictFIFO, and an earlier gang waits for room", t.Gang.Queue.Name)})
		return
	}
	var step *fw.Step
	var victims []*plan.Victim
	var refusal plan.Refusal
	var freed []*fw.Node
	failure := p.draft.Guard(t.Gang, func() {
		if t.held != nil {
			step, freed = p.settle(t)
		} else {
			step, victims, refusal = p.try(t)
		}
		if step != nil && probe {
			p.cluster.RollBack(0)
		} else if step != nil {
			if victims == nil {
				var left []*fw.Node
				victims, left = p.evictor.Hurry(step, t.held != nil)
				freed = append(freed, left...)
			}
			if t.held == nil {
				p.placer.OrderRanks(step)
			}
			freed = append(freed, p.backups.HandOver(step)...)
		}
	})
	switch {
	case failure != nil:
		p.setAside(t, failure)
	case step != nil && probe:
		t.entry.Servable = true
		p.line.Push(&t.entry)
	case step != nil:
		p.commit(t, step, victims, freed)
	case t.held != nil:
		p.cluster.Commit()
		events := cluster.Events{Gangs: []*fw.Gang{t.Gang}}
		events.Free(freed...)
		p.spread(t.Gang, events)
	default:
		p.refuse(t, refusal)
	}
}

func (p *pass) settle(t *turn) (*fw.Step, []*fw.Node) {
	placed, freed := p.holds.Settle(t.held)
	if !placed {
		return nil, freed
	}
	return t.held, freed
}

// try places one of the turn's choices inside the transaction: in room that is free or will be, or else by evicting.
func (p *pass) try(t *turn) (*fw.Step, []*plan.Victim, plan.Refusal) {
	for _, starter := range p.policies.TurnStarters {
		starter.StartTurn(t.Gang)
	}
	known := p.pool.Lookup(t.Gang, t.key)
	var failures []unplaced
	var claimants []*fw.Step
	for _, step := range t.Choices {
		f, failed := p.fit(step, &known)
		if !failed {
			return step, nil, plan.Refusal{}
		}
		if failures = append(failures, f); f.evictionsMayHelp() {
			claimants = append(claimants, step)
		}
	}
	var refusal plan.Refusal
	if claimants != nil {
		step, victims, wake := p.evictor.Claim(evict.Request{Choices: claimants, Since: known.Since, Spent: known.ClaimedThisCycle})
		if step != nil {
			return step, victims, refusal
		}
		if refusal.Wake = wake; known.Since != cluster.AnyEvent {
			// What was not tried again still waits for what it did.
			refusal.At = plan.Earliest(wake.At, known.At)
		}
	}
	for i, f := range failures {
		if f.miss != nil {
			f.refusal = *p.holds.Blame(t.Choices[i], f.miss.Refusal())
		}
		refusal = plan.Refusal{Wait: cmp.Or(refusal.Wait, f.refusal.Wait), Wake: refusal.Or(f.refusal.Wake)}
	}
	return nil, nil, refusal
}

// unplaced is why a step needs evictions or must wait. One of the fields is set: a miss is a refusal that is not yet worded.
type unplaced struct {
	refusal plan.Refusal
	miss    *place.Miss
}

func (f unplaced) evictionsMayHelp() bool {
	if f.miss != nil {
		return f.miss.Lacks&plan.LacksRoom != 0
	}
	return f.refusal.Lacks&plan.LacksRoom != 0 || f.refusal.Wait.RelievedBy != nil && f.refusal.Lacks == plan.LacksAdmission
}

// fit places a step with no eviction, if it can.
func (p *pass) fit(step *fw.Step, known *queue.Known) (f unplaced, failed bool) {
	p.placer.Record(step)
	if wait := p.policies.Admit(step); wait != nil {
		f.refusal = plan.Refusal{Wait: wait, Wake: plan.Wake{Lacks: plan.LacksAdmission}}
		if p.policies.InspectGangs {
			f.refusal.FitOn = cluster.AnyEvent
		}
		return f, true
	}
	if known.FitFails {
		f.refusal = plan.Refusal{Wait: cmp.Or(known.Wait, step.Pods[0].Wait), Wake: plan.Wake{Lacks: known.Lacks, FitOn: known.FitOn}}
		return f, true
	}
	f.miss = p.placer.PlaceOrMiss(step)
	return f, f.miss != nil
}

// commit makes a placed step final, and lets the gang go on to its next.
func (p *pass) commit(t *turn, step *fw.Step, victims []*plan.Victim, freed []*fw.Node) {
	if p.swept[t.Gang] && p.missedWakeUps == p.draft.Len() {
		p.missedWakeUps++
	}
	events := p.draft.Commit(step, victims...)
	if t.held != nil && freed == nil {
		events.Kinds = 0 // Its room was held all along.
	}
	events.Free(freed...)
	events.Add(p.reserver.Release(t.Gang))
	p.draft.Guard(nil, p.policies.Tune)
	p.join(p.pool.Remove(t.Gang))
	t.key = nil
	p.advance(t)
	p.spread(t.Gang, events)
}

// spread passes on what a decision has changed, and puts in line the gangs that this helps or hurts.
func (p *pass) spread(decided *fw.Gang, events cluster.Events) {
	p.evictor.NoteDecision(decided, events)
	if events.Kinds&cluster.RoomFreed != 0 {
		p.frees++
		p.placer.ForgetRefusals()
		p.line.Reorder()
	}
	for _, victim := range events.Gangs {
		if t := p.turns[victim]; t != nil {
			t.entry.Cancelled = true
			delete(p.turns, victim)
		}
		p.join(p.pool.Remove(victim))
		p.noteGangs([]*fw.Gang{victim})
		p.join(victim)
	}
	for _, g := range p.pool.Wake(events) {
		p.join(g)
	}
}

// refuse gives up on the turn's choices, and lets the gang go on to its next step.
func (p *pass) refuse(t *turn, refusal plan.Refusal) {
	if t.refused == nil {
		t.frees = p.frees
	}
	t.refused, t.refusal.Wake = append(t.refused, t.Choices...), t.refusal.Or(refusal.Wake)
	if t.Gang.Queue.StrictFIFO && queue.WaitsForRoom(t.Choices[0], refusal) {
		t.standing = queue.Blocking
	}
	wait := p.remark(t.Choices[0], p.reserver.Explain(t.Gang, refusal.Wait))
	if t.key != nil {
		t.refusal.Wait = refusal.Wait
	}
	for _, pod := range t.GiveUp() {
		p.tell(t, pod, wait)
	}
	p.advance(t)
}

// remark adds what the policies have to say of a refusal.
func (p *pass) remark(step *fw.Step, wait *fw.Wait) *fw.Wait {
	for _, remarker := range p.policies.Remarkers {
		if remark := remarker.Remark(step, wait); remark != "" {
			longer := *wait
			longer.Detail, longer.Public = fw.Sayf("%s; %s", wait.Detail, remark), fw.Sayf("%s; %s", wait.Public, remark)
			longer.Remark = remark
			wait = &longer
		}
	}
	return wait
}

// tell leaves a retried pod its reason if only the numbers in it have changed.
func (p *pass) tell(t *turn, pod *fw.Pod, wait *fw.Wait) {
	if !t.retry || pod.Wait == nil || pod.Wait.Reason != wait.Reason || pod.Wait.Remark != wait.Remark {
		p.draft.Refuse(pod, wait)
	}
}

// setAside ends the turn of a gang for which something has panicked.
func (p *pass) setAside(t *turn, wait *fw.Wait) {
	for _, pod := range t.Gang.Pods {
		if pod.State == fw.Waiting {
			p.draft.Refuse(pod, wait)
		}
	}
	delete(p.turns, t.Gang)
	p.release(p.pool.Remove(t.Gang))
	p.release(p.fifo.Settle(t.Gang, queue.Clear))
	p.pool.Add(t.Gang, nil, nil, plan.Refusal{})
}
