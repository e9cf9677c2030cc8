package scenarios

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// puzzle is a small, full cluster with one claimant, in a model simple enough to search by brute force.
type puzzle struct {
	nodes    []size
	gangs    []runningGang
	running  []runningPod
	claimant []size
	budget   int
	// reclaim puts the claimant in a queue of its own, against queues with these quotas and no weight.
	reclaim bool
	quotas  [2]int
}

type size struct{ gpu, cpu int }

type runningGang struct {
	minimum, priority, queue int
	// members is a set of indexes into running.
	members uint
}

type runningPod struct {
	size
	node    int
	guarded bool
}

const claimantPriority = 30

func newPuzzle(d dice) *puzzle {
	p := &puzzle{budget: d.IntN(3), reclaim: d.chance(50), quotas: [2]int{d.IntN(6), d.IntN(6)}}
	for range 2 + d.IntN(2) {
		p.nodes = append(p.nodes, size{pick(d, 4, 4, 8), pick(d, 8, 16)})
	}
	for range 12 {
		gang := runningGang{priority: pick(d, 0, 0, 10, 20, 40), queue: d.IntN(2)}
		for range pick(d, 1, 1, 1, 2, 3) {
			pod := runningPod{size{pick(d, 0, 1, 1, 1, 2, 3), pick(d, 1, 2, 4)}, d.IntN(len(p.nodes)), d.chance(20)}
			if free := p.free(0)[pod.node]; len(p.running) < 14 && pod.gpu <= free.gpu && pod.cpu <= free.cpu {
				gang.members |= 1 << len(p.running)
				p.running = append(p.running, pod)
			}
		}
		if gang.members != 0 {
			gang.minimum = 1 + d.IntN(bits.OnesCount(gang.members))
			p.gangs = append(p.gangs, gang)
		}
	}
	for p.fits(0) || d.chance(40) {
		next := size{pick(d, 1, 2, 4), pick(d, 1, 4, 8)}
		if len(p.claimant) > 0 && d.chance(70) {
			next = p.claimant[0]
		}
		p.claimant = append(p.claimant, next)
	}
	return p
}

func (p *puzzle) manifest() Manifest {
	requests := func(s size) string { return fmt.Sprintf("gpu=%d cpu=%d", s.gpu, s.cpu) }
	all := cluster{Budget("guarded", p.budget), Queue("own", 99, -1)}
	for i, node := range p.nodes {
		all = append(all, Node(fmt.Sprint("n", i), requests(node), ""))
	}
	for i, quota := range p.quotas {
		all = append(all, Objectf(objects.Queue, fmt.Sprint("q", i), "spec: {resources: {gpu: {quota: %d, overQuotaWeight: 0}, cpu: {quota: -1}}}", quota))
	}
	for g, gang := range p.gangs {
		queue := "own"
		if p.reclaim {
			queue = fmt.Sprint("q", gang.queue)
		}
		for i, pod := range p.running {
			if gang.members&(1<<i) != 0 {
				all = append(all, Pod(fmt.Sprintf("r%02d", i), requests(pod.size), On(fmt.Sprint("n", pod.node)), Age(time.Hour-time.Duration(i)*time.Second),
					In(queue), Priority(gang.priority), Gang(fmt.Sprint("g", g), gang.minimum), Labels(map[bool]string{true: "app=guarded"}[pod.guarded])))
			}
		}
	}
	for i, pod := range p.claimant {
		all = append(all, Pod(fmt.Sprint("c", i), requests(pod), In("own"), Priority(claimantPriority), Gang("claimant", len(p.claimant))))
	}
	return Join(all...)
}

func (p *puzzle) free(evicted uint) []size {
	free := slices.Clone(p.nodes)
	for i, pod := range p.running {
		if evicted&(1<<i) == 0 {
			free[pod.node].gpu -= pod.gpu
			free[pod.node].cpu -= pod.cpu
		}
	}
	return free
}

func (p *puzzle) fits(evicted uint) bool {
	free := p.free(evicted)
	var place func(pods []size) bool
	place = func(pods []size) bool {
		for i := 0; len(pods) > 0 && i < len(free); i++ {
			if was := free[i]; was.gpu >= pods[0].gpu && was.cpu >= pods[0].cpu {
				free[i] = size{was.gpu - pods[0].gpu, was.cpu - pods[0].cpu}
				if place(pods[1:]) {
					return true
				}
				free[i] = was
			}
		}
		return len(pods) == 0
	}
	return place(p.claimant)
}

func (p *puzzle) gpusOf(set uint) (gpus int) {
	for i, pod := range p.running {
		gpus += pod.gpu * int(set>>i&1)
	}
	return gpus
}

// allowed applies the rules of eviction. A queue must be above its quota before each
// unit that it loses. With anyOrder that must hold in every order of its units, else in the kindest.
func (p *puzzle) allowed(evicted uint, anyOrder bool) bool {
	guarded := 0
	for i, pod := range p.running {
		if pod.guarded && evicted&(1<<i) != 0 {
			guarded++
		}
	}
	var held, lost, last [2]int
	var hit [2]bool
	for _, gang := range p.gangs {
		gone, q := gang.members&evicted, gang.queue
		held[q], lost[q] = held[q]+p.gpusOf(gang.members), lost[q]+p.gpusOf(gone)
		left := bits.OnesCount(gang.members &^ evicted)
		if gone == 0 {
			continue
		}
		if p.reclaim && anyOrder && p.smallestOf(gone) == 0 || 0 < left && left < gang.minimum || !p.reclaim && gang.priority >= claimantPriority {
			return false
		}
		if !anyOrder {
			last[q] = max(last[q], p.gpusOf(gone))
		} else if smallest := p.smallestOf(gone); !hit[q] || smallest < last[q] {
			last[q] = smallest
		}
		hit[q] = true
	}
	for q, quota := range p.quotas {
		if p.reclaim && hit[q] && held[q]-lost[q]+last[q] <= quota {
			return false
		}
	}
	return guarded <= p.budget
}

func (p *puzzle) smallestOf(set uint) int {
	smallest := p.gpusOf(set)
	for i, pod := range p.running {
		if set&(1<<i) != 0 {
			smallest = min(smallest, pod.gpu)
		}
	}
	return smallest
}

// harm is the top priority, and the work lost in sixteenths of a GPU. All the pods are about as old.
func (p *puzzle) harm(evicted uint) []int {
	harm := []int{0, 0}
	for _, gang := range p.gangs {
		if gang.members&evicted != 0 {
			harm[0] = max(harm[0], gang.priority)
		}
	}
	for i, pod := range p.running {
		harm[1] += int(evicted>>i&1) * cmp.Or(16*pod.gpu, 16*pod.cpu/p.nodes[pod.node].cpu)
	}
	return harm
}

// spare returns a pod, or a gang, that could be put back.
func (p *puzzle) spare(evicted uint) uint {
	for _, gang := range p.gangs {
		units := []uint{gang.members & evicted}
		for i := range p.running {
			units = append(units, gang.members&evicted&(1<<i))
		}
		for _, unit := range units {
			if unit != 0 && bits.OnesCount(gang.members&^(evicted&^unit)) >= gang.minimum && p.fits(evicted&^unit) {
				return unit
			}
		}
	}
	return 0
}

func victimsOf(plan *report.Plan) (set uint) {
	for _, e := range plan.Evictions {
		var i int
		_, _ = fmt.Sscanf(e.Pod, "ml/r%d", &i)
		set |= 1 << i
	}
	return set
}

// TestVictimsAgainstBruteForce logs, with -v, how often berth's set is the best there is.
func TestVictimsAgainstBruteForce(t *testing.T) {
	configs := []struct {
		name, file   string
		found, ideal int
	}{
		{name: "all generators", file: configFile(t, "batch: {maxMoves: 0}")},
		{name: "without Exhaustive", file: configFile(t, "batch: {maxMoves: 0, generatorBudgets: {Exhaustive: 0}}")},
	}
	solvable := 0
	forSeeds(t, 400, func(t *testing.T, d dice) {
		p := newPuzzle(d)
		var best []int
		for set := range uint(1) << len(p.running) {
			if p.allowed(set, true) && (best == nil || slices.Compare(p.harm(set), best) < 0) && p.fits(set) {
				best = p.harm(set)
			}
		}
		if best != nil {
			solvable++
		}
		for i := range configs {
			c := &configs[i]
			got := victimsOf(plan(t, p.manifest(), "--config", c.file))
			switch {
			case got == 0 && best != nil && i == 0:
				t.Errorf("no victims were found, but a set of harm %v exists\n%+v", best, p)
			case got == 0:
			case !p.allowed(got, false) || !p.fits(got):
				t.Errorf("%s: the victims %b break a rule or free too little\n%+v", c.name, got, p)
			case p.spare(got) != 0:
				t.Errorf("%s: of the victims %b, %b is spare\n%+v", c.name, got, p.spare(got), p)
			case best != nil:
				c.found++
				// berth gives up a little work to stop fewer jobs.
				if slices.Compare(p.harm(got), []int{best[0], best[1] * 5 / 4}) <= 0 {
					c.ideal++
				}
			}
		}
	})
	for _, c := range configs {
		t.Logf("%s: of %d clusters with a solution it found one in %d, and the best in %d", c.name, solvable, c.found, c.ideal)
	}
	if solvable == 0 || 100*configs[0].ideal < 95*solvable {
		t.Errorf("the best set was found in only %d of %d", configs[0].ideal, solvable)
	}
}
