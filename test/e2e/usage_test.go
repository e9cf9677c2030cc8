package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// The API server serves metrics.k8s.io as custom resources here, in metrics-server's place.
var (
	nodeMetrics = &objects.Kind{GroupKind: schema.GroupKind{Group: "metrics.k8s.io", Kind: "NodeMetrics"}, Versions: []string{"v1beta1"}, Resource: "nodes"}
	podMetrics  = &objects.Kind{GroupKind: schema.GroupKind{Group: "metrics.k8s.io", Kind: "PodMetrics"}, Versions: []string{"v1beta1"}, Resource: "pods", Namespaced: true}
)

// hotAndCool is two nodes of which the one that looks emptier by its requests is the one that is busy.
func hotAndCool() []Manifest {
	return []Manifest{
		foreignCRD(nodeMetrics), foreignCRD(podMetrics),
		Node("a-hot", "cpu=20 memory=64Gi", ""), Node("b-cool", "cpu=20 memory=64Gi", ""), Pod("idle", "cpu=2", On("b-cool")),
		Objectf(nodeMetrics, "a-hot", "usage: {cpu: 19000000000n, memory: 1Gi}"), Objectf(nodeMetrics, "b-cool", "usage: {cpu: 500m, memory: 1Gi}"),
		Objectf(podMetrics, "idle", "containers: [{name: c, usage: {cpu: 100m, memory: 1Mi}}]"),
	}
}

func (c *cluster) policyConfig(name, args string) string {
	return configFile(c.t, fmt.Sprintf("profiles: [{name: mine, policies: [{name: %s, args: {%s}}]}]", name, args))
}

// wantOn waits for so many pods to be bound, and checks that all are on the node.
func (c *cluster) wantOn(node, prefix string, count int) {
	c.t.Helper()
	c.awaitBound(prefix, count)
	if there := c.count(prefix, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }); there != count {
		c.t.Errorf("%d of %d %s* are on %s", there, count, prefix, node)
	}
}

func TestUseIsCollectedAndOutlivesTheLeader(t *testing.T) {
	c := newCluster(t, hotAndCool()...)
	flags := []string{"--config", c.policyConfig("SafeOverload", "source: metrics-api, interval: 1s")}
	c.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: metrics}, rules: [{apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: metrics}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: metrics},
 subjects: [{kind: ServiceAccount, namespace: berth-system, name: berth}]}`)
	first := c.run(flags...)
	first.awaitLog("measuring use works")
	c.eventually("there is a checkpoint", func() bool {
		list, err := c.Client.CoreV1().ConfigMaps("berth-system").List(t.Context(), metav1.ListOptions{LabelSelector: v1alpha1.LabelCheckpoint})
		return err == nil && len(list.Items) == 1
	})
	c.create(Pods("early", 2, "cpu=1"), Pod("large", "cpu=15"))
	c.wantOn("b-cool", "early", 2)
	c.awaitReason("large", 1, "Unschedulable/OverloadRisk")
	first.end(syscall.SIGKILL)

	// With the source gone too, only the checkpoint tells which node is hot.
	crds := c.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	c.must(crds.Delete(t.Context(), nodeMetrics.FullResource(), metav1.DeleteOptions{}))
	c.eventually("the source is gone", func() bool {
		_, err := c.Dynamic.Resource(nodeMetrics.At("v1beta1")).List(t.Context(), metav1.ListOptions{})
		return err != nil
	})
	c.create(Pods("late", 2, "cpu=1"))
	snapshot := filepath.Join(t.TempDir(), "snapshot.json")
	c.output("snapshot", snapshot)
	if plan := c.output("plan", "-f", snapshot, "-o", "json", flags[0], flags[1]); strings.Count(plan, `"node": "b-cool"`) != 2 || !strings.Contains(plan, "OverloadRisk") {
		t.Errorf("the snapshot's plan is %s", plan)
	}
	second := c.run(flags...)
	c.wantOn("b-cool", "late", 2)
	second.awaitLog("measuring use failed")
	second.end(syscall.SIGTERM)

	// A source that never answers, and no checkpoint, stop nothing.
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	c.run("--config", c.policyConfig("SafeOverload", "source: prometheus, prometheusURL: '"+silent.URL+"'"))
	c.awaitBound("large", 1)
}
