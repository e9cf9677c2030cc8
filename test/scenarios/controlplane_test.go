package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
	"github.com/berth-scheduler/berth/internal/testkit/mixed"
)

// controlPlane runs a mixed cluster around a world's scheduler. It writes what `berth run` would,
// and acts as the kubelets, the exporters and the controllers.
type controlPlane struct {
	*world
	t       *testing.T
	dice    dice
	cluster *mixed.Cluster
	// step counts cycles across restarts.
	step int
	// leavesAt is the step at which each terminating pod is gone.
	leavesAt map[types.UID]int
	// unreplaced are the evicted pods whose controllers have yet to make another.
	unreplaced []*corev1.Pod
	// unreported has the nodes whose NodeResourceTopology lacks a pod.
	unreported map[string]bool
	// fleet says that operators change windows, power budgets and the states of queues too.
	fleet bool
}

func newControlPlane(t *testing.T, seed int) *controlPlane {
	cluster := mixed.New(seed, mixed.Options{MaxDRANodes: 3, MoreTerms: seed/8%2 == 1})
	c := &controlPlane{
		world: configuredWorld(t, file(t, "config.yaml", cluster.Config), cluster.Objects), t: t, cluster: cluster,
		dice: dice{rand.New(rand.NewPCG(uint64(seed), 4))}, leavesAt: map[types.UID]int{}, unreported: map[string]bool{},
	}
	for _, pod := range c.pods(isTerminating) {
		// A pod that is past its deletion time is stuck for good.
		if pod.DeletionTimestamp.After(Now) {
			c.leavesAt[pod.UID] = 1 + c.dice.IntN(3)
		}
	}
	if c.fleet = seed >= fleetSeeds; c.fleet {
		c.addFleet()
	}
	return c
}

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func holdsRoom(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodRunning
}

func isRunning(pod *corev1.Pod) bool { return holdsRoom(pod) && !isTerminating(pod) }

// stored returns the objects of a kind, by name.
func stored[T metav1.Object](c *controlPlane, kind *objects.Kind) (list []T) {
	for _, o := range c.objects {
		if o.Kind == kind {
			list = append(list, o.Object.(T))
		}
	}
	slices.SortFunc(list, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return list
}

// get returns nil if there is no such object.
func get[T metav1.Object](c *controlPlane, kind *objects.Kind, name string) T {
	namespace := ""
	if kind.Namespaced {
		namespace = Namespace
	}
	object, _ := c.objects[kind.Ref(namespace, name)].Object.(T)
	return object
}

// put stores a new object, or a changed copy of one.
func (c *controlPlane) put(kind *objects.Kind, object metav1.Object) {
	c.serial++
	object.SetResourceVersion(strconv.Itoa(c.serial))
	c.set(objects.Object{Kind: kind, Object: object})
}

// cycle makes a plan, checks it and carries it out.
func (c *controlPlane) cycle() *report.Plan {
	c.t.Helper()
	c.step++
	o := c.decide()
	if *saveDir != "" {
		c.t.Logf("cycle %d at %s:\n%s", c.step, c.now.Format(time.TimeOnly), describe(o.Plan))
	}
	if err := c.check(o.Plan); err != nil {
		c.save()
		c.t.Errorf("cycle %d at %s: %v\n%s", c.step, c.now.Format(time.TimeOnly), err, decisions(o.Plan))
	}
	c.carryOut(o)
	return o.Plan
}

// save writes the objects as they are, if -save names a folder.
func (c *controlPlane) save() {
	name := fmt.Sprintf("%s-cycle%d", strings.ReplaceAll(c.t.Name(), "/", "-"), c.step)
	saveInput(c.t, name, Join(c.dump()...), c.cluster.Config)
}

func (c *controlPlane) carryOut(o outcome) {
	binds := slices.DeleteFunc(slices.Clone(o.Placements), func(row report.Placement) bool { return row.AfterEvictions })
	c.allocateDevices(binds)
	for _, row := range binds {
		c.bind(row, o.annotations[row.Pod])
	}
	for _, row := range o.Placements {
		if row.AfterEvictions {
			c.nominate(row.Pod, row.Node, o.moves[row.Pod])
		}
	}
	for _, row := range o.Pending {
		c.nominate(row.Pod, "", "")
	}
	for _, row := range o.Evictions {
		c.evict(row.Pod)
	}
	c.noteBackups(o.Placeholders)
	c.updateBudgets()
}

func (c *controlPlane) bind(row report.Placement, annotations map[string]string) {
	c.bindVolumes(c.pod(row.Pod), row.Node)
	c.clearStaleStamp(c.pod(row.Pod).Labels["workload"])
	c.update(row.Pod, func(pod *corev1.Pod) {
		pod.Spec.NodeName, pod.Status.NominatedNodeName = row.Node, ""
		pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, new(metav1.NewTime(c.now))
		for key, value := range annotations {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
		var indexes []string
		for _, index := range row.GPUs {
			indexes = append(indexes, strconv.Itoa(index))
		}
		if indexes != nil {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationGPUs, strings.Join(indexes, ","))
		}
		if row.Backup != "" {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationBackupNode, row.Backup)
		}
	})
	c.unreported[row.Node] = true
}

// clearStaleStamp is for a workload that gets a pod bound, and so has its minimum again.
func (c *controlPlane) clearStaleStamp(workload string) {
	var stamped []objects.Object
	for _, o := range c.objects {
		if o.GetAnnotations()[v1alpha1.AnnotationStaleSince] != "" && cmp.Or(o.GetLabels()["workload"], o.GetName()) == workload {
			stamped = append(stamped, o)
		}
	}
	for _, o := range stamped {
		// Not every kind has a DeepCopy.
		copied := read(c.t, Encode(o.Object))[0]
		delete(copied.GetAnnotations(), v1alpha1.AnnotationStaleSince)
		c.put(o.Kind, copied.Object)
	}
}

// nominate writes only what has changed, as each write is an event that wakes the pod's gang.
func (c *controlPlane) nominate(key, node, moves string) {
	if c.pod(key).Status.NominatedNodeName == node && moves == "" {
		return
	}
	c.update(key, func(pod *corev1.Pod) {
		pod.Status.NominatedNodeName = node
		if moves != "" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: objects.ConditionMoves, Status: corev1.ConditionTrue, Message: moves}}
		}
	})
}

func (c *controlPlane) evict(key string) {
	c.update(key, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(c.now.Add(30 * time.Second))) })
	pod := c.pod(key)
	c.leavesAt[pod.UID] = c.step + c.dice.IntN(4)
	if metav1.GetControllerOf(pod) != nil {
		c.unreplaced = append(c.unreplaced, pod)
	}
}

func (c *controlPlane) noteBackups(placeholders []report.Placeholder) {
	backups := map[string]string{}
	for _, row := range placeholders {
		for _, key := range row.Covers {
			backups[key] = row.Node
		}
	}
	for _, pod := range c.pods(holdsRoom) {
		backup := backups[Namespace+"/"+pod.Name]
		// A terminating pod's annotation matters only while it is the claim of a lost pod.
		if pod.Annotations[v1alpha1.AnnotationBackupNode] == backup || isTerminating(pod) && c.isReady(pod.Spec.NodeName) {
			continue
		}
		c.update(pod.Name, func(pod *corev1.Pod) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationBackupNode, backup)
			maps.DeleteFunc(pod.Annotations, func(_, value string) bool { return value == "" })
		})
	}
}

func (c *controlPlane) isReady(name string) bool {
	node := get[*corev1.Node](c, objects.Node, name)
	return node != nil && node.Status.Conditions[0].Status == corev1.ConditionTrue
}
