package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

func TestBindsAMixedWorkloadAndTellsTheRestWhy(t *testing.T) {
	var manifests []Manifest
	for i := range 12 {
		manifests = append(manifests, Node(fmt.Sprint("n", i), "gpu=8 cpu=96", ""))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 220 {
		requests, share := fmt.Sprintf("cpu=2 gpu=%d", 1+random.IntN(2)), Labels("")
		if i%2 == 0 {
			requests, share = "cpu=2", sharing(fmt.Sprintf("gpu-fraction=0.%d", 1+random.IntN(8)))
		}
		manifests = append(manifests, Pod(fmt.Sprint("p", i), requests, share))
	}
	c := newCluster(t, append(manifests, Pod("theirs", "", Spec("schedulerName: other")), Pod("gated", "", Spec("schedulingGates: [{name: wait}]")),
		Pod("garbled", "", Notes("gpu-fraction=half")))...)
	berth := c.run("--gpu-device-names=none")

	waits := func(pod corev1.Pod) bool {
		return strings.HasPrefix(condition(pod).Message, "NoFit: 0 of 12 nodes fit")
	}
	c.eventually("every pod is bound or told", func() bool { return c.count("p", bound)+c.count("p", waits) == 220 })
	placed := c.count("p", bound)
	c.awaitReason("p", 220-placed, "Unschedulable/")
	c.awaitReason("garbled", 1, "InvalidRequest/InvalidRequest: annotation gpu-fraction")
	c.awaitReason("gated", 1, "SchedulingGated/")
	c.eventually("each has one event", func() bool {
		return len(c.events("Scheduled", "p")) == placed && len(c.events("FailedScheduling", "p")) == 220-placed
	})
	c.audit()
	if placed < 90 || placed == 220 || c.count("theirs", bound) != 0 {
		t.Errorf("%d pods are bound, and %d of another scheduler", placed, c.count("theirs", bound))
	}

	for _, route := range []string{"/healthz", "/readyz"} {
		answer, err := http.Get("http://" + berth.awaitLog(`address=(\S+)`) + route)
		c.must(err)
		c.must(answer.Body.Close())
		if answer.StatusCode != http.StatusOK {
			t.Errorf("%s answers %s", route, answer.Status)
		}
	}

	// A restart finds each sharer's GPU in its annotation, and rewrites no reason. Advice may still be arriving, in a condition of its own.
	reasons := func() (all string) {
		for _, pod := range c.pods("p") {
			if !bound(pod) {
				all += fmt.Sprintln(pod.Name, condition(pod).LastProbeTime, condition(pod).Message)
			}
		}
		return all
	}
	before := reasons()
	if status := berth.end(syscall.SIGTERM); status != 0 {
		t.Errorf("exit status %d after SIGTERM", status)
	}
	c.run("--gpu-device-names=none")
	c.create(Pod("marker", ""))
	c.awaitBound("marker", 1)
	if reasons() != before {
		t.Error("a restart rewrote why pods wait")
	}
	c.create(Node("late", "gpu=256 cpu=999 pods=999", ""))
	c.awaitBound("p", 220)
	c.audit()
}

func TestAPlannerBatchesAndMovesPods(t *testing.T) {
	config := configFile(t, `profiles: [{name: thrifty, policies: [{name: PowerAware, args: {optimizer: Nsga2, scaling: Range, maxMoves: 1, batchWindow: 2s,
		cpuLBCriteria: {weight: 0}, memLBCriteria: {weight: 0}, podLBCriteria: {weight: 0}, cpuFragmentationCriteria: {weight: 0}, memFragmentationCriteria: {weight: 0}}}]}]`)
	c := newCluster(t, Drawing(Node("hungry", "cpu=8", ""), 100, 420), Drawing(Node("thrifty", "cpu=4", ""), 50, 70))
	berth := c.run("--config", config)
	berth.awaitLog("msg=scheduling")
	// One at a time, small would take thrifty and push large to hungry.
	c.create(Pod("a-small", "cpu=1"), Pod("large", "cpu=4"))
	c.awaitBound("", 2)
	if node := c.pods("large")[0].Spec.NodeName; node != "thrifty" {
		t.Errorf("large is on %s", node)
	}
	c.create(Objectf(objects.Deployment, "web", `spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
		spec: {schedulerName: berth, containers: [{name: c, image: i, resources: {requests: {cpu: 3}}}]}}}`))
	c.awaitBound("web", 2) // A service's last ready replica would stay where it is.
	c.delete("large")
	// A new leader looks at the running pods at once, and this one would within a minute.
	berth.end(syscall.SIGTERM)
	c.run("--config", config)
	c.eventually("the replica has moved to save power", func() bool {
		events := c.events("Preempted", "web")
		return c.count("web", func(pod corev1.Pod) bool { return pod.Spec.NodeName == "thrifty" }) == 1 && len(events) == 1 && strings.HasPrefix(events[0].Note, "Reoptimize")
	})
}

func TestAStandbyTakesOver(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=2", ""), Pod("first", "gpu=1"))
	leader := c.run("--leader-elect=true")
	c.awaitBound("first", 1)
	standby := c.run("--leader-elect=true")
	standby.awaitLog("standing for the lease")
	if strings.Contains(standby.logged(), "msg=scheduling") {
		t.Fatal("two replicas lead")
	}
	if status := leader.end(syscall.SIGINT); status != 0 {
		t.Errorf("exit status %d after SIGINT", status)
	}
	c.create(Pods("next", 2, "gpu=1"))
	c.awaitReason("next", 1, "Unschedulable/NoFit")
	c.awaitBound("next", 1)
}

func TestADeniedBindFreesItsRoom(t *testing.T) {
	c := newCluster(t, Node("n1", "gpu=1", ""), Pod("denied", "gpu=1"))
	c.denyBinds("denied")
	c.run()
	c.awaitReason("denied", 1, "SchedulerError/")
	c.create(Pod("other", "gpu=1"))
	c.awaitBound("other", 1)
}

func TestVolumesAndClaimsArePreparedBeforeTheBind(t *testing.T) {
	c := newCluster(t, Node("n1", "", ""), Node("n2", "", ""), Node("n3", "", ""), LocalClass, LocalVolume("disk", "n2"), VolumeClaim("data"),
		GPUClass, Devices("n3", 3), DeviceClaim("shared", 1), Objectf(objects.ClaimTemplate, "one", "spec: {spec: %s}", DeviceRequest(1)),
		Objectf(objects.DeviceClass, "plain", "spec: {extendedResourceName: example.com/gpu}"))
	c.run()
	c.create(Pod("volume", "", Mounts("data")), Pods("sharer", 2, "", Gang("sharers", 2), Claims("shared")), Pod("extended", "example.com/gpu=1"))
	c.awaitBound("", 4)
	c.create(Pods("own", 2, "", Spec("resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]")))
	c.awaitBound("own", 1)
	c.awaitReason("own", 1, "Unschedulable/NoFit")
	for _, pod := range c.pods("") {
		if want := map[bool]string{true: "n2", false: "n3"}[pod.Name == "volume"]; bound(pod) && pod.Spec.NodeName != want {
			t.Errorf("%s is on %s, not %s", pod.Name, pod.Spec.NodeName, want)
		}
	}
	if volume := c.field(objects.VolumeClaim, "data", "spec", "volumeName"); volume != "disk" {
		t.Errorf("the claim is bound to %s", volume)
	}
	if users := c.field(objects.ResourceClaim, "shared", "status", "reservedFor"); !strings.Contains(users, "sharer-0") || !strings.Contains(users, "sharer-1") {
		t.Errorf("the shared claim is reserved for %s", users)
	}
	claims, err := c.Client.ResourceV1().ResourceClaims(Namespace).List(t.Context(), metav1.ListOptions{})
	c.must(err)
	given := map[string]int{}
	for _, claim := range claims.Items {
		if claim.Status.Allocation != nil {
			given[claim.Status.Allocation.Devices.Results[0].Device]++
		}
	}
	if fmt.Sprint(given) != "map[gpu-0:1 gpu-1:1 gpu-2:1]" {
		t.Errorf("the devices are given as %v", given)
	}
	c.delete("extended")
	c.awaitBound("own", 2)
}

func TestASnapshotGivesTheClustersPlanAndNoSecret(t *testing.T) {
	const secret = "hunter2"
	leaky := Container("command: [run, " + secret + "], env: [{name: TOKEN, value: " + secret + "}], image: " + secret)
	c := newCluster(t, ownCRDs, Node("n1", "gpu=2", "zone=a rack=a"), Node("n2", "gpu=2", "zone=a rack=b"), Racks, Queue("a", 0, -1), Queue("b", 4, -1),
		LocalClass, LocalVolume("disk", "n2"), VolumeClaim("data"), GPUClass, Devices("n1", 1), DeviceClaim("device", 1),
		Objectf(objects.StorageClass, "cloud", "provisioner: example.com/disk, parameters: {password: %s}", secret),
		Objectf(objects.Job, "job", "spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i, args: [%s]}]}}}", secret),
		PodGroup("g", "queue: b, minMember: 2, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}"),
		Pods("a", 2, "gpu=1", In("a"), On("n1"), leaky), Pod("theirs", "gpu=1", On("n2"), Spec("schedulerName: other")), Pods("g", 2, "gpu=1", Member("g"), leaky),
		Pod("volume", "", Mounts("data"), Notes("note="+secret)), Pod("claim", "", Claims("device")), Pod("huge", "gpu=9"))
	c.eventually("the volume is available", func() bool { return c.field(objects.Volume, "disk", "status", "phase") == "Available" })

	file, flags := filepath.Join(t.TempDir(), "snapshot.json"), []string{"plan", "--check", "-o", "json", "--now", time.Now().Format(time.RFC3339)}
	c.output("snapshot", file)
	saved, err := os.ReadFile(file)
	c.must(err)
	if strings.Contains(string(saved), secret) {
		t.Errorf("the snapshot has a secret: %s", saved)
	}
	timeless := regexp.MustCompile(`"decideSeconds": \S+`)
	live, offline := timeless.ReplaceAllString(c.output(flags...), ""), timeless.ReplaceAllString(c.output(append(flags, "-f", file)...), "")
	if live != offline || strings.Count(live, `"reason": "Reclaim"`) != 2 || strings.Count(live, `"node": `) != 4 {
		t.Errorf("from the cluster: %s\nfrom the snapshot: %s", live, offline)
	}
	if explained := c.output("explain", "ml/huge"); !strings.Contains(explained, "needs 9") {
		t.Errorf("explain said: %s", explained)
	}
	if c.count("", bound) != 3 || len(c.events("FailedScheduling", "")) > 0 {
		t.Error("planning changed the cluster")
	}
}
