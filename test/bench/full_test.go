package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/crds"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func (a *arena) skipBinds(count int) (last time.Time) {
	for range count {
		last = a.nextBind()
	}
	return last
}

// awaitReasons waits until every pod that waits has been told why.
func (a *arena) awaitReasons() {
	for untold := true; untold; time.Sleep(2 * time.Second) {
		waiting, err := a.pods.List(a.b.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		a.must(err)
		untold = slices.ContainsFunc(waiting.Items, func(pod corev1.Pod) bool { return len(pod.Status.Conditions) == 0 })
	}
}

// BenchmarkTrickleWhenFull times small pods on 5,000 nodes that are empty, and on as many whose
// GPUs are all taken by 50 queues while 1,000 gangs of all different shapes wait.
func BenchmarkTrickleWhenFull(b *testing.B) {
	const nodes, queues, gangs, members = 5000, 50, 1000, 2
	berth, _ := build(b)
	team := func(i int) Option { return In(fmt.Sprint("team-", i%queues)) }
	results := medians{}
	for _, state := range []string{"empty", "full"} {
		a := newArena(b, nodes)
		a.apply(Manifest(crds.YAML()))
		for i := range queues {
			a.apply(Queue(fmt.Sprint("team-", i), 8*nodes/queues, -1))
		}
		if state == "full" {
			a.forEach(nodes, func(i int) error {
				return a.add(NewPod(fmt.Sprint("run-", i), "gpu=8 cpu=32", team(i), On(fmt.Sprint("n", i))))
			})
			a.skipBinds(nodes)
			a.forEach(gangs*members, func(i int) error {
				gang := i / members
				return a.add(NewPod(fmt.Sprint("wait-", i), fmt.Sprintf("gpu=%d cpu=%dm", 1<<(gang%4), 4000+gang), team(gang), Gang(fmt.Sprint("g", gang), members)))
			})
		}
		stop := a.start(berth)
		median, p99 := a.trickle(func(name string) *corev1.Pod { return NewPod(name, "cpu=1", team(0)) }, a.awaitReasons)
		stop()
		a.close()
		results.add(state+"-median-ms", median)
		results.add(state+"-p99-ms", p99)
	}
	results.report(b)
}

// BenchmarkTakingBack has a queue reclaim 1,600 GPUs from as many pods that stop at once. It is timed
// from the first claimant's creation to the last bind, beside a client that only creates, evicts and binds.
func BenchmarkTakingBack(b *testing.B) {
	const nodes, gpus = 200, 1600
	berth, _ := build(b)
	results := medians{}
	for range rounds {
		for _, c := range []contender{{name: "client"}, berth} {
			a := newArena(b, nodes)
			a.apply(Manifest(crds.YAML()), Queue("borrower", 0, -1), Queue("owner", gpus, -1))
			a.forEach(gpus, func(i int) error {
				return a.add(NewPod(fmt.Sprint("old-", i), requests, In("borrower"), On(fmt.Sprint("n", i/8)), Spec("terminationGracePeriodSeconds: 0")))
			})
			a.skipBinds(gpus)
			stop := func() (float64, float64) { return 0, 0 }
			if c.program != "" {
				stop = a.start(c)
				a.must(a.add(NewPod("first", "cpu=1", In("owner"))))
				a.nextBind()
			}
			start := time.Now()
			a.forEach(gpus, func(i int) error { return a.add(NewPod(fmt.Sprint("new-", i), requests, In("owner"))) })
			if c.program == "" {
				a.forEach(gpus, func(i int) error {
					return a.pods.EvictV1(b.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("old-", i), Namespace: Namespace}})
				})
				a.forEach(gpus, func(i int) error { return a.bind(fmt.Sprint("new-", i), i/8) })
			}
			results.add(c.name+"-s", a.skipBinds(gpus).Sub(start).Seconds())
			if cpu, _ := stop(); cpu > 0 {
				results.add(c.name+"-CPU-s", cpu)
			}
			a.close()
		}
	}
	results.report(b)
}
