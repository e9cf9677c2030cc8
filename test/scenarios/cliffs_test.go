package scenarios

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

// each joins what one call for each of so many numbers returns.
func each(count int, object func(i int) Manifest) Manifest {
	all := make(cluster, count)
	for i := range all {
		all[i] = object(i)
	}
	return Join(all...)
}

func rackedNodes(count int) Manifest {
	return Join(Racks, each(count, func(i int) Manifest {
		return Node(nodeName(i), "gpu=8 cpu=96 memory=768Gi", fmt.Sprintf("zone=z%d rack=r%d", i*3/count, i/10))
	}))
}

// fullCluster has 50 teams. Half of them fill 95 % of the GPUs with jobs of all sizes and ages, some of them
// under disruption budgets, and hold more than their quota. In all of them pods and gangs that need one rack wait.
func fullCluster(nodes int) Manifest {
	d := dice{rand.New(rand.NewPCG(2, 2))}
	all := cluster{rackedNodes(nodes), each(50, func(i int) Manifest { return Queue(fmt.Sprint("team-", i), float64(8*nodes/50), -1) })}
	for i := range nodes {
		for free := 8; free > 0; {
			gpus, name := min(free, pick(d, 1, 1, 2, 4, 8)), fmt.Sprintf("run-%d-%d", i, free)
			if free -= gpus; d.chance(5) {
				continue
			}
			all = append(all, Pod(name, fmt.Sprintf("gpu=%d cpu=%d", gpus, 8*gpus), Age(time.Duration(10+d.IntN(600))*time.Minute), On(nodeName(i)),
				In(fmt.Sprint("team-", d.IntN(25))), Replica, Labels("app="+name)))
			if d.chance(4) {
				all = append(all, Budget(name, d.IntN(2)))
			}
		}
	}
	for i := range nodes / 5 {
		name, team, size := fmt.Sprint("job-", i), fmt.Sprint("team-", d.IntN(50)), pick(d, 1, 2, 4, 8)
		all = append(all, PodGroup(name, fmt.Sprintf("minMember: %d, queue: %s, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}", size, team)),
			Pods(name, size, pick(d, "gpu=1 cpu=8", "gpu=2 cpu=16", "gpu=4 cpu=32", "gpu=8 cpu=64"), Member(name), Age(time.Hour)))
	}
	return Join(all...)
}

func nestedSubgroups(nodes int) Manifest {
	const preference = "topologyConstraint: {topology: dc, preferredTopologyLevel: host}"
	groups := []string{"{name: s0, " + preference + "}"}
	for i := 1; i < 12; i++ {
		groups = append(groups, fmt.Sprintf("{name: s%d, parent: s%d, %s}", i, i-1, preference))
	}
	groups = append(groups, "{name: leaf, parent: s11, minMember: 2}")
	return Join(rackedNodes(nodes), PodGroup("deep", "subGroups: ["+strings.Join(groups, ", ")+"]"),
		Pods("p", 2, "cpu=90", Member("deep/leaf"), Spec("nodeSelector: {"+hostname+": "+nodeName(0)+"}")))
}

func manySubgroups(nodes int) Manifest {
	groups := make([]string, nodes)
	for i := range groups {
		groups[i] = fmt.Sprintf("{name: s%d, minMember: 1}", i)
	}
	return Join(gpuNodes(nodes), PodGroup("wide", "minSubGroup: 1, subGroups: ["+strings.Join(groups, ", ")+"]"),
		each(nodes, func(i int) Manifest { return Pod(fmt.Sprint("p", i), "gpu=1", Member(fmt.Sprint("wide/s", i))) }))
}

// cliffs are workloads on which a plain way of deciding takes quadratic time, or worse.
var cliffs = []struct {
	name  string
	build func(nodes int) Manifest
	// placed is how many pods start for every ten nodes, at least.
	placed int
}{
	{"full-cluster", fullCluster, 1},
	{"claims", func(n int) Manifest {
		return Join(GPUClass, each(n, func(i int) Manifest {
			return Join(Node(nodeName(i), "", ""), Devices(nodeName(i), 8))
		}), each(4*n, func(i int) Manifest {
			name := fmt.Sprint("p", i)
			return Join(Pod(name, "", Claims(name)), DeviceClaim(name, 1))
		}))
	}, 40},
	{"one-replica-a-host", func(n int) Manifest {
		return Join(gpuNodes(n), Pods("web", 2*n, "cpu=1", Labels("app=web"), Repels("web", hostname), Owner("apps/v1", "ReplicaSet", "web")))
	}, 10},
	{"gang-on-every-host", func(n int) Manifest {
		return Join(gpuNodes(n), Pods("mpi", n, "cpu=1", Labels("app=mpi"), Repels("mpi", hostname), Gang("mpi", n)))
	}, 10},
	{"gang-one-host-short", func(n int) Manifest {
		return Join(gpuNodes(n), Pods("mpi", n+1, "cpu=1", Labels("app=mpi"), Repels("mpi", hostname), Gang("mpi", n+1)))
	}, 0},
	{"nested-subgroups", nestedSubgroups, 0},
	{"many-subgroups", manySubgroups, 10},
	{"each-pod-names-its-host", func(n int) Manifest {
		return Join(gpuNodes(n), each(n, func(i int) Manifest {
			return Pod(fmt.Sprint("p", i), "cpu=1", Spec("nodeSelector: {"+hostname+": "+nodeName(i)+"}"))
		}))
	}, 10},
	{"each-queue-reclaims", func(n int) Manifest {
		return Join(gpuNodes(n), Objectf(objects.Queue, "borrower", "spec: {resources: {gpu: {quota: 0}}}"), each(n, func(i int) Manifest {
			team := fmt.Sprint("team-", i)
			running := Pod(fmt.Sprint("run-", i), "gpu=8", On(nodeName(i)), In("borrower"), Replica)
			if i%5 > 0 {
				return running
			}
			return Join(running, Queue(team, 8, -1), Pod(team, "gpu=8", In(team)))
		}))
	}, 2},
}

func TestStepsGrowNoFasterThanTheCluster(t *testing.T) {
	const small, factor = 100, 4
	for _, cliff := range cliffs {
		t.Run(cliff.name, func(t *testing.T) {
			steps := func(nodes int) int {
				w, placed := newWorld(t, cliff.build(nodes)), 0
				w.Cycle(Now, func(p *engineplan.Plan) {
					for _, d := range p.Decisions {
						placed += len(d.Placements)
					}
				})
				if want := cliff.placed * nodes / 10; placed < want || want == 0 && placed > 0 {
					t.Errorf("%d pods were placed on %d nodes, want %d", placed, nodes, want)
				}
				work := w.Engine.Work()
				t.Logf("%d nodes: %+v", nodes, work)
				return work.Rated + work.Judged + work.Placed + work.Estimates
			}
			// Quadratic growth would make it 16 times.
			if few, many := steps(small), steps(factor*small); many > 2*factor*few {
				t.Errorf("%d times the nodes took %d steps, against %d", factor, many, few)
			}
		})
	}
}

// BenchmarkCliffs reads and plans each workload at two sizes, and a trace's pods on an empty cluster beside them.
func BenchmarkCliffs(b *testing.B) {
	plan := func(b *testing.B, build func(nodes int) Manifest) {
		b.ReportMetric(0, "ns/op")
		for _, nodes := range []int{500, 5000} {
			input := build(nodes)
			_, cpu := timed(func() { run(b, input, "plan", "-o", "json") })
			b.ReportMetric(cpu.Seconds(), fmt.Sprintf("CPU-s-on-%d-nodes", nodes))
		}
	}
	b.Run("empty-cluster", func(b *testing.B) { plan(b, func(n int) Manifest { return mixedCluster(n, 8*n, false) }) })
	for _, cliff := range cliffs {
		b.Run(cliff.name, func(b *testing.B) { plan(b, cliff.build) })
	}
}
