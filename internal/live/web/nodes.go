package web

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/scheduler"
)

type nodeRow struct {
	Name  string `json:"name"`
	Model string `json:"model,omitempty"`
	// Down says why the node takes no pods, and Taints has the keys of those that keep pods off.
	Down     string   `json:"down,omitempty"`
	Taints   []string `json:"taints,omitempty"`
	Reserved string   `json:"reserved,omitempty"`
	// Used counts the pods that are bound to the node, as kubectl does: terminating ones too, and none that is only planned.
	Capacity amounts `json:"capacity"`
	Used     amounts `json:"used"`
	// Devices has one for each GPU or slice of one: the percent that is held, or deviceLeaving.
	Devices []int `json:"devices,omitempty"`
	// Slices counts those of the devices that are a part of a GPU, or another vendor's.
	Slices      int64   `json:"slices,omitzero"`
	Terminating int     `json:"terminating,omitzero"`
	Watts       float64 `json:"watts"`
}

// deviceLeaving is held whole by a pod that is terminating.
const deviceLeaving = -1

// isBound reports whether the API server shows a pod on its node, or in a real run is about to.
func (st *state) isBound(pod *fw.Pod) bool {
	return pod.State.InNow() && (pod.State != fw.Binding || !st.DryRun)
}

func (st *state) addNodes(s *scheduler.Scheduler, last lastCycle) {
	reserved := map[string]string{}
	for _, r := range last.reservations {
		for _, node := range r.Nodes {
			reserved[node] = r.Gang.Key()
		}
	}
	st.Nodes = make([]nodeRow, 0, len(s.Cluster.Nodes()))
	for _, node := range s.Cluster.Nodes() {
		if node.Object == nil {
			continue
		}
		model, _ := power.Of(&node.NodeInfo)
		row := nodeRow{Name: node.Name, Model: node.GPUModel, Down: report.WhyDown(node), Reserved: reserved[node.Name], Watts: model.Watts(power.LoadOf(node), s.Meter.Sleep)}
		row.Capacity = amountsOf(func(dim int) float64 { return float64(s.Cluster.CapacityIn(dim, node)) })
		for _, taint := range node.Object.Spec.Taints {
			if taint.Effect != corev1.TaintEffectPreferNoSchedule {
				row.Taints = append(row.Taints, taint.Key)
			}
		}
		st.addPods(&row, s.Cluster, node)
		for dim := range row.Capacity {
			st.Capacity[dim] += row.Capacity[dim]
			st.Used[dim] += row.Used[dim]
		}
		st.Nodes, st.Watts = append(st.Nodes, row), st.Watts+row.Watts
	}
}

func (st *state) addPods(row *nodeRow, c *cluster.Cluster, node *fw.Node) {
	used := amounts{fw.DimCPU: float64(node.Placeholder.CPU), fw.DimMemory: float64(node.Placeholder.Memory)}
	var staying, leaving int64
	var shares []fw.Share
	var claims []string
	for _, pod := range node.Pods {
		if !st.isBound(pod) {
			continue
		}
		for dim, amount := range c.Charge(pod, node) {
			used[dim] += float64(amount)
		}
		whole := pod.Shape.Requests.GPUs + units(pod.Shape.Devices)
		for _, claim := range pod.Claims {
			if name := pod.Namespace + "/" + claim.Name; !slices.Contains(claims, name) {
				claims, whole = append(claims, name), whole+boards(claim.On(node))
				used[fw.DimGPU] += float64(claim.On(node))
			}
		}
		if pod.Deleted.IsZero() {
			staying += min(whole, fw.MaxGPUs)
		} else {
			leaving, row.Terminating = leaving+min(whole, fw.MaxGPUs), row.Terminating+1
		}
		for _, gpu := range pod.GPUs {
			shares = append(shares, make([]fw.Share, max(0, gpu+1-len(shares)))...)
			shares[gpu] += pod.Shape.Slice.ShareOf(node.GPUMemoryMiB)
		}
	}
	row.Used, row.Slices = amountsOf(func(dim int) float64 { return used[dim] }), units(node.Devices)
	row.Devices = devices(min(node.Allocatable.GPUs+boards(node.ClaimableGPUs)+row.Slices, fw.MaxGPUs), staying, leaving, shares)
}

// units counts the GPUs and slices that come under other names than framework.GPU.
func units(devices []fw.Device) (count int64) {
	for _, device := range devices {
		count += min(device.Count, fw.MaxGPUs)
	}
	return count
}

func boards(gpus fw.Share) int64 { return gpus/fw.WholeGPU + min(1, gpus%fw.WholeGPU) }

func devices(count, staying, leaving int64, shares []fw.Share) []int {
	if count == 0 {
		return nil
	}
	all := slices.Concat(slices.Repeat([]int{100}, int(staying)), slices.Repeat([]int{deviceLeaving}, int(leaving)))
	for _, held := range shares {
		if held > 0 {
			// 100 is kept for a device that one pod holds.
			all = append(all, int(min(99, max(1, held*100/fw.WholeGPU))))
		}
	}
	return append(all, make([]int, max(0, int(count)-len(all)))...)[:count]
}

// podRow is a pod on the node that the reader has picked.
type podRow struct {
	Pod string `json:"pod"`
	// Queue is empty for another scheduler's pod.
	Queue    string  `json:"queue"`
	Requests amounts `json:"requests"`
	Slots    []int   `json:"slots"`
	// State is empty for a pod that just runs.
	State string `json:"state"`
}

// readPods runs on the scheduler's loop.
func readPods(c *cluster.Cluster, node *fw.Node, dryRun bool) (rows []podRow) {
	for _, pod := range node.Pods {
		if !pod.State.InNow() {
			continue
		}
		charge := c.Charge(pod, node)
		for _, claim := range pod.Claims {
			charge[fw.DimGPU] += claim.On(node)
		}
		row := podRow{Pod: pod.Key(), Slots: slices.Clone(pod.GPUs), State: stateOf(pod, dryRun), Requests: amountsOf(func(dim int) float64 { return float64(charge[dim]) })}
		if pod.Gang != nil {
			row.Queue = pod.Gang.ShownQueue()
		}
		rows = append(rows, row)
	}
	held := amounts{float64(node.Placeholder.GPUs * fw.WholeGPU), float64(node.Placeholder.CPU), float64(node.Placeholder.Memory)}
	if held != (amounts{}) {
		rows = append(rows, podRow{Pod: "(room held for backups)", Queue: "none", Requests: amountsOf(func(dim int) float64 { return held[dim] })})
	}
	return rows
}

func stateOf(pod *fw.Pod, dryRun bool) string {
	switch {
	case !pod.Deleted.IsZero():
		return "terminating"
	case pod.State == fw.Binding && dryRun:
		return "would be placed here"
	case pod.State == fw.Running || pod.State == fw.Binding:
		return ""
	case dryRun:
		return "would be evicted"
	}
	return "being evicted"
}

// foundPod is one whose name matches a search.
type foundPod struct {
	Pod string `json:"pod"`
	// Node is empty for a pod that waits.
	Node string `json:"node"`
	Gang string `json:"gang"`
}

// maxFound is how many pods a search returns.
const maxFound = 200

// findPods runs on the scheduler's loop. It returns the pods whose namespace/name has every word, the shortest names first.
func findPods(c *cluster.Cluster, words []string) (found []foundPod) {
	for pod := range c.Pods() {
		key := pod.Key()
		if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(key, word) }) {
			continue
		}
		row := foundPod{Pod: key}
		if pod.Node != nil {
			row.Node = pod.Node.Name
		}
		if pod.Gang != nil {
			row.Gang = pod.Gang.Key()
		}
		found = append(found, row)
	}
	slices.SortFunc(found, func(a, b foundPod) int { return cmp.Or(len(a.Pod)-len(b.Pod), strings.Compare(a.Pod, b.Pod)) })
	return found[:min(len(found), maxFound)]
}
