package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func freeAddress(c *cluster) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	c.must(listener.Close())
	return listener.Addr().String()
}

// startPrometheus runs a real one, which scrapes the address of each job, and returns its URL.
func startPrometheus(c *cluster, jobs map[string]string) string {
	config, address := "global: {scrape_interval: 500ms, evaluation_interval: 1s}\nscrape_configs:\n", freeAddress(c)
	for job, target := range jobs {
		config += fmt.Sprintf("- {job_name: %s, static_configs: [{targets: [%q], labels: {namespace: monitoring, pod: %[1]s-0}}]}\n", job, target)
	}
	server := exec.Command("prometheus", "--config.file", saved(c.t, "config.yaml", config), "--storage.tsdb.path", c.t.TempDir(), "--web.listen-address", address)
	c.must(server.Start())
	c.t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return "http://" + address
}

func idleStatus(want corev1.ConditionStatus) func(corev1.Pod) bool {
	return func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == v1alpha1.ConditionIdle && c.Status == want })
	}
}

func (c *cluster) awaitField(kind *objects.Kind, name, want string, path ...string) {
	c.t.Helper()
	c.eventually(fmt.Sprint(name, path, " has ", want), func() bool { return strings.Contains(c.field(kind, name, path...), want) })
}

// fromNow turns a real time into one that counts from the test kit's.
func fromNow(after time.Duration) time.Duration { return time.Since(Now) + after }

func TestIdleGPUsAndWattsThroughPrometheus(t *testing.T) {
	if _, err := exec.LookPath("prometheus"); err != nil {
		t.Skip("there is no prometheus on PATH")
	}
	c := newCluster(t, ownCRDs)
	c.create(Metered("a1", "rack=a"), Queue("notebooks", 8, -1, "idleReclaimAfter: 1s"), Queue("train", 0, -1),
		PowerBudget("racks", "", 5000, "per: rack"), Window("later", "", fromNow(100*time.Hour), 0),
		Pod("sleeper", "gpu=2", On("a1"), In("notebooks")), Pod("worker", "gpu=2", On("a1"), In("notebooks")), Pod("half-seen", "gpu=4", On("a1"), In("notebooks")))
	var silent atomic.Bool
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for i, pod := range []string{"sleeper", "sleeper", "worker", "worker", "half-seen", "half-seen"} {
			labels := fmt.Sprintf(`{UUID="GPU-%d",Hostname="a1",namespace=%q,pod=%q}`, i, Namespace, pod)
			if !silent.Load() {
				_, _ = fmt.Fprintf(w, "DCGM_FI_DEV_GPU_UTIL%s %d\nDCGM_FI_DEV_POWER_USAGE%[1]s 200\n", labels, map[int]int{3: 90}[i])
			}
		}
	}))
	t.Cleanup(exporter.Close)
	listen := freeAddress(c)
	server := startPrometheus(c, map[string]string{"dcgm": exporter.Listener.Addr().String(), "berth": listen})
	p := c.run("--listen", listen, "--prometheus", server, "--idle-window", "4s", "--accounts-interval", "1s")

	c.eventually("the sleeper is idle", func() bool { return c.count("sleeper", idleStatus(corev1.ConditionTrue)) == 1 })
	c.eventually("its owner is told", func() bool { return len(c.events("GPUsIdle", "sleeper")) == 1 })
	p.awaitMetric(`berth_idle_gpus{queue="notebooks"}`, 2)
	c.awaitField(objects.PowerBudget, "racks", "measuredGPUWatts:1200", "status", "groups")
	c.awaitField(objects.PowerBudget, "racks", "MeasuredAboveModel", "status", "conditions")
	p.awaitLog("draw more than modelled")
	c.eventually("the page shows it all", func() bool {
		_, state := p.fetch("/ui/state")
		return strings.Contains(state, "2 GPUs held and idle") && strings.Contains(state, "measured at 1200 W") && strings.Contains(state, "3 pods in the way")
	})

	silent.Store(true)
	c.eventually("the sleeper is not known to be idle", func() bool { return c.count("sleeper", idleStatus(corev1.ConditionUnknown)) == 1 })
	c.create(Pod("claimant", "gpu=2", In("train")), Pod("huge", "gpu=8", In("train")))
	c.awaitReason("claimant", 1, "Unschedulable/")
	if c.count("sleeper", bound) != 1 {
		t.Fatal("a pod was evicted with no measurement")
	}
	silent.Store(false)
	c.awaitBound("claimant", 1)
	if c.count("worker", bound)+c.count("half-seen", bound) != 2 || c.count("", idleStatus(corev1.ConditionTrue)) > 0 {
		t.Error("a pod with a busy or an unmeasured GPU was taken for idle")
	}
	checkDashboard(c, server)
}

func checkDashboard(c *cluster, server string) {
	var dashboard struct {
		Panels []struct {
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	c.must(json.Unmarshal([]byte(textOf(c.t, chartDir+"/files/dashboard.json")), &dashboard))
	client, err := api.NewClient(api.Config{Address: server})
	c.must(err)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := strings.NewReplacer("$job", "berth", "$__range", "5m", "$__rate_interval", "1m").Replace(target.Expr)
			c.eventually(query+" has data", func() bool {
				value, _, err := promv1.NewAPI(client).Query(c.t.Context(), query, time.Time{})
				c.must(err)
				vector, _ := value.(model.Vector)
				return len(vector) > 0
			})
		}
	}
}

func TestAWindowABudgetAndAHeldQueueWorkLive(t *testing.T) {
	c := newCluster(t, ownCRDs)
	c.create(Metered("a1", "rack=a"), Metered("b1", "rack=b"), PowerBudget("racks", "", 1400, "per: rack"), Queue("held", 8, -1, "state: Held"),
		Window("soon", "rack=a", fromNow(time.Hour), 0, "drain: true"), Window("backwards", "", 2*time.Hour, time.Hour),
		Pod("old", "gpu=1", On("a1")), Pod("busy", "gpu=3", On("b1")))
	p := c.run()
	c.awaitField(objects.Maintenance, "soon", "NoEstimate", "status", "inTheWay")
	c.awaitField(objects.Maintenance, "backwards", "Invalid", "status", "phase")
	c.awaitField(objects.PowerBudget, "racks", "modelledWatts:1300", "status", "groups")
	only := func(node string) Option { return Spec("nodeSelector: {kubernetes.io/hostname: " + node + "}") }
	c.create(Pod("long", "gpu=1", only("a1")), Pod("short", "gpu=1", only("a1"), Lasts(time.Minute)), Pod("hungry", "gpu=2", only("b1")), Pod("parked", "cpu=1", In("held")))
	c.awaitBound("short", 1)
	c.awaitReason("long", 1, "Unschedulable/Maintenance")
	c.awaitReason("hungry", 1, "PowerBudget/PowerBudget")
	c.awaitReason("parked", 1, "QueueHeld/QueueHeld")
	p.awaitMetric(`berth_queue_closed{queue="held",state="Held"}`, 1)

	windows := c.Dynamic.Resource(objects.Maintenance.At(v1alpha1.Version))
	start := fmt.Sprintf(`{"spec":{"start":%q}}`, time.Now().Add(2*time.Second).UTC().Format(time.RFC3339))
	_, err := windows.Patch(t.Context(), "soon", types.MergePatchType, []byte(start), metav1.PatchOptions{})
	c.must(err)
	c.awaitBound("old", 0)
	c.awaitField(objects.Maintenance, "soon", "Active", "status", "phase")
	c.awaitField(objects.Maintenance, "soon", "NothingInTheWay", "status", "conditions")
	c.must(windows.Delete(t.Context(), "soon", metav1.DeleteOptions{}))
	c.must(c.Dynamic.Resource(objects.PowerBudget.At(v1alpha1.Version)).Delete(t.Context(), "racks", metav1.DeleteOptions{}))
	c.awaitBound("long", 1)
	c.awaitBound("hungry", 1)
}

func TestAccountsOutliveTheLeader(t *testing.T) {
	c := newCluster(t, Metered("a1", ""), Pod("job", "gpu=4", On("a1")))
	// read returns the GPU-seconds that are saved, and up to when.
	read := func(after time.Time) (held float64, until time.Time) {
		c.eventually("the accounts are saved", func() bool {
			var saved struct {
				Until    time.Time `json:"until"`
				Accounts []struct {
					Held float64 `json:"held"`
				} `json:"accounts"`
			}
			object, err := c.Client.CoreV1().ConfigMaps(ownNamespace).Get(t.Context(), "berth-accounts", metav1.GetOptions{})
			if err == nil {
				c.must(json.Unmarshal([]byte(object.Data["accounts.json"]), &saved))
				held, until = saved.Accounts[0].Held, saved.Until
			}
			return until.After(after)
		})
		return held, until
	}
	first := c.run("--accounts-interval", "1s")
	before, from := read(time.Time{})
	first.end(syscall.SIGKILL)
	time.Sleep(2 * time.Second)
	second := c.run("--accounts-interval", "1s")
	after, to := read(time.Now().Add(2 * time.Second))
	if wrong := after - before - 4*to.Sub(from).Seconds(); wrong < -0.1 || wrong > 0.1 {
		t.Errorf("4 GPUs were charged %v seconds in %s", after-before, to.Sub(from))
	}
	c.eventually("the counter goes on", func() bool {
		return second.metric(`berth_gpu_held_seconds_total{gpu_model="",pod_namespace="`+Namespace+`",queue="default"}`) >= after
	})
}

func TestAGangsNodesAreRequestedAtOnce(t *testing.T) {
	kind := &objects.Kind{GroupKind: schema.GroupKind{Group: "autoscaling.x-k8s.io", Kind: "ProvisioningRequest"}, Versions: []string{"v1"}, Resource: "provisioningrequests", Namespaced: true}
	c := newCluster(t, ownCRDs, foreignCRD(kind))
	c.create(Node("a1", "gpu=8", "zone=z rack=a"), Racks, Queue("grows", 0, 24, "provisioning: {parameters: {ValidUntilSeconds: '600'}}"), Queue("fixed", 0, -1),
		PodGroup("first", "queue: grows, minMember: 2, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}"),
		Pods("first", 2, "gpu=8", Member("first")), Pods("second", 2, "gpu=8", In("grows"), Gang("second", 2)), Pods("other", 2, "gpu=8", In("fixed"), Gang("other", 2)))
	c.run()
	consumes := func(pod corev1.Pod) bool {
		return pod.Annotations["autoscaling.x-k8s.io/consume-provisioning-request"] != ""
	}
	requests := func() (names []string) {
		list, err := c.Dynamic.Resource(kind.At("v1")).List(t.Context(), metav1.ListOptions{})
		c.must(err)
		for _, item := range list.Items {
			names = append(names, item.GetName())
		}
		return names
	}
	c.eventually("the first gang has a request", func() bool { return c.count("first", consumes) == 2 })
	names := requests()
	if len(names) != 1 || c.count("", consumes) != 2 {
		t.Fatalf("the queue's limit allows one gang, and the requests are %v", names)
	}
	c.awaitField(kind, names[0], "count:2", "spec")
	template, err := c.Client.CoreV1().PodTemplates(Namespace).Get(t.Context(), names[0]+"-0", metav1.GetOptions{})
	c.must(err)
	if affinity := template.Template.Spec.Affinity; affinity == nil || affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey != "rack" {
		t.Errorf("the template does not ask for one rack: %v", affinity)
	}
	for _, pod := range slices.Concat(c.pods("second"), c.pods("other")) {
		c.delete(pod.Name)
	}
	c.create(Node("a2", "gpu=8", "zone=z rack=a"))
	c.awaitBound("first", 2)
	c.eventually("the request is withdrawn", func() bool { return len(requests()) == 0 })
}
