// Package advise keeps an answer for each gang near the front of the line, and writes it where the gang's
// owner can read it: in a condition of its oldest waiting pod, and in Events. It is for the loop only.
package advise

import (
	"maps"
	"slices"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/advice"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/live/evictlog"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

const (
	// minWait keeps advice from pods that wait only for a moment.
	minWait = 3 * time.Second
	// A round goes once through the gangs. The next begins after roundInterval if anything has changed, and else after idleInterval.
	roundInterval = 3 * time.Second
	idleInterval  = time.Minute

	// The loop counts as busy until no pod has been placed for quietAfter.
	quietAfter = 2 * time.Second
	// One cycle starts on no further gang after its slice, and on no further search for victims after searchTime.
	quietSlice, busySlice = 50 * time.Millisecond, 5 * time.Millisecond
	searchTime            = 150 * time.Millisecond
	// The rest after a slice is so many times its length. It keeps advice to a twentieth of the loop's time, or a two-hundredth.
	quietRest, busyRest = 19, 199

	// askedFor is how long a gang that the page has asked about is advised.
	askedFor = 30 * time.Second
)

// Advisor spreads the work of advising over many cycles.
type Advisor struct {
	// Writer is nil in a dry run.
	Writer *Writer
	Log    *evictlog.Log

	answers map[*fw.Gang]*advice.Advice
	asked   map[*fw.Gang]time.Time
	// round has the gangs that are left of the present round.
	round []turn

	roundBegan, restUntil, lastPlacement time.Time
	changed                              bool
	lastSeen                             version
}

type turn struct {
	gang  *fw.Gang
	place advice.Place
	// written is false for a gang that is advised only for the page.
	written bool
}

// version changes when a node does, or when any pod comes or goes.
type version struct {
	nodes              uint64
	gpuPods, otherPods int
}

// New returns an advisor that has no answers.
func New(log *evictlog.Log) *Advisor {
	return &Advisor{Log: log, answers: map[*fw.Gang]*advice.Advice{}, asked: map[*fw.Gang]time.Time{}}
}

// Of returns the latest answer for a gang, or nil if there is none for the reason that it waits for.
func (a *Advisor) Of(gang *fw.Gang) *advice.Advice {
	answer := a.answers[gang]
	if answer == nil {
		return nil
	}
	if first := advice.FirstRefused(gang); first == nil || first.Wait.Reason != answer.Reason {
		return nil
	}
	return answer
}

// Ask has a gang advised for a while, wherever it is in line.
func (a *Advisor) Ask(gang *fw.Gang, now time.Time) {
	a.changed = a.changed || a.answers[gang] == nil
	a.asked[gang] = now.Add(askedFor)
}

// Work does a slice of the present round, if one is due. It must be called inside a cycle's callback.
func (a *Advisor) Work(s *scheduler.Scheduler, now time.Time, result *plan.Plan) {
	a.note(s.Cluster, now, result)
	due := now.Sub(a.roundBegan) >= idleInterval || a.changed && now.Sub(a.roundBegan) >= roundInterval
	if len(result.Decisions) > 0 || now.Before(a.restUntil) || len(a.round) == 0 && !due {
		return
	}
	start := time.Now()
	adviser := advice.New(s, now)
	if len(a.round) == 0 {
		a.beginRound(adviser, now)
	}
	slice, rest := quietSlice, int64(quietRest)
	if now.Sub(a.lastPlacement) < quietAfter {
		slice, rest = busySlice, busyRest
	}
	for first := time.Now(); len(a.round) > 0 && time.Since(first) < slice; {
		began := time.Now()
		adviser.OutOfTime = func() bool { return time.Since(began) > searchTime }
		a.advise(s, adviser, a.round[0])
		a.round = a.round[1:]
	}
	a.restUntil = time.Now().Add(time.Duration(rest * time.Since(start).Nanoseconds()))
}

func (a *Advisor) note(c *cluster.Cluster, now time.Time, result *plan.Plan) {
	seen := version{nodes: c.NodeEpoch()}
	seen.gpuPods, seen.otherPods = c.Turnover()
	a.changed = a.changed || seen != a.lastSeen || len(result.Touched)+len(result.Pending)+len(result.Decisions) > 0
	a.lastSeen = seen
	if len(result.Decisions) > 0 {
		a.lastPlacement = now
	}
}

// beginRound picks the gangs, and forgets the answers for all others. Those with no answer go first.
func (a *Advisor) beginRound(adviser *advice.Adviser, now time.Time) {
	type team struct {
		queue     *fw.Queue
		namespace string
	}
	a.changed, a.roundBegan = false, now
	maps.DeleteFunc(a.asked, func(_ *fw.Gang, until time.Time) bool { return now.After(until) })
	line, places := adviser.Line()
	picked, kept := map[team]int{}, map[*fw.Gang]*advice.Advice{}
	for _, gang := range line {
		who := team{gang.Queue, gang.Namespace}
		written := picked[who] < advice.GangsAdvised
		picked[who]++
		if _, asked := a.asked[gang]; !written && !asked {
			continue
		}
		if first := advice.FirstRefused(gang); first == nil {
			continue
		} else if now.Sub(first.Created) < minWait {
			a.changed = true
			continue
		}
		a.round, kept[gang] = append(a.round, turn{gang, places[gang], written}), a.answers[gang]
	}
	a.answers = kept
	if a.Writer != nil {
		a.Writer.keepOnly(kept)
	}
	slices.SortStableFunc(a.round, func(x, y turn) int { return fw.TrueFirst(a.Of(x.gang) == nil, a.Of(y.gang) == nil) })
}

func (a *Advisor) advise(s *scheduler.Scheduler, adviser *advice.Adviser, t turn) {
	answer := adviser.Advise(t.gang, t.place)
	a.answers[t.gang] = answer
	if answer == nil {
		return
	}
	first := advice.FirstRefused(t.gang)
	object, _ := s.Store.Pod(first.Namespace, first.Name)
	if object == nil {
		return
	}
	to := audience{gang: t.gang, first: object, owners: s.Store.OwnersOf(object), podGroup: s.Store.PodGroupOf(t.gang)}
	answer.Evictions = a.Log.Of(t.gang.Namespace, t.gang.Name, to.owners, to.podGroup)
	if t.written && a.Writer != nil {
		a.Writer.write(to, answer)
	}
}
