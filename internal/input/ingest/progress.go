package ingest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// readProgress reads how long a pod will run, and what its eviction would lose.
func (p *Pod) readProgress(pod *corev1.Pod) {
	info, notes := &p.info, p.Annotations
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil && *seconds > 0 {
		info.Deadline = time.Duration(min(*seconds, math.MaxInt32)) * time.Second
	}
	info.Estimate = info.Deadline
	if expected := p.duration(v1alpha1.AnnotationExpectedRuntime); expected > 0 && (info.Estimate == 0 || expected < info.Estimate) {
		info.Estimate = expected
	}
	grace := max(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
	info.Grace = time.Duration(min(grace, math.MaxInt32)) * time.Second
	info.SaveInterval = p.duration(v1alpha1.AnnotationCheckpointInterval)
	if text, given := notes[v1alpha1.AnnotationCheckpointedAt]; given {
		var err error
		if info.Saved, err = time.Parse(time.RFC3339, strings.TrimSpace(text)); err != nil {
			p.warnings = append(p.warnings, fmt.Sprintf("annotation %s is ignored: %.40q is not an RFC 3339 time", v1alpha1.AnnotationCheckpointedAt, text))
		}
	}
	info.DoNotDisrupt = strings.EqualFold(notes[objects.AnnotationDoNotDisrupt], "true") || strings.EqualFold(notes[objects.AnnotationSafeToEvict], "false")
	info.Tracked = slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
	owner := metav1.GetControllerOfNoCopy(pod)
	info.Endless = pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && (owner == nil || !strings.HasSuffix(owner.Kind, "Job"))
	info.Readiness, info.Idle = readinessOf(pod), idlenessOf(pod)
}

// duration returns 0 for an annotation that is missing or unusable.
func (p *Pod) duration(annotation string) time.Duration {
	text, given := p.Annotations[annotation]
	if !given {
		return 0
	}
	value, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || value <= 0 {
		p.warnings = append(p.warnings, fmt.Sprintf("annotation %s is ignored: %.40q is not a duration such as 90m", annotation, text))
		return 0
	}
	return value
}

func readinessOf(pod *corev1.Pod) fw.Readiness {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	switch {
	case pod.Status.Phase == corev1.PodPending:
		return fw.Starting
	case i < 0:
		return fw.Unreported
	case pod.Status.Conditions[i].Status == corev1.ConditionTrue:
		return fw.Ready
	}
	return fw.NotReady
}

func idlenessOf(pod *corev1.Pod) (idle fw.Idleness) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == v1alpha1.ConditionIdle && c.Status == corev1.ConditionTrue {
			idle = fw.Idleness{Since: c.LastTransitionTime.Time, Seen: c.LastProbeTime.Time}
		}
	}
	return idle
}
