package e2e

import (
	"context"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/events"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/sandbox"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

var nearTower = Labels("delay_tower=10")

// newSite has nodes a, b and c of 2 GiB. They, and a node d should it come, are 5 ms from a tower.
// The test fails if a kubelet would ever have to reject a pod for lack of memory.
func newSite(t *testing.T) *cluster {
	c := newCluster(t, ownCRDs, Node("a", "memory=2Gi", ""), Node("b", "memory=2Gi", ""), Node("c", "memory=2Gi", ""))
	c.create(Objectf(objects.NodeLatency, "tower", "rttMs: {a: 5, b: 5, c: 5, d: 5}"))
	c.observe(func(_ *corev1.Pod, all map[types.UID]*corev1.Pod) {
		used := map[string]int64{}
		for _, pod := range all {
			if node := pod.Spec.NodeName; node != "" && pod.Status.Phase != corev1.PodFailed {
				used[node] += memoryOf(pod).Value()
				if used[node] > 2<<30 {
					t.Errorf("node %s is overfull", node)
				}
			}
		}
	})
	return c
}

func memoryOf(pod *corev1.Pod) *resource.Quantity {
	return pod.Spec.Containers[0].Resources.Requests.Memory()
}

// observe calls check after each change of any pod, in the order in which they happen.
func (c *cluster) observe(check func(changed *corev1.Pod, all map[types.UID]*corev1.Pod)) {
	changes, err := c.Client.CoreV1().Pods("").Watch(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	done := make(chan struct{})
	c.t.Cleanup(func() { changes.Stop(); <-done })
	go func() {
		defer close(done)
		all := map[types.UID]*corev1.Pod{}
		for change := range changes.ResultChan() {
			if pod, is := change.Object.(*corev1.Pod); is {
				all[pod.UID] = pod
				if change.Type == watch.Deleted {
					delete(all, pod.UID)
				}
				check(pod, all)
			}
		}
	}()
}

// cameras is a Deployment of pods of 1 GiB that are bound to the tower, and take so long to stop.
func cameras(replicas int, shutdown string) Manifest {
	return Objectf(objects.Deployment, "cam", `spec: {replicas: %d, selector: {matchLabels: {app: cam}}, template: {
		metadata: {labels: {app: cam, delay_tower: "10"}, annotations: {%s: %s}},
		spec: {schedulerName: berth, terminationGracePeriodSeconds: 3600, containers: [{name: main, image: "app:1", resources: {requests: {memory: 1Gi}}}]}}}`,
		replicas, sandbox.AnnotationShutdown, shutdown)
}

func backupOf(pod corev1.Pod) string { return pod.Annotations[v1alpha1.AnnotationBackupNode] }

func (c *cluster) placeholders() []corev1.Pod {
	list, err := c.Client.CoreV1().Pods("").List(c.t.Context(), metav1.ListOptions{LabelSelector: v1alpha1.LabelPlaceholder + "=true"})
	c.must(err)
	return list.Items
}

// awaitPlaceholders takes their nodes and memory, such as "a=1Gi b=2Gi".
func (c *cluster) awaitPlaceholders(want string) []corev1.Pod {
	c.t.Helper()
	var pods []corev1.Pod
	c.eventually("the placeholders are "+want, func() bool {
		var sizes []string
		pods = c.placeholders()
		for _, pod := range pods {
			sizes = append(sizes, pod.Spec.NodeName+"="+memoryOf(&pod).String())
		}
		return strings.Join(sizes, " ") == want
	})
	return pods
}

func (c *cluster) loseNode(name string) {
	_, err := c.Client.CoreV1().Nodes().PatchStatus(c.t.Context(), name, []byte(`{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`))
	c.must(err)
}

func TestReplacementsTakeTheirBackupsWhileOthersWait(t *testing.T) {
	t.Parallel()
	for _, story := range []struct {
		name             string
		restart, deleted bool
	}{{name: "berth runs on"}, {name: "berth restarts", restart: true}, {name: "berth restarts, and the lost pods are gone", restart: true, deleted: true}} {
		t.Run(story.name, func(t *testing.T) {
			c := newSite(t)
			c.create(cameras(4, "1h"))
			c.eventually("the cameras exist", func() bool { return len(c.pods("cam")) == 4 })
			berth := c.run()
			c.awaitBound("cam", 4)
			host, backup := c.pods("cam")[0].Spec.NodeName, backupOf(c.pods("cam")[0])
			c.awaitPlaceholders(backup + "=2Gi")
			c.create(Pods("rival", 2, "memory=1Gi"))
			c.awaitReason("rival", 2, "Unschedulable")

			if story.restart {
				berth.end(syscall.SIGKILL)
			}
			c.loseNode(host)
			if story.deleted {
				for _, pod := range c.pods("cam") {
					if pod.Spec.NodeName == host {
						c.delete(pod.Name)
					}
				}
			}
			if story.restart {
				c.run()
			}
			c.eventually("two replacements are bound to "+backup, func() bool {
				return c.count("cam", func(pod corev1.Pod) bool { return bound(pod) && pod.Spec.NodeName == backup }) == 2
			})
			c.awaitPlaceholders("")
			c.eventually("no pod claims a backup", func() bool { return c.count("cam", func(pod corev1.Pod) bool { return backupOf(pod) != "" }) == 0 })

			c.create(Node("d", "memory=2Gi", ""))
			c.awaitPlaceholders("d=2Gi")
			c.eventually("d is the backup of all", func() bool { return c.count("cam", func(pod corev1.Pod) bool { return backupOf(pod) == "d" }) == 4 })
			if n := c.count("rival", bound); n > 0 {
				t.Errorf("%d rivals took room that was held", n)
			}
		})
	}
}

func TestPlaceholdersFollowTheirPods(t *testing.T) {
	c := newSite(t)
	c.observe(func(pod *corev1.Pod, all map[types.UID]*corev1.Pod) {
		held := slices.ContainsFunc(slices.Collect(maps.Values(all)), func(p *corev1.Pod) bool {
			return p.Labels[v1alpha1.LabelPlaceholder] != "" && p.Spec.NodeName == backupOf(*pod) && memoryOf(p).Cmp(*memoryOf(pod)) >= 0
		})
		if pod.Labels["delay_tower"] != "" && pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending && !held {
			t.Errorf("%s was bound before its backup %q held room", pod.Name, backupOf(*pod))
		}
	})
	c.must(c.Client.CoreV1().Nodes().Delete(t.Context(), "c", metav1.DeleteOptions{}))
	berth := c.run()
	c.create(Pod("small", "memory=512Mi", nearTower))
	c.awaitBound("small", 1)
	backup := backupOf(c.pods("small")[0])
	first := c.awaitPlaceholders(backup + "=512Mi")[0]
	if *first.Spec.Priority < 1e9 || *first.Spec.PreemptionPolicy != corev1.PreemptNever {
		t.Errorf("the placeholder has the priority %d, and the policy %s", *first.Spec.Priority, *first.Spec.PreemptionPolicy)
	}

	c.create(Pod("large", "memory=1536Mi", nearTower))
	if grown := c.awaitPlaceholders(backup + "=2Gi")[0]; grown.UID != first.UID {
		t.Error("the placeholder was made anew, and not resized")
	}
	c.awaitBound("large", 1)
	berth.end(syscall.SIGKILL)
	c.create(Pod("next", "memory=1536Mi", Spec("nodeSelector: {kubernetes.io/hostname: "+backup+"}")))
	c.run()
	c.awaitReason("next", 1, "Unschedulable")
	c.delete("large")
	c.awaitBound("next", 1)
	if shrunk := c.awaitPlaceholders(backup + "=512Mi")[0]; shrunk.UID != first.UID {
		t.Error("the placeholder did not last through the restart")
	}

	c.must(c.Client.CoreV1().Pods(first.Namespace).Delete(t.Context(), first.Name, metav1.DeleteOptions{}))
	c.awaitPlaceholders(backup + "=512Mi")
	c.delete("small")
	c.awaitPlaceholders("")
}

func TestAPlaceholderThatCannotBeResizedGetsASecondPod(t *testing.T) {
	c := newCluster(t, ownCRDs, Node("a", "gpu=2", ""), Node("b", "gpu=2", ""))
	c.install()
	own := func(pod *corev1.Pod) { pod.Namespace, pod.Labels[v1alpha1.LabelPlaceholder] = ownNamespace, "true" }
	c.create(Objectf(objects.NodeLatency, "tower", "rttMs: {a: 5, b: 5}"),
		Pod("stray", "memory=3Gi", On("a"), own), Pod("theirs", "memory=1Mi", On("a"), own, Notes("berth.scheduler/held-by=another")))
	c.run()
	c.awaitPlaceholders("a=1Mi")

	c.create(Pod("first", "gpu=1 memory=1Gi", nearTower))
	c.awaitBound("first", 1)
	backup := backupOf(c.pods("first")[0])
	held := c.awaitPlaceholders(backup + "=1Gi a=1Mi")[0]
	if len(held.OwnerReferences) != 1 || !*held.OwnerReferences[0].Controller {
		t.Errorf("a drain would refuse a pod with the owners %v", held.OwnerReferences)
	}
	c.create(Pod("second", "gpu=1 memory=1Gi", nearTower))
	c.awaitBound("second", 1)
	if grown := c.awaitPlaceholders(backup + "=2Gi " + backup + "=0 a=1Mi"); grown[0].UID != held.UID {
		t.Error("the placeholder let its room go in order to grow")
	}
	c.eventually("they hold two GPUs", func() bool { return len(givenDevices(c.placeholders()...)) == 2 })
	c.delete("second")
	if shrunk := c.awaitPlaceholders(backup + "=1Gi a=1Mi"); shrunk[0].UID != held.UID {
		t.Error("the placeholder let its room go in order to shrink")
	}

	_, err := c.Client.CoreV1().Pods(ownNamespace).Patch(t.Context(), held.Name, types.MergePatchType,
		[]byte(`{"status": {"phase": "Failed", "reason": "Evicted"}}`), metav1.PatchOptions{}, "status")
	c.must(err)
	c.eventually("a placeholder that has failed is replaced", func() bool {
		now := c.placeholders()[0]
		return now.Name == held.Name && now.UID != held.UID && now.Status.Phase == corev1.PodRunning
	})
}

func TestPlaceholdersKeepKubeSchedulerOut(t *testing.T) {
	c := newSite(t)
	c.create(cameras(4, "0s"))
	c.eventually("the cameras exist", func() bool { return len(c.pods("cam")) == 4 })
	c.run()
	c.awaitBound("cam", 4)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	other, err := kubescheduler.New(ctx, c.Client, factory, nil, profile.NewRecorderFactory(events.NewBroadcaster(nil)))
	c.must(err)
	factory.Start(ctx.Done())
	c.must(other.WaitForHandlersSync(ctx))
	go other.Run(ctx)

	c.create(Pod("foreign", "memory=1Gi", Spec("schedulerName: default-scheduler")))
	c.awaitReason("foreign", 1, "Unschedulable/0/3 nodes are available: 3 Insufficient memory")
	c.must(c.Client.AppsV1().Deployments(Namespace).Delete(t.Context(), "cam", metav1.DeleteOptions{}))
	c.awaitBound("foreign", 1)
}

func TestBackupsHoldWithoutANamespaceForPlaceholders(t *testing.T) {
	c := newSite(t)
	c.create(Pods("cam", 2, "memory=2Gi", nearTower))
	berth := c.run("--kubeconfig", c.Kubeconfig, "--own-namespace", "nowhere")
	c.awaitBound("cam", 2)
	berth.awaitLog(`other schedulers may take it.*nowhere.* not found`)
	c.create(Pod("rival", "memory=1Gi"))
	c.awaitReason("rival", 1, "Unschedulable")

	c.create("{apiVersion: v1, kind: Namespace, metadata: {name: nowhere}}")
	c.awaitPlaceholders(backupOf(c.pods("cam")[0]) + "=2Gi")
}

func TestReoptimizingSplitsAHost(t *testing.T) {
	c := newSite(t)
	c.must(c.Client.CoreV1().Nodes().Delete(t.Context(), "c", metav1.DeleteOptions{}))
	c.create(cameras(2, "0s"))
	c.run("--reoptimize-every", "1s")
	c.awaitBound("cam", 2)
	c.awaitPlaceholders(backupOf(c.pods("cam")[0]) + "=2Gi")

	c.create(Node("c", "memory=2Gi", ""))
	c.eventually("the cameras are on two hosts, with one placeholder of 1Gi", func() bool {
		cams, held := c.pods("cam"), c.placeholders()
		return c.count("cam", bound) == 2 && len(cams) == 2 && cams[0].Spec.NodeName != cams[1].Spec.NodeName &&
			len(held) == 1 && memoryOf(&held[0]).String() == "1Gi"
	})
}
