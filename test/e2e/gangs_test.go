package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// denyBinds has admission refuse the binds of a pod, which must exist.
func (c *cluster) denyBinds(name string) {
	c.t.Helper()
	c.create(Manifest(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: deny}, spec: {validations: [{expression: "request.name != '%s'"}],
		 matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding]}]}}}`, name)),
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: deny}, spec: {policyName: deny, validationActions: [Deny]}}`)
	c.eventually("the policy is in force", func() bool {
		return c.Client.CoreV1().Pods(Namespace).Bind(c.t.Context(), &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name},
			Target: corev1.ObjectReference{Name: "any"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})
}

func (c *cluster) groupAnnotation(group, key string) string {
	c.t.Helper()
	return strings.TrimPrefix(c.field(objects.PodGroup, group, "metadata", "annotations", key), "<nil>")
}

// Two members have free room, and the room for the third is not free yet. The gang needs all three.
func TestAGangWithAMemberThatMustWaitIsBound(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=1", ""), Node("n2", "gpu=1", ""), Node("n3", "gpu=1", ""), Queue("a", 8, -1),
		Pod("leaving", "gpu=1", In("a"), On("n3"), Notes(sandbox.AnnotationShutdown+"=1h"), Spec("terminationGracePeriodSeconds: 3600")))
	c.awaitRunning("leaving", 1)
	c.must(c.Client.CoreV1().Pods(Namespace).Delete(t.Context(), "leaving", metav1.DeleteOptions{}))
	c.create(Pods("g", 3, "gpu=1", In("a"), Gang("g", 3)))
	c.run()
	c.eventually("the gang is nominated", func() bool {
		return c.count("g", func(pod corev1.Pod) bool { return pod.Status.NominatedNodeName != "" }) == 3
	})
	if n := c.count("g", bound); n > 0 {
		t.Fatalf("%d of the gang are bound", n)
	}
	c.audit()
	c.delete("leaving")
	c.awaitBound("g", 3)
}

func TestAGangThatStartsAboveItsMinimumIsStamped(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=4", ""), PodGroup("g", "minMember: 2"), Pods("g", 3, "gpu=1", Member("g")))
	c.run()
	c.eventually("the start is recorded", func() bool { return c.groupAnnotation("g", v1alpha1.AnnotationLastStart) != "" })
	started := c.groupAnnotation("g", v1alpha1.AnnotationLastStart)

	// To grow is not to start.
	time.Sleep(time.Second)
	c.create(Pod("g-3", "gpu=1", Member("g")))
	c.eventually("the status has the new member", func() bool {
		return c.field(objects.PodGroup, "g", "status", "resourcesStatus", "allocated", "nvidia.com/gpu") == "4"
	})
	if now := c.groupAnnotation("g", v1alpha1.AnnotationLastStart); now != started {
		t.Errorf("the start has moved from %s to %s", started, now)
	}
}

func TestNoPodOfAGangIsBoundWhileAdmissionDeniesOne(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=4", ""), Pods("g", 4, "gpu=1", Gang("g", 3)))
	c.denyBinds("g-1")
	c.run()
	c.awaitReason("g-1", 1, "SchedulerError/")
	if n := c.count("g", bound); n > 0 {
		t.Fatalf("%d of the gang are bound", n)
	}
	c.must(c.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(t.Context(), "deny", metav1.DeleteOptions{}))
	c.awaitBound("g", 4)
}

func TestNoPodOfAGangIsBoundIfANodeGoesAsItsBindsBegin(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=2", ""), Node("n2", "gpu=3", ""), Pods("g", 2, "gpu=2", Gang("g", 2)))
	var held atomic.Int32
	release := make(chan struct{})
	berth := c.run(c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/binding") {
			held.Add(1)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		forward.ServeHTTP(w, r)
	}))
	c.eventually("both calls are on their way", func() bool { return held.Load() == 2 })
	c.must(c.Client.CoreV1().Nodes().Delete(t.Context(), "n2", metav1.DeleteOptions{}))
	berth.awaitMetric("berth_free_gpus", 0)
	close(release)
	berth.awaitMetric("berth_assumed_pods", 0)
	if n := c.count("g", bound); n > 0 {
		t.Fatalf("%d of the gang are bound", n)
	}
	c.create(Node("n3", "gpu=2", ""))
	c.awaitBound("g", 2)
}

func TestAHalfBoundGangIsCompletedOrReleased(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=4", ""), PodGroup("patient", "minMember: 2, stalenessGracePeriod: 1h"), Pods("patient", 2, "gpu=1", Member("patient")),
		PodGroup("hasty", "minMember: 2, stalenessGracePeriod: 3s"), Pods("hasty", 2, "gpu=1", Member("hasty")))
	var mended atomic.Bool
	var refusals atomic.Int32
	// No dry run foresees these refusals.
	c.run(c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "-1/binding") || r.URL.Query().Has("dryRun") || mended.Load() {
			forward.ServeHTTP(w, r)
			return
		}
		if strings.Contains(r.URL.Path, "patient") {
			refusals.Add(1)
		}
		time.Sleep(time.Second) // The other member is bound meanwhile.
		refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
	}))
	staleSince := func() string { return c.groupAnnotation("patient", v1alpha1.AnnotationStaleSince) }
	c.eventually("the gang is stale", func() bool { return staleSince() != "" })
	since, before := staleSince(), refusals.Load()
	c.eventually("its member is refused twice more", func() bool {
		if now := staleSince(); now != since {
			t.Fatalf("another try has moved the start of the grace period from %q to %q", since, now)
		}
		return refusals.Load() >= before+2
	})
	c.eventually("the other gang is released", func() bool { return len(c.events("Preempted", "hasty-0")) == 1 })

	mended.Store(true)
	c.awaitBound("patient", 2)
	c.eventually("the gang is stale no more", func() bool { return staleSince() == "" })
}

func TestAKindIsLookedForAsLongAsAPodWaitsForIt(t *testing.T) {
	c := newCluster(t, Node("n1", "", ""), Pod("p", "", Member("g")))
	var discoveries atomic.Int32
	c.run(c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.URL.Path == "/apis" {
			discoveries.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	c.awaitReason("p", 1, "GangIncomplete/")
	time.Sleep(12 * time.Second)
	before, began := discoveries.Load(), time.Now()
	c.eventually("berth has looked twice more", func() bool { return discoveries.Load() >= before+2 })
	if took := time.Since(began); took > 25*time.Second {
		t.Errorf("that took %v, as it would with no pod waiting", took)
	}
	c.create(ownCRDs, PodGroup("g", "minMember: 1"))
	c.awaitBound("p", 1)
}
