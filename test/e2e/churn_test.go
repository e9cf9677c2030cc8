package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

var (
	long = flag.Bool("long", false, "run the long forms of the tests")
	seed = flag.Uint64("seed", 1, "the seed of the workload and the faults")
	soak = flag.Duration("soak", 0, "how long to churn in TestChurnLeavesNothingBehind; 0 skips it")
)

const (
	churnNodeGPUs, churnNodeCPUs = 4, 16
	guardedReplicas              = 4
)

// churn has gangs and nodes come and go, beside a Deployment that its budget allows to lose one pod.
type churn struct {
	*cluster
	random *rand.Rand
	nodes  []string
	// gangs has the size of each gang that the test has made and not deleted.
	gangs  map[string]int
	serial int
	// deleting is told of a gang before its pods are deleted.
	deleting func(gang string)
}

func newChurn(t *testing.T, nodes int) *churn {
	t.Helper()
	c := &churn{random: rand.New(rand.NewPCG(*seed, 1)), gangs: map[string]int{}, deleting: func(string) {}}
	c.cluster = newCluster(t, ownCRDs, Queue("q0", float64(nodes), -1), Queue("q1", float64(nodes), -1), Objectf(objects.PriorityClass, "high", "value: 20"),
		Node("home", fmt.Sprintf("gpu=%d cpu=%d", churnNodeGPUs, churnNodeCPUs), "home=yes"),
		Objectf(objects.Budget, "web", "spec: {minAvailable: %d, selector: {matchLabels: {app: web}}}", guardedReplicas-1),
		Objectf(objects.Deployment, "web, labels: {berth.scheduler/queue: q0}", `spec: {replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
		 spec: {schedulerName: berth, nodeSelector: {home: 'yes'}, containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}}`, guardedReplicas))
	for range nodes {
		c.addNode()
	}
	return c
}

func (c *churn) name(prefix string) string {
	c.serial++
	return fmt.Sprintf("%s%d", prefix, c.serial)
}

func (c *churn) addNode() {
	c.nodes = append(c.nodes, c.name("n"))
	c.create(Node(c.nodes[len(c.nodes)-1], fmt.Sprintf("gpu=%d cpu=%d", churnNodeGPUs, churnNodeCPUs), ""))
}

// step adds a gang, or removes one if there are so many. Now and then it replaces a node.
func (c *churn) step(gangs int) {
	if c.random.IntN(25) == 0 {
		i := c.random.IntN(len(c.nodes))
		c.must(c.Client.CoreV1().Nodes().Delete(c.t.Context(), c.nodes[i], metav1.DeleteOptions{}))
		c.nodes = slices.Delete(c.nodes, i, i+1)
		c.addNode()
		c.sweep()
	}
	if len(c.gangs) >= gangs {
		c.deleteGang(slices.Sorted(maps.Keys(c.gangs))[c.random.IntN(len(c.gangs))])
		return
	}
	name, size := c.name("g"), 1+c.random.IntN(4)
	requests, options := fmt.Sprintf("cpu=%d", 1+c.random.IntN(4)), []Option{In(fmt.Sprint("q", c.random.IntN(2))), Gang(name, size), Notes("berth.scheduler/staleness-grace-period=5s")}
	if c.random.IntN(3) == 0 {
		options = append(options, sharing(fmt.Sprintf("gpu-fraction=0.%d", 2+c.random.IntN(6))))
	} else {
		requests += fmt.Sprintf(" gpu=%d", 1+c.random.IntN(2))
	}
	if c.random.IntN(5) == 0 {
		options = append(options, Spec("priorityClassName: high"))
	}
	c.gangs[name] = size
	for i := range size {
		_, err := c.Client.CoreV1().Pods(Namespace).Create(c.t.Context(), NewPod(fmt.Sprint(name, "-", i), requests, options...), metav1.CreateOptions{})
		c.must(err)
	}
}

func (c *churn) deleteGang(name string) {
	c.deleting(name)
	for i := range c.gangs[name] {
		err := c.Client.CoreV1().Pods(Namespace).Delete(c.t.Context(), fmt.Sprint(name, "-", i), metav1.DeleteOptions{})
		if !apierrors.IsNotFound(err) {
			c.must(err)
		}
	}
	delete(c.gangs, name)
}

// sweep deletes the gangs with a pod on a node that is gone, as the pod collector and their controllers would.
func (c *churn) sweep() {
	for _, pod := range c.pods("g") {
		if node := pod.Spec.NodeName; strings.HasPrefix(node, "n") && !slices.Contains(c.nodes, node) {
			c.deleteGang(pod.Labels[v1alpha1.LabelGang])
			if err := c.Client.CoreV1().Pods(Namespace).Delete(c.t.Context(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}); !apierrors.IsNotFound(err) {
				c.must(err)
			}
		}
	}
}

func TestChurnLeavesNothingBehind(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak 20m to run it")
	}
	c := newChurn(t, 20)
	berth := c.run("--leader-elect=true", "--pprof", reserving)
	const samples = 20
	var heap, goroutines []float64
	for range samples {
		for end := time.Now().Add(*soak / samples); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			c.step(40)
		}
		berth.fetch("/debug/pprof/heap?gc=1")
		heap, goroutines = append(heap, berth.metric("go_memstats_heap_alloc_bytes")/(1<<20)), append(goroutines, berth.metric("go_goroutines"))
		t.Logf("%.0f binds, %.2f MiB of heap, %.0f goroutines", berth.metric(`berth_binds_total{result="bound"}`), heap[len(heap)-1], goroutines[len(heap)-1])
	}
	// The first quarter fills the caches. What is in flight only ever adds, so the least of each quarter is compared.
	for what, series := range map[string][]float64{"the heap": heap, "the number of goroutines": goroutines} {
		if early, late := slices.Min(series[samples/4:samples/2]), slices.Min(series[samples*3/4:]); late > 1.1*early {
			t.Errorf("%s has grown from %.1f to %.1f", what, early, late)
		}
	}
	if failed := c.count("", func(pod corev1.Pod) bool { return pod.Status.Reason != "" }); failed > 0 {
		t.Errorf("kubelets refused %d pods", failed)
	}
}
