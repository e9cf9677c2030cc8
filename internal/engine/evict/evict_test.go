package evict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/evict"
	"github.com/berth-scheduler/berth/internal/engine/plan"
)

// open starts a cycle. elapsed is nil for one that runs offline.
func open(w *enginetest.World, elapsed func() time.Duration) *evict.Evictor {
	w.Open(0)
	e := evict.New(w.Cluster, w.Policies, w.Draft, w.Placer, evict.Options{Batch: w.Batch, Elapsed: elapsed})
	e.StartCycle()
	return e
}

// claim commits what the evictor finds, and returns the names of the victims.
func claim(w *enginetest.World, e *evict.Evictor, pods ...*fw.Pod) (string, plan.Wake) {
	step, victims, wake := e.Claim(evict.Request{Choices: []*fw.Step{w.Draft.StepOf(pods...)}, Since: cluster.AnyEvent})
	if step == nil {
		return "", wake
	}
	e.NoteDecision(step.Gang, w.Draft.Commit(step, victims...))
	var evicted []*fw.Pod
	for _, victim := range victims {
		evicted = append(evicted, victim.Pods...)
	}
	slices.SortFunc(evicted, cluster.ByName)
	return enginetest.Names(evicted...), wake
}

func TestTheCheapestVictimsGo(t *testing.T) {
	for _, c := range []struct {
		name string
		// running are the pods a, b and so on, on two nodes of 2 GPUs.
		running []string
		want    string
	}{
		{"the lowest priority", []string{"gpu=2 on=n1 priority=1", "gpu=1 on=n2", "gpu=1 on=n2"}, "b c"},
		{"the fewest pods", []string{"gpu=2 on=n2", "gpu=1 on=n1", "gpu=1 on=n1"}, "a"},
		{"the fewest GPUs", []string{"gpu=1 on=n2", "gpu=2 on=n1"}, "a"},
		{"the youngest", []string{"gpu=2 on=n1", "gpu=2 on=n2"}, "b"},
		{"only pods that help", []string{"gpu=2 on=n1 priority=1", "on=n1", "gpu=2 on=n2 priority=2"}, "a"},
		{"no equal or protected pod", []string{"gpu=2 on=n1 priority=9", "gpu=1 on=n2", "gpu=1 on=n2 protected"}, ""},
	} {
		w := enginetest.New()
		w.Node("n1", "gpu=2")
		w.Node("n2", "gpu=2")
		for i, words := range c.running {
			w.Pod(string(rune('a'+i)), words)
		}
		high := w.Pod("high", "gpu=2 priority=9")
		victims, _ := claim(w, open(w, nil), high)
		enginetest.Equal(t, c.name, victims, c.want)
		enginetest.Equal(t, c.name+": pods that leave", len(slices.Collect(w.Cluster.Leaving())), len(strings.Fields(c.want)))
	}
}

// takeAll evicts every pod that it may.
type takeAll struct{ enginetest.Named }

func (takeAll) Generate(s fw.Search) {
	for pod := range s.Victims() {
		s.Take(pod)
	}
	s.Try()
}

func TestSpareVictimsArePutBackTheDearestFirst(t *testing.T) {
	w := enginetest.New()
	w.Policies.Generators = []fw.ScenarioGenerator{takeAll{}}
	w.Node("n1", "gpu=6")
	for priority := range 6 {
		w.Pod(fmt.Sprint("p", priority), fmt.Sprint("gpu=1 on=n1 priority=", priority))
	}
	high := w.Pod("high", "gpu=2 priority=9")
	victims, _ := claim(w, open(w, nil), high)
	enginetest.Equal(t, "victims", victims, "p0 p1")
}

func TestEachClaimCountsWhatEarlierOnesTookFromAGang(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=3")
	w.Gang("g", "min=2")
	w.Pods("g", 3, "gpu=1 in=g on=n1")
	high := w.Pods("high", 2, "gpu=1 priority=9")
	e := open(w, nil)
	for i, want := range []string{"g-2", "g-0 g-1"} {
		victims, _ := claim(w, e, high[i])
		enginetest.Equal(t, "victims", victims, want)
	}
}

func TestReclaimStopsAtTheVictimsQuota(t *testing.T) {
	w := enginetest.New()
	w.Queue("a", "", 2, 9)
	w.Queue("b", "", 1, 9)
	w.Node("n1", "gpu=3")
	w.Pods("a", 3, "gpu=1 queue=a on=n1")
	owed := w.Pods("b", 2, "gpu=1 queue=b")
	e := open(w, nil)
	first, _ := claim(w, e, owed[0])
	second, wake := claim(w, e, owed[1])
	enginetest.Equal(t, "victims", [...]string{first, second}, [...]string{"a-2", ""})
	enginetest.Equal(t, "the cause", w.Close().Decisions[0].Evictions[0].Cause, plan.Borrowed)
	if want := cluster.RoomFreed | cluster.SharesChanged; wake.ClaimOn&want != want {
		t.Errorf("the second waits for %b", wake.ClaimOn)
	}
}

func TestAVictimGetsRoomElsewhereIfThereIsAny(t *testing.T) {
	for _, c := range []struct {
		maxMoves int
		action   fw.Action
	}{{1, fw.Consolidate}, {0, fw.Preempt}} {
		w := enginetest.New()
		w.Batch.MaxMoves = c.maxMoves
		w.Queue("q", "", 3, 9)
		w.Node("n1", "gpu=2")
		n2 := w.Node("n2", "gpu=1")
		w.Pod("small", "gpu=1 queue=q on=n1 owner=job")
		big := w.Pod("big", "gpu=2 queue=q priority=1")
		e := open(w, nil)
		claim(w, e, big)
		e.FindRestarts()
		if d := w.Close().Decisions; len(d) != 1 || d[0].Evictions[0].Action != c.action || d[0].Evictions[0].To != n2 || len(d[0].Moves) != 1 {
			t.Errorf("%+v: decisions %+v", c, d)
		}
	}
}

func TestAClaimThatMustWaitSaysUntilWhen(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	low, high := w.Pod("low", "gpu=1 on=n1"), w.Pod("high", "gpu=1 priority=9")
	w.Draft.Spare(low, enginetest.Now.Add(time.Minute))
	victims, wake := claim(w, open(w, nil), high)
	enginetest.Equal(t, "victims", victims, "")
	enginetest.Equal(t, "the time", wake.At, enginetest.Now.Add(time.Minute))
}

func TestASlowCycleRunsOneSearchAndLeavesTheRestToTheNext(t *testing.T) {
	for elapsed, want := range map[time.Duration]string{time.Millisecond: "low-0", time.Second: ""} {
		w := enginetest.New()
		w.Node("n1", "gpu=2")
		w.Pods("low", 2, "gpu=1 on=n1")
		high := w.Pods("high", 2, "gpu=1 priority=9")
		lasting, preemptible := w.Pod("lasting", "priority=5 protected"), w.Pod("preemptible", "priority=5")
		e := open(w, func() time.Duration { return elapsed })
		first, _ := claim(w, e, high[0])
		second, wake := claim(w, e, high[1])
		enginetest.Equal(t, "victims", [...]string{first, second}, [...]string{"low-1", want})
		putOff := want == ""
		enginetest.Equal(t, "another cycle is due at once", wake.At.Equal(enginetest.Now), putOff)
		enginetest.Equal(t, "a pod that would keep the room yields", e.MustYield(lasting.Gang), putOff)
		enginetest.Equal(t, "a preemptible pod yields", e.MustYield(preemptible.Gang), false)
	}
}

func TestAHopelessClaimDoesNotUseUpEverySlowCycle(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=1")
	w.Pod("low", "gpu=1 on=n1")
	hopeless, next := w.Pod("hopeless", "gpu=2 priority=9"), w.Pod("next", "gpu=1 priority=5")
	e := open(w, func() time.Duration { return time.Second })
	for _, want := range []string{"", "low"} {
		claim(w, e, hopeless)
		victims, _ := claim(w, e, next)
		enginetest.Equal(t, "victims", victims, want)
		w.Close()
		w.Open(time.Second)
		e.StartCycle()
	}
}
