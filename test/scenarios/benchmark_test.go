package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func gpuNodes(count int) Manifest {
	nodes := make(cluster, count)
	for i := range nodes {
		nodes[i] = Node(fmt.Sprintf("node-%05d", i), "gpu=8 cpu=96 memory=768Gi", "")
	}
	return Join(nodes...)
}

// decide times one cycle on a cluster that has just been read, and returns what it placed and evicted.
func decide(b *testing.B, cluster Manifest) (took time.Duration, placed, evicted int) {
	b.StopTimer()
	w := newWorld(b, cluster)
	w.objects = nil
	b.StartTimer()
	start := time.Now()
	w.Cycle(Now, func(result *engine.Result) {
		for _, d := range result.Decisions {
			placed, evicted = placed+len(d.Pods), evicted+len(d.Evictions)
		}
	})
	return time.Since(start), placed, evicted
}

// BenchmarkAgainstKubeScheduler gives both the same 5,000 nodes and the same
// whole-GPU pods of 12 shapes. Both score every node, and neither binds.
func BenchmarkAgainstKubeScheduler(b *testing.B) {
	nodes, pods := gpuNodes(5000), make(cluster, 2000)
	for i := range pods {
		gpus := 1 << (i % 4)
		pods[i] = Pod(fmt.Sprintf("p%04d", i), fmt.Sprintf("gpu=%d cpu=%d memory=%dGi", gpus, gpus*(4+2*(i%3)), gpus*16))
	}
	var ours, theirs time.Duration
	for range b.N {
		took, placed, _ := decide(b, Join(nodes, Join(pods...)))
		if ours += took; placed != len(pods) {
			b.Fatalf("berth placed %d", placed)
		}
		k, waiting := newKubeScheduler(b, read(b, nodes)), read(b, Join(pods...))
		start := time.Now()
		for _, o := range waiting {
			pod := o.Object.(*corev1.Pod)
			k.refresh(b)
			info, _ := framework.NewPodInfo(pod)
			result, err := k.SchedulePod(k.ctx, k.profile, framework.NewCycleState(), &framework.QueuedPodInfo{PodInfo: info})
			if pod.Spec.NodeName = result.SuggestedHost; err != nil || result.EvaluatedNodes != 5000 || k.Cache.AssumePod(klog.Logger{}, pod) != nil {
				b.Fatalf("kube-scheduler: %+v %v", result, err)
			}
		}
		theirs += time.Since(start)
		k.stop()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*len(pods))/ours.Seconds(), "berth-pods/s")
	b.ReportMetric(float64(b.N*len(pods))/theirs.Seconds(), "kube-scheduler-pods/s")
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "times-as-fast")
}

// BenchmarkReclaim fills every GPU with one-GPU pods of queue a, and has queue b
// ask. Beside each it times placing the same pods on the empty cluster.
func BenchmarkReclaim(b *testing.B) {
	const small = "gpu=1 cpu=1 memory=1Gi"
	hopeless := func(n int) Manifest {
		// As many gangs as nodes, of 50 shapes, each easier than the one before and each needing more than is to be had.
		gangs := make(cluster, n)
		for i := range gangs {
			name := fmt.Sprintf("g%05d", i)
			gangs[i] = Pods(name, 10, fmt.Sprintf("gpu=8 cpu=%dm", 20000-50*i/n), In("b"), Gang(name, 10))
		}
		return Join(gangs...)
	}
	for _, workload := range []struct {
		name string
		// spare is how far a is over its quota, or -1 for all that it holds.
		spare   int
		pending func(nodes int) Manifest
		// evicted is by node.
		evicted int
	}{
		{"singles", -1, func(n int) Manifest { return Pods("b", 8*n, small, In("b")) }, 8},
		{"one-large-gang", -1, func(n int) Manifest { return Pods("b", n/2, "gpu=8 cpu=1", In("b"), Gang("b", n/2)) }, 4},
		{"one-GPU-short", 79, func(int) Manifest { return Pods("b", 10, "gpu=8 cpu=1", In("b"), Gang("b", 10)) }, 0},
		{"hopeless-gangs", 79, hopeless, 0},
	} {
		for _, n := range []int{1000, 10000} {
			b.Run(fmt.Sprintf("%s/%d-nodes", workload.name, n), func(b *testing.B) {
				quota, running := 0, make(cluster, 8*n)
				if workload.spare >= 0 {
					quota = 8*n - workload.spare
				}
				for i := range running {
					running[i] = Pod(fmt.Sprintf("a%06d", i), small, On(fmt.Sprintf("node-%05d", i%n)), In("a"), Replica)
				}
				queue := func(name string, quota int) Manifest {
					return Objectf(objects.Queue, name, "spec: {resources: {gpu: {quota: %d, overQuotaWeight: 0}}}", quota)
				}
				empty := Join(gpuNodes(n), queue("a", quota), queue("b", 8*n-quota+1), workload.pending(n))
				var full, vacant time.Duration
				for range b.N {
					took, _, evicted := decide(b, Join(empty, Join(running...)))
					if full += took; evicted != workload.evicted*n {
						b.Fatalf("evicted %d", evicted)
					}
					took, _, _ = decide(b, empty)
					vacant += took
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(full.Seconds()/float64(b.N), "s")
				b.ReportMetric(vacant.Seconds()/float64(b.N), "s-when-empty")
			})
		}
	}
}

// BenchmarkRead shows that reading takes time and memory in proportion to the input.
func BenchmarkRead(b *testing.B) {
	for _, pods := range []int{5000, 50000} {
		items := strings.Split(strings.TrimPrefix(string(Pods("p", pods, "cpu=1 memory=1Gi", On("n"), Labels("app=web"), Replica)), "\n---\n"), "\n---\n")
		for format, text := range map[string]string{
			"json": `{"apiVersion":"v1","kind":"List","items":[` + strings.Join(items, ",") + "]}",
			"yaml": "apiVersion: v1\nitems:\n- " + strings.Join(items, "\n- ") + "\nkind: List\n",
		} {
			b.Run(fmt.Sprintf("%s/%d-pods", format, pods), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					run(b, Manifest(text), "plan")
				}
			})
		}
	}
}
