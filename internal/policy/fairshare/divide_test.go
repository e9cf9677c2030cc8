package fairshare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
)

type claim struct {
	quota, weight, demand, usage float64
	priority                     int32
}

func TestWorkedExamples(t *testing.T) {
	for _, row := range []struct {
		total  float64
		claims []claim
		want   string
	}{
		{11, []claim{{2, 1, 10, 0, 0}, {2, 4, 10, 0, 0}}, "[3 8]"},
		{16, []claim{{2, 1, 3, 0, 0}, {2, 1, 16, 0, 0}, {0, 2, 16, 0, 0}}, "[3 6 7]"},
		{6, []claim{{2, 100, 6, 0, 0}, {2, 1, 6, 0, 1}}, "[2 4]"},
		{2, []claim{{2, 1, 2, 0, 0}, {2, 1, 2, 0, 0}}, "[2 2]"},
		{16, []claim{{0, 1, 16, 0.75, 0}, {0, 1, 16, 0.25, 0}}, "[4 12]"},
		{8, []claim{{fw.Unlimited, 1, 99, 0, 0}, {0, 1, 9, 0, 0}}, "[8 0]"},
	} {
		var bids []*bid
		for i, c := range row.claims {
			bids = append(bids, &bid{queue: &fw.Queue{QueueSpec: fw.QueueSpec{Name: fmt.Sprint(i), Priority: c.priority}}, quota: c.quota, weight: c.weight, demand: c.demand, usage: c.usage})
		}
		divide(row.total, bids, 1)
		var shares []float64
		for _, b := range bids {
			shares = append(shares, b.share)
		}
		if got := fmt.Sprint(shares); got != row.want {
			t.Errorf("%v among %v gives %s, want %s", row.total, row.claims, got, row.want)
		}
	}
}

func TestSharesOnRandomTrees(t *testing.T) {
	const gpu = float64(fw.WholeGPU)
	for seed := range uint64(500) {
		random, c := rand.New(rand.NewPCG(seed, 0)), cluster.New()
		total := random.Int64N(100)
		c.SetNode("n", fw.NodeInfo{Object: &corev1.Node{}, Ready: true, Allocatable: fw.Resources{GPUs: total}})
		var specs []fw.QueueSpec
		for i := range 2 + random.IntN(12) {
			spec := fw.QueueSpec{Name: fmt.Sprint("q", i), Priority: random.Int32N(2), Terms: cluster.BasicTerms(fw.Terms{})}
			if i > 0 && random.IntN(3) > 0 {
				spec.ParentName = fmt.Sprint("q", random.IntN(i))
			}
			spec.Terms[fw.Dimension{Resource: fw.GPU}] = fw.Terms{Quota: gpu * float64(random.IntN(10)), Limit: []float64{fw.Unlimited, fw.Unlimited, 12 * gpu}[random.IntN(3)], Weight: float64(random.IntN(4))}
			specs = append(specs, spec)
		}
		c.SetQueues(specs)
		var demand func(q *fw.Queue) float64
		asked := map[*fw.Queue]float64{}
		demand = func(q *fw.Queue) float64 {
			sum := asked[q]
			for _, child := range q.Children {
				sum += demand(child)
			}
			return min(sum, q.Accounts[fw.DimGPU].Limit/gpu)
		}
		families := map[*fw.Queue][]*fw.Queue{}
		for _, q := range c.Queues() {
			if families[q.Parent] = append(families[q.Parent], q); len(q.Children) == 0 {
				gang, gpus := &fw.Gang{}, random.Int64N(40)
				c.SetGang(gang, fw.GangSpec{QueueName: q.Name, Root: &fw.Group{}}, nil)
				c.SetPod(&fw.Pod{}, fw.PodInfo{Shape: &fw.Shape{Key: fmt.Sprint(gpus), Requests: fw.Resources{GPUs: gpus}}}, cluster.Membership{Gang: gang, Group: gang.Root}, fw.Position{State: fw.Waiting})
				asked[q] = float64(gpus)
			}
		}
		p := New(c, v1alpha1.Batch{UsageWeight: 1})
		p.StartCycle(time.Time{})
		share := func(q *fw.Queue) float64 { return p.FairShare(q)[fw.DimGPU] / gpu }
		owed := func(q *fw.Queue) float64 { return min(q.Accounts[fw.DimGPU].Quota/gpu, demand(q)) }
		hungry := func(q *fw.Queue) bool { return q.Accounts[fw.DimGPU].Weight > 0 && share(q) < demand(q) }

		for parent, siblings := range families {
			left, quotas, anyHungry := float64(total), 0.0, false
			if parent != nil {
				left = share(parent)
			}
			whole := left
			for _, q := range siblings {
				left, quotas, anyHungry = left-share(q), quotas+owed(q), anyHungry || hungry(q)
				extra, weight := share(q)-owed(q), q.Accounts[fw.DimGPU].Weight
				if extra < 0 || share(q) > demand(q) || weight == 0 && extra > 0 {
					t.Fatalf("seed %d: %s gets %v, is owed %v and wants %v", seed, q.Name, share(q), owed(q), demand(q))
				}
				for _, other := range siblings {
					theirs := share(other) - owed(other)
					if hungry(other) && other.Priority > q.Priority && extra > 0 {
						t.Fatalf("seed %d: %s gets surplus before %s", seed, q.Name, other.Name)
					}
					// Rounding moves each by less than one GPU.
					if hungry(other) && other.Priority == q.Priority && (extra-1)*other.Accounts[fw.DimGPU].Weight > (theirs+1)*weight {
						t.Fatalf("seed %d: %s gets %v and %s only %v", seed, q.Name, extra, other.Name, theirs)
					}
				}
			}
			if quotas <= whole && (left < -1e-9 || anyHungry && math.Abs(left) > 1e-9) {
				t.Fatalf("seed %d: %v of %v is left under %v", seed, left, whole, parent)
			}
		}
	}
}
