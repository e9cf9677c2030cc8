package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// TestAnyReleaseOfKubernetes uses only what every supported release has. Give -apiserver to try one.
func TestAnyReleaseOfKubernetes(t *testing.T) {
	c := newFullCluster(t, restricted(ownNamespace), Node("n1", "gpu=4", ""), Node("n2", "gpu=4", ""))
	installed := release{c, ownNamespace}
	installed.helm("install", copyOfChart(t))
	installed.start()
	c.create(Queue("lender", 7, -1), Queue("borrower", 1, -1), Objectf(objects.NodeLatency, "tower", "rttMs: {n1: 5, n2: 5}"),
		Pods("sharer", 2, "", In("borrower"), sharing("gpu-fraction=0.5")), Pods("borrower", 7, "gpu=1", In("borrower")))
	c.awaitRunning("sharer", 2)
	c.awaitRunning("borrower", 7)

	c.restartAPIServer()
	c.create(Pods("gang", 2, "gpu=3", In("lender"), Gang("gang", 2)), Pod("cam-0", "memory=1Gi", nearTower))
	c.awaitRunning("gang", 2)
	c.create(Pod("cam-1", "memory=1Gi", nearTower))
	c.awaitRunning("cam", 2)
	c.eventually("2 GiB are held", func() bool {
		var held int64
		for _, pod := range c.placeholders() {
			held += memoryOf(&pod).Value()
		}
		return held == 2<<30
	})
	c.audit()

	c.create(Node("other", "cpu=4", "group=plugins"))
	c.kubeScheduler("plugins", "profiles: [{schedulerName: plugins, plugins: {multiPoint: {enabled: [{name: SafeOverload}]}}}]")
	c.create(Pod("theirs", "cpu=1", group("plugins")))
	c.awaitBound("theirs", 1)

	installed.helm("uninstall")
	c.eventually("the placeholders have gone with berth", func() bool { return len(c.placeholders()) == 0 })
	if sharers := c.count("sharer", bound); (sharers > 0) != (len(c.reservationPods()) > 0) {
		t.Errorf("%d sharers are left, and %d reservations", sharers, len(c.reservationPods()))
	}
}

func TestAGangWhoseOwnerCannotBeListedIsNeitherStartedNorEvicted(t *testing.T) {
	c := newCluster(t, ownCRDs, foreignCRD(objects.PyTorchJob), Node("n1", "gpu=4", ""), Queue("a", 2, -1), Queue("b", 4, -1))
	owned := func(name string) Option {
		c.create(Objectf(objects.PyTorchJob, name+", labels: {berth.scheduler/queue: a}", "spec: {pytorchReplicaSpecs: {Worker: {replicas: 2}}}"))
		return func(pod *corev1.Pod) {
			Owner("kubeflow.org/v1", "PyTorchJob", name)(pod)
			pod.OwnerReferences[0].UID = types.UID(c.field(objects.PyTorchJob, name, "metadata", "uid"))
		}
	}
	c.create(Pods("runs", 2, "gpu=1", owned("runs"), On("n1")), Pods("waits", 2, "cpu=1", owned("waits")))
	var mended atomic.Bool
	berth := c.run(c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.Contains(r.URL.Path, "/pytorchjobs") && !mended.Load() {
			refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	c.create(Pod("claimant", "gpu=4", In("b")), Pod("plain", "cpu=1"))
	c.awaitBound("plain", 1)
	c.awaitReason("claimant", 1, "Unschedulable")
	c.awaitReason("waits", 2, "GangIncomplete")
	berth.awaitLog("cannot be listed.*pytorchjobs")
	mended.Store(true)
	c.awaitBound("waits", 2)
	c.awaitBound("runs", 2)
}
