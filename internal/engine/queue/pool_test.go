package queue_test

import (
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/engine/queue"
)

// hints give the same answer for every step.
type hints struct{ admitted, fits, fitsIfEmpty, couldClaim bool }

func (h hints) Admitted(*fw.Step, bool) bool { return h.admitted }
func (h hints) CouldClaim(*fw.Step) bool     { return h.couldClaim }
func (h hints) FitsOn(_ *fw.Step, _ []*fw.Node, empty bool) bool {
	return h.fits || empty && h.fitsIfEmpty
}

type pool struct {
	*queue.Pool
	w *enginetest.World
}

func newPool(h hints) pool {
	p := pool{queue.NewPool(h, queue.Options{}), enginetest.New()}
	p.start(0, cluster.Events{})
	return p
}

func (p pool) start(after time.Duration, events cluster.Events) string {
	return enginetest.GangNames(p.StartCycle(enginetest.Now.Add(after), events)...)
}

func (p pool) key(pod *fw.Pod) *plan.ClaimKey {
	return new(p.w.Draft.ClaimKeyOf(p.w.Draft.StepOf(pod)))
}

func (p pool) refuse(reason fw.Reason, wake plan.Wake, pods ...*fw.Pod) (others []*fw.Gang) {
	for _, pod := range pods {
		others = p.Add(pod.Gang, p.key(pod), []*fw.Step{p.w.Draft.StepOf(pod)}, plan.Refusal{Wait: &fw.Wait{Reason: reason}, Wake: wake})
	}
	return others
}

var (
	someNode  = []*fw.Node{{}}
	freed     = cluster.Events{Kinds: cluster.RoomFreed, Freed: someNode}
	altered   = cluster.Events{Kinds: cluster.RoomFreed, Freed: someNode, Altered: someNode}
	arrived   = cluster.Events{Kinds: cluster.PodArrived}
	lacksRoom = plan.Wake{Lacks: plan.LacksRoom}
)

func TestNewGangsPutOffAClaimForOneCycleOnly(t *testing.T) {
	p := newPool(hints{couldClaim: true})
	p.NewGangsFirst = true
	p.refuse(fw.NoFit, plan.Wake{ClaimOn: cluster.SharesChanged}, p.w.Pod("claimant", "gpu=1"))
	newcomer := cluster.Events{Kinds: cluster.SharesChanged, Gangs: []*fw.Gang{p.w.Pod("new", "").Gang}}
	enginetest.Equal(t, "woken with the first newcomer", p.start(0, newcomer), "")
	enginetest.Equal(t, "the next cycle", p.NextCycle(), enginetest.Now)
	enginetest.Equal(t, "woken with the second", p.start(0, newcomer), "claimant")
}

func TestAGangIsWokenOnlyByWhatItWaitsFor(t *testing.T) {
	yes := hints{true, true, true, true}
	for _, c := range []struct {
		name   string
		wake   plan.Wake
		events cluster.Events
		hints  hints
		woken  bool
	}{
		{"room that fits", lacksRoom, freed, hints{fits: true}, true},
		{"room that does not fit", lacksRoom, freed, hints{admitted: true, fitsIfEmpty: true}, false},
		{"an arrival frees no room", lacksRoom, arrived, yes, false},
		{"admission", plan.Wake{Lacks: plan.LacksAdmission}, freed, hints{admitted: true}, true},
		{"room without admission", plan.Wake{Lacks: plan.LacksAdmission}, freed, hints{fits: true}, false},
		{"a node that suits", plan.Wake{Lacks: plan.LacksNode}, altered, hints{fitsIfEmpty: true}, true},
		{"a node that does not suit", plan.Wake{Lacks: plan.LacksNode}, altered, hints{}, false},
		{"room is no new node", plan.Wake{Lacks: plan.LacksNode}, freed, yes, false},
		{"an event to fit on", plan.Wake{FitOn: cluster.PodArrived}, arrived, hints{}, true},
		{"another event", plan.Wake{FitOn: cluster.ObjectChanged, ClaimOn: cluster.SharesChanged}, arrived, yes, false},
		{"an event to claim on", plan.Wake{ClaimOn: cluster.PodArrived}, arrived, hints{couldClaim: true}, true},
		{"nobody to claim from", plan.Wake{ClaimOn: cluster.PodArrived}, arrived, hints{}, false},
		{"new terms", plan.Wake{}, cluster.Events{Kinds: cluster.TermsChanged}, hints{}, true},
	} {
		p := newPool(c.hints)
		p.refuse(fw.NoFit, c.wake, p.w.Pod("p", "gpu=1"))
		enginetest.Equal(t, c.name+": woken with no event", p.start(0, cluster.Events{}), "")
		enginetest.Equal(t, c.name+": woken", p.start(0, c.events) == "p", c.woken)
	}
}

func TestEachGangIsWokenAtItsOwnTime(t *testing.T) {
	p := newPool(hints{})
	p.refuse(fw.NoFit, plan.Wake{At: enginetest.Now.Add(2 * time.Second)}, p.w.Pod("late", "gpu=1"))
	p.refuse(fw.NoFit, plan.Wake{At: enginetest.Now.Add(time.Second)}, p.w.Pod("soon", "gpu=2"))
	enginetest.Equal(t, "too early", p.start(time.Second-1, cluster.Events{}), "")
	for i, name := range []string{"soon", "late"} {
		after := time.Duration(i+1) * time.Second
		enginetest.Equal(t, "the next cycle", p.NextCycle(), enginetest.Now.Add(after))
		enginetest.Equal(t, "woken", p.start(after, cluster.Events{}), name)
	}
	enginetest.Equal(t, "the next cycle", p.NextCycle(), time.Time{})
}

func TestAnEventDuringACycleIsNotLost(t *testing.T) {
	p := newPool(hints{couldClaim: true})
	follower := p.w.Pod("follower", "gpu=1")
	p.refuse(fw.NoFit, plan.Wake{FitOn: cluster.PodArrived}, follower)
	p.refuse(fw.NoFit, plan.Wake{ClaimOn: cluster.PodArrived}, p.w.Pod("claimant", "gpu=2"))
	p.Wake(arrived)
	enginetest.Equal(t, "retried in this cycle", enginetest.GangNames(p.AwaitingArrivals()...), "follower")
	p.Remove(follower.Gang)
	enginetest.Equal(t, "the next cycle", p.NextCycle(), enginetest.Now)
	enginetest.Equal(t, "retried in the next", p.start(0, cluster.Events{}), "claimant")
}

func TestAClassIsRetriedOneGangAtATimeOldestFirst(t *testing.T) {
	p := newPool(hints{fits: true})
	pods := p.w.Pods("p", 3, "gpu=1")
	p.refuse(fw.NoFit, lacksRoom, pods[2], pods[0], pods[1], p.w.Pod("unlike", "gpu=2"))
	enginetest.Equal(t, "woken", p.start(0, freed), "p-0 unlike")
	enginetest.Equal(t, "woken twice", len(p.Wake(freed)), 0)
	enginetest.Equal(t, "after the first is served", p.Remove(pods[0].Gang), pods[1].Gang)
	p.refuse(fw.NoFit, lacksRoom, pods[1])
	enginetest.Equal(t, "after a gang that was not in line", p.Remove(pods[1].Gang), nil)
}

func TestAClassLearnsANewReasonButNotTheSameAgain(t *testing.T) {
	p := newPool(hints{})
	pods := p.w.Pods("p", 3, "gpu=1")
	enginetest.Equal(t, "told of the same reason", len(p.refuse(fw.NoFit, lacksRoom, pods[:2]...)), 0)
	enginetest.Equal(t, "told of a new one", enginetest.GangNames(p.refuse(fw.OverLimit, lacksRoom, pods[2])...), "p-0 p-1")
}

func TestAnAlikeNewcomerIsKnownNotToFitUntilRoomIsFreed(t *testing.T) {
	p := newPool(hints{fits: true})
	p.refuse(fw.NoFit, lacksRoom, p.w.Pod("old", "gpu=1"))
	alike, unlike := p.w.Pod("alike", "gpu=1"), p.w.Pod("unlike", "cpu=1")
	enginetest.Equal(t, "an alike pod fails", p.Lookup(alike.Gang, p.key(alike)).FitFails, true)
	enginetest.Equal(t, "another fails", p.Lookup(unlike.Gang, p.key(unlike)).FitFails, false)
	p.Wake(freed)
	enginetest.Equal(t, "an alike pod fails in freed room", p.Lookup(alike.Gang, p.key(alike)).FitFails, false)
}

func TestOnlyClaimantsBehindAGangInLineJoinIt(t *testing.T) {
	p := newPool(hints{})
	claims, inLine := plan.Wake{ClaimOn: cluster.RoomFreed}, p.w.Pod("new", "priority=5")
	p.refuse(fw.NoFit, claims, p.w.Pod("ahead", "priority=9"), p.w.Pod("behind", "priority=1"))
	p.refuse(fw.NoFit, lacksRoom, p.w.Pod("no-claimant", "priority=2"))
	behind := p.Behind(func(*fw.Queue) *fw.Gang { return inLine.Gang }, &p.w.Policies.Orders)
	enginetest.Equal(t, "joined", enginetest.GangNames(behind...), "behind")
}

func TestTheSweepTakesWholeClassesThatNothingHasWoken(t *testing.T) {
	p := newPool(hints{fits: true})
	p.Sweep()
	p.refuse(fw.NoFit, plan.Wake{}, p.w.Pods("forgotten", 2, "gpu=1")...)
	p.refuse(fw.NoFit, lacksRoom, p.w.Pod("woken", "gpu=2"))
	p.start(queue.SweepInterval-1, cluster.Events{})
	enginetest.Equal(t, "swept early", len(p.Sweep()), 0)
	p.start(queue.SweepInterval, freed)
	enginetest.Equal(t, "swept", enginetest.GangNames(p.Sweep()...), "forgotten-0 forgotten-1")
	enginetest.Equal(t, "left", enginetest.GangNames(p.Gangs()...), "woken")
}

func TestWithoutCachesEveryGangIsRetried(t *testing.T) {
	p := pool{queue.NewPool(hints{}, queue.Options{DisableCaches: true}), enginetest.New()}
	pods := p.w.Pods("p", 2, "gpu=1")
	p.refuse(fw.NoFit, lacksRoom, pods...)
	enginetest.Equal(t, "known to fail", p.Lookup(pods[0].Gang, p.key(pods[0])).FitFails, false)
	enginetest.Equal(t, "retried", p.start(0, cluster.Events{}), "p-0 p-1")
}
