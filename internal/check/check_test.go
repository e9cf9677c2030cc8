package check

import (
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/input/manifest"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestFaultsAreFound(t *testing.T) {
	type placements = []report.Placement
	at := func(pod, node string, gpus ...int) report.Placement {
		return report.Placement{Pod: "ml/" + pod, Node: node, GPUs: gpus}
	}
	evict := []report.Eviction{{Pod: "ml/r"}}
	both := placements{at("p-0", "n1"), at("p-1", "n1")}
	for want, row := range map[string]struct {
		cluster Manifest
		plan    report.Plan
	}{
		"listed 0 times":     {Pod("p", ""), report.Plan{}},
		"its pods ask for":   {Pods("p", 2, "gpu=2"), report.Plan{Placements: both}},
		"2 of nvidia.com":    {Join(Pod("r", "gpu=2", On("n1")), Pod("p", "gpu=1")), report.Plan{Placements: placements{at("p", "n1")}, Evictions: evict}},
		"GPU 0 of n1":        {Pods("p", 2, "", Notes("gpu-fraction=0.6")), report.Plan{Placements: placements{at("p-0", "n1", 0), at("p-1", "n1", 0)}}},
		"host port 80":       {Pods("p", 2, "", Container("ports: [{hostPort: 80}]")), report.Plan{Placements: both}},
		"does not select":    {Pods("p", 2, "", Spec("nodeSelector: {a: b}")), report.Plan{Placements: both}},
		"below its minimum":  {Pods("p", 2, "", Gang("g", 3)), report.Plan{Placements: both}},
		"past its limit":     {Join(Queue("org", 0, 1), Queue("q", 0, -1, "parentQueue: org"), Pods("p", 2, "gpu=1", In("q"))), report.Plan{Placements: both}},
		"budget ml/web":      {Join(Budget("web", 0), Pod("r", "", On("n1"), Labels("app=web"))), report.Plan{Evictions: evict}},
		"cannot be a victim": {Pod("r", "", On("n1"), Owner("apps/v1", "DaemonSet", "d")), report.Plan{Evictions: evict}},
		"spans several": {Join(Racks, PodGroup("g", "topologyConstraint: {topology: dc, requiredTopologyLevel: rack}"), Pods("p", 2, "", Member("g"))),
			report.Plan{Placements: placements{at("p-0", "n1"), at("p-1", "n2")}}},
	} {
		checker := New(nil)
		reader := manifest.Reader{Emit: func(o objects.Object) error { checker.Add(o); return nil }}
		if err := reader.ReadStream("cluster", strings.NewReader(string(Join(Node("n1", "gpu=2", "zone=a rack=a"), Node("n2", "", "zone=a rack=b"), row.cluster))), true); err != nil {
			t.Fatal(err)
		}
		if err := checker.Plan(&row.plan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
