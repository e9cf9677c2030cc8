package scenarios

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// mixedCluster has nodes of six sorts and pods of about a hundred shapes, which together ask for
// a little more than there is. With unique, no two pods ask for the same.
func mixedCluster(nodes, pods int, unique bool) Manifest {
	d := dice{rand.New(rand.NewPCG(1, 1))}
	var all cluster
	for i := range nodes {
		sort := pick(d, [2]string{"2 cpu=104", "T4"}, [2]string{"2 cpu=16", "P100"}, [2]string{"4 cpu=32", "V100"}, [2]string{"8 cpu=96", "G2"}, [2]string{"8 cpu=96", "G2"}, [2]string{"8 cpu=128", "A100"})
		all = append(all, Node(fmt.Sprintf("node-%05d", i), "memory=512Gi gpu="+sort[0], "nvidia.com/gpu.product="+sort[1]))
	}
	for i := range pods {
		cpu, mib := 1000*pick(d, 1, 2, 4, 4, 8, 12), 1024*pick(d, 8, 16, 32)
		if unique {
			cpu, mib = cpu+i%499, mib+i/499
		}
		name, requests := fmt.Sprintf("p%06d", i), fmt.Sprintf("cpu=%dm memory=%dMi", cpu, mib)
		if d.chance(35) {
			all = append(all, Pod(name, requests, Notes("gpu-fraction="+pick(d, "0.25", "0.5", "0.8"))))
		} else {
			all = append(all, Pod(name, requests+" gpu="+pick(d, "0", "0", "0", "1", "1", "1", "1", "1", "1", "2")))
		}
	}
	return Join(all...)
}

// gangCluster has racks of 16 nodes, 100 queues, and gangs of 8 that each need one rack.
func gangCluster(nodes, pods int) Manifest {
	all := cluster{Racks}
	for i := range nodes {
		all = append(all, Node(fmt.Sprintf("node-%05d", i), "gpu=8", fmt.Sprint("zone=z rack=r", i/16)))
	}
	for i := range 100 {
		all = append(all, Queue(fmt.Sprint("q", i), float64(nodes/25), -1))
	}
	for i := range pods / 8 {
		name := fmt.Sprint("g", i)
		all = append(all, PodGroup(name, fmt.Sprintf("minMember: 8, queue: q%d, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}", i%100)),
			Pods(name, 8, "gpu=1 cpu=4", Member(name)))
	}
	return Join(all...)
}

// BenchmarkGrowth decides each workload at two sizes, the second ten times the first.
func BenchmarkGrowth(b *testing.B) {
	for _, workload := range []struct {
		name  string
		build func(nodes, pods int) Manifest
	}{
		{"mixed", func(nodes, pods int) Manifest { return mixedCluster(nodes, pods, false) }},
		{"gangs", gangCluster},
		{"unique", func(nodes, pods int) Manifest { return mixedCluster(nodes, pods, true) }},
	} {
		b.Run(workload.name, func(b *testing.B) {
			small, _, _ := decide(b, workload.build(500, 4000))
			large, placed, _ := decide(b, workload.build(5000, 40000))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small.Seconds(), "s-on-500-nodes")
			b.ReportMetric(large.Seconds(), "s-on-5000-nodes")
			b.ReportMetric(float64(placed), "placed")
		})
	}
}

// BenchmarkSteady times the cycle for one new pod, and for one pod's exit, on 5,000 nodes
// whose GPUs are all taken. Time passes as if pods came 20 a second.
func BenchmarkSteady(b *testing.B) {
	const nodes, events = 5000, 400
	for _, state := range []struct {
		name             string
		running, waiting int
		requests         func(i int) string
	}{
		{"empty", 0, 0, nil},
		{"150000-running", 150000, 0, nil},
		{"and-10000-too-large", 150000, 10000, func(i int) string { return fmt.Sprintf("gpu=16 cpu=%dm", 1000+i) }},
		{"and-10000-queued", 150000, 10000, func(i int) string { return fmt.Sprintf("gpu=%d cpu=%d", 1+i%2, 1+i%25) }},
	} {
		b.Run(state.name, func(b *testing.B) {
			w := newWorld(b, Join(gpuNodes(nodes), Queue("a", 4*nodes, -1), Queue("b", 4*nodes, -1)))
			add := func(name, requests string, i int, options ...Option) objects.Object {
				o := objects.Object{Kind: objects.Pod, Object: NewPod(name, requests, append(options, In(string(rune('a'+i%2))))...)}
				w.Store.Set(o)
				return o
			}
			for i := range state.running {
				add(fmt.Sprint("r", i), fmt.Sprintf("cpu=%d memory=8Gi gpu=%d", 1+i%3, max(0, 1-i/(8*nodes))), i, On(fmt.Sprintf("node-%05d", i%nodes)), Replica)
			}
			for i := range state.waiting {
				add(fmt.Sprint("w", i), state.requests(i), i/2)
			}
			cycle := func(event func(), wantPlaced int) float64 {
				start := time.Now()
				event()
				w.now = w.now.Add(25 * time.Millisecond)
				w.Cycle(w.now, func(result *engineplan.Plan) {
					if len(result.Decisions) != wantPlaced {
						b.Fatalf("%d decisions", len(result.Decisions))
					}
				})
				return float64(time.Since(start).Microseconds())
			}
			cycle(func() {}, 0)
			cycle(func() {}, 0)
			runtime.GC()
			var arrivals, exits []float64
			for i := range events {
				var o objects.Object
				arrivals = append(arrivals, cycle(func() { o = add(fmt.Sprint("new", i), "cpu=500m memory=1Gi", i) }, 1))
				exits = append(exits, cycle(func() { w.Store.Delete(o) }, 0))
			}
			slices.Sort(arrivals)
			slices.Sort(exits)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(arrivals[events/2], "µs-an-arrival")
			b.ReportMetric(exits[events/2], "µs-an-exit")
			b.ReportMetric(max(arrivals[events-1], exits[events-1])/1000, "ms-the-longest-cycle")
		})
	}
}

// BenchmarkProfiles decides the same pods by each profile, on nodes whose measured loads all differ.
func BenchmarkProfiles(b *testing.B) {
	const pods = 4000
	for _, unique := range []bool{false, true} {
		documents := strings.Split(string(mixedCluster(5000, pods, unique)), "\n---\n")
		for i, text := range documents {
			if strings.Contains(text, `"kind":"Node"`) {
				notes := fmt.Sprintf(`"annotations":{"mean-free-cpu":"%d","std-free-cpu":"%d"},"labels":`, 11000+i, 500+i%700)
				documents[i] = strings.Replace(text, `"labels":`, notes, 1)
			}
		}
		for _, profile := range scheduler.BuiltInProfiles() {
			b.Run(fmt.Sprintf("%s/unique=%t", profile, unique), func(b *testing.B) {
				p := decode[report.Plan](b, run(b, Manifest(strings.Join(documents, "\n---\n")), "plan", "-o", "json", "--profile", profile))
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(1000*p.Stats.DecideSeconds/pods, "ms/pod")
				b.ReportMetric(float64(len(p.Placements)), "placed")
			})
		}
	}
}
