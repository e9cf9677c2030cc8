package scenarios

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"

	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/input/objects"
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
	w.Cycle(Now, func(result *engineplan.Plan) {
		for _, d := range result.Decisions {
			placed, evicted = placed+len(d.Placements), evicted+len(d.Evictions)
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
			if evaluated := k.schedule(b, o.Object.(*corev1.Pod)); evaluated != 5000 {
				b.Fatalf("kube-scheduler looked at %d nodes", evaluated)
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

// ruled are the workloads of BenchmarkRulesAgainstKubeScheduler. Each returns a pod's rule, and the objects that it needs.
var ruled = []struct {
	name string
	rule func(app, pod string, i int) (Option, Manifest)
}{
	{"zone-spread", func(app, _ string, _ int) (Option, Manifest) { return spreads(app, "zone", "DoNotSchedule"), "" }},
	{"host-spread", func(app, _ string, _ int) (Option, Manifest) { return spreads(app, hostname, "DoNotSchedule"), "" }},
	{"soft-spread", func(app, _ string, _ int) (Option, Manifest) { return spreads(app, "zone", "ScheduleAnyway"), "" }},
	{"anti-affinity", func(app, _ string, _ int) (Option, Manifest) { return Repels(app, hostname), "" }},
	{"soft-anti-affinity", func(app, _ string, _ int) (Option, Manifest) {
		return Spec(fmt.Sprintf("affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}}]}}", hostname, app)), ""
	}},
	{"device-claim", func(_, pod string, _ int) (Option, Manifest) { return Claims(pod), DeviceClaim(pod, 1) }},
	{"bound-volume", func(_, pod string, i int) (Option, Manifest) {
		return Mounts(pod), boundVolume(pod, "zone", fmt.Sprint("z", i%3))
	}},
	{"local-volume", func(_, pod string, i int) (Option, Manifest) {
		return Mounts(pod), boundVolume(pod, hostname, fmt.Sprintf("node-%05d", i*37%5000))
	}},
	{"new-volume", func(_, pod string, _ int) (Option, Manifest) {
		return Mounts(pod), Objectf(objects.VolumeClaim, pod, "spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	}},
}

func spreads(app, key, action string) Option {
	return Spec(fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: %s, labelSelector: {matchLabels: {app: %s}}}]", key, action, app))
}

func boundVolume(name, key, value string) Manifest {
	return Join(Objectf(objects.VolumeClaim, name, "spec: {storageClassName: disk, volumeName: %s, accessModes: [ReadWriteOnce]}", name),
		Objectf(objects.Volume, name, `spec: {storageClassName: disk, claimRef: {name: %s, namespace: ml}, csi: {driver: disk.example.com, volumeHandle: %[1]s},
 nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}}, status: {phase: Bound}`, name, key, value))
}

// busySite has 5,000 nodes in three zones with 8 devices each, and 150,000 running pods in apps of
// 30. One app in 10 has anti-affinity, and one in 50 volumes.
func busySite(b *testing.B) []objects.Object {
	site := cluster{Objectf(objects.StorageClass, "disk", "provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer"), Objectf(objects.Namespace, Namespace, "spec: {}"), GPUClass}
	for i := range 5000 {
		name := fmt.Sprintf("node-%05d", i)
		site = append(site, Node(name, "", fmt.Sprint("zone=z", i*3/5000)), Devices(name, 8),
			Objectf(objects.CSINode, name, "spec: {drivers: [{name: disk.example.com, nodeID: x, allocatable: {count: 200}}]}"))
	}
	var pods []objects.Object
	for app := range 5000 {
		template := NewPod("", "cpu=500m memory=2Gi", On(""), Labels(fmt.Sprint("app=a", app)))
		if app%10 == 0 {
			Repels(fmt.Sprint("a", app), hostname)(template)
		}
		for i := range 30 {
			pod, node := *template, (app+i*167)%5000
			pod.Name, pod.Spec.NodeName = fmt.Sprintf("a%d-%d", app, i), fmt.Sprintf("node-%05d", node)
			if pod.UID = types.UID(pod.Name); app%50 == 1 {
				Mounts(pod.Name)(&pod)
				site = append(site, boundVolume(pod.Name, "zone", fmt.Sprint("z", node*3/5000)))
			}
			pods = append(pods, objects.Object{Kind: objects.Pod, Object: &pod})
		}
	}
	return append(read(b, Join(site...)), pods...)
}

// BenchmarkRulesAgainstKubeScheduler gives both the same busy cluster, and then apps of
// 100 pods with one kind of rule. berth looks at every node, and kube-scheduler
// at the 10 % that it would by default, for the first pods only. Neither binds. It needs -benchtime 1x.
func BenchmarkRulesAgainstKubeScheduler(b *testing.B) {
	const apps, replicas, theirPods = 3, 100, 20
	site, waiting := busySite(b), map[string]Manifest{}
	for _, workload := range ruled {
		var pods, needed cluster
		for i := range apps * replicas {
			app := fmt.Sprint(workload.name, i/replicas)
			rule, more := workload.rule(app, fmt.Sprint(app, "-", i), i)
			pods, needed = append(pods, Pod(fmt.Sprint(app, "-", i), "cpu=1 memory=2Gi", Labels("app="+app), rule)), append(needed, more)
		}
		site, waiting[workload.name] = append(site, read(b, Join(needed...))...), Join(pods...)
	}
	w := newWorld(b, "")
	k := newKubeScheduler(b, slices.DeleteFunc(slices.Clone(site), func(o objects.Object) bool { return o.Kind == objects.Pod }), kubescheduler.WithPercentageOfNodesToScore(new(int32(0))))
	defer k.stop()
	for _, o := range site {
		if w.Store.Set(o); o.Kind == objects.Pod && k.Cache.AddPod(klog.Logger{}, o.Object.(*corev1.Pod)) != nil {
			b.Fatal("kube-scheduler refused", o.ID())
		}
	}
	w.Cycle(Now, func(*engineplan.Plan) {})
	k.refresh(b)
	for _, workload := range ruled {
		b.Run(workload.name, func(b *testing.B) {
			if b.N > 1 {
				b.Fatal("the cluster fills up, so run it with -benchtime 1x")
			}
			pods, placed := read(b, waiting[workload.name]), 0
			ours, ourCPU := timed(func() {
				for _, o := range pods {
					w.Store.Set(o)
				}
				w.Cycle(Now, func(result *engineplan.Plan) { placed = len(result.Decisions) })
			})
			if placed != len(pods) {
				b.Fatalf("berth placed %d", placed)
			}
			pods = read(b, waiting[workload.name])[:theirPods]
			theirs, theirCPU := timed(func() {
				for _, o := range pods {
					k.schedule(b, o.Object.(*corev1.Pod))
				}
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(placed)/ours.Seconds(), "berth-pods/s")
			b.ReportMetric(theirPods/theirs.Seconds(), "kube-scheduler-pods/s")
			b.ReportMetric(ourCPU.Seconds()*1000/float64(placed), "berth-CPU-ms/pod")
			b.ReportMetric(theirCPU.Seconds()*1000/theirPods, "kube-scheduler-CPU-ms/pod")
		})
	}
}

// timed starts from a collected heap, so that neither side pays for the other's garbage.
func timed(work func()) (took, cpu time.Duration) {
	runtime.GC()
	start, startCPU := time.Now(), ownCPU()
	work()
	return time.Since(start), ownCPU() - startCPU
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
