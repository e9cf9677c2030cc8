package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// roundTrips returns what a node's NodeLatency holds.
func (c *cluster) roundTrips(node string) map[string]any {
	o, err := c.Dynamic.Resource(objects.NodeLatency.At("v1alpha1")).Get(c.t.Context(), node, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	times, _, _ := unstructured.NestedMap(o.Object, "rttMs")
	return times
}

// probe starts `berth probe` for a node, with the pod by which its peers find it.
// It returns a function that awaits a pattern in the log.
func (c *cluster) probe(node string) (logs func(pattern string) string) {
	log, err := os.Create(filepath.Join(c.t.TempDir(), "log"))
	c.must(err)
	cmd := command(c.t.Context(), "probe", "--kubeconfig", c.Kubeconfig, "--node", node, "--namespace", Namespace,
		"--peers", "app=probe", "--listen", "127.0.0.1:0", "--interval", "200ms")
	cmd.Stderr = log
	c.must(cmd.Start())
	c.t.Cleanup(func() { _, _ = cmd.Wait(), log.Close() })
	logs = func(pattern string) string {
		var groups []string
		c.eventually("the probe logs "+pattern, func() bool {
			text, _ := os.ReadFile(log.Name())
			groups = regexp.MustCompile(pattern).FindStringSubmatch(string(text))
			return groups != nil
		})
		return groups[len(groups)-1]
	}
	name, port := "probe-"+node, logs(`address=127.0.0.1:(\d+)`)
	c.create(Pod(name, "cpu=10m", On(node), Labels("app=probe"), Container("ports: [{name: probe, containerPort: "+port+"}]")))
	_, err = c.Client.CoreV1().Pods(Namespace).Patch(c.t.Context(), name, types.MergePatchType,
		[]byte(`{"status": {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}}`), metav1.PatchOptions{}, "status")
	c.must(err)
	return logs
}

func TestProbesMeasureEachOther(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("a", "cpu=1", ""), Node("b", "cpu=1", ""), Node("c", "cpu=1", ""))
	logs := c.probe("a")
	c.probe("b")
	c.probe("c")
	for node, peers := range map[string]string{"a": "bc", "b": "ac", "c": "ab"} {
		c.eventually(node+" has timed "+peers, func() bool {
			times := c.roundTrips(node)
			first, _ := times[peers[:1]].(float64)
			second, _ := times[peers[1:]].(float64)
			return len(times) == 2 && first > 0 && second > 0
		})
	}

	c.delete("probe-c")
	c.create(Pod("probe-c", "cpu=10m", On("c"), Labels("app=probe")))
	logs(`level=WARN.*c: the pod probe-c is not running, or has no address`)
	before := c.roundTrips("a")
	c.eventually("b is timed again", func() bool { return c.roundTrips("a")["b"] != before["b"] })
	if after := c.roundTrips("a")["c"]; after == nil || after != before["c"] {
		t.Errorf("the time to a peer that does not answer went from %v to %v", before["c"], after)
	}
}

func TestGoldpingersTimesBecomeNodeLatencies(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("a", "cpu=1", ""), Node("b", "cpu=1", ""), Node("c", "cpu=1", ""))
	for i, name := range []string{"a", "b", "c"} {
		_, err := c.Client.CoreV1().Nodes().PatchStatus(t.Context(), name,
			fmt.Appendf(nil, `{"status": {"addresses": [{"type": %q, "address": "127.0.1.%d"}]}}`, corev1.NodeInternalIP, i))
		c.must(err)
	}
	var answer atomic.Value
	answer.Store(`{"responses": {"p0": {"OK": true, "HostIP": "127.0.1.0", "response": {"podResults": {
		"p1": {"OK": true, "HostIP": "127.0.1.1", "response-time-ms": 7},
		"p2": {"OK": true, "HostIP": "127.0.1.2", "response-time-ms": 40}}}}}}`)
	goldpinger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, answer.Load()) }))
	defer goldpinger.Close()
	await := func(want string) {
		c.eventually("a's times are "+want, func() bool { return fmt.Sprint(c.roundTrips("a")) == want })
	}

	// The chart grants this only with a Goldpinger.
	c.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: collector},
		rules: [{apiGroups: [berth.scheduler], resources: [nodelatencies], verbs: [create, update]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: collector},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: collector}, subjects: [{kind: ServiceAccount, name: berth, namespace: `+ownNamespace+`}]}`)
	berth := c.run("--goldpinger", goldpinger.URL, "--goldpinger-every", "100ms")
	await("map[b:7 c:40]")
	answer.Store(strings.NewReplacer(": 7}", ": 9}", ": 40}", ": -1}").Replace(answer.Load().(string)))
	await("map[b:9 c:40]")
	berth.awaitLog("the time from a to c is negative")
}
