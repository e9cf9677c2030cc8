package assess

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/engine/plan"
	"github.com/berth-scheduler/berth/internal/humanize"
	"github.com/berth-scheduler/berth/internal/report"
)

// snapshot is the nodes as they were before the plan.
type snapshot struct {
	cluster *cluster.Cluster
	nodes   []nodeRoom
	pods    int
	// running are the pods that hold GPUs.
	running []*fw.Pod
}

// nodeRoom is in GPUs, millicores and bytes.
type nodeRoom struct {
	*fw.Node
	total, held float64
	// whole are the free GPUs that no pod has a share of.
	whole       float64
	shares      []fw.Share
	cpu, memory int64
}

func takeSnapshot(c *cluster.Cluster) *snapshot {
	s := &snapshot{cluster: c}
	for _, node := range c.Nodes() {
		if node.Object == nil {
			continue
		}
		room := nodeRoom{Node: node, shares: slices.Clone(node.Now.Shares), cpu: node.Free(&node.Now, fw.CPU), memory: node.Free(&node.Now, fw.Memory)}
		room.total = float64(c.CapacityIn(fw.DimGPU, node)) / float64(fw.WholeGPU)
		room.held = min(room.total, gpusOf(c, node.Pods...))
		leftOfShared := float64(node.FreeGPU(&node.Now))/float64(fw.WholeGPU) - float64(node.IdleGPUs(&node.Now))
		room.whole = max(0, math.Floor(room.total-room.held-leftOfShared+1e-6))
		s.nodes = append(s.nodes, room)
		for _, pod := range node.Pods {
			if !pod.Daemon && gpusOf(c, pod) > 0 {
				s.running = append(s.running, pod)
			}
		}
	}
	for range c.Pods() {
		s.pods++
	}
	return s
}

// demand is the pods against which a free GPU is judged usable: those that wait for room, or with none those that run.
type demand struct {
	waiting bool
	// cpu and memory are the medians for each GPU.
	cpu, memory float64
	// smallest is the fewest GPUs that one pod asks for.
	smallest float64
	// tolerations has those of every GPU pod, once each. It is empty if there is no such pod.
	tolerations map[string][]corev1.Toleration
}

func (s *snapshot) demand(result *plan.Plan, stuck map[*fw.Gang]bool) demand {
	var waiting []*fw.Pod
	for _, d := range result.Decisions {
		for _, placement := range d.Placements {
			waiting = append(waiting, placement.Pod)
		}
	}
	for _, pending := range result.Pending {
		if pending.Wait.MoreNodesHelp && !stuck[pending.Pod.Gang] {
			waiting = append(waiting, pending.Pod)
		}
	}
	waiting = slices.DeleteFunc(waiting, func(pod *fw.Pod) bool { return gpusOf(s.cluster, pod) == 0 })
	d := demand{waiting: len(waiting) > 0, tolerations: map[string][]corev1.Toleration{}}
	for _, pod := range slices.Concat(waiting, s.running) {
		d.tolerations[pod.Shape.Rules.ID()] = ptr.Deref(pod.Shape.Rules, fw.NodeRules{}).Tolerations
	}
	pods := waiting
	if !d.waiting {
		pods = s.running
	}
	if len(pods) == 0 {
		return d
	}
	var sizes, cpus, memories []float64
	for _, pod := range pods {
		gpus := gpusOf(s.cluster, pod)
		sizes, cpus, memories = append(sizes, gpus), append(cpus, float64(pod.Shape.Requests.CPU)/gpus), append(memories, float64(pod.Shape.Requests.Memory)/gpus)
	}
	d.smallest, d.cpu, d.memory = slices.Min(sizes), median(cpus), median(memories)
	return d
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func (d demand) who() string {
	if d.waiting {
		return "waiting"
	}
	return "running"
}

// barredBy returns a taint that keeps GPU pods off a node if none of them tolerates all its taints, or "".
func (d demand) barredBy(node *fw.Node) string {
	bars := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	known := d.tolerations
	if len(known) == 0 {
		known = map[string][]corev1.Toleration{"": {{Key: fw.GPU, Operator: corev1.TolerationOpExists}}}
	}
	barring := ""
	for _, tolerations := range known {
		taint, barred := helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Object.Spec.Taints, tolerations, bars, true)
		if !barred {
			return ""
		}
		barring = max(barring, taint.Key)
	}
	return barring
}

// starved returns the free GPUs that lack the CPU or memory that usually goes with them.
func (d demand) starved(room nodeRoom) float64 {
	free := room.total - room.held
	served := free
	if d.cpu > 0 {
		served = min(served, float64(room.cpu)/d.cpu)
	}
	if d.memory > 0 {
		served = min(served, float64(room.memory)/d.memory)
	}
	if d.smallest >= 1 {
		return room.whole - min(room.whole, math.Floor(served+1e-6))
	}
	return free - served
}

// scattered returns those of the other free GPUs that are too few on their node, or too small a part of a device, for any pod.
func (d demand) scattered(room nodeRoom, starved float64) float64 {
	free := room.total - room.held - starved
	switch {
	case d.smallest == 0 || room.held == 0:
		return 0
	case d.smallest >= 1:
		return free - math.Floor((room.whole-starved)/d.smallest)*d.smallest
	}
	crumbs := 0.0
	for _, held := range room.shares {
		if left := float64(fw.WholeGPU-held) / float64(fw.WholeGPU); held > 0 && left < d.smallest {
			crumbs += max(0, left)
		}
	}
	return min(free, crumbs)
}

// describe fills in the totals, and returns a finding for each cause.
func (s *snapshot) describe(into *report.Assessment, result *plan.Plan, stuck map[*fw.Gang]bool) []report.Finding {
	d := s.demand(result, stuck)
	cordoned, tainted := report.Finding{ID: report.Cordoned, Unit: "GPUs"}, report.Finding{ID: report.Tainted, Unit: "GPUs"}
	starved, scattered := report.Finding{ID: report.Starved, Unit: "GPUs"}, report.Finding{ID: report.Scattered, Unit: "GPUs"}
	into.Nodes, into.Pods = len(s.nodes), s.pods
	for _, room := range s.nodes {
		into.GPUs.Total += room.total
		into.GPUs.Held += room.held
		node, free := "Node/"+room.Name, room.total-room.held
		if free < 1e-6 {
			continue
		}
		if !room.Serves() {
			cordoned.Count(node, free, report.WhyDown(room.Node))
		} else if taint := d.barredBy(room.Node); taint != "" {
			tainted.Count(node, free, "taint "+taint)
		} else {
			short := d.starved(room)
			starved.Count(node, short, fmt.Sprintf("%s CPUs and %s free", humanize.Amount(fw.CPU, float64(room.cpu)), humanize.Amount(fw.Memory, float64(room.memory))))
			scattered.Count(node, d.scattered(room, short), "")
		}
	}
	into.GPUs.Free = into.GPUs.Total - into.GPUs.Held
	into.GPUs.Unusable = map[string]float64{cordoned.ID: cordoned.Amount, tainted.ID: tainted.Amount, starved.ID: starved.Amount, scattered.ID: scattered.Amount}

	starved.Title = fmt.Sprintf("%s free with too little CPU or memory beside: a typical %s pod asks for %s CPUs and %s a GPU",
		gpuCount(starved.Amount), d.who(), humanize.Amount(fw.CPU, d.cpu), humanize.Amount(fw.Memory, d.memory))
	starved.Advice = "Keep pods without GPUs off these nodes, or lower their requests. berth's default profile avoids stranding GPUs so."
	scattered.Title = fmt.Sprintf("%s free but scattered: the smallest %s pod asks for %s on one node", gpuCount(scattered.Amount), d.who(), gpuCount(d.smallest))
	scattered.Advice = "berth packs small pods together, and moves them for a large one when that pays."
	tainted.Title = gpuCount(tainted.Amount) + " free behind taints that no GPU pod tolerates"
	tainted.Advice = "Remove the taints, or give the pods that may use these nodes a toleration."
	cordoned.Title = gpuCount(cordoned.Amount) + " free on nodes that are cordoned or not ready"
	cordoned.Advice = "Repair or uncordon the nodes."
	return []report.Finding{starved, scattered, tainted, cordoned}
}
