package e2e

import (
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func configFile(t *testing.T, fields string) string {
	t.Helper()
	return saved(t, "config.yaml", "{apiVersion: berth.scheduler/v1alpha1, kind: Configuration, "+fields+"}")
}

func TestEveryKindOfGangStartsWhole(t *testing.T) {
	c := newCluster(t)
	// The definitions arrive while berth runs.
	c.run("--scheduler-name=berth", "--scheduler-name=volcano").awaitLog("msg=scheduling")
	c.create(ownCRDs, foreignCRD(objects.KAIQueue), foreignCRD(objects.KAIPodGroup), foreignCRD(objects.VolcanoPodGroup), foreignCRD(objects.CoPodGroup), foreignCRD(objects.PyTorchJob))
	const unlimited = "{quota: -1, limit: -1, overQuotaWeight: 1}"
	only := func(name string) Option { return Spec("nodeSelector: {for: " + name + "}") }
	gangs := map[string]Manifest{
		"own": Join(PodGroup("own", "minMember: 2"), Pods("own", 2, "gpu=1", only("own"), Member("own"))),
		"kai": Join(Objectf(objects.KAIQueue, "team", "spec: {resources: {gpu: %[1]s, cpu: %[1]s, memory: %[1]s}}", unlimited),
			Objectf(objects.KAIPodGroup, "kai", "spec: {minMember: 2, queue: team}"), Pods("kai", 2, "gpu=1", only("kai"), Member("kai"))),
		"volcano": Join(Objectf(objects.VolcanoPodGroup, "volcano", "spec: {minMember: 2}"), Pods("volcano", 2, "gpu=1", only("volcano"), Notes("scheduling.k8s.io/group-name=volcano"))),
		"co":      Join(Objectf(objects.CoPodGroup, "co", "spec: {minMember: 2}"), Pods("co", 2, "gpu=1", only("co"), Labels("scheduling.x-k8s.io/pod-group=co"))),
		"native": Join(Objectf(objects.NativePodGroup, "native", "spec: {schedulingPolicy: {gang: {minCount: 2}}}"),
			Pods("native", 2, "gpu=1", only("native"), Spec("schedulingGroup: {podGroupName: native}"))),
		"label": Pods("label", 2, "gpu=1", only("label"), Gang("label", 2)),
		"job": Objectf(objects.Job, "job, annotations: {kai.scheduler/batch-min-member: '2'}", `spec: {parallelism: 2, template: {spec: {schedulerName: berth,
			nodeSelector: {for: job}, restartPolicy: Never, containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}}`),
	}
	for name, manifest := range gangs {
		c.create(Node(name+"-a", "gpu=1", "for="+name), manifest)
	}
	c.create(Node("torch-a", "gpu=1", "for=torch"), Objectf(objects.PyTorchJob, "torch", "spec: {pytorchReplicaSpecs: {Worker: {replicas: 2}}}"))
	c.create(Pods("torch", 2, "gpu=1", only("torch"), Owner("kubeflow.org/v1", "PyTorchJob", "torch"), func(pod *corev1.Pod) {
		pod.OwnerReferences[0].UID = types.UID(c.field(objects.PyTorchJob, "torch", "metadata", "uid"))
	}))
	gangs["torch"] = ""
	c.awaitReason("", 2*len(gangs), "Unschedulable/GangDoesNotFit: 1 of 2 fit")
	c.eventually("the PodGroup says why", func() bool {
		return strings.Contains(c.field(objects.PodGroup, "own", "status", "conditions"), "GangDoesNotFit")
	})
	for name := range gangs {
		c.create(Node(name+"-b", "gpu=1", "for="+name))
	}
	c.awaitBound("", 2*len(gangs))
	c.eventually("status is written", func() bool {
		return c.field(objects.KAIQueue, "team", "status", "allocated", "nvidia.com/gpu") == "2" &&
			c.field(objects.KAIPodGroup, "kai", "status", "resourcesStatus", "allocated", "nvidia.com/gpu") == "2" &&
			c.field(objects.PodGroup, "own", "status", "schedulingConditions") == "[]" &&
			c.field(objects.VolcanoPodGroup, "volcano", "status", "phase") == "Inqueue" &&
			c.field(objects.PodGroup, "own", "metadata", "annotations", "berth.scheduler/last-start-timestamp") != "<nil>"
	})

	// Status is written only on change: a later change to another object is seen, and this one stays as it is.
	version := c.field(objects.KAIQueue, "team", "metadata", "resourceVersion")
	c.create(Queue("orphan", 0, -1, "parentQueue: none"), Pod("stray", "", In("orphan")))
	c.awaitReason("stray", 1, "NoQueue/")
	c.eventually("the queue says why", func() bool {
		return strings.Contains(c.field(objects.Queue, "orphan", "status", "conditions"), "does not exist")
	})
	if c.field(objects.KAIQueue, "team", "metadata", "resourceVersion") != version {
		t.Error("an unchanged queue was written again")
	}

	for what, manifest := range map[string]Manifest{
		"a negative quota": Queue("bad", -2, -1), "its own parent": Queue("bad", 0, -1, "parentQueue: bad"), "a garbled duration": Queue("bad", 0, -1, "preemptMinRuntime: soon"),
		"two minimums": PodGroup("bad", "minMember: 1, minSubGroup: 1"), "a repeated subgroup": PodGroup("bad", "subGroups: [{name: a}, {name: a}]"),
		"a level below the host": Objectf(objects.Topology, "bad", "spec: {levels: [{nodeLabel: kubernetes.io/hostname}, {nodeLabel: rack}]}"),
	} {
		if err := c.tryCreate(manifest); err == nil || !strings.Contains(err.Error(), "is invalid") {
			t.Errorf("%s gives %v", what, err)
		}
	}
}

func TestReclaimEvictsOnceAndHoldsTheRoomAcrossARestart(t *testing.T) {
	slow := Notes(sandbox.AnnotationShutdown + "=1h")
	c := newCluster(t, ownCRDs, Node("n1", "gpu=4", ""), Node("n2", "gpu=4", ""), Queue("a", 4, -1), Queue("b", 4, -1),
		Pods("a", 7, "gpu=1", In("a"), slow, Spec("terminationGracePeriodSeconds: 3600")))
	berth := c.run("--config", configFile(t, "batch: {maxMoves: 0, usageHalfLife: 2s}"))
	c.eventually("all run", func() bool {
		return c.count("a", func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }) == 7
	})
	c.eventually("past use is recorded", func() bool {
		return strings.Contains(c.field(objects.Queue, "a", "metadata", "annotations", "berth.scheduler/usage"), `"gpu":0.`)
	})
	c.create(Pod("claim", "gpu=4", In("b")))
	c.eventually("three victims are told who gains", func() bool {
		events := c.events("Preempted", "a")
		return len(events) == 3 && strings.Contains(events[0].Note, "Reclaim: evicted for ml/claim")
	})
	c.awaitReason("claim", 1, "Unschedulable/AfterEvictions")

	berth.end(syscall.SIGKILL)
	c.create(Pod("thief", "gpu=1", In("a")))
	c.run()
	c.awaitReason("thief", 1, "Unschedulable/Reserved")
	for _, pod := range c.pods("a") {
		if pod.DeletionTimestamp != nil {
			if c.count("claim", bound)+c.count("thief", bound) > 0 {
				t.Fatal("a pod was bound while victims held the room")
			}
			c.delete(pod.Name)
		}
	}
	c.awaitBound("claim", 1)
	c.awaitReason("thief", 1, "Unschedulable/NoFit")
	c.audit()
	if c.count("a", bound) != 4 || len(c.events("Preempted", "")) != 3 {
		t.Errorf("%d of a's pods are left, after %d evictions", c.count("a", bound), len(c.events("Preempted", "")))
	}
}

func TestAGangGivesUpSurplusForItsOwnSubgroup(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=3", ""), PodGroup("g", "subGroups: [{name: work, minMember: 2}, {name: serve, minMember: 1}]"),
		Pods("work", 3, "gpu=1", On("n1"), Member("g/work")), Pod("serve", "gpu=1", Member("g/serve")))
	berth := c.run()
	berth.awaitLog("evicted.*ml/work-.*its own gang needs")
	c.awaitBound("serve", 1)
	if left := c.count("work", bound); left != 2 {
		t.Errorf("%d workers are left, want 2", left)
	}
}

func TestARefusedEvictionIsRespected(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Node("n2", "gpu=1", ""), Node("n3", "gpu=1", ""),
		Objectf(objects.PriorityClass, "mid", "value: 10"), Objectf(objects.PriorityClass, "high", "value: 20"),
		Objectf(objects.Budget, "guarded", "spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}"),
		// berth cannot foresee this refusal, any more than a budget that is spent at the last moment.
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: deny}, spec: {validations: [{expression: "request.name != 'vetoed'"}],
		 matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: deny}, spec: {policyName: deny, validationActions: [Deny]}}`)
	c.create(Pod("guarded", "gpu=1", On("n1"), Labels("app=guarded")), Pod("vetoed", "gpu=1", On("n2")), Pod("plain", "gpu=1", On("n3"), Spec("priorityClassName: mid")))
	c.eventually("the policy is in force", func() bool {
		return c.Client.CoreV1().Pods(Namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "vetoed"},
			DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}) != nil
	})
	berth := c.run()
	c.create(Pods("urgent", 3, "gpu=1", Spec("priorityClassName: high")))
	berth.awaitLog("an eviction was refused.*ml/vetoed")
	c.awaitBound("urgent", 1)
	c.awaitReason("urgent", 2, "Unschedulable/NoFit")
	if c.count("guarded", bound)+c.count("vetoed", bound) != 2 || c.count("urgent", func(pod corev1.Pod) bool { return pod.Status.NominatedNodeName != "" && !bound(pod) }) > 0 {
		t.Error("a protected pod is gone, or room is still held for nothing")
	}

	// Once the budget has room, it is used.
	c.create(Pod("guarded-too", "", On("n2"), Labels("app=guarded")))
	c.awaitBound("urgent", 2)
}

func TestABudgetThatIsSpentAtTheLastMomentIsRespected(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Node("n2", "", ""), Objectf(objects.PriorityClass, "high", "value: 20"),
		Objectf(objects.Budget, "web", "spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}"),
		Pod("web-victim", "gpu=1", On("n1"), Labels("app=web")), Pod("web-other", "", On("n2"), Labels("app=web")))
	c.eventually("the budget allows one", func() bool { return c.field(objects.Budget, "web", "status", "disruptionsAllowed") == "1" })

	// Someone else's eviction gets in just ahead of berth's.
	var once sync.Once
	berth := c.run(c.proxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			once.Do(func() {
				if err := c.Client.CoreV1().Pods(Namespace).EvictV1(r.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "web-other"}}); err != nil {
					t.Error(err)
				}
			})
		}
		forward.ServeHTTP(w, r)
	}))
	c.create(Pod("urgent", "gpu=1", Spec("priorityClassName: high")))
	berth.awaitLog("an eviction was refused.*ml/web-victim.*disruption budget")
	c.awaitReason("urgent", 1, "Unschedulable/NoFit")
	if c.count("web-victim", bound) != 1 {
		t.Error("the victim is gone")
	}
}

func TestConsolidationMovesAReplica(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n0", "gpu=1", ""), Node("n1", "gpu=2", ""), Queue("q", 9, -1), Objectf(objects.Deployment, "web, labels: {berth.scheduler/queue: q}",
		`spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {schedulerName: berth,
		 containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}}`))
	c.run("--config", configFile(t, "batch: {restartCost: 1s}"))
	c.awaitBound("web", 2) // A service's last ready replica would stay where it is.
	c.create(Node("n2", "gpu=1", ""), Pod("big", "gpu=2", In("q")))
	c.awaitBound("big", 1)
	c.eventually("the replica is on n2", func() bool {
		return c.count("web", func(pod corev1.Pod) bool { return pod.Spec.NodeName == "n2" }) == 1
	})
	c.eventually("it was moved once", func() bool { return len(c.events("Preempted", "web")) == 1 })
	if conditions := c.field(objects.Pod, "big", "status", "conditions"); !strings.Contains(conditions, `"node":"n2"`) {
		t.Errorf("the move is not recorded on the claimant: %s", conditions)
	}
}

func TestAStaleGangIsStampedAndStopped(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("n1", "gpu=4", ""), PodGroup("g", "minMember: 2, stalenessGracePeriod: 1h"), Pods("g", 2, "gpu=1", Member("g")),
		Pods("short", 2, "gpu=1", Gang("short", 2), Notes("berth.scheduler/staleness-grace-period=2s")))
	c.run()
	c.awaitBound("", 4)
	stamped := func() bool {
		return c.field(objects.PodGroup, "g", "metadata", "annotations", "berth.scheduler/stale-podgroup-timestamp") != "<nil>"
	}
	c.delete("g-1")
	c.delete("short-1")
	c.eventually("the PodGroup is stamped", stamped)
	c.eventually("the other gang is stopped", func() bool { return len(c.pods("short")) == 0 && len(c.events("Preempted", "short-0")) == 1 })
	c.create(Pod("g-2", "gpu=1", Member("g")))
	c.eventually("the stamp is gone", func() bool { return !stamped() })
	c.awaitBound("g", 2)
}
