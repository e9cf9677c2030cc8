package scenarios

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// churn makes one random change, of those that users, administrators and hardware make.
func (c *controlPlane) churn() {
	change := pick(c.dice, c.arrive, c.arrive, c.arrive, c.finishWorkload, c.finishWorkload, c.endPod, c.endPod, c.changeNode, c.changeQueue)
	if c.fleet && c.dice.chance(25) {
		change = c.changeFleet
	}
	what := change()
	if *saveDir != "" {
		c.t.Log(what)
	}
	c.updateBudgets()
}

func (c *controlPlane) arrive() string {
	c.create(c.cluster.Arrival(c.now))
	return "a workload arrives"
}

// anyPod returns a running pod of a ready node, or nil.
func (c *controlPlane) anyPod() *corev1.Pod {
	pods := c.pods(func(pod *corev1.Pod) bool { return isRunning(pod) && c.isReady(pod.Spec.NodeName) })
	if len(pods) == 0 {
		return nil
	}
	return pick(c.dice, pods...)
}

func (c *controlPlane) finishWorkload() string {
	chosen := c.anyPod()
	if chosen == nil {
		return "nothing runs"
	}
	belongs := func(pod *corev1.Pod) bool { return pod.Labels["workload"] == chosen.Labels["workload"] }
	for _, pod := range c.pods(belongs) {
		c.deletePod(pod)
	}
	c.unreplaced = slices.DeleteFunc(c.unreplaced, belongs)
	return "workload " + chosen.Labels["workload"] + " is deleted"
}

func (c *controlPlane) endPod() string {
	pod := c.anyPod()
	if pod == nil {
		return "nothing runs"
	}
	owner := metav1.GetControllerOf(pod)
	if owner != nil && owner.Kind == "Job" && c.dice.chance(50) {
		c.update(pod.Name, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		c.vacate(pod)
		return pod.Name + " succeeds"
	}
	c.losePod(pod)
	return pod.Name + " crashes"
}

func (c *controlPlane) losePod(pod *corev1.Pod) {
	c.deletePod(pod)
	if isRunning(pod) && metav1.GetControllerOf(pod) != nil && !objects.IsDaemon(pod) {
		c.unreplaced = append(c.unreplaced, pod)
	}
}

func (c *controlPlane) changeNode() string {
	nodes := stored[*corev1.Node](c, objects.Node)
	node := pick(c.dice, nodes...).DeepCopy()
	tenants := c.pods(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name })
	// The claim of a deleted pod on its backup is kept on a placeholder pod, and this control plane makes none.
	removable := len(nodes) > 1 && !slices.ContainsFunc(tenants, func(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationBackupNode] != "" })
	switch choice := c.dice.IntN(6); {
	case choice == 0:
		name := fmt.Sprint("added-", c.step, "-", len(nodes))
		c.create(Node(name, "gpu=4 cpu=32", "zone=z0 rack=r0 nvidia.com/gpu.product=A100 nvidia.com/gpu.memory=40000"))
		return name + " joins"
	case choice == 1 && removable:
		for _, pod := range tenants {
			c.losePod(pod)
		}
		for _, kind := range []*objects.Kind{objects.Node, objects.NodeTopology, objects.ResourceSlice, objects.CSINode} {
			if ref := kind.Ref("", node.Name); c.objects[ref].Kind != nil {
				c.remove(ref)
			}
		}
		return node.Name + " is removed"
	case choice <= 3 || !c.isReady(node.Name):
		status := corev1.ConditionTrue
		if c.isReady(node.Name) {
			status = corev1.ConditionFalse
		}
		node.Status.Conditions[0].Status = status
		c.put(objects.Node, node)
		return fmt.Sprint(node.Name, " is ready: ", status)
	}
	node.Spec.Unschedulable = !node.Spec.Unschedulable
	c.put(objects.Node, node)
	return fmt.Sprint(node.Name, " is cordoned: ", node.Spec.Unschedulable)
}

func (c *controlPlane) changeQueue() string {
	queues := stored[*v1alpha1.Queue](c, objects.Queue)
	if len(queues) == 0 {
		return "there is no queue"
	}
	queue := pick(c.dice, queues...).DeepCopy()
	if c.dice.chance(10) {
		c.remove(objects.Queue.Ref("", queue.Name))
		return "queue " + queue.Name + " is deleted"
	}
	terms := queue.Spec.Resources.GPU
	quota := max(0, *terms.Quota+pick(c.dice, -8.0, -2, 2, 8))
	terms.Quota, terms.Limit = &quota, new(pick(c.dice, -1, -1, quota, quota+4))
	c.put(objects.Queue, queue)
	return fmt.Sprintf("queue %s gets the quota %v and the limit %v", queue.Name, quota, *terms.Limit)
}
