package fit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/fit"
	"github.com/berth-scheduler/berth/internal/engine/enginetest"
)

// room is the naive twin of a node's ledger: what is free of some resources, and of each GPU in percent.
type room struct {
	cpu, fpga, pods int
	gpus            []int
}

type request struct{ cpu, fpga, devices, share int }

func (q request) words() string {
	words := fmt.Sprintf("cpu=%d fpga=%d ", q.cpu, q.fpga)
	if q.share == 100 || q.devices == 0 {
		return words + fmt.Sprint("gpu=", q.devices)
	}
	return words + fmt.Sprintf("share=%d devices=%d", q.share, q.devices)
}

// take gives a request the fullest GPUs, if all of it fits. A GPU's first sharer takes a further pod slot.
func (r *room) take(q request) (gpus []int, fits bool) {
	for i := range r.gpus {
		if r.gpus[i] >= q.share {
			gpus = append(gpus, i)
		}
	}
	if len(gpus) < q.devices || r.cpu < q.cpu || r.fpga < q.fpga {
		return nil, false
	}
	slices.SortStableFunc(gpus, func(a, b int) int { return r.gpus[a] - r.gpus[b] })
	slots := 1
	for _, i := range gpus[:q.devices] {
		if r.gpus[i] == 100 && q.share < 100 {
			slots++
		}
	}
	if r.pods < slots {
		return nil, false
	}
	r.cpu, r.fpga, r.pods, r.gpus = r.cpu-q.cpu, r.fpga-q.fpga, r.pods-slots, slices.Clone(r.gpus)
	for _, i := range gpus[:q.devices] {
		r.gpus[i] -= q.share
	}
	return gpus[:q.devices], true
}

func (r room) slots(q request) (n int) {
	for _, fits := r.take(q); fits; _, fits = r.take(q) {
		n++
	}
	return n
}

func TestEveryAnswerAgreesWithTakingRoomPodByPod(t *testing.T) {
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), enginetest.New()
		twin := room{random.IntN(20), random.IntN(5), 1 + random.IntN(12), slices.Repeat([]int{100}, random.IntN(6))}
		node := w.Node("n1", fmt.Sprintf("cpu=%d fpga=%d pods=%d gpu=%d", twin.cpu, twin.fpga, twin.pods, len(twin.gpus)))
		for round := range 15 {
			q := request{random.IntN(3), random.IntN(4) / 3, random.IntN(3), []int{20, 30, 50, 70, 100}[random.IntN(5)]}
			pod, want := w.Pod(fmt.Sprint("p", round), q.words()), twin.slots(q)
			d := fit.Of(pod.Shape, nil)
			enginetest.Equal(t, "fits", d.Fits(node, &node.Soon), want > 0)

			short := false
			d.Shortfalls(node, &node.Soon, func(fit.Shortfall) { short = true })
			enginetest.Equal(t, "has a shortfall", short, want == 0)

			// For shares the count is only a bound.
			if slots := d.Slots(node, &node.Soon); slots < want || slots > want && (want == 0 || pod.Shape.Slice.Devices == 0) {
				t.Errorf("%d slots, want %d", slots, want)
			}
			free := fit.Free(node, &node.Soon)
			if least, exact := d.Least(); exact || want > 0 {
				enginetest.Equal(t, "the summary covers it", free.Covers(&least), want > 0)
			}
			if t.Failed() {
				t.Fatalf("seed %d: %+v in %+v", seed, q, twin)
			}
			if gpus, fits := twin.take(q); fits {
				w.Cluster.SetPosition(pod, fw.Position{State: fw.Running, Node: node, GPUs: gpus[:pod.Shape.Slice.Devices]})
			}
		}
	}
}

func TestAnOverfullResourceConcernsOnlyPodsThatAskForIt(t *testing.T) {
	w := enginetest.New()
	node := w.Node("n1", "gpu=1 cpu=4")
	gpu, cpu := w.Pods("gpu", 2, "gpu=1 on=n1")[0], w.Pod("cpu", "cpu=1 on=n1")
	for pod, concerned := range map[*fw.Pod]bool{gpu: true, cpu: false} {
		enginetest.Equal(t, pod.Name+" has lost its room", fit.Overfull(pod), concerned)
		enginetest.Equal(t, "one more like "+pod.Name+" fits", fit.Of(pod.Shape, nil).Fits(node, &node.Now), !concerned)
	}
}

func TestAProvidedResourceIsLeftToItsPolicyOnlyWhereTheNodeHasNone(t *testing.T) {
	d := fit.Of(enginetest.Shape("fpga=2"), []string{"fpga"})
	for words, want := range map[string]bool{"": true, "fpga=1": false} {
		node := enginetest.New().Node("n1", words)
		enginetest.Equal(t, "fits a node with "+words, d.Fits(node, &node.Soon), want)
	}
}

func TestHostPortsClashOnTheSameProtocolAndAddress(t *testing.T) {
	held := corev1.ContainerPort{HostPort: 80, Protocol: "TCP", HostIP: "10.0.0.1"}
	node := &fw.Node{Pods: []*fw.Pod{{PodInfo: fw.PodInfo{Shape: &fw.Shape{Ports: []corev1.ContainerPort{held}}}, Position: fw.Position{State: fw.Leaving}}}}
	for port, want := range map[corev1.ContainerPort]int32{
		held:                            80,
		{HostPort: 80, Protocol: "TCP"}: 80,
		{HostPort: 80, Protocol: "UDP"}: 0,
		{HostPort: 81, Protocol: "TCP"}: 0,
		{HostPort: 80, Protocol: "TCP", HostIP: "10.0.0.2"}: 0,
	} {
		shape := &fw.Shape{Ports: []corev1.ContainerPort{port}}
		enginetest.Equal(t, fmt.Sprint("taken now for ", port), fit.TakenPort(shape, node, fw.State.InNow), want)
		enginetest.Equal(t, fmt.Sprint("taken soon for ", port), fit.TakenPort(shape, node, fw.State.InSoon), 0)
	}
}
