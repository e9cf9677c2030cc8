// Package bench times berth and kube-scheduler against a real API server.
package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

const (
	nodes, backlog = 1000, 5000
	rounds         = 3
	workers        = 32
	requests       = "gpu=1 cpu=4 memory=16Gi"
)

// contender starts a scheduler for the pods named berth. With no program, the benchmark binds them itself.
type contender struct {
	name, program string
	gang          int
}

func build(b *testing.B) (berth, kube contender) {
	klog.SetLogger(logr.Discard())
	dir := b.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, "../../cmd/berth", "../../cmd/berth-kube-scheduler").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	// With none of berth's plugins enabled, it is upstream's kube-scheduler.
	return contender{name: "berth", program: filepath.Join(dir, "berth")}, contender{name: "kube-scheduler", program: filepath.Join(dir, "berth-kube-scheduler")}
}

// arena is a new cluster with nodes, and a watch that tells when each pod is bound.
type arena struct {
	*sandbox.Sandbox
	b            *testing.B
	pods         typedcorev1.PodInterface
	bound        chan time.Time
	stopWatching func()
}

func newArena(b *testing.B, nodes int) *arena {
	box, err := sandbox.StartBare()
	if err != nil {
		b.Fatal(err)
	}
	all := []Manifest{Manifest(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", Namespace))}
	for i := range nodes {
		all = append(all, Node(fmt.Sprint("n", i), "gpu=8 cpu=64 memory=512Gi", ""))
	}
	config := rest.CopyConfig(box.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	client := kubernetes.NewForConfigOrDie(config).CoreV1()
	a := &arena{Sandbox: box, b: b, pods: client.Pods(Namespace), bound: make(chan time.Time, 2*backlog)}
	a.apply(all...)
	// The API server drops a watch that falls behind, and an informer resumes it.
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), "pods", Namespace, fields.OneTermNotEqualSelector("spec.nodeName", "")),
		ObjectType:    &corev1.Pod{}, Handler: cache.ResourceEventHandlerFuncs{AddFunc: func(any) { a.bound <- time.Now() }},
	})
	ctx, stop := context.WithCancel(b.Context())
	a.stopWatching = stop
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return a
}

func (a *arena) close() {
	a.stopWatching()
	a.Stop()
}

func (a *arena) must(err error) {
	if err != nil {
		a.b.Fatal(err)
	}
}

func (a *arena) apply(manifests ...Manifest) {
	a.must(a.Create(a.b.Context(), strings.NewReader(string(Join(manifests...)))))
}

func (a *arena) create(i, gang int) error {
	pod := NewPod(fmt.Sprint("p", i), requests)
	if gang > 1 {
		Gang(fmt.Sprint("g", i/gang), gang)(pod)
	}
	return a.add(pod)
}

func (a *arena) add(pod *corev1.Pod) error {
	_, err := a.pods.Create(a.b.Context(), pod, metav1.CreateOptions{})
	return err
}

func (a *arena) bind(pod string, node int) error {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Name: fmt.Sprint("n", node)}}
	return a.pods.Bind(a.b.Context(), binding, metav1.CreateOptions{})
}

func (a *arena) forEach(count int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	a.must(group.Wait())
}

func (a *arena) nextBind() time.Time {
	select {
	case at := <-a.bound:
		return at
	case <-time.After(20 * time.Second):
		a.b.Fatal("no pod was bound for 20 seconds")
		return time.Time{}
	}
}

// start returns a function that stops the scheduler, and says what it has used.
func (a *arena) start(c contender) (stop func() (cpuSeconds, peakMiB float64)) {
	args := []string{"run", "--kubeconfig", a.Kubeconfig, "--leader-elect=false", "--listen", "127.0.0.1:0", "--kube-api-qps=5000", "--kube-api-burst=5000"}
	if c.name == "kube-scheduler" {
		config := filepath.Join(a.b.TempDir(), "config.yaml")
		args = []string{"--config", config, "--secure-port=0"}
		a.must(os.WriteFile(config, fmt.Appendf(nil, `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{schedulerName: berth}]
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q, qps: 5000, burst: 5000}`, a.Kubeconfig), 0o600))
	}
	ctx, kill := context.WithCancel(a.b.Context())
	cmd := exec.CommandContext(ctx, c.program, args...)
	if testing.Verbose() {
		cmd.Stderr = os.Stderr
	}
	a.must(cmd.Start())
	return func() (cpuSeconds, peakMiB float64) {
		defer func() { kill(); _ = cmd.Wait() }()
		process, err := procfs.NewProc(cmd.Process.Pid)
		if err != nil {
			return 0, 0 // Only Linux tells.
		}
		stat, _ := process.Stat()
		status, _ := process.NewStatus()
		return stat.CPUTime(), float64(status.VmHWM) / (1 << 20)
	}
}

// medians reports the middle one of each metric's values.
type medians map[string][]float64

func (m medians) add(metric string, value float64) { m[metric] = append(m[metric], value) }

func (m medians) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for metric, values := range m {
		b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], metric)
	}
}

// BenchmarkBacklog starts each contender on 5,000 waiting pods, and times it from its first bind to its last.
func BenchmarkBacklog(b *testing.B) {
	berth, kube := build(b)
	results := medians{}
	for range rounds {
		for _, c := range []contender{{name: "binds-alone"}, berth, {"berth-gangs", berth.program, 8}, kube} {
			a := newArena(b, nodes)
			a.forEach(backlog, func(i int) error { return a.create(i, c.gang) })
			stop := func() (float64, float64) { return 0, 0 }
			if c.program != "" {
				stop = a.start(c)
			} else {
				a.forEach(backlog, func(i int) error { return a.bind(fmt.Sprint("p", i), i/8) })
			}
			first := a.nextBind()
			last := first
			for range backlog - 1 {
				last = a.nextBind()
			}
			if cpu, peak := stop(); cpu > 0 {
				results.add(c.name+"-CPU-s", cpu)
				results.add(c.name+"-MiB", peak)
			}
			results.add(c.name+"-pods/s", (backlog-1)/last.Sub(first).Seconds())
			a.close()
		}
	}
	results.report(b)
}

// trickle creates 20 small pods a second, and returns the median and 99th percentile of the milliseconds from creation to bind.
func (a *arena) trickle(pod func(name string) *corev1.Pod, between func()) (median, p99 float64) {
	const pods = 200
	var waits []float64
	for i := range pods + 1 {
		created := time.Now()
		a.must(a.add(pod(fmt.Sprint("small-", i))))
		// The first also waits for the scheduler to start.
		if wait := a.nextBind().Sub(created); i > 0 {
			waits = append(waits, 1000*wait.Seconds())
		} else {
			between()
		}
		time.Sleep(time.Until(created.Add(50 * time.Millisecond)))
	}
	slices.Sort(waits)
	return waits[pods/2], waits[pods*99/100]
}

// BenchmarkTrickle times pods that come one at a time.
func BenchmarkTrickle(b *testing.B) {
	berth, kube := build(b)
	results := medians{}
	for range rounds {
		for _, c := range []contender{berth, kube} {
			a := newArena(b, nodes)
			stop := a.start(c)
			median, p99 := a.trickle(func(name string) *corev1.Pod { return NewPod(name, requests) }, func() {})
			stop()
			a.close()
			results.add(c.name+"-median-ms", median)
			results.add(c.name+"-p99-ms", p99)
		}
	}
	results.report(b)
}
