package scenarios

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	engineplan "github.com/berth-scheduler/berth/internal/engine/plan"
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
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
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

// runOnAnyInput fails unless a command does its job or calls the input bad.
func runOnAnyInput(t *testing.T, input Manifest, args ...string) {
	const badInput = 2
	stdout, stderr, status := berth(input, args...)
	if status != 0 && status != badInput || strings.Contains(stdout+stderr, engineplan.InternalError) {
		t.Fatalf("exit %d: %s\n%s", status, stderr, stdout)
	}
}

// FuzzManifests reaches the readers of every kind, by changing one value of a recorded case. A plan must pass the checker.
func FuzzManifests(f *testing.F) {
	files, _ := filepath.Glob("testdata/*/*.case.yaml")
	scalar := regexp.MustCompile(`: ('[^'\n]*'|"[^"\n]*"|[^'",{}[\]\n]+)`)
	for i, value := range []string{"0", "-1", "1", "7", "2147483647", "9223372036854775807", "1e300", "0.5", "''", "null", "[]", "{}", "true", "'1'", "'9Ei'", "x", "'2026-01-01T00:00:00Z'"} {
		f.Add(files[i%len(files)], uint16(i), value)
	}
	f.Fuzz(func(t *testing.T, name string, at uint16, value string) {
		// A name keeps a seed's meaning when cases are added.
		i, _ := slices.BinarySearch(files, name)
		text, err := os.ReadFile(files[i%len(files)])
		if err != nil {
			t.Fatal(err)
		}
		all := scalar.FindAllSubmatchIndex(text, -1)
		old := all[int(at)%len(all)]
		runOnAnyInput(t, Manifest(slices.Concat(text[:old[2]], []byte(value), text[old[3]:])), "plan", "--check", "-o", "json", "-f", "-", "--now", Now.Format(time.RFC3339))
	})
}

func FuzzTraces(f *testing.F) {
	const nodes = "sn,cpu_milli,memory_mib,gpu,model,rack\nn1,8000,8192,2,V100,a\nn2,8000,8192,0,,b\n"
	f.Add(nodes, "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\na,1000,512,1,500,V100|T4,0,90,5\nb,1000,512,2,1000,,10,50,\n")
	f.Add(nodes, "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,duration,queue,gang,min_members,priority,preemptible\n"+
		"a,1000,512,1,1000,0,900,x,g,2,0,true\nb,1000,512,1,1000,0,900,x,g,2,0,true\nc,1000,512,1,1000,60,30,y,,,5,false\n")
	f.Fuzz(func(t *testing.T, nodes, pods string) {
		runOnAnyInput(t, "", "simulate", "-o", "json", "--nodes", file(t, "nodes.csv", nodes), "--pods", file(t, "pods.csv", pods))
	})
}
