package ingest

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

func (s *Store) setNode(full *corev1.Node) {
	node := objects.SlimNode(full)
	node.ResourceVersion = ""
	// Most updates are heartbeats.
	if old := s.c.Node(node.Name); old != nil && equality.Semantic.DeepEqual(old.Object, node) {
		return
	}
	s.readNode(node)
}

func (s *Store) readNode(node *corev1.Node) {
	info, problems := s.accelerators.describeNode(node)
	if s.Nodes != nil && !s.Nodes.Matches(labels.Set(node.Labels)) {
		info.Problem, problems = "outside this scheduler's pool", nil
	}
	for _, problem := range problems {
		s.c.Warn("Node/"+node.Name, problem)
	}
	s.c.SetNode(node.Name, info)
}

func (a *accelerators) describeNode(node *corev1.Node) (info fw.NodeInfo, problems []string) {
	vendor, stock := a.vendors.Shareable(), a.inventory.Stock(node.Name)
	// One below the cap, so that a request that has hit it fits nowhere.
	info = fw.NodeInfo{Object: node, Allocatable: objects.Resources(node.Status.Allocatable, math.MaxInt64-1),
		GPUModel: cmp.Or(a.vendors.Model(node.Labels), stock.Model), ClaimableGPUs: stock.GPUs, ClaimableDevices: stock.Devices, DeviceStock: stock.Key,
		Cordoned: node.Spec.Unschedulable, Ready: true, Cloud: node.Labels[v1alpha1.LabelNodeRole] == v1alpha1.RoleCloud}
	for _, c := range node.Status.Conditions {
		info.Ready, info.Unreachable, info.NotReadySince = c.Status == corev1.ConditionTrue, c.Status == corev1.ConditionUnknown, c.LastTransitionTime.Time
	}
	if info.Allocatable.GPUs > fw.MaxGPUs {
		info.Problem = fmt.Sprintf("more GPUs than the limit of %d a node", fw.MaxGPUs)
		problems = append(problems, fmt.Sprintf("it has %d GPUs, past the limit of %d a node, and gets no pods", info.Allocatable.GPUs, fw.MaxGPUs))
		info.Allocatable.GPUs = fw.MaxGPUs
	}
	if text, labelled := node.Labels[vendor.MemoryLabel]; labelled {
		mib, err := strconv.ParseInt(text, 10, 64)
		if mib >= 1<<20 {
			mib >>= 20
		}
		if err != nil || mib <= 0 || mib >= 1<<30 {
			problems = append(problems, fmt.Sprintf("label %s is ignored: %q is not a number of MiB", vendor.MemoryLabel, text))
		} else {
			info.GPUMemoryMiB = mib
		}
	}
	info.Devices, info.Worth = a.vendors.Devices(&info.Allocatable), a.vendors.Worth(node.Labels, &info.Allocatable)
	info.OtherGPUs, info.MIGStrategy = info.Worth.Total(info.Devices, false), gpuvendor.MIGStrategy(node.Labels, info.Devices)
	_, unusable := power.Of(&info)
	return info, append(problems, unusable...)
}
