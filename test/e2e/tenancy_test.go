package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// tenant has the role edit in the namespace of the tests, under the published admission policy.
type tenant struct {
	*cluster
	client  coreclient.PodInterface
	dynamic dynamic.Interface
}

func (c *cluster) newTenant() *tenant {
	c.t.Helper()
	c.install()
	for document := range strings.SplitSeq(textOf(c.t, "../../deploy/berth.yaml"), "\n---\n") {
		if strings.Contains(document, "\nkind: ValidatingAdmissionPolicy") {
			c.create(Manifest(document))
		}
	}
	c.create(Pod("probe", "", Spec("schedulerName: nobody")), // It brings the namespace.
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: edit, namespace: `+Namespace+`},
	 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: User, name: tenant}]}`)
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "tenant", Groups: []string{"vision-team"}}
	a := &tenant{c, kubernetes.NewForConfigOrDie(config).CoreV1().Pods(Namespace), dynamic.NewForConfigOrDie(config)}
	c.eventually("the role and the policy are in force", func() bool {
		return a.try(NewPod("p", "")) == nil && isDenied(a.try(NewPod("p", "", Admitted("queue: b"))))
	})
	c.delete("probe")
	return a
}

func isDenied(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "only a scheduler")
}

func (a *tenant) try(pod *corev1.Pod) error {
	_, err := a.client.Create(a.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func (a *tenant) submit(pod *corev1.Pod) {
	a.t.Helper()
	_, err := a.client.Create(a.t.Context(), pod, metav1.CreateOptions{})
	a.must(err)
}

// edit sets a label or an annotation of a pod to a value in JSON.
func (a *tenant) edit(pod, field, key, value string) error {
	_, err := a.client.Patch(a.t.Context(), pod, types.MergePatchType, fmt.Appendf(nil, `{"metadata": {%q: {%q: %s}}}`, field, key, value), metav1.PatchOptions{})
	return err
}

func (c *cluster) awaitQueue(name, want string, path ...string) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("queue %s has %s in its status", name, want), func() bool {
		return strings.Contains(c.field(objects.Queue, name, append([]string{"status"}, path...)...), want)
	})
}

func TestATenantCannotWriteWhatBerthRecords(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=8", ""), Node("n2", "gpu=8", ""), Node("n3", "gpu=8", ""), Queue("a", 8, 8), Queue("b", 8, 8))
	a := c.newTenant()
	berth := c.run()
	a.submit(NewPod("first", "gpu=8", In("a")))
	c.awaitBound("first", 1)
	a.submit(NewPod("more", "gpu=8", In("a")))
	c.awaitReason("more", 1, "OverLimit")

	for _, key := range []string{v1alpha1.AnnotationAdmitted, v1alpha1.AnnotationStartedWith, v1alpha1.AnnotationGPUs, v1alpha1.AnnotationVisibleDevices,
		v1alpha1.AnnotationNUMA, v1alpha1.AnnotationBackupNode} {
		for what, err := range map[string]error{
			"on a bound pod": a.edit("first", "annotations", key, `"1"`), "on a waiting pod": a.edit("more", "annotations", key, `"1"`),
			"on a new pod": a.try(NewPod("p", "", Notes(key+"=1"), Spec("nodeName: n1"))),
		} {
			if !isDenied(err) {
				t.Errorf("writing %s %s gives %v", key, what, err)
			}
		}
	}
	for what, err := range map[string]error{
		"removing the record": a.edit("first", "annotations", v1alpha1.AnnotationAdmitted, "null"), "adding a share": a.edit("first", "annotations", v1alpha1.AnnotationGPUFraction, `"0.9"`),
	} {
		if !isDenied(err) {
			t.Errorf("%s gives %v", what, err)
		}
	}
	c.must(a.edit("first", "annotations", v1alpha1.AnnotationCheckpointInterval, `"10m"`))
	c.must(a.edit("more", "annotations", v1alpha1.AnnotationGPUMemory, `"1"`))
	c.must(a.edit("more", "annotations", v1alpha1.AnnotationGPUMemory, "null"))

	c.must(a.edit("first", "labels", v1alpha1.LabelQueue, `"b"`))
	berth.end(syscall.SIGKILL)
	c.run()
	c.create(Pod("theirs", "gpu=8", In("b")))
	c.awaitBound("theirs", 1)
	c.awaitReason("more", 1, "OverLimit")
	if queues := strings.Join(strings.Fields(c.output("queues")), " "); !strings.Contains(queues, "a 8 8 8 8 8") || !strings.Contains(queues, "b 8 8 8 8 0") {
		t.Errorf("berth queues says %s", queues)
	}
}

func TestATenantHasItsPodGroupsAndReadsItsOwnQueue(t *testing.T) {
	c := newCluster(t, ownCRDs, Queue("vision", 8, -1), Queue("speech", 8, -1))
	a := c.newTenant()
	for document := range strings.SplitSeq(renderChart(t, "tenants: {queueReaders: {vision: [vision-team]}}"), "\n---\n") {
		if strings.Contains(document, "read-queue-vision") {
			c.create(Manifest(document))
		}
	}
	c.create(PodGroup("g", "minMember: 2"))
	groups, queues := a.dynamic.Resource(objects.PodGroup.At(v1alpha1.Version)).Namespace(Namespace), a.dynamic.Resource(objects.Queue.At(v1alpha1.Version))
	c.eventually("the tenant edits its PodGroup and reads its Queue", func() bool {
		_, editErr := groups.Patch(t.Context(), "g", types.MergePatchType, []byte(`{"spec": {"minMember": 3}}`), metav1.PatchOptions{})
		_, readErr := queues.Get(t.Context(), "vision", metav1.GetOptions{})
		return editErr == nil && readErr == nil
	})
	_, other := queues.Get(t.Context(), "speech", metav1.GetOptions{})
	_, change := queues.Patch(t.Context(), "vision", types.MergePatchType, []byte(`{"spec": {"priority": 1}}`), metav1.PatchOptions{})
	_, status := groups.Patch(t.Context(), "g", types.MergePatchType, []byte(`{}`), metav1.PatchOptions{}, "status")
	for _, err := range []error{other, change, status} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestABudgetThatComesLaterIsToldOf(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=8", ""), Queue("a", 0, -1, "reclaimMinRuntime: 1h"), Queue("b", 8, -1), Pod("web", "gpu=8", In("a"), Labels("app=web")))
	berth := c.run()
	c.awaitRunning("web", 1)
	c.create(Pod("claim", "gpu=8", In("b")))
	c.awaitReason("claim", 1, "Unschedulable/NoFit")
	c.create(Objectf(objects.Budget, "web", "spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}"))
	const words = "a disruption budget keeps queue a from giving back 8 GPUs"
	c.eventually("the claimant is told", func() bool {
		return strings.Contains(condition(c.pods("claim")[0]).Message, words) && strings.Contains(fmt.Sprint(c.events("FailedScheduling", "claim")), words)
	})
	berth.awaitMetric(`berth_queue_shielded{queue="a",resource="gpu"}`, 8)
}

func TestAQueuesStatusAndMetricsHaveItsTermsAndItsFaults(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=8 google.com/tpu=8", ""), Pods("p", 3, "google.com/tpu=2", In("q")),
		QueueWith("q", `maxRunningGangs: 2, resources: {gpu: {quota: 4, lendingLimit: "1"}, extended: {google.com/tpu: {limit: 6}}}`))
	for _, bad := range []string{"order: Random", "maxRunningGangs: -1", "resources: {extended: {cpu: {quota: 1}}}", "resources: {gpu: {lendingLimit: -2}}"} {
		if err := c.tryCreate(QueueWith("bad", bad)); !apierrors.IsInvalid(err) {
			t.Errorf("%s gives %v", bad, err)
		}
	}
	berth := c.run()
	c.awaitReason("p", 1, "OverLimit")
	c.awaitQueue("q", "google.com/tpu:4", "allocated")
	c.awaitQueue("q", "2", "runningGangs")
	c.awaitQueue("q", "has a limit and no quota", "conditions")
	for series, want := range map[string]float64{
		`berth_queue_allocated{queue="q",resource="google.com/tpu"}`: 4, `berth_queue_limit{queue="q",resource="google.com/tpu"}`: 6,
		`berth_queue_lending_limit{queue="q",resource="gpu"}`: 1, `berth_queue_running_gangs{queue="q"}`: 2, `berth_queue_max_running_gangs{queue="q"}`: 2,
	} {
		berth.awaitMetric(series, want)
	}

	c.create(Queue("child", 1, -1, "parentQueue: q"))
	c.awaitQueue("q", "ParentHasPods", "conditions")
	_, err := c.Dynamic.Resource(objects.Queue.At(v1alpha1.Version)).Patch(t.Context(), "q", types.MergePatchType, []byte(`{"spec": {"resources": {"extended": null}}}`), metav1.PatchOptions{})
	c.must(err)
	c.eventually("the status has lost the resource and the warning", func() bool {
		status := c.field(objects.Queue, "q", "status")
		return !strings.Contains(status, "tpu") && !strings.Contains(status, "BarsPods")
	})
}

// Were the Job's spec not read, it would seem to want one pod, and that one would be bound.
func TestAGangJobIsNeverBoundInPart(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=3", ""))
	c.run()
	c.create(Objectf(objects.Job, "train, annotations: {berth.scheduler/batch-min-member: '4'}", `spec: {parallelism: 4, completions: 4, template: {spec: {
	 schedulerName: berth, restartPolicy: Never, containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}}`))
	c.eventually("all four are told that the gang does not fit", func() bool {
		if n := c.count("train", bound); n > 0 {
			t.Fatalf("%d of the gang are bound", n)
		}
		return c.count("train", func(pod corev1.Pod) bool { return strings.HasPrefix(condition(pod).Message, "GangDoesNotFit") }) == 4
	})
	c.create(Node("n2", "gpu=1", ""))
	c.awaitBound("train", 4)
}

func TestClaimsAreAllocatedWhereDRAIsServedOnlyInABetaVersion(t *testing.T) {
	t.Parallel()
	for version, hidden := range map[string][]string{"v1beta2": {"v1"}, "v1beta1": {"v1", "v1beta2"}} {
		t.Run(version, func(t *testing.T) {
			c := newCluster(t, ownCRDs, Node("n1", "", ""), Queue("q", 0, 2), Devices("n1", 4), DeviceClaim("first", 2), DeviceClaim("second", 1),
				Objectf(objects.DeviceClass, "gpu.example.com", "spec: {config: [{opaque: {driver: gpu.example.com, parameters: {mode: fast}}}]}"),
				Pod("first", "", In("q"), Claims("first")))
			var writes atomic.Int32
			c.run(c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
				for _, newer := range hidden {
					if strings.HasPrefix(r.URL.Path+"/", "/apis/resource.k8s.io/"+newer+"/") {
						refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound)
						return
					}
				}
				if r.URL.Path == "/apis" || r.URL.Path == "/api" {
					r.Header.Set("Accept", "application/json") // Each version is then asked what it has.
				}
				if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "resource.k8s.io/"+version) {
					writes.Add(1)
				}
				forward.ServeHTTP(w, r)
			}))
			c.awaitBound("first", 1)
			if allocation := c.field(objects.ResourceClaim, "first", "status", "allocation"); !strings.Contains(allocation, "gpu-1") || !strings.Contains(allocation, "fast") || writes.Load() == 0 {
				t.Errorf("after %d writes the allocation is %s", writes.Load(), allocation)
			}
			c.create(Pod("second", "", In("q"), Claims("second")))
			c.awaitReason("second", 1, "OverLimit")
		})
	}
}
