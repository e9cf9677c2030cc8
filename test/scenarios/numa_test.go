package scenarios

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const (
	singleZone = "policy=single-numa-node "
	restricted = "policy=restricted "
)

// zoned returns the node n1 with zones.
func zoned(settings string, zones ...string) Manifest {
	return Join(Node("n1", "gpu=64 hugepages-1Gi=8Gi ephemeral-storage=1Ti", ""), Zones("n1", settings, zones...))
}

func rewritten(m Manifest, oldAndNew ...string) Manifest {
	return Manifest(strings.NewReplacer(oldAndNew...).Replace(string(m)))
}

func TestNUMAFilter(t *testing.T) {
	const half = "cpu=8 memory=32Gi"
	p := func(requests string, options ...Option) Manifest {
		return Pod("p", requests, append(options, Guaranteed)...)
	}
	older := func(policies string, attributes ...nrt.AttributeInfo) Manifest {
		object := NewZones("n1", "", "cpu=4", "cpu=4")
		object.TopologyPolicies, object.Attributes = strings.Fields(policies), attributes
		return Join(Node("n1", "", ""), Encode(object))
	}
	ignoring := func(where string) []string { return []string{"--config", configFile(t, where)} }
	runAll(t, []scenario{
		{name: "restricted admits equal widths", cluster: cluster{zoned(restricted, half, half), p("cpu=12 memory=48Gi")}, want: `numa("p") == [0, 1]`},
		{name: "restricted refuses unequal widths", cluster: cluster{zoned(restricted, half, half), p("cpu=12 memory=4Gi")},
			want: `reason("p") == "NUMA"; "cpu: needs 12 from 2 zones" in message("p"); "memory: needs 4Gi from 1 zone" in message("p")`},
		{name: "restricted refuses a wider span than needed", cluster: cluster{zoned(restricted, "cpu=4/8", "cpu=4/8"), p("cpu=6")},
			want: `reason("p") == "NUMA"; more_nodes_help("p"); "cpu: needs 6, free 4 + 4" in message("p")`},
		{name: "memory and huge pages share a width", cluster: cluster{zoned(restricted, "memory=8Gi", "memory=1Gi hugepages-1Gi=4Gi"),
			p("cpu=500m memory=4Gi hugepages-1Gi=2Gi")}, want: `numa("p") == [0, 1]`},
		{name: "narrow and wide memory share no zone", cluster: cluster{zoned(restricted, half, half), p("cpu=12 memory=48Gi", Beside("init", "cpu=1"))},
			want: `"whose memory spans another number" in message("p")`},
		{name: "best-effort gives an estimate", cluster: cluster{zoned("policy=best-effort", "cpu=4", "cpu=4"), p("cpu=6")}, want: `numa("p") == [0, 1]`},
		{name: "best-effort filters nothing", cluster: cluster{zoned("policy=best-effort", "cpu=1", "cpu=1"), p("cpu=6")}, want: `numa("p") == None`},
		{name: "an added node has its original's zones, empty", cluster: cluster{zoned(singleZone, "cpu=0/8", "cpu=0/8"), p("cpu=8"), Pod("wide", "cpu=9", Guaranteed)},
			args: []string{"--add-nodes", "n1=1"}, want: `node("p") == "n1-copy-1"; reason("wide") == "NUMA"`},
		{name: "none names no zones", cluster: cluster{zoned("", "cpu=4", "cpu=4"), p("cpu=2")}, want: `numa("p") == None`},
		{name: "a pod too large for the node is not NUMA's", cluster: cluster{zoned(singleZone, half, half), p("cpu=100")}, want: `reason("p") == "NoFit"`},
		{name: "a sidecar keeps its CPUs", cluster: cluster{zoned(singleZone+"scope=pod", half, half), p("cpu=6", Beside("sidecar", "cpu=3"))}, want: `reason("p") == "NUMA"`},
		{name: "an init container runs beside earlier sidecars only", cluster: cluster{zoned(singleZone+"scope=pod", half, half),
			p("cpu=1", Beside("init", "cpu=8"), Beside("sidecar", "cpu=3"), Beside("init", "cpu=5"))}, want: `numa("p") == [0]`},
		{name: "spare CPUs pin", cluster: cluster{zoned(singleZone, "cpu=13", "cpu=16"), p("cpu=14", Beside("init", "cpu=1"))},
			want: `"an init container ties it to zone 0" in message("p")`},
		{name: "spare memory does not pin", cluster: cluster{zoned(singleZone, "memory=2Gi", "memory=8Gi"), p("cpu=1 memory=4Gi", Beside("init", "cpu=1"))},
			want: `numa("p") == [0, 1]`},
		{name: "overhead is not aligned", cluster: cluster{zoned(singleZone, half, half), p("cpu=8", Spec("overhead: {cpu: 1}"))}, want: `numa("p") == [0]`},
		{name: "pod-level resources are not aligned", cluster: cluster{zoned(singleZone, half, half),
			p("cpu=12", Spec("resources: {requests: {cpu: 12, memory: 1Gi}, limits: {cpu: 12, memory: 1Gi}}"))}, want: `numa("p") == None`},
		{name: "a GPU fraction is not aligned", cluster: cluster{zoned(singleZone, "gpu=0/1", "gpu=0/1"), Pod("p", "cpu=1", Notes("gpu-fraction=0.5"))}, want: `numa("p") == None`},
		{name: "one Burstable container frees all CPUs", cluster: cluster{zoned(singleZone, half, half), Pod("p", "cpu=12", Guaranteed, Beside("init", "cpu=1"))}, want: `numa("p") == None`},
		{name: "what one zone lacks is 0 there", cluster: cluster{zoned(singleZone, "cpu=8", "cpu=8 gpu=1"), p("cpu=1 gpu=1 ephemeral-storage=1Gi")}, want: `numa("p") == [1]`},
		{name: "ids may be sparse and unsorted", cluster: cluster{rewritten(zoned(singleZone, half, half), "node-0", "node-7", "node-1", "node-2"), p("cpu=6"),
			Pod("q", "cpu=6", Guaranteed)}, want: `numa("p") == [2]; numa("q") == [7]`},
		{name: "ignoreResources in a profile", cluster: cluster{zoned(singleZone, half, half), p("cpu=2 memory=40Gi")}, want: `numa("p") == [0]`,
			args: ignoring("profiles: [{name: mine, policies: [{name: LeastNUMANodes, args: {ignoreResources: [memory]}}]}]")},
		{name: "ignoreResources for the built-in profiles", cluster: cluster{zoned(singleZone, half, half), p("cpu=12")}, want: `numa("p") == [0]`,
			args: ignoring("policies: [{name: LeastNUMANodes, args: {ignoreResources: [cpu]}}]")},
		{name: "a profile without the score filters too", cluster: cluster{zoned(singleZone, half, half), p("cpu=12")}, want: `reason("p") == "NUMA"`,
			args: ignoring("profiles: [{name: mine, policies: [{name: Spread}]}]")},
		{name: "the older field gives policy and scope", cluster: cluster{older("SingleNUMANodePodLevel"), p("cpu=3", Beside("app", "cpu=3"))}, want: `reason("p") == "NUMA"`},
		{name: "attributes override it", cluster: cluster{older("SingleNUMANodePodLevel", nrt.AttributeInfo{Name: "topologyManagerScope", Value: "container"}),
			p("cpu=3", Beside("app", "cpu=3"))}, want: `numa("p") == [0, 1]`},
		{name: "an unusable value is skipped", cluster: cluster{older("SingleNUMANodePodLevel", nrt.AttributeInfo{Name: "topologyManagerPolicy", Value: "strict"}), p("cpu=6")},
			want: `reason("p") == "NUMA"; "strict" in warning("NodeResourceTopology/n1")`},
		{name: "an unusable zone is skipped", cluster: cluster{rewritten(zoned(singleZone, half, half), "node-0", "first"), p("cpu=2")},
			want: `numa("p") == [1]; "first" in warning("NodeResourceTopology/n1")`},
		{name: "a garbled object stops nothing", cluster: cluster{rewritten(zoned(singleZone, half, half), "32Gi", "1e9999"), p("cpu=2")},
			want: `node("p") == "n1"; "1e9999" in warning("NodeResourceTopology/n1")`},
		{name: "64 zones", cluster: cluster{zoned(restricted, slices.Concat(slices.Repeat([]string{"gpu=0/1"}, 34), slices.Repeat([]string{"gpu=1"}, 30))...), Pod("p", "gpu=30")},
			want: `numa("p") == list(range(34, 64))`},
		{name: "65 zones are past the limit", cluster: cluster{zoned(singleZone, slices.Repeat([]string{"gpu=1"}, 65)...), Pod("p", "gpu=1")}, want: `"the limit is 64" in warning("n1")`},
		{name: "a gang takes a zone for each pod", cluster: cluster{zoned(singleZone, half, half), Pods("g", 2, "cpu=5", Guaranteed, Gang("g", 2))},
			want: `numa("g-0") == [0]; numa("g-1") == [1]`},
		{name: "a gang that lacks a zone leaves them all", cluster: cluster{zoned(singleZone, half, half), Pods("g", 3, "cpu=5", Guaranteed, Gang("g", 3), Age(time.Hour)), p("cpu=8")},
			want: `pending("g-*") == 3; reason("g-0") == "NUMA"; numa("p") == [0]`},
		{name: "the score outranks packing", cluster: cluster{zoned("policy=best-effort", "gpu=1", "gpu=1"), Pod("r", "gpu=62", On("n1")),
			Node("n2", "gpu=64", ""), Zones("n2", "", "gpu=32", "gpu=32"), Pod("p", "gpu=2")}, want: `node("p") == "n2"`},
	})
}

func TestLeastNUMANodes(t *testing.T) {
	pairs := func(gpus ...int) Manifest {
		var zones []string
		for _, n := range gpus {
			zones = append(zones, fmt.Sprintf("gpu=%d/1", n))
		}
		object := NewZones("n1", "", zones...)
		for i := range gpus {
			for j := range gpus {
				cost := nrt.CostInfo{Name: fmt.Sprint("node-", j), Value: 20}
				if i == j {
					cost.Value = 10
				} else if i/2 == j/2 {
					cost.Value = 12
				}
				object.Zones[i].Costs = append(object.Zones[i].Costs, cost)
			}
		}
		return Join(Node("n1", "gpu=64", ""), Encode(object))
	}
	p := func(requests string, options ...Option) Manifest {
		return Pod("p", requests, append(options, Guaranteed)...)
	}
	for _, c := range []struct {
		name       string
		node, pods Manifest
		want       float64
	}{
		{"one zone", zoned("", "cpu=4", "cpu=4"), p("cpu=4"), 94},
		{"two zones", zoned("", "cpu=4", "cpu=4"), p("cpu=6"), 82},
		{"a zone for each container", zoned("", "cpu=2", "cpu=2"), p("cpu=2", Beside("app", "cpu=2")), 94},
		{"two for the pod", zoned("scope=pod", "cpu=2", "cpu=2"), p("cpu=2", Beside("app", "cpu=2")), 82},
		{"the widest container counts", zoned("", "cpu=2", "cpu=2"), p("cpu=1", Beside("app", "cpu=3")), 82},
		{"an init container is reused", zoned("", "cpu=4", "cpu=2"), p("cpu=4", Beside("init", "cpu=4")), 94},
		{"close zones", pairs(1, 1, 0, 0), p("cpu=1 gpu=2"), 82},
		{"far zones", pairs(1, 0, 1, 0), p("cpu=1 gpu=2"), 76},
		{"close zones beat lower ones", pairs(1, 0, 1, 1), Pod("p", "gpu=2"), 82},
		{"ten zones", pairs(slices.Repeat([]int{1}, 12)...), Pod("p", "gpu=10"), 3.2},
		{"close zones among very many", pairs(slices.Concat([]int{0}, slices.Repeat([]int{1}, 39))...), Pod("p", "gpu=2"), 82},
		{"no set covers", zoned("", "cpu=2", "cpu=2"), p("cpu=5"), 0},
		{"nothing aligned", zoned("", "cpu=2", "cpu=2"), p("cpu=1500m"), 100},
		{"no object", Node("n1", "", ""), p("cpu=1"), 0},
		{"a Burstable pod without devices", Node("n1", "", ""), Pod("p", "cpu=1"), 100},
		{"an earlier pod of the plan counts under none", zoned("", "cpu=4", "cpu=2"), Join(Pod("a", "cpu=2", Guaranteed), p("cpu=4")), 82},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, scored := explain(t, Join(c.node, c.pods), "p").Candidates[0].Scores["LeastNUMANodes"]
			if !scored || math.Abs(got-c.want) > 1e-9 {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestNUMALaggingExporter(t *testing.T) {
	holder := func(name string, age time.Duration, options ...Option) Manifest {
		return Pod(name, "cpu=6", slices.Concat([]Option{Guaranteed, On("n1"), Age(age)}, options)...)
	}
	const observed, predicted = "kai.scheduler/numa-placement-observed=", "kai.scheduler/numa-placement-predicted="
	const first, second = `[{"zone":"node-0","amount":{"cpu":"6"}}]`, `[{"zone":"node-1","amount":{"cpu":"6"}}]`
	p, small, empty := Pod("p", "cpu=6", Guaranteed), Pod("p", "cpu=2", Guaranteed), zoned(singleZone, "cpu=8", "cpu=8")
	runAll(t, []scenario{
		{name: "a young pod is charged its record", cluster: cluster{empty, holder("a", time.Second, InZone(0)), p}, want: `numa("p") == [1]`},
		{name: "or else the walk", cluster: cluster{empty, holder("a", time.Second), p}, want: `numa("p") == [1]`},
		{name: "an old pod's record bounds a dead exporter", cluster: cluster{empty, holder("a", time.Hour, InZone(0)), p}, want: `numa("p") == [1]`},
		{name: "an old pod is not charged twice", cluster: cluster{zoned(singleZone, "cpu=2/8", "cpu=8"), holder("a", time.Hour, InZone(0)), small}, want: `numa("p") == [0]`},
		{name: "a young one may be", cluster: cluster{zoned(singleZone, "cpu=2/8", "cpu=8"), holder("a", time.Second, InZone(0)), small}, want: `numa("p") == [1]`},
		{name: "unless the fingerprint has it", cluster: cluster{zoned(singleZone+"saw=a", "cpu=2/8", "cpu=8"), holder("a", time.Second, InZone(0)), small}, want: `numa("p") == [0]`},
		{name: "an old pod that the fingerprint lacks is unseen", cluster: cluster{zoned(singleZone+"saw=", "cpu=8", "cpu=8"), holder("a", time.Hour), p}, want: `numa("p") == [1]`},
		{name: "a fingerprint of exclusive pods skips the others", cluster: cluster{zoned(singleZone+"saw=a method=with-exclusive-resources", "cpu=2/8", "cpu=8"),
			Pod("web", "cpu=1", On("n1")), holder("a", time.Second, InZone(0)), small}, want: `numa("p") == [0]`},
		{name: "what was observed outranks berth's record", cluster: cluster{empty, holder("a", time.Second, InZone(0), Notes(observed+second)), p}, want: `numa("p") == [0]`},
		{name: "which outranks a prediction", cluster: cluster{empty, holder("a", time.Second, InZone(1), Notes(predicted+first)), p}, want: `numa("p") == [0]`},
		{name: "a garbled record gives way to the next", cluster: cluster{empty, holder("a", time.Second, Notes(v1alpha1.AnnotationNUMA+"=1 "+predicted+second)), p},
			want: `numa("p") == [0]; "berth.scheduler/numa" in warning("Pod/ml/a")`},
		{name: "a terminating pod's zone is promised", cluster: cluster{zoned(singleZone, "cpu=2/8", "cpu=2/8"), holder("a", time.Hour, InZone(1), Terminating(time.Second)), p},
			want: `numa("p") == [1]; waits("p")`},
		{name: "a victim with no record frees the one zone that could hold it", cluster: cluster{zoned(singleZone, "cpu=4/8", "cpu=2/8"), holder("a", time.Hour),
			Pod("p", "cpu=6", Guaranteed, Priority(9))}, want: `victims() == ["a"]; numa("p") == [1]`},
		{name: "and is spared if several could", cluster: cluster{zoned(singleZone, "cpu=2/8", "cpu=2/8"), holder("a", time.Hour), Pod("p", "cpu=6", Guaranteed, Priority(9))},
			want: `evicted() == 0; reason("p") == "NUMA"`},
	})
}

func TestNUMARecordIsAllThatWasDrawn(t *testing.T) {
	w := newWorld(t, Join(zoned(singleZone, "cpu=4 memory=8Gi", "cpu=8 memory=8Gi gpu=1"),
		Pod("p", "cpu=1", Beside("init", "cpu=3 memory=2Gi"), Beside("app", "cpu=500m memory=1536Mi gpu=1"), Guaranteed)))
	var got string
	w.Cycle(Now, func(r *engineplan.Plan) {
		got = w.Annotations(r.Decisions[0].Placements[0].Pod)[v1alpha1.AnnotationNUMA]
	})
	if want := `[{"zone":"node-0","amount":{"cpu":"3","memory":"2Gi"}},{"zone":"node-1","amount":{"memory":"1536Mi","nvidia.com/gpu":"1"}}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNUMAYoungPodStopsBeingChargedTwice(t *testing.T) {
	w := newWorld(t, Join(zoned(singleZone, "cpu=4/8"), Pod("a", "cpu=4", Guaranteed, On("n1"), Age(time.Minute), InZone(0)), Pods("p", 2, "cpu=2", Guaranteed)))
	if plan := w.cycle(); len(plan.Pending) != 2 {
		t.Fatalf("%+v", plan)
	}
	w.now = w.now.Add(time.Minute)
	if plan := w.cycle(); len(plan.Placements) != 2 {
		t.Fatalf("%+v", plan)
	}
}

func TestNUMAEvictsOnceWhileTheExporterLags(t *testing.T) {
	for _, c := range []struct{ name, before, after string }{{"with a fingerprint", "saw=a,b", "saw=a"}, {"without", "", ""}} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, Join(zoned(singleZone+c.before, "gpu=1/4", "gpu=1/4"), Pod("a", "gpu=3", On("n1"), InZone(0), Priority(1)),
				Pod("b", "gpu=3", On("n1"), InZone(1)), Pod("p", "gpu=4", Priority(9))))
			if plan := w.cycle(); len(plan.Evictions) != 1 || plan.Evictions[0].Pod != "ml/b" {
				t.Fatalf("%+v", plan)
			}
			w.remove(podRef("b"))
			if plan := w.cycle(); len(plan.Evictions) != 0 || len(plan.Placements) != 1 || !plan.Placements[0].AfterEvictions {
				t.Fatalf("before the exporter has seen the victim go: %+v", plan)
			}
			w.create(Zones("n1", singleZone+c.after, "gpu=1/4", "gpu=4"))
			if w.cycle(); w.pod("p").Spec.NodeName != "n1" {
				t.Fatal("p is not bound")
			}
		})
	}
}

func TestNUMABacksOff(t *testing.T) {
	owner := Owner("apps/v1", "ReplicaSet", "web")
	failed := Pod("failed", "cpu=2", Guaranteed, owner, On("n1"), Age(time.Minute), Status("phase: Failed, reason: TopologyAffinityError"))
	node, again := zoned(singleZone, "cpu=8", "cpu=8"), Pod("again", "cpu=2", Guaranteed, owner)
	runAll(t, []scenario{
		{name: "the owner waits and others do not", cluster: cluster{failed, node, again, Pod("other", "cpu=2", Guaranteed, Replica)},
			want: `reason("again") == "NUMA"; "ml/failed" in message("again"); node("other") == "n1"`},
		{name: "or goes elsewhere", cluster: cluster{node, Node("n2", "", ""), failed, again}, want: `node("again") == "n2"`},
		{name: "and evicts nobody there", cluster: cluster{node, failed, Pod("low", "cpu=1", On("n1"), Priority(-1)), again}, want: `evicted() == 0; pending() == 1`},
		{name: "the memory manager's refusal counts too", cluster: cluster{node, rewritten(failed, "TopologyAffinityError", "UnexpectedAdmissionError"), again}, want: `reason("again") == "NUMA"`},
		{name: "but not on a node without zones", cluster: cluster{Node("n1", "", ""), rewritten(failed, "TopologyAffinityError", "UnexpectedAdmissionError"), again}, want: `placed() == 1`},
		{name: "another failure says nothing", cluster: cluster{node, rewritten(failed, "TopologyAffinityError", "Evicted"), again}, want: `placed() == 1`},
	})
	bound := func(w *world) bool {
		w.cycle()
		return len(w.pods(func(pod *corev1.Pod) bool { return pod.Name == "again" && pod.Spec.NodeName != "" })) == 1
	}
	t.Run("until the object changes", func(t *testing.T) {
		w := newWorld(t, Join(node, failed, again))
		w.remove(podRef("failed"))
		w.create(Zones("n1", singleZone, "cpu=8", "cpu=8"))
		if w.now = w.now.Add(time.Hour); bound(w) {
			t.Fatal("neither time, the failed pod's deletion nor the same report again should end it")
		}
		if w.create(Zones("n1", singleZone, "cpu=7/8", "cpu=8")); !bound(w) {
			t.Fatal("it did not end")
		}
	})
	t.Run("or is deleted", func(t *testing.T) {
		w := newWorld(t, Join(node, failed, again))
		if w.remove(objects.NodeTopology.Ref("", "n1")); !bound(w) {
			t.Fatal("it did not end")
		}
	})
	t.Run("for ten minutes without an object", func(t *testing.T) {
		w := newWorld(t, Join(Node("n1", "", ""), failed, again))
		if bound(w) {
			t.Fatal("it did not hold")
		}
		if w.now = w.now.Add(9 * time.Minute); !bound(w) {
			t.Fatal("it did not end")
		}
	})
}

func TestPodsThatNUMACannotTellApartShareAShape(t *testing.T) {
	w := newWorld(t, Join(
		Pod("a", "cpu=4 gpu=1"), Pod("b", "cpu=3 gpu=1", Beside("app", "cpu=1")), Pod("c", "cpu=1", Beside("sidecar", "cpu=3 gpu=1"), Beside("init", "cpu=1")),
		Pod("d", "cpu=4 gpu=1 memory=2Gi", Guaranteed), Pod("e", "cpu=3 gpu=1", Beside("app", "cpu=1"), Guaranteed)))
	w.cycle()
	shape := func(name string) string {
		_, pod := w.Store.Pod(Namespace, name)
		return pod.Shape.Key
	}
	if shape("a") != shape("b") || shape("a") != shape("c") || shape("d") == shape("e") {
		t.Errorf("the shapes are %q", []string{shape("a"), shape("b"), shape("c"), shape("d"), shape("e")})
	}
}

func TestNUMAExample(t *testing.T) {
	expect(t, run(t, Node("idle", "cpu=1", ""), "plan", "--check", "-o", "json", "-f", "../../examples/numa"),
		`numa("forwarder-0") == [0]`, `numa("forwarder-1") == [1]`, `reason("forwarder-2") == "NUMA"`)
}

// Records, reports, evictions and time all change what is cached of a node.
func TestNUMACachesChangeNoDecision(t *testing.T) {
	var placed, evicted int
	forSeeds(t, 20, func(t *testing.T, d dice) {
		seed := d.Uint64()
		history := func(naive bool) (plans []string) {
			d := dice{rand.New(rand.NewPCG(seed, 2))}
			report := func(node string) Manifest {
				zone := func() string { return fmt.Sprintf("cpu=%d/8 gpu=%d/4", 4+d.IntN(5), 2+d.IntN(3)) }
				return Zones(node, pick(d, singleZone, singleZone, restricted, "policy=best-effort ", "")+pick(d, "", "scope=pod ")+pick(d, "", "saw="), zone(), zone())
			}
			w := newWorld(t, Join(Node("n0", "cpu=16 gpu=8", ""), Node("n1", "cpu=16 gpu=8", ""), report("n0"), report("n1")))
			w.disableCaches(naive)
			for round := range 15 {
				name := fmt.Sprint("g", round)
				w.create(Pods(name, 2, pick(d, "cpu=1", "cpu=3", "cpu=1 gpu=2", "cpu=5"), Guaranteed, Priority(d.IntN(3)), Gang(name, 1+d.IntN(2))))
				w.now = w.now.Add(pick(d, 10*time.Second, time.Minute))
				p := w.cycle()
				plans, placed, evicted = append(plans, fmt.Sprint(p.Placements, p.Evictions)), placed+len(p.Placements), evicted+len(p.Evictions)
				if d.chance(50) {
					w.replaceTerminating()
				} else if d.chance(50) {
					w.create(report(pick(d, "n0", "n1")))
				}
			}
			return plans
		}
		if cached, naive := history(false), history(true); !slices.Equal(cached, naive) {
			t.Errorf("with caches %q\nwithout     %q", cached, naive)
		}
	})
	if placed == 0 || evicted == 0 {
		t.Errorf("%d placements and %d evictions", placed, evicted)
	}
}

// BenchmarkNUMA places the same pods on 5,000 nodes with and without zones.
func BenchmarkNUMA(b *testing.B) {
	zones, pods := make(cluster, 5000), make(cluster, 20000)
	for i := range zones {
		zones[i] = Zones(fmt.Sprintf("node-%05d", i), singleZone+"saw=", "gpu=4 cpu=48 memory=384Gi", "gpu=4 cpu=48 memory=384Gi")
	}
	for i := range pods {
		gpus := 1 + i%3
		pods[i] = Pod(fmt.Sprintf("p%05d", i), fmt.Sprintf("gpu=%d cpu=%d memory=%dGi", gpus, gpus*(4+2*(i%4)), gpus*16), Guaranteed)
	}
	for _, c := range []struct {
		name  string
		zones Manifest
	}{{"without", ""}, {"with", Join(zones...)}} {
		b.Run(c.name, func(b *testing.B) {
			var took, cpu time.Duration
			for range b.N {
				w := newWorld(b, Join(gpuNodes(len(zones)), c.zones, Join(pods...)))
				wall, used := timed(func() { w.Cycle(Now, func(*engineplan.Plan) {}) })
				took, cpu = took+wall, cpu+used
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*len(pods))/took.Seconds(), "pods/s")
			b.ReportMetric(float64(cpu.Microseconds())/float64(b.N*len(pods)), "CPU-µs/pod")
		})
	}
}
