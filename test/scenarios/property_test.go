package scenarios

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

var seeds = flag.Int("seeds", 1, "run so many times the usual number of seeds in each property test")

// dice make the random choices of one seed.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func forSeeds(t *testing.T, count int, try func(t *testing.T, d dice)) {
	for seed := 0; seed < count**seeds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { try(t, dice{rand.New(rand.NewPCG(uint64(seed), 1))}) })
	}
}

// randomSite returns nodes in racks and a tree of queues, with the names of its leaves.
func randomSite(d dice, nodes int) (site cluster, leaves []string) {
	site = cluster{Racks, Budget("guarded", d.IntN(3))}
	for i := range nodes {
		site = append(site, Node(fmt.Sprint("n", i), fmt.Sprintf("gpu=%d cpu=%d", pick(d, 0, 2, 4, 8), pick(d, 8, 16, 64)),
			fmt.Sprintf("zone=z%d rack=r%d nvidia.com/gpu.memory=%d nvidia.com/gpu.product=%s", i/4, i/2, pick(d, 16000, 40000), pick(d, "T4", "A100")),
			pick(d, "", "", "", "", "taints: [{key: special, effect: NoSchedule}]")))
	}
	leaves = []string{""}
	for i := range d.IntN(4) {
		name := fmt.Sprint("q", i)
		site = append(site, Queue(name, float64(d.IntN(2*nodes)), pick(d, -1, -1, float64(2*nodes))))
		children := pick(d, 0, 0, 2)
		for j := range children {
			leaves = append(leaves, fmt.Sprint(name, "-", j))
			site = append(site, Queue(leaves[len(leaves)-1], float64(d.IntN(nodes)), pick(d, -1, -1, 4.5), "parentQueue: "+name))
		}
		if children == 0 {
			leaves = append(leaves, name)
		}
	}
	return site, leaves
}

// randomGang returns a lone pod or a gang of any sort.
func randomGang(d dice, name string, leaves []string, age time.Duration) (gang cluster) {
	common := []Option{In(pick(d, leaves...)), Priority(pick(d, 0, 0, 10, 50, 100)), Age(age), Replica, Labels(pick(d, "", "", "", "app=guarded"))}
	member := func(name string, more ...Option) Manifest {
		options, requests := slices.Concat(common, more), fmt.Sprintf("cpu=%d", pick(d, 1, 1, 4))
		switch d.IntN(10) {
		case 0, 1:
			options = append(options, Notes(pick(d, "gpu-fraction=0.3", "gpu-fraction=0.5", "gpu-memory=8000", "gpu-fraction=0.4 gpu-fraction-num-devices=2")))
		case 2:
		default:
			requests += fmt.Sprintf(" gpu=%d", pick(d, 1, 1, 1, 2, 4))
		}
		if d.chance(15) {
			options = append(options, pick(d, Spec("tolerations: [{operator: Exists}]"), Spec("nodeSelector: {nvidia.com/gpu.product: T4}"),
				Container("ports: [{hostPort: 80}]"), Repels("guarded", hostname), Notes("berth.scheduler/expected-runtime=70m")))
		}
		return Pod(name, requests, options...)
	}
	size := 2 + d.IntN(3)
	switch d.IntN(8) {
	case 0:
		minimum := 1 + d.IntN(size)
		for i := range size {
			gang = append(gang, member(fmt.Sprint(name, "-", i), Gang(name, minimum)))
		}
	case 1:
		gang = cluster{PodGroup(name, fmt.Sprintf("minMember: %d, topologyConstraint: {topology: dc, %s}", 1+d.IntN(size),
			pick(d, "requiredTopologyLevel: rack", "preferredTopologyLevel: host", "requiredTopologyLevel: zone, preferredTopologyLevel: rack")))}
		for i := range size {
			gang = append(gang, member(fmt.Sprint(name, "-", i), Member(name)))
		}
	case 2:
		gang = cluster{PodGroup(name, fmt.Sprintf("minSubGroup: %d, subGroups: [{name: a, minMember: 2, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}}, {name: b, minMember: 1}]", 1+d.IntN(2)))}
		for i := range size + 1 {
			gang = append(gang, member(fmt.Sprint(name, "-", i), Member(name+"/"+string(rune('a'+i%2)))))
		}
	default:
		gang = cluster{member(name)}
	}
	return gang
}

// busyWorld returns a cluster that earlier gangs have filled, and that more wait for.
func busyWorld(t *testing.T, d dice) (w *world, leaves []string) {
	nodes := pick(d, 2, 2, 3, 4, 4, 6, 8, 8, 12, 34)
	site, leaves := randomSite(d, nodes)
	w = newWorld(t, Join(site...))
	for wave, age := range []time.Duration{time.Hour, time.Minute} {
		for i := range 1 + d.IntN(3*nodes) {
			w.create(Join(randomGang(d, fmt.Sprint("w", wave, "g", i), leaves, age+time.Duration(i)*time.Second)...))
		}
		if wave == 0 {
			w.cycle()
		}
	}
	return w, leaves
}

func (w *world) dump() (all cluster) {
	for _, o := range w.objects {
		all = append(all, Encode(o.Object))
	}
	slices.Sort(all)
	return all
}

// The checker sees to it that no node or GPU is overfull, no gang is partly
// placed or split, no limit is passed and no budget is broken.
func TestRandomPlansPassTheCheckerInAnyOrder(t *testing.T) {
	evictions := 0
	forSeeds(t, 150, func(t *testing.T, d dice) {
		w, _ := busyWorld(t, d)
		all := w.dump()
		want := plan(t, Join(all...))
		evictions += len(want.Evictions)
		d.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		if got := plan(t, Join(all...)); !reflect.DeepEqual(got, want) {
			t.Errorf("the order of the objects changed the plan:\n%+v\n%+v", got, want)
		}
	})
	if evictions == 0 {
		t.Error("no seed led to an eviction")
	}
}

func TestCachesChangeNoDecision(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, d dice) {
		seed := d.Uint64()
		history := func(naive bool) (plans []*report.Plan) {
			d := dice{rand.New(rand.NewPCG(seed, 2))}
			w, leaves := busyWorld(t, d)
			w.disableCaches(naive)
			for round := range 12 {
				p := w.cycle()
				plans = append(plans, &report.Plan{Placements: p.Placements, Evictions: p.Evictions, Reservations: p.Reservations})
				running := w.pods(func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
				switch d.IntN(5) {
				case 0:
					w.replaceTerminating()
				case 1:
					w.create(Node(pick(d, "n0", "n1", "extra"), "gpu=8 cpu=64", "zone=z0 rack=r0 nvidia.com/gpu.memory=40000 nvidia.com/gpu.product=T4"))
					for _, pod := range w.pods(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "n0" || pod.Spec.NodeName == "n1" }) {
						w.remove(podRef(pod.Name))
					}
				case 2:
					if len(running) > 0 {
						w.remove(podRef(pick(d, running...).Name))
					}
				default:
					w.create(Join(randomGang(d, fmt.Sprint("late", round), leaves, 0)...))
				}
			}
			return plans
		}
		cached, naive := history(false), history(true)
		for i := range naive {
			if !reflect.DeepEqual(cached[i], naive[i]) {
				t.Fatalf("cycle %d differs, with caches (-) and without (+):\n%s", i, changedLines(describe(cached[i]), describe(naive[i])))
			}
		}
	})
}

// settle cycles until a plan changes nothing, and returns how many cycles that took.
func (w *world) settle() int {
	w.t.Helper()
	const patience = 30
	var last []report.Eviction
	for cycles, quiet := 1, 0; cycles <= patience; cycles++ {
		w.replaceTerminating()
		p := w.cycle()
		if quiet++; len(p.Evictions) > 0 || slices.ContainsFunc(p.Placements, func(p report.Placement) bool { return !p.AfterEvictions }) {
			quiet, last = 0, append(last[max(0, len(last)-12):], p.Evictions...)
		}
		if quiet == 2 {
			return cycles
		}
	}
	w.t.Fatalf("no rest after %d cycles; the last evictions: %+v", patience, last)
	return 0
}

func TestEvictionsComeToRest(t *testing.T) {
	forSeeds(t, 150, func(t *testing.T, d dice) {
		w, _ := busyWorld(t, d)
		w.settle()
		// A scheduler that has just started must agree.
		w.now = w.now.Add(10 * time.Minute)
		w.settle()
		fresh := newWorld(t, Join(w.dump()...))
		fresh.now = w.now
		fresh.settle()
	})
}

func TestABigGangStartsAmidEndlessSmallPods(t *testing.T) {
	starts := func(reservations int) bool {
		w := newWorld(t, Join(Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), Node("n3", "gpu=8", "")))
		w.config.Batch.MaxReservations = reservations
		w.restart()
		d, ends := dice{rand.New(rand.NewPCG(1, 1))}, map[string]time.Time{}
		for minute := range 120 {
			for i := range 6 {
				w.create(Pod(fmt.Sprint("small-", minute, "-", i), "gpu=1", Age(Now.Sub(w.now))))
			}
			if minute == 10 {
				w.create(Pods("big", 2, "gpu=8", Gang("big", 2), Age(Now.Sub(w.now))))
			}
			for _, p := range w.cycle().Placements {
				if p.Pod == "ml/big-0" {
					return true
				}
				ends[p.Pod] = w.now.Add(time.Duration(3+d.IntN(12)) * time.Minute)
			}
			w.now = w.now.Add(time.Minute)
			for key, end := range ends {
				if !end.After(w.now) {
					w.remove(podRef(key))
					delete(ends, key)
				}
			}
		}
		return false
	}
	if with, without := starts(1), starts(0); !with || without {
		t.Errorf("the gang starts with reservation: %t, and without: %t", with, without)
	}
}

func TestAMovedPodsSuccessorGoesWhereItWasSent(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "gpu=2", ""), Node("n2", "gpu=2", ""), Queue("q", 9, -1), Pod("fixed", "gpu=1", On("n1"), In("q")),
		Pod("r", "gpu=1", On("n2"), In("q"), Replica), Pod("p", "gpu=2", In("q"))))
	w.cycle()
	w.create(Pod("thief", "gpu=1", In("q"), Age(5*time.Minute)))
	w.settle()
	for name, node := range map[string]string{"r": "n1", "p": "n2", "thief": ""} {
		if got := w.pod(name).Spec.NodeName; got != node {
			t.Errorf("%s is on %q, want %q", name, got, node)
		}
	}
}

func TestOnlyRulesThatTouchAPodTakeItOffTheFastPath(t *testing.T) {
	w := newWorld(t, Join(Node("n1", "", ""), Pod("r", "", On("n1"), Repels("web", hostname)), Pod("fond", "", On("n1"), Seeks("db", hostname)),
		Pod("plain", "", Labels("app=db")), Pod("repelled", "", Labels("app=web")), Pod("mounting", "", Mounts("c")),
		Pod("configured", "", Spec("volumes: [{name: v, configMap: {name: c}}, {name: w, emptyDir: {}}]"))))
	touched := func(name string) bool {
		w.Store.Sync()
		_, pod := w.Store.Pod(Namespace, name)
		return w.Upstream.Touches(pod)
	}
	for name, want := range map[string]bool{"plain": false, "configured": false, "repelled": true, "mounting": true} {
		if touched(name) != want {
			t.Errorf("%s is touched: %t", name, !want)
		}
	}
	if w.remove(objects.Pod.Ref(Namespace, "r")); touched("repelled") {
		t.Error("the rule of a pod that is gone still touches")
	}
}
