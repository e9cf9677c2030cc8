package check

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestZones(t *testing.T) {
	const full = "NUMA zones of n1 do not hold"
	single := func(zones ...string) Manifest { return Zones("n1", "policy=single-numa-node", zones...) }
	six := Pods("p", 2, "cpu=6", Guaranteed, Priority(10))
	testRules(t, []rule{
		{"a zone has room", cluster{single("cpu=4/8", "cpu=8"), six}, "bind p-0 n1 numa=1", "bind p-0 n1 numa=0", full},
		{"arrivals add up", cluster{single("cpu=8", "cpu=8"), six}, "bind p-0 n1 numa=0; bind p-1 n1 numa=1", "bind p-0 n1 numa=0; bind p-1 n1 numa=0", full},
		{"devices are aligned for every pod", cluster{single("gpu=1 cpu=1", "gpu=0/1 cpu=1"), Pod("p", "gpu=1 cpu=4")}, "bind p n1 numa=0", "bind p n1 numa=1", full},
		{"one zone", cluster{single("cpu=8", "cpu=8"), six}, "bind p-0 n1 numa=0", "bind p-0 n1 numa=0,1", "gets the NUMA zones [0 1]"},
		{"some zone", cluster{single("cpu=8", "cpu=8"), six}, "bind p-0 n1 numa=0", "bind p-0 n1", "gets the NUMA zones []"},
		{"no wider than on the empty node", cluster{Zones("n1", "policy=restricted", "cpu=5/8", "cpu=5/8"), six, Pod("wide", "cpu=10", Guaranteed)},
			"bind wide n1 numa=0,1", "bind p-0 n1 numa=0,1", "whose policy is restricted"},
		{"a pod that the exporter has not seen", cluster{single("cpu=8", "cpu=8"), six, Pod("r", "cpu=4", Guaranteed, On("n1"), InZone(0))},
			"bind p-0 n1 numa=1", "bind p-0 n1 numa=0", full},
		{"a victim frees its own zone", cluster{single("cpu=4/8", "cpu=4/8"), six, Pod("r", "cpu=4", Guaranteed, On("n1"), InZone(0))},
			"evict r Preempt for=p-0; promise p-0 n1 numa=0", "evict r Preempt for=p-0; promise p-0 n1 numa=1", full},
		{"and only later", cluster{single("cpu=4/8"), six, Pod("r", "cpu=4", Guaranteed, On("n1"), InZone(0), leaving)}, "promise p-0 n1 numa=0", "bind p-0 n1 numa=0", full},
		{"a moved pod needs one zone", cluster{single("cpu=4/8", "cpu=4/8"), Pod("p", ""), Pod("small", "cpu=4", Guaranteed, On("n2"), Replica), Pod("r", "cpu=6", Guaranteed, On("n2"), Replica)},
			"promise p n2; evict small Consolidate for=p to=n1", "promise p n2; evict r Consolidate for=p to=n1", full},
	})
}

func TestAnIgnoredResourceNeedsNoZone(t *testing.T) {
	checker := checkerOf(t, Zones("n1", "policy=single-numa-node", "cpu=8 memory=1Gi"), Pod("p", "cpu=1 memory=2Gi", Guaranteed))
	plan := planOf(t, "bind p n1 numa=0")
	if checker.Plan(plan) == nil {
		t.Error("the zone lacks memory")
	}
	args := runtime.RawExtension{Raw: []byte(`{"ignoreResources": ["memory"]}`)}
	checker.Config = &v1alpha1.Configuration{Policies: []v1alpha1.Policy{{Name: "LeastNUMANodes", Args: args}}}
	if err := checker.Plan(plan); err != nil {
		t.Error(err)
	}
}
