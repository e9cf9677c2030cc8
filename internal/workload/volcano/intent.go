package volcano

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const defaultMaxRetry = 3

func intent(i *workload.Intent, object metav1.Object) {
	job, known := object.(*objects.VolcanoBatchJob)
	if !known {
		return
	}
	i.Ended = slices.Contains([]string{"Aborting", "Aborted", "Completing", "Completed", "Terminating", "Terminated", "Failed"}, job.Status.State.Phase)
	actions := []string{volcanoAction(job.Spec.Policies)}
	if len(job.Spec.Tasks) > 0 {
		fallback := actions[0]
		actions = nil
		for _, task := range job.Spec.Tasks {
			actions = append(actions, cmp.Or(volcanoAction(task.Policies), fallback))
		}
	}
	for _, action := range actions {
		switch action {
		case "AbortJob", "TerminateJob", "CompleteJob":
			i.Retries = 0
		case "RestartJob", "RestartTask", "RestartPartition", "RestartPod":
			i.RestartsAll = i.RestartsAll || action == "RestartJob" || action == "RestartTask"
			// Volcano counts the restart first, and fails the job once the count reaches the limit.
			if job.Status.RetryCount+1 >= cmp.Or(job.Spec.MaxRetry, defaultMaxRetry) {
				i.Retries = 0
			}
		}
	}
}

// volcanoAction returns what the policies do about an evicted pod, or "".
func volcanoAction(policies []objects.VolcanoPolicy) string {
	for _, policy := range policies {
		if events := append([]string{policy.Event}, policy.Events...); slices.Contains(events, "PodEvicted") || slices.Contains(events, "*") {
			return policy.Action
		}
	}
	return ""
}
