package cluster

import (
	"iter"
	"maps"

	fw "github.com/berth-scheduler/berth/framework"
)

// shapeTable has one copy of each shape that an unfinished pod has.
type shapeTable struct {
	shapes                     map[string]*fw.Shape
	gpuTurnover, otherTurnover int
}

// Shapes implements framework.Cluster.
func (t *shapeTable) Shapes() iter.Seq[*fw.Shape] { return maps.Values(t.shapes) }

// Turnover implements framework.Cluster.
func (t *shapeTable) Turnover() (gpu, other int) { return t.gpuTurnover, t.otherTurnover }

// swapShape moves a pod's count from its old shape to the shared copy of its new one.
func (t *shapeTable) swapShape(before *fw.Pod, shape *fw.Shape, state fw.State) *fw.Shape {
	counted := func(s fw.State) bool { return s != fw.Gone && s != fw.Succeeded }
	wasGPU := counted(before.State) && before.Shape.WantsGPU()
	if isGPU := counted(state) && shape.WantsGPU(); isGPU != wasGPU {
		t.gpuTurnover++
	} else if counted(state) != counted(before.State) {
		t.otherTurnover++
	}
	if counted(state) {
		if known := t.shapes[shape.Key]; known != nil {
			shape = known
		} else {
			fresh := *shape
			fresh.Count = 0
			shape, t.shapes[fresh.Key] = &fresh, &fresh
		}
		shape.Count++
	}
	if counted(before.State) {
		if before.Shape.Count--; before.Shape.Count == 0 {
			delete(t.shapes, before.Shape.Key)
		}
	}
	return shape
}

// shareShapes lets stand-ins use what is cached for alike pods that exist.
func (t *shapeTable) shareShapes(standIns []*fw.Pod) {
	for _, pod := range standIns {
		if known := t.shapes[pod.Shape.Key]; known != nil {
			pod.Shape = known
		}
	}
}
