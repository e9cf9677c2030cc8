package testkit

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// Window returns a Maintenance of the nodes with a label such as "rack=a", or with "" of all. Its times count from Now, and an end of 0 is none.
func Window(name, label string, start, end time.Duration, more ...string) Manifest {
	more = append(more, selecting(label), fmt.Sprintf("start: %q", Now.Add(start).Format(time.RFC3339)))
	if end != 0 {
		more = append(more, fmt.Sprintf("end: %q", Now.Add(end).Format(time.RFC3339)))
	}
	return Objectf(objects.Maintenance, name, "spec: {%s}", strings.Join(more, ", "))
}

// PowerBudget returns one over the nodes with a label, or with "" over all.
func PowerBudget(name, label string, watts float64, more ...string) Manifest {
	return Objectf(objects.PowerBudget, name, "spec: {watts: %.3f, %s}", watts, strings.Join(append(more, selecting(label)), ", "))
}

func selecting(label string) string {
	if key, value, given := strings.Cut(label, "="); given {
		return fmt.Sprintf("nodeSelector: {matchLabels: {%s: %s}}", key, value)
	}
	return "nodeSelector: {}"
}

// Metered returns a node of 8 GPUs that draws 1,000 W, and 100 W more for each that is busy.
func Metered(name, labels string) Manifest {
	notes := fmt.Sprintf(`"annotations":{%q:"1000%s",%q:"0,100"},"labels":`, v1alpha1.AnnotationPowerCurve, strings.Repeat(",1000", 10), v1alpha1.AnnotationGPUWatts)
	return Manifest(strings.Replace(string(Node(name, "gpu=8", labels)), `"labels":`, notes, 1))
}

// Lasts gives the pod a run-time estimate.
func Lasts(estimate time.Duration) Option {
	return Notes(v1alpha1.AnnotationExpectedRuntime + "=" + estimate.String())
}

// IdleFor gives the pod the condition that its GPUs have been idle for so long.
func IdleFor(idle time.Duration) Option {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: v1alpha1.ConditionIdle, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(Now.Add(-idle)),
		})
	}
}
