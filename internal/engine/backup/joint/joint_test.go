package joint

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// outcome is what a solution comes to, worked out the obvious way.
type outcome struct {
	unserved    []int // 1 for a pod that is not served, in order of precedence
	memory, cpu int64
	moves       int
	ranks       []int
	changes     int
}

func (a outcome) gain(b outcome) int {
	return cmp.Or(slices.Compare(a.unserved, b.unserved), cmp.Compare(a.memory, b.memory))
}

func (a outcome) compare(b outcome) int {
	return cmp.Or(a.gain(b), cmp.Compare(a.cpu, b.cpu), cmp.Compare(a.moves, b.moves), cmp.Compare(a.changes, b.changes), slices.Compare(a.ranks, b.ranks))
}

// judge checks a solution of a problem whose running pods start with backups that fit, or with none.
func judge(p Problem, placements []Seat) (o outcome, err error) {
	for i, pod := range p.Pods {
		if !slices.Contains(placementsOf(pod, placements[i].Host), placements[i]) {
			return o, fmt.Errorf("pod %d may not sit at %v", i, placements[i])
		}
	}
	for d := range p.Pods[0].Need {
		used, sizes, cells := make([]int64, len(p.Free)), make([]int64, len(p.Free)), map[Seat]int64{}
		for i, placement := range placements {
			if placement.Host != None {
				used[placement.Host] += p.Pods[i].Need[d]
			}
			if placement.Backup != None {
				cells[placement] += p.Pods[i].Spare[d]
				sizes[placement.Backup] = max(sizes[placement.Backup], cells[placement])
			}
		}
		for n, size := range sizes {
			if used[n]+size > p.Free[n][d] {
				return o, fmt.Errorf("node %d is overfull in resource %d", n, d)
			}
			o.memory += size * int64(count(d == memory))
			o.cpu += size * int64(count(d == cpu))
		}
	}
	for precedence := range 3 {
		for i, pod := range p.Pods {
			placement, running := placements[i], pod.Start.Host != None
			if count(!running)+count(!running || pod.Start.Backup == None && len(pod.Backups) > 0) != precedence || pod.Frozen {
				continue
			}
			o.unserved = append(o.unserved, count(placement.Host == None || placement.Backup == None && len(pod.Backups) > 0))
			o.ranks = append(o.ranks, max(0, slices.Index(pod.Hosts, placement.Host)))
			o.moves += count(running && placement.Host != pod.Start.Host)
			o.changes += count(running && placement.Backup != pod.Start.Backup)
		}
	}
	return o, nil
}

// placementsOf lists the placements that a pod may end on, with a host or None.
func placementsOf(p Pod, host int) (placements []Seat) {
	if host == p.Start.Host {
		if p.Frozen {
			return []Seat{p.Start}
		}
		placements = append(placements, Seat{host, None})
	}
	if p.Frozen || !slices.Contains(p.Hosts, host) {
		return placements
	}
	if len(p.Backups) == 0 {
		return []Seat{{host, None}}
	}
	for _, backup := range p.Backups {
		if backup != host {
			placements = append(placements, Seat{host, backup})
		}
	}
	return placements
}

func bruteForce(p Problem) outcome {
	var best, unmoved *outcome
	placements := make([]Seat, len(p.Pods))
	var from func(i int)
	from = func(i int) {
		if i < len(placements) {
			for host := None; host < len(p.Free); host++ {
				for _, placements[i] = range placementsOf(p.Pods[i], host) {
					from(i + 1)
				}
			}
		} else if o, err := judge(p, placements); err == nil {
			if best == nil || o.compare(*best) < 0 {
				best = &o
			}
			if o.moves == 0 && (unmoved == nil || o.compare(*unmoved) < 0) {
				unmoved = &o
			}
		}
	}
	from(0)
	if best.gain(*unmoved) == 0 {
		return *unmoved
	}
	return *best
}

// randomProblem has waiting, running, movable and frozen pods. All may use node 0, so it is one part.
func randomProblem(seed uint64, nodes, pods int, roominess int64) Problem {
	r := rand.New(rand.NewPCG(seed, 0))
	var p Problem
	for range nodes {
		p.Free = append(p.Free, Vector{3 + r.Int64N(roominess), 2 + r.Int64N(roominess), 2 + r.Int64N(roominess)})
	}
	var starts []Seat
	for i := range pods {
		radius := r.Perm(nodes)[:1+r.IntN(nodes)]
		if !slices.Contains(radius, 0) {
			radius = append(radius, 0)
		}
		need := Vector{1 + r.Int64N(5), r.Int64N(4), 1}
		pod := Pod{Need: need, Spare: need, Hosts: radius, Backups: radius, Start: unplaced}
		if r.IntN(8) == 0 {
			pod.Backups = nil
		}
		p.Pods, starts = append(p.Pods, pod), append(starts, unplaced)
		if seed%2 == 0 || r.IntN(3) == 0 {
			continue
		}
		host := radius[r.IntN(len(radius))]
		choices := append(placementsOf(pod, host), Seat{host, None})
		pod.Start, pod.Frozen = choices[r.IntN(len(choices))], r.IntN(8) == 0
		if seed%4 == 1 {
			pod.Hosts = []int{host}
		}
		waiting := p.Pods[i]
		p.Pods[i], starts[i] = pod, pod.Start
		if _, err := judge(p, starts); err != nil {
			p.Pods[i], starts[i] = waiting, unplaced
		}
	}
	return p
}

func TestTinyProblemsReachTheOptimum(t *testing.T) {
	for seed := range uint64(300) {
		p := randomProblem(seed, 3+int(seed/4%2), 2+int(seed/8%4), 10)
		placements := Solve(p, Options{Effort: 1})
		got, err := judge(p, placements)
		if want := bruteForce(p); err != nil || got.compare(want) != 0 {
			t.Fatalf("seed %d: %v gives %v, %+v, %v; the best is %+v", seed, p, placements, got, err, want)
		}
	}
}

func TestSearchIsValidRepeatableAndNoWorseThanPodByPod(t *testing.T) {
	for seed := range uint64(60) {
		build := func() Problem { return randomProblem(seed, 12, 40, 10+int64(seed/4%3)*15) }
		p := build()
		placements := Solve(p, Options{Effort: 0.3})
		got, err := judge(p, placements)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if plain, err := judge(p, Solve(p, Options{})); err != nil || got.gain(plain) > 0 {
			t.Errorf("seed %d: the search gives %+v, and pod by pod %+v, %v", seed, got, plain, err)
		}
		if !reflect.DeepEqual(p, build()) || !slices.Equal(placements, Solve(p, Options{Effort: 0.3})) {
			t.Errorf("seed %d: the problem changed, or a second run differs", seed)
		}
		for i, placement := range placements {
			if placement == unplaced && fitsWithoutLaterPods(p, placements, i) {
				t.Errorf("seed %d: pod %d waits for the sake of later pods", seed, i)
			}
		}
	}
}

func fitsWithoutLaterPods(p Problem, placements []Seat, i int) bool {
	placements = slices.Clone(placements)
	for later := i; later < len(placements); later++ {
		if p.Pods[later].Start == unplaced {
			placements[later] = unplaced
		}
	}
	for _, host := range p.Pods[i].Hosts {
		for _, placements[i] = range placementsOf(p.Pods[i], host) {
			if _, err := judge(p, placements); err == nil {
				return true
			}
		}
	}
	return false
}

// Each of 6 sites of 9 nodes has a placeholder of 4000 planted, which each other node fills exactly.
// Some pods may use the next site too. Requests are no powers of two, and nodes have a tenth to spare.
func TestPlantedSizesAreFound(t *testing.T) {
	const sites, nodes, size = 6, 9, 4000
	r := rand.New(rand.NewPCG(7, 0))
	var p Problem
	var all []int
	for i := range sites * nodes {
		p.Free, all = append(p.Free, Vector{size * 11 / 10, 1 << 20, 110}), append(all, i)
	}
	for i := range sites * nodes {
		for left := int64(size * min(1, i%nodes)); left > 0; {
			need := Vector{min(left, 100*(1+r.Int64N(25))), 100, 1}
			radius := all[i/nodes*nodes : min(len(all), (i/nodes+1+count(r.IntN(4) == 0))*nodes)]
			p.Pods = append(p.Pods, Pod{Need: need, Spare: need, Hosts: radius, Backups: radius, Start: unplaced})
			left -= need[memory]
		}
	}
	r.Shuffle(len(p.Pods), func(i, j int) { p.Pods[i], p.Pods[j] = p.Pods[j], p.Pods[i] })
	got, err := judge(p, Solve(p, Options{Effort: 1}))
	if err != nil || slices.Contains(got.unserved, 1) || got.memory > sites*size {
		t.Errorf("got %d for %d planted, with the pods %v unserved, %v", got.memory, sites*size, got.unserved, err)
	}
}

func TestRunningPodsStayOnAnOverfullNode(t *testing.T) {
	all, need := []int{0, 1, 2}, Vector{2, 1, 1}
	running := Pod{Need: need, Spare: need, Hosts: all, Backups: all, Start: Seat{0, 0}}
	waiting := running
	waiting.Start = unplaced
	placements := Solve(Problem{Free: []Vector{{-1, 9, 9}, {2, 9, 9}, {2, 9, 9}}, Pods: []Pod{waiting, running}}, Options{Effort: 1})
	if want := []Seat{{1, 2}, {0, 2}}; !slices.Equal(placements, want) {
		t.Errorf("got %v, want %v", placements, want)
	}
}

func TestProgressRisesToItsTotal(t *testing.T) {
	var shown []int
	var end int
	Solve(randomProblem(0, 12, 40, 40), Options{Effort: 0.3, Progress: func(done, total int) { shown, end = append(shown, done), total }})
	if len(shown) < 10 || !slices.IsSorted(shown) || shown[len(shown)-1] != end {
		t.Errorf("progress was %v of %d", shown, end)
	}
}

func BenchmarkSolve(b *testing.B) {
	for _, size := range []struct{ nodes, pods int }{{5, 1}, {4, 5}, {6, 5}, {40, 5}, {20, 60}, {100, 500}} {
		b.Run(fmt.Sprintf("nodes=%d/pods=%d", size.nodes, size.pods), func(b *testing.B) {
			p := randomProblem(2, size.nodes, size.pods, 60)
			for b.Loop() {
				Solve(p, Options{Effort: 1})
			}
		})
	}
}
