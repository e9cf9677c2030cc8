package ingest

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/cluster"
	"github.com/berth-scheduler/berth/internal/input/gpuvendor"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// volcanoRoot is the queue that Volcano makes above all others.
const volcanoRoot = "root"

// volcanoLimits leaves out what is no limit to Volcano: 0 of CPU or memory.
func volcanoLimits(q *objects.PeerQueue) corev1.ResourceList {
	limits := maps.Clone(q.Spec.Capability)
	maps.DeleteFunc(limits, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return (name == fw.CPU || name == fw.Memory) && amount.Sign() <= 0
	})
	return limits
}

// readVolcanoQueue takes the root too, which may be nil.
func readVolcanoQueue(spec *fw.QueueSpec, q, root *objects.PeerQueue, vendors gpuvendor.Table) {
	// The root is a parent only where it limits something. It has no quota of its own to keep to.
	if parent := cmp.Or(q.Spec.Parent, volcanoRoot); q != root && (parent != volcanoRoot || root != nil && len(volcanoLimits(root)) > 0) {
		spec.ParentName = parent
	}
	// Volcano counts from 0, where berth's and KAI's queues start at 100.
	spec.Priority = int32(min(int64(q.Spec.Priority)+defaultQueuePriority, math.MaxInt32))
	spec.Volcano, spec.Unreclaimable = true, !ptr.Deref(q.Spec.Reclaimable, true)
	table := cluster.BasicDimensions()
	for _, list := range []corev1.ResourceList{q.Spec.Guarantee.Resource, q.Spec.Deserved, q.Spec.Capability} {
		for name := range list {
			if d := (fw.Dimension{Resource: string(name)}); !slices.Contains(table, d) {
				table = append(table, d)
			}
		}
	}
	for dim, d := range table {
		name := corev1.ResourceName(d.Resource)
		read := func(list corev1.ResourceList, into *float64) {
			if quantity, listed := list[name]; listed && name == fw.GPU {
				*into = math.Round(max(0, quantity.AsApproximateFloat64()) * d.Unit())
			} else if listed {
				*into = float64(objects.Amount(name, quantity))
			}
		}
		terms := openTerms(d)
		terms.Weight = min(max(0, ptr.Deref(q.Spec.Weight, 1)), 1e100)
		read(q.Spec.Guarantee.Resource, &terms.Quota)
		read(q.Spec.Deserved, &terms.Quota)
		read(volcanoLimits(q), &terms.Limit)
		if q == root && len(volcanoLimits(root)) > 0 {
			terms.Quota = terms.Limit
		}
		terms.QuotaOmitted = terms.QuotaOmitted && terms.Quota == fw.Unlimited
		spec.Terms[d] = terms
		// A quota of another vendor's GPUs is one of GPUs too.
		if device, is := vendors.Device(d.Resource); is && dim >= fw.Basic {
			gpus := spec.Terms[table[fw.DimGPU]]
			gpus.Quota += terms.Quota * float64(device.Nominal)
			spec.Terms[table[fw.DimGPU]] = gpus
		}
	}
}
