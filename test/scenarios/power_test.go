package scenarios

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const powerOnly = "cpuLBCriteria: {weight: 0}, memLBCriteria: {weight: 0}, podLBCriteria: {weight: 0}, cpuFragmentationCriteria: {weight: 0}, memFragmentationCriteria: {weight: 0}"

func powerConfig(t *testing.T, args string) string {
	return configFile(t, "profiles: [{name: p, policies: [{name: PowerAware, args: {scaling: Range, "+args+"}}]}]")
}

func TestRangeScoresOfTheWorkedExample(t *testing.T) {
	text, err := os.ReadFile("testdata/power/configured-policy-gives-the-original-scores.case.yaml")
	if err != nil {
		t.Fatal(err)
	}
	explanation := run(t, Manifest(text), "explain", "default/new", "-o", "json", "--config", powerConfig(t, ""))
	expectExplained(t, "{}", explanation, []string{`near(score("a", "PowerAware"), 30.9017)`, `near(score("b", "PowerAware"), 49.5276)`, `near(score("c", "PowerAware"), 73.5560)`})
}

func TestPowerAware(t *testing.T) {
	with := func(args string) []string { return []string{"--config", powerConfig(t, args+", "+powerOnly)} }
	// Dear to start and cheap to fill, against cheap to start and dear to fill.
	sleepers := cluster{Drawing(Node("large", "cpu=40", ""), 200, 240), Drawing(Node("small", "cpu=10", ""), 20, 200), Pod("p", "cpu=1")}
	strays := func(options ...Option) cluster {
		return cluster{Drawing(Node("busy", "cpu=8", ""), 100, 108), Drawing(Node("n1", "cpu=8", ""), 100, 108), Drawing(Node("n2", "cpu=8", ""), 50, 58), Pod("fixed", "cpu=4", On("busy")),
			Pod("a", "cpu=1", append([]Option{On("n1"), Labels("app=a")}, options...)...), Pod("b", "cpu=1", On("n2"), Replica)}
	}
	runAll(t, []scenario{
		{name: "greed wakes the node that is cheap to start", args: with("emptyNodesSleep: true"), cluster: sleepers, want: `node("p") == "small"; near(watts(), 38)`},
		{name: "lookAhead wakes the one that is cheap to fill", args: with("emptyNodesSleep: true, lookAhead: true"), cluster: sleepers, want: `node("p") == "large"`},
		{name: "a Positive criterion is maximised", args: with("powerCriteria: {type: Positive}"), cluster: sleepers, want: `node("p") == "small"`},
		{name: "a sharer joins a busy GPU", args: []string{"--profile", "power"}, cluster: cluster{
			Node("a", "gpu=2", ""), Node("b", "gpu=2", ""), Pod("r", "", On("b"), Notes("gpu-fraction=0.5 berth.scheduler/gpus=1")), Pod("p", "", Notes("gpu-fraction=0.5")),
		}, want: `node("p") == "b" and gpus("p") == [1]`},
		{name: "maxMoves goes to the move that saves most", args: with("emptyNodesSleep: true, maxMoves: 1"), cluster: strays(Replica),
			want: `victims() == ["a"]; evicted_why("a") == ["Reoptimize"] and plan["evictions"][0]["for"] == "ml/a"; near(watts(), 156)`},
		{name: "a pod that is not movable stays", args: with("emptyNodesSleep: true, maxMoves: 9"), cluster: strays(Replica, Notes("berth.scheduler/movable=false")), want: `victims() == ["b"]`},
		{name: "so does one under a spent budget", args: with("emptyNodesSleep: true, maxMoves: 9"), cluster: append(strays(Replica), Budget("a", 0)), want: `victims() == ["b"]`},
		{name: "a move that saves under 10 W is not made", args: with("maxMoves: 9"), cluster: cluster{
			Drawing(Node("a", "cpu=8", ""), 0, 80), Drawing(Node("b", "cpu=8", ""), 0, 8), Pod("r", "cpu=1", On("a"), Replica),
		}, want: `evicted() == 0`},
	})
}

func randomFleet(d dice, running bool) (all cluster) {
	nodes := 3 + d.IntN(10)
	for i := range nodes {
		idle := 20 + d.IntN(150)
		all = append(all, Drawing(Node(fmt.Sprint("n", i), fmt.Sprintf("cpu=%d gpu=%d", pick(d, 8, 16), pick(d, 0, 2)), "pool="+pick(d, "a", "b")), idle, idle+d.IntN(400)))
		if running {
			all = append(all, Pod(fmt.Sprint("r", i), "cpu=2", On(fmt.Sprint("n", i)), Replica))
		}
	}
	for i := range 1 + d.IntN(4*nodes) {
		all = append(all, Pod(fmt.Sprint("p", i), fmt.Sprintf("cpu=%d memory=%dGi %s", 1+d.IntN(4), 1+d.IntN(9), pick(d, "", "", "gpu=1")), Replica,
			pick(d, Labels(""), Labels(""), Spec("nodeSelector: {pool: a}"), Gang("g", 2), Container("ports: [{hostPort: 80}]"))))
	}
	return all
}

func TestPlannersPlaceAllThatTopsisDoesForNoMoreWatts(t *testing.T) {
	saved := 0.0
	forSeeds(t, 40, func(t *testing.T, d dice) {
		all, sleep := randomFleet(d, false), fmt.Sprint("emptyNodesSleep: ", d.chance(50))
		base := plan(t, Join(all...), "--config", powerConfig(t, sleep))
		config := powerConfig(t, sleep+", populationSize: 24, numGenerations: 10, optimizer: "+pick(d, "Nsga2", "DNsga2"))
		got := plan(t, Join(all...), "--config", config)
		for _, p := range base.Placements {
			if !slices.ContainsFunc(got.Placements, func(q report.Placement) bool { return q.Pod == p.Pod }) {
				t.Errorf("%s is no longer placed", p.Pod)
			}
		}
		if len(got.Placements) == len(base.Placements) && got.Power.Watts > base.Power.Watts+1e-3 {
			t.Errorf("%v W against %v W one at a time", got.Power.Watts, base.Power.Watts)
		}
		saved += base.Power.Watts - got.Power.Watts
		slices.Reverse(all)
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		if again := plan(t, Join(all...), "--config", config); !reflect.DeepEqual(again, got) {
			t.Errorf("the order of the objects or the number of cores changed the plan:\n%+v\n%+v", again, got)
		}
	})
	if saved <= 0 {
		t.Error("planning never saved a watt")
	}
}

func TestMovesForPowerComeToRest(t *testing.T) {
	moves := 0
	forSeeds(t, 15, func(t *testing.T, d dice) {
		w := configuredWorld(t, powerConfig(t, "emptyNodesSleep: true, maxMoves: 2, populationSize: 24, numGenerations: 5"), Join(randomFleet(d, true)...))
		watts := math.Inf(1)
		for range 60 {
			p := w.cycle()
			if len(p.Evictions) == 0 {
				return
			}
			if moves += len(p.Evictions); len(p.Evictions) > 2 || p.Power.Watts > watts && len(p.Placements) == 0 {
				t.Fatalf("%d moves lead from %v W to %v W", len(p.Evictions), watts, p.Power.Watts)
			}
			watts = p.Power.Watts
			w.settle()
			w.now = w.now.Add(2 * time.Minute)
		}
		t.Error("the moves do not end")
	})
	if moves == 0 {
		t.Error("nothing ever moved")
	}
}

func TestPackForgetsPodsThatHaveLeft(t *testing.T) {
	// While CPU-hungry GPU pods are about, the last CPUs of a GPU node are too dear for a pod with no GPU.
	w := newWorld(t, Join(Node("gpu", "gpu=8 cpu=32", ""), Node("other", "cpu=32", ""), Node("elsewhere", "gpu=80 cpu=999", "", "taints: [{key: k, effect: NoSchedule}]"),
		Pod("r", "cpu=1", On("gpu")), Pods("hungry", 20, "gpu=1 cpu=8", On("elsewhere"), Spec("tolerations: [{key: k, operator: Exists}]"))))
	place := func(name string) string {
		w.create(Pod(name, "cpu=8"))
		w.cycle()
		defer w.remove(podRef(name))
		return w.pod(name).Spec.NodeName
	}
	before := place("first")
	for i := range 20 {
		w.remove(podRef(fmt.Sprint("hungry-", i)))
	}
	if after := place("second"); before != "other" || after != "gpu" {
		t.Errorf("the pod goes to %s, and once the hungry pods have left to %s", before, after)
	}
}

func TestPackPairsCPUHeavyPodsWithMemoryHeavyOnes(t *testing.T) {
	all := cluster{Node("n1", "cpu=16 memory=64Gi", ""), Node("n2", "cpu=16 memory=64Gi", ""), Node("n3", "cpu=16 memory=64Gi", ""),
		Pods("cpu", 6, "cpu=7 memory=4Gi"), Pods("memory", 6, "cpu=1 memory=28Gi")}
	if p := plan(t, Join(all...)); len(p.Pending) > 0 {
		t.Errorf("%d pods wait, though two of each fill a node exactly", len(p.Pending))
	}
}
