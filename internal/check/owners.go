package check

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// workloadOf returns a pod's own controller, or nil if that is not known.
func workloadOf(a *audit, p *pod) *objects.Workload {
	workload, _ := a.objects[controllerOf(p)].(*objects.Workload)
	return workload
}

func isJobs(p *pod) bool { return controllerOf(p).GroupKind == objects.Job.GroupKind }

// allowForRun lowers a minimum to what a gang started with and what its owners still want, and counts their finished pods that are gone.
func allowForRun(a *audit, root *group) {
	byOwner, wanted := groupBy(root.pods, func(p *pod) string { return string(p.controller()) }), 0
	for _, pods := range byOwner {
		owner := workloadOf(a, pods[0])
		switch {
		case owner == nil || !isJobs(pods[0]) && owner.Spec.Replicas == nil:
			wanted += root.minPods
		case !isJobs(pods[0]):
			wanted += int(*owner.Spec.Replicas)
		default:
			finished := int(owner.Status.Succeeded) + len(owner.Status.Uncounted.Succeeded) + indexCount(owner.Status.FailedIndexes)
			wanted += min(orOne(owner.Spec.Parallelism)+finished, int(ptr.Deref(owner.Spec.Completions, int32(root.minPods))))
			root.finishedGone += max(0, finished-len(slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool { return !p.finished() })))
		}
	}
	if len(root.children) > 0 {
		return
	}
	present := len(slices.DeleteFunc(slices.Clone(root.pods), func(p *pod) bool { return !p.runs() && !p.waits() }))
	root.minPods = min(root.minPods, max(1, wanted, present))
	if size := startedWith(root.pods); countOf(root.pods, (*pod).runs) < size {
		root.minPods = min(root.minPods, size)
	}
}

// deploymentOf returns the zero Ref for a pod that belongs to none.
func (a *audit) deploymentOf(p *pod) objects.Ref {
	if owners := a.ownersOf(p); len(owners) > 1 && owners[1].GroupKind == objects.Deployment.GroupKind {
		return owners[1]
	}
	return objects.Ref{}
}

func indexCount(list string) (count int) {
	for _, interval := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) {
		ends := strings.Split(interval, "-")
		count += wholeNumber(ends[len(ends)-1]) - wholeNumber(ends[0]) + 1
	}
	return count
}

func isMoved(p *pod) bool {
	return p.evicted() && (p.eviction.Reason == "Consolidate" || p.eviction.Reason == "Reoptimize")
}

// checkMovesComeBack verifies that no move ends a pod for good, or fails its Job together with the plan's other evictions.
func checkMovesComeBack(a *audit) {
	victims := slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return !isMoved(p) })
	for _, p := range victims {
		if p.Annotations["karpenter.sh/do-not-disrupt"] == "true" || p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false" || p.Labels["spark-role"] == "driver" {
			a.fault("%s is moved, although it must not be disturbed", p.key)
		}
	}
	for _, pods := range groupBy(victims, func(p *pod) string { return string(p.controller()) }) {
		if isJobs(pods[0]) && !survives(workloadOf(a, pods[0]), len(pods)) {
			a.fault("the move of %s fails its Job", pods[0].key)
		}
	}
}

// survives takes nil for a Job with Kubernetes' defaults.
func survives(job *objects.Workload, evictions int) bool {
	if job == nil {
		job = &objects.Workload{}
	}
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		onDisruption := slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool { return c.Type == corev1.DisruptionTarget })
		if rule.Action == batchv1.PodFailurePolicyActionIgnore && (onDisruption || rule.OnExitCodes != nil) {
			return true
		}
		if onDisruption && rule.Action != batchv1.PodFailurePolicyActionCount {
			return false
		}
	}
	if job.Spec.BackoffLimit == nil && job.Spec.BackoffLimitPerIndex != nil {
		return *job.Spec.BackoffLimitPerIndex > 0
	}
	return int(job.Status.Failed)+evictions <= int(ptr.Deref(job.Spec.BackoffLimit, 6))
}
