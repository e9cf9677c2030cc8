package rank_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
	"github.com/berth-scheduler/berth/internal/engine/place"
	"github.com/berth-scheduler/berth/internal/engine/rank"
	"github.com/berth-scheduler/berth/internal/policy/spread"
)

func TestCachedAnswersAreThoseOfAScan(t *testing.T) {
	requests := []string{"gpu=1 cpu=1", "gpu=3", "cpu=3", "share=40", "share=70 devices=2", "fpga=1", "gpu=1 rack=r1", "gpu=9"}
	sizes := []string{"gpu=4 cpu=8", "gpu=4 cpu=8", "gpu=4 cpu=8 rack=r1", "gpu=2 cpu=4 fpga=1", "gpu=4 cpu=8 pods=2", "gpu=9 cordoned"}
	for seed := range uint64(30) {
		random, w := rand.New(rand.NewPCG(seed, 0)), enginetest.NewWithProfile([]fw.Policy{spread.Policy{}})
		anyOf := func(all []string) string { return all[random.IntN(len(all))] }
		nodes := 1 + random.IntN(70)
		for _, i := range random.Perm(nodes) {
			w.Node(fmt.Sprint("n", i), anyOf(sizes))
		}
		var pods []*fw.Pod
		for round := range 150 {
			pod := w.Pod(fmt.Sprint("p", round), anyOf(requests))
			w.Open(0)
			compareWithScan(t, w, pod.Shape)
			w.Placer.Place(place.Request{Step: w.Draft.StepOf(pod)})
			if random.IntN(4) == 0 {
				compareWithScan(t, w, pod.Shape)
				w.Cluster.RollBack(0)
			}
			w.Cluster.Commit()
			if t.Failed() {
				t.Fatalf("seed %d, round %d, for %s", seed, round, pod.Shape.Key)
			}
			pods = append(pods, pod)
			switch old, node := pods[random.IntN(len(pods))], fmt.Sprint("n", random.IntN(nodes+5)); random.IntN(8) {
			case 0:
				w.Node(node, anyOf(sizes))
			case 1:
				w.Cluster.SetNode(node, fw.NodeInfo{})
			case 2:
				w.Remove(old)
			case 3:
				if old.Node != nil {
					w.Cluster.SetPosition(old, old.In(fw.Leaving))
				}
			}
		}
	}
}

func compareWithScan(t *testing.T, w *enginetest.World, shape *fw.Shape) {
	t.Helper()
	r, profile := w.Placer.Ranker, w.Policies.DefaultProfile
	var best rank.Candidate
	scanned, cached, fitsEmpty := map[*fw.Node]rank.Rating{}, map[*fw.Node]rank.Rating{}, false
	for _, node := range w.Cluster.Nodes() {
		fitsEmpty = fitsEmpty || r.FitsIfEmpty(shape, profile, node)
		c := rank.Candidate{Rating: r.Rate(shape, profile, node), Node: node}
		if c.Fit == rank.Never {
			continue
		}
		scanned[node] = c.Rating
		if best.Node == nil || c.Compare(&best) < 0 {
			best = c
		}
	}
	for c := range r.Candidates(shape, profile, r.SortedByName(nil)) {
		cached[c.Node] = c.Rating
	}
	got := r.Best(shape, profile, nil)
	enginetest.Equal(t, "the best rating", got.Rating, best.Rating)
	enginetest.Equal(t, "the same best node", got.Node == best.Node || best.Fit == rank.Never, true)
	enginetest.Equal(t, "the same candidates", maps.Equal(cached, scanned), true)
	enginetest.Equal(t, "fits some empty node", r.FitsSomeEmptyNode(shape, profile), fitsEmpty)
}

func TestEachPartOfARatingOutranksThoseAfterIt(t *testing.T) {
	bestFirst := []rank.Rating{{Fit: rank.Now}, {Wish: 1}, {Lead: 2}, {Score: 3}, {Tie: 4}, {}}
	for i := 1; i < len(bestFirst); i++ {
		better := rank.Candidate{Rating: bestFirst[i-1], Node: &fw.Node{Name: "z"}}
		worse := rank.Candidate{Rating: bestFirst[i], Node: &fw.Node{Name: "a"}}
		if better.Compare(&worse) >= 0 || worse.Compare(&better) <= 0 {
			t.Errorf("%+v does not beat %+v", better.Rating, worse.Rating)
		}
	}
}

func TestANodeFitsNowSoonOrNever(t *testing.T) {
	w := enginetest.New()
	n1 := w.Node("n1", "gpu=3")
	w.Pod("stays", "gpu=1 on=n1")
	w.Pod("leaves", "gpu=1 on=n1 leaving")
	for words, want := range map[string]rank.Fit{"gpu=1": rank.Now, "gpu=2": rank.Soon, "gpu=3": rank.Never, "rack=r9": rank.Never, "share=10 devices=2": rank.Soon} {
		enginetest.Equal(t, words, w.Placer.Ranker.Rate(enginetest.Shape(words), w.Policies.DefaultProfile, n1).Fit, want)
	}
}

func TestASharerTakesTheFullestGPUThatHasRoom(t *testing.T) {
	w := enginetest.New()
	w.Node("n1", "gpu=3")
	var gpus []int
	for i, share := range []string{"60", "70", "30", "40", "10"} {
		gpus = append(gpus, w.Place(w.Pod(fmt.Sprint("p", i), "share="+share)).Pods[0].GPUs...)
	}
	enginetest.Equal(t, "GPUs", fmt.Sprint(gpus), "[0 1 1 0 2]")
}

// favourite scores one node above the others, and tells when that is another.
type favourite struct {
	enginetest.Named
	name, next string
}

func (f *favourite) Score(_ *fw.Shape, node *fw.Node, _ []int) float64 {
	if node.Name == f.name {
		return 1
	}
	return 0
}

func (f *favourite) Tune() (changed bool) {
	changed, f.name = f.name != f.next, f.next
	return changed
}

func TestATunedScoreReachesNodesThatHaveNotChanged(t *testing.T) {
	policy, shape := &favourite{}, enginetest.Shape("gpu=1")
	w := enginetest.NewWithProfile([]fw.Policy{policy})
	for _, name := range []string{"n1", "n2", "n3"} {
		w.Node(name, "gpu=1")
	}
	for _, policy.next = range []string{"n2", "n3"} {
		w.Policies.Tune()
		enginetest.Equal(t, "the best node", w.Placer.Ranker.Best(shape, w.Policies.DefaultProfile, nil).Node.Name, policy.next)
	}
}
