package scenarios

import (
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// readKeys are the labels and annotations whose values berth parses.
var readKeys = append([]string{
	"gpu-fraction", "gpu-memory", "gpu-fraction-num-devices", v1alpha1.AnnotationGPUs, v1alpha1.AnnotationMinMembers, v1alpha1.AnnotationExpectedRuntime,
	v1alpha1.AnnotationMovable, v1alpha1.AnnotationUsage, v1alpha1.AnnotationLastStart, v1alpha1.AnnotationStaleSince, "kai.scheduler/preemption-delay",
	"kai.scheduler/staleness-grace-period", "kai.scheduler/task-priority", "kai.scheduler/preemptibility", "kai.scheduler/topology-required-placement",
	"nvidia.com/gpu.memory", "priorityClassName", "runai-gpu-group",
}, power.Annotations...)

// FuzzAnnotations puts any two values on a node, a queue, a running pod and a
// waiting one. The plan must still pass the checker and serve the sound pod.
func FuzzAnnotations(f *testing.F) {
	for i, value := range []string{"0.5", "8000", "2", "0,1", "3", "90m", "false", `{"gpu":0.5}`, "2026-01-01T11:00:00Z", "-1", "NaN", "1e308", "9223372036854775807", ""} {
		f.Add(uint8(i), value, uint8(0), "0.25")
	}
	f.Add(uint8(85), "0", uint8(0), "7")
	f.Fuzz(func(t *testing.T, first uint8, a string, second uint8, b string) {
		if !utf8.ValidString(a + b) {
			return
		}
		values := map[string]string{readKeys[int(first)%len(readKeys)]: a, readKeys[int(second)%len(readKeys)]: b}
		marked := func(m Manifest) Manifest {
			o := read(t, m)[0]
			o.SetAnnotations(labels.Merge(o.GetAnnotations(), values))
			o.SetLabels(labels.Merge(o.GetLabels(), values))
			return Encode(o.Object)
		}
		moves := func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: objects.ConditionMoves, Status: corev1.ConditionTrue, Message: a, LastTransitionTime: metav1.NewTime(Now)}}
		}
		p := plan(t, Join(marked(Node("n1", "gpu=2", "nvidia.com/gpu.memory=16000")), Node("n2", "", "sound=yes"), marked(Queue("q", 1, 4)), Racks,
			marked(Pod("running", "cpu=1", On("n1"), In("q"), Replica, moves)), marked(Pod("waiting", "cpu=1", In("q"), Gang("g", 1))),
			Pod("whole", "gpu=2", In("q"), Priority(5)), Pod("a-sound", "", Spec("nodeSelector: {sound: 'yes'}"))))
		if len(p.Placements) == 0 || p.Placements[0].Pod != "ml/a-sound" {
			t.Errorf("the sound pod is not placed: %+v", p)
		}
	})
}
