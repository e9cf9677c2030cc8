package e2e

import (
	"net/http"
	"testing"

	fw "github.com/berth-scheduler/berth/framework"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// outsidePolicies are those that the berth of these tests has beyond its own.
var outsidePolicies = map[string]fw.Factory{"Faulty": func(fw.Cluster, fw.Args) (fw.Policy, error) { return faulty{}, nil }}

// faulty is a policy that panics at its route, and in the hook that a pod's label panic names.
type faulty struct{}

func (faulty) Name() string { return "Faulty" }

func (faulty) ServeHTTP(http.ResponseWriter, *http.Request) { panic("a bug in a route") }

func (faulty) PodMoved(pod *fw.Pod, _ fw.Position) {
	if pod.Labels["panic"] == "moved" {
		panic("a bug in an observer")
	}
}

func (faulty) AnnotateBinding(pod *fw.Pod) map[string]string {
	if pod.Labels["panic"] == "binding" {
		panic("a bug in an annotator")
	}
	return nil
}

func TestAPanicSetsOneObjectAsideAndSchedulingGoesOn(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=4", ""), Pod("running", "gpu=2", On("n1"), Labels("panic=moved")), Pod("unreadable", "", Labels("panic=moved")),
		Pod("g-good", "gpu=1", Gang("g", 2)), Pod("g-bad", "gpu=1", Gang("g", 2), Labels("panic=binding")))
	berth := c.run("--config", configFile(t, "policies: [{name: Faulty}]"))
	berth.mayPanic = true
	berth.awaitLog("internal error.*a bug in an observer.*Pod/ml/unreadable")
	c.awaitReason("unreadable", 1, "InvalidRequest/InvalidRequest: internal error: a bug in an observer")
	c.awaitReason("g-", 2, "SchedulerError/SchedulerError: binding failed: preparing g-bad: internal error")
	if status, _ := berth.fetch("/policies/Faulty"); status != http.StatusServiceUnavailable {
		t.Errorf("the route answers %d", status)
	}

	// The gang's room is free again, and the running pod's is not.
	c.create(Pods("other", 3, "gpu=1"))
	c.awaitBound("other", 2)
	c.awaitReason("other", 1, "Unschedulable/NoFit")
	c.delete("unreadable")
	c.delete("g-bad")
	c.delete("running")
	c.awaitBound("other", 3)
	if c.count("g-", bound) > 0 {
		t.Error("part of the gang is bound")
	}
}
