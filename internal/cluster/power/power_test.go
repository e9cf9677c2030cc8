package power

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

func TestWatts(t *testing.T) {
	type notes = map[string]string
	formula := notes{annotationIdle: "100", annotationMax: "200", annotationAlpha: "2"}
	for name, row := range map[string]struct {
		notes    notes
		model    string
		watts    float64
		problems int
	}{
		"sockets and an unknown GPU": {nil, "", 2*120 + 15 + 300 + 30, 0},
		"a whole word of the model":  {nil, "NVIDIA-a100_SXM4", 255 + 400 + 50, 0},
		"the formula":                {formula, "Tesla-T4", 125 + 70 + 10, 0},
		"a curve, and GPU watts":     {notes{v1alpha1.AnnotationPowerCurve: "0,1,2,3,4,50,60,70,80,90,99", v1alpha1.AnnotationGPUWatts: "1, 2"}, "", 53, 0},
		"garbled ones fall through":  {notes{v1alpha1.AnnotationPowerCurve: "1,2", annotationIdle: "NaN", annotationMax: "9"}, "T4", 255 + 80, 2},
	} {
		node := &fw.Node{NodeInfo: fw.NodeInfo{Object: &corev1.Node{}, GPUModel: row.model, Allocatable: fw.Resources{CPU: 96000, GPUs: 2}}}
		node.Object.Annotations = row.notes
		model, problems := Of(&node.NodeInfo)
		if watts := model.Watts(Load{Millicores: 48000, BusyGPUs: 1}, false); math.Abs(watts-row.watts) > 1e-9 || len(problems) != row.problems {
			t.Errorf("%s: %v W and %q, want %v W", name, watts, problems, row.watts)
		}
	}
}

func TestAPlaceholderKeepsANodeAwakeAndIdle(t *testing.T) {
	held := fw.Resources{CPU: 4000, Memory: 1 << 30}
	if got := LoadOf(&fw.Node{Placeholder: held, Soon: fw.Ledger{Used: held}}); got != (Load{Awake: true}) || LoadOf(&fw.Node{}).Awake {
		t.Errorf("got %+v", got)
	}
}
