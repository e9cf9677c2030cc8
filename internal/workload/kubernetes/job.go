package kubernetes

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const defaultBackoffLimit = 6

// killedExitCodes are those of a container that ends on SIGKILL, and on SIGTERM.
var killedExitCodes = []int32{137, 143}

func jobIntent(i *workload.Intent, object metav1.Object) {
	job, known := object.(*objects.Workload)
	if !known {
		i.Retries = defaultBackoffLimit
		return
	}
	spec, status := &job.Spec, &job.Status
	failed := int(status.Failed) + len(status.Uncounted.Failed)
	switch action := actionOnEviction(spec.PodFailurePolicy); {
	case action == batchv1.PodFailurePolicyActionFailJob:
		i.Retries = 0
	case action == batchv1.PodFailurePolicyActionIgnore, spec.BackoffLimit == nil && spec.BackoffLimitPerIndex != nil:
		i.Retries = fw.NoLimit
	case spec.BackoffLimit != nil:
		i.Retries = max(0, int(*spec.BackoffLimit)-failed)
	default:
		i.Retries = max(0, defaultBackoffLimit-failed)
	}
	i.Finished = int(status.Succeeded) + len(status.Uncounted.Succeeded) + countIndexes(status.FailedIndexes)
	i.Wants = objects.OrOne(spec.Parallelism)
	if spec.Completions != nil {
		i.Wants = max(0, min(i.Wants, int(*spec.Completions)-i.Finished))
	} else if i.Finished > 0 {
		i.Wants = 0 // A work queue's Job makes no pod after its first success.
	}
}

// actionOnEviction takes an evicted pod's exit code to be whichever is worse for the Job.
func actionOnEviction(policy *batchv1.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount
	}
	for _, rule := range policy.Rules {
		codes := matchedCodes(rule.OnExitCodes)
		if slices.ContainsFunc(rule.OnPodConditions, isDisruption) || codes == len(killedExitCodes) || codes > 0 && rule.Action != batchv1.PodFailurePolicyActionIgnore {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func isDisruption(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
	return c.Type == corev1.DisruptionTarget && (c.Status == "" || c.Status == corev1.ConditionTrue)
}

func matchedCodes(on *batchv1.PodFailurePolicyOnExitCodesRequirement) (matched int) {
	for _, code := range killedExitCodes {
		if on != nil && slices.Contains(on.Values, code) == (on.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			matched++
		}
	}
	return matched
}

// countIndexes counts a list such as "1,3-5".
func countIndexes(list string) (count int) {
	for interval := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(interval, "-")
		first, err := strconv.ParseUint(from, 10, 31)
		if last, _ := strconv.ParseUint(to, 10, 31); isRange && last > first {
			count += int(last - first)
		}
		if err == nil {
			count++
		}
	}
	return count
}

func replacesInJob(object, pod metav1.Object) bool {
	job, known := object.(*objects.Workload)
	if !known {
		return true
	}
	spec := &job.Spec
	action := actionOnEviction(spec.PodFailurePolicy)
	if spec.BackoffLimitPerIndex == nil || action == batchv1.PodFailurePolicyActionIgnore {
		return true
	}
	failures, _ := strconv.Atoi(pod.GetAnnotations()[batchv1.JobIndexFailureCountAnnotation])
	return action != batchv1.PodFailurePolicyActionFailIndex && failures < int(*spec.BackoffLimitPerIndex)
}
