package cluster

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
)

func TestAQueuesTermsAddRowsToARunningCluster(t *testing.T) {
	const tpu = "google.com/tpu"
	tpus, t4s := fw.Dimension{Resource: tpu}, fw.Dimension{Resource: fw.GPU, PerModel: true, Model: "T4"}
	resources := func(gpus, tpus int64) fw.Resources {
		return fw.Resources{GPUs: gpus, Other: []fw.Amount{{Name: tpu, Value: tpus}}}
	}
	c := New()
	for _, model := range []string{"T4", "A10"} {
		claimable := map[string]fw.Share{"T4": 2 * fw.WholeGPU}[model]
		c.SetNode(model, fw.NodeInfo{Object: &corev1.Node{}, Ready: true, GPUModel: model, Allocatable: resources(4, 8), ClaimableGPUs: claimable})
		info := fw.PodInfo{Name: model, Shape: &fw.Shape{Requests: resources(1, 3)}, Claims: []fw.GPUClaim{{Name: model, Share: fw.WholeGPU}}}
		c.count(&fw.Pod{PodInfo: info, Position: fw.Position{State: fw.Running, Node: c.Node(model)}}, +1)
	}
	c.SetUnattachedGPUs(fw.WholeGPU)
	c.SetQueues([]fw.QueueSpec{{Name: "q", Terms: map[fw.Dimension]fw.Terms{tpus: {Limit: 4}, t4s: {}}}})

	if want := append(BasicDimensions(), t4s, tpus); !slices.Equal(c.Dimensions(), want) {
		t.Fatalf("the table is %v, want %v", c.Dimensions(), want)
	}
	for dim, want := range [][3]float64{{11, 4, 4}, {}, {}, {6, 2, 2}, {16, 6, 6}} {
		d := c.Dimensions()[dim]
		var got [3]float64
		for _, pool := range c.Pools() {
			for i, sums := range [][]fw.Sum{pool.Capacity, pool.Used, pool.Foreign} {
				got[i] += sums[dim].Float() / d.Unit()
			}
		}
		if got != want {
			t.Errorf("capacity, use and foreign use of %v are %v, want %v", d, got, want)
		}
	}
	waiting := &fw.Pod{PodInfo: fw.PodInfo{Shape: &fw.Shape{Requests: resources(2, 5), Models: []string{"T4"}}}}
	if got, want := c.ChargeOf([]*fw.Pod{waiting}), []float64{2e9, 0, 0, 2e9, 5}; !slices.Equal(got, want) {
		t.Errorf("a waiting pod is charged %v, want %v", got, want)
	}
	if ours, theirs := c.Queue("q").Accounts[4], c.Queue(fw.DefaultQueue).Accounts[4]; !ours.Bounded || ours.Limit != 4 || theirs.Bounded {
		t.Errorf("the accounts of TPUs are %+v and %+v", ours, theirs)
	}
}
