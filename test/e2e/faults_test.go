package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": "a fault", "code": %d, "reason": %q}`, code, reason)
}

// faults is an unreliable way to the API server.
type faults struct {
	mu     sync.Mutex
	random *rand.Rand
	calm   bool
	counts map[string]int
	// watches end the open watches of pods and nodes, and expiring is how many of the next find their version gone.
	watches  []context.CancelFunc
	expiring int
	// blind refuses writes while the witness does not watch.
	blind atomic.Bool
}

// draw returns the fault of one call, or "", and how long to hold the call up.
func (f *faults) draw(kinds ...string) (fault string, delay time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calm {
		return "", 0
	}
	if i := f.random.IntN(35); i < len(kinds) {
		fault = kinds[i]
		f.counts[fault]++
	}
	if f.random.IntN(20) == 0 {
		delay = time.Duration(f.random.IntN(300)) * time.Millisecond
		f.counts["delay"]++
	}
	return fault, delay
}

// hitsEveryOther counts a fault of a rare call.
func (f *faults) hitsEveryOther(fault string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[fault]++
	return !f.calm && f.counts[fault]%2 == 1
}

func (f *faults) handle(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	switch {
	case strings.HasSuffix(r.URL.Path, "/"+objects.RayJob.Resource), f.blind.Load() && r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases"):
		refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
		return
	case r.URL.Path == "/apis" && f.hitsEveryOther("partial discovery"):
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"kind": "APIGroupList", "apiVersion": "v1", "groups": []}`)
		return
	}
	if r.URL.Query().Has("watch") {
		f.watch(w, r, forward)
		return
	}
	kinds := []string{"dropped call", "dropped reply", "500", "500 after the fact", "429", "409"}
	if r.Method == http.MethodGet {
		kinds = kinds[:3]
	}
	fault, delay := f.draw(kinds...)
	time.Sleep(delay)
	if fault == "dropped reply" || fault == "500 after the fact" {
		forward.ServeHTTP(httptest.NewRecorder(), r)
	}
	switch fault {
	case "":
		forward.ServeHTTP(w, r)
	case "dropped call", "dropped reply":
		panic(http.ErrAbortHandler)
	case "429":
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
	case "409":
		refuse(w, http.StatusConflict, metav1.StatusReasonConflict)
	default:
		refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
	}
}

func (f *faults) watch(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	f.mu.Lock()
	busy := r.URL.Path == "/api/v1/pods" || r.URL.Path == "/api/v1/nodes"
	expired := busy && f.expiring > 0 && !r.URL.Query().Has("sendInitialEvents")
	if expired {
		f.expiring--
		f.counts["expired watch"]++
	} else if busy {
		f.watches = append(f.watches, cancel)
	}
	f.mu.Unlock()
	if expired {
		refuse(w, http.StatusGone, metav1.StatusReasonExpired)
		return
	}
	forward.ServeHTTP(slowWriter{w, func() {
		_, delay := f.draw()
		time.Sleep(delay / 3)
	}}, r.WithContext(ctx))
}

func (f *faults) expireWatches() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, end := range f.watches {
		end()
	}
	f.watches, f.expiring = nil, 4
}

func (f *faults) end() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calm, f.expiring = true, 0
	return maps.Clone(f.counts)
}

// witness follows every version of every pod, so that a fault that passes is still seen.
type witness struct {
	t  *testing.T
	mu sync.Mutex
	// pods are those that hold room.
	pods map[types.UID]*corev1.Pod
	// deleted are the gangs that the test deleted, and evicted those that berth took a pod from.
	deleted, evicted map[string]bool
	guarded          bool
	binds            int
	stop             func()
}

func newWitness(c *churn) *witness {
	w := &witness{t: c.t, pods: map[types.UID]*corev1.Pod{}, deleted: map[string]bool{}, evicted: map[string]bool{}}
	c.deleting = func(gang string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.deleted[gang] = true
	}
	w.watch(c.cluster)
	c.t.Cleanup(func() { w.stop() })
	return w
}

// watch starts from the pods as they are.
func (w *witness) watch(c *cluster) {
	clear(w.pods)
	w.guarded = false
	ctx, cancel := context.WithCancel(c.t.Context())
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	w.stop = func() {
		cancel()
		factory.Shutdown()
	}
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { w.see(pod, false) }, UpdateFunc: func(_, pod any) { w.see(pod, false) }, DeleteFunc: func(pod any) { w.see(pod, true) },
	})
	c.must(err)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
}

func (w *witness) see(item any, gone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pod, is := item.(*corev1.Pod)
	if !is {
		w.t.Error("the witness has missed some events")
		return
	}
	if pod.Status.Reason != "" {
		w.t.Errorf("the kubelet of %s refused %s: %s", pod.Spec.NodeName, pod.Name, pod.Status.Message)
	}
	if pod.Namespace != Namespace {
		return
	}
	gang := pod.Labels[v1alpha1.LabelGang]
	if _, evicted := podutil.GetPodCondition(&pod.Status, corev1.DisruptionTarget); evicted != nil {
		w.evicted[gang] = true
	} else if (gone || pod.DeletionTimestamp != nil) && !w.deleted[gang] {
		w.t.Errorf("%s was lost", pod.Name)
	}
	_, known := w.pods[pod.UID]
	w.pods[pod.UID] = pod
	if gone || pod.Spec.NodeName == "" || podutil.IsPodTerminal(pod) {
		delete(w.pods, pod.UID)
	} else if !known {
		w.binds++
		w.checkNode(pod.Spec.NodeName)
	}
	w.checkBudget()
}

func (w *witness) checkNode(node string) {
	var cpus, gpus int64
	tenths, devices := map[string]int{}, map[string]string{}
	for _, pod := range w.pods {
		if pod.Spec.NodeName != node {
			continue
		}
		requests := pod.Spec.Containers[0].Resources.Requests
		cpus, gpus = cpus+requests.Cpu().Value(), gpus+new(requests["nvidia.com/gpu"]).Value()
		if fraction, shares := pod.Annotations[v1alpha1.AnnotationGPUFraction]; shares {
			slot, device := pod.Annotations[v1alpha1.AnnotationGPUs], pod.Annotations[v1alpha1.AnnotationVisibleDevices]
			share, _ := strconv.Atoi(strings.TrimPrefix(fraction, "0."))
			tenths[device] += share
			if tenths[device] > 10 || device == "" || devices[slot] != "" && devices[slot] != device {
				w.t.Errorf("on %s, device %q of slot %s is held to %d tenths, and the slot also has %q", node, device, slot, tenths[device], devices[slot])
			}
			devices[slot] = device
		}
	}
	for _, pod := range w.pods {
		if slices.ContainsFunc(givenDevices(*pod), func(device string) bool { return tenths[device] > 0 }) {
			w.t.Errorf("%s has a device that others share", pod.Name)
		}
	}
	if cpus > churnNodeCPUs || gpus+int64(len(tenths)) > churnNodeGPUs {
		w.t.Errorf("%s has pods with %d CPUs, %d GPUs and %d shared ones", node, cpus, gpus, len(tenths))
	}
}

func (w *witness) checkBudget() {
	ready := 0
	for _, pod := range w.pods {
		if pod.Labels["app"] == "web" && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) {
			ready++
		}
	}
	w.guarded = w.guarded || ready == guardedReplicas
	if w.guarded && ready < guardedReplicas-1 {
		w.t.Errorf("the budget is broken: %d replicas are ready", ready)
	}
}

// replicas keeps two berths running, as a Deployment would.
type replicas struct {
	c     *cluster
	flags []string
	all   [2]*process
}

func (r *replicas) revive() {
	for i, p := range r.all {
		if p == nil || p.ended() {
			r.all[i] = r.c.run(r.flags...)
		}
	}
}

func (r *replicas) leader() *process {
	for _, p := range r.all {
		if !p.ended() && !p.signalled && strings.Contains(p.logged(), "msg=scheduling") {
			return p
		}
	}
	return nil
}

// The seed fixes the workload and the series of faults. Which call meets which fault is up to the machine.
func TestFaultsBreakNothing(t *testing.T) {
	c := newChurn(t, 6)
	c.create(foreignCRD(objects.RayJob), GPUClass, Devices("home", 16))
	w, f := newWitness(c), &faults{random: rand.New(rand.NewPCG(*seed, 2)), counts: map[string]int{}}
	berths := &replicas{c: c.cluster, flags: []string{c.proxy(f.handle), "--leader-elect=true", reserving}}
	c.eventually("the guarded pods run", func() bool {
		berths.revive()
		return c.count("web", func(pod corev1.Pod) bool { return podutil.IsPodReady(&pod) }) == guardedReplicas
	})

	terms := []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}
	if *long {
		terms = slices.Repeat(terms, 8)
	}
	for term, signal := range terms {
		var leader *process
		c.eventually("a replica leads", func() bool {
			berths.revive()
			c.step(14)
			leader = berths.leader()
			return leader != nil
		})
		for i := range 80 {
			c.step(14)
			if i == 30 {
				f.expireWatches()
			}
			if name := fmt.Sprintf("claimant-%d-%d", term, i); i%20 == 0 && term < 4 {
				c.create(DeviceClaim(name, 1), Pod(name, "", Claims(name)))
			}
			if i == 60 {
				f.blind.Store(true)
				time.Sleep(time.Second)
				w.stop()
				c.restartAPIServer()
				w.watch(c.cluster)
				f.blind.Store(false)
			}
			time.Sleep(60 * time.Millisecond)
		}
		// Amid the binds of a burst of gangs.
		for range 5 {
			c.deleteGang(slices.Sorted(maps.Keys(c.gangs))[0])
		}
		for range 5 {
			c.step(14)
		}
		leader.signal(signal)
	}
	counts := f.end()

	// With room for all, every gang runs whole, unless it was evicted, and then none of it runs.
	for range 2 * len(c.gangs) {
		c.addNode()
	}
	c.eventually("every gang is whole or gone", func() bool {
		berths.revive()
		c.sweep()
		running := map[string]int{}
		for _, pod := range c.pods("g") {
			if bound(pod) {
				running[pod.Labels[v1alpha1.LabelGang]]++
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for gang, size := range c.gangs {
			if running[gang] != size && (running[gang] > 0 || !w.evicted[gang]) {
				return false
			}
		}
		return berths.leader() != nil
	})
	c.eventually("every pod that waits is told why", func() bool {
		return c.count("", func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && condition(pod).Reason == "" }) == 0
	})
	berths.leader().awaitMetric("berth_assumed_pods", 0)
	berths.leader().awaitMetric("berth_unlistable_kinds", 1)
	c.awaitBound("claimant", len(c.pods("claimant")))
	c.audit()
	c.eventually("nothing that fits waits", func() bool { return strings.Contains(c.output("plan", "-o", "json"), `"placements": []`) })

	w.mu.Lock()
	defer w.mu.Unlock()
	t.Logf("%d pods were bound and %d gangs evicted, with the faults %v", w.binds, len(w.evicted), counts)
	if len(counts) != 9 || w.binds < 30 {
		t.Error("the test was too gentle")
	}
}
