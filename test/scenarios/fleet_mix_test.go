package scenarios

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/cluster/power"
	"github.com/berth-scheduler/berth/internal/input/objects"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// fleetSeeds is the first seed whose cluster also has windows, power budgets, idle pods and queues that close.
const fleetSeeds = 1_000_000

func (c *controlPlane) addFleet() {
	for range 3 {
		c.changeFleet()
	}
	c.markIdle()
}

func (c *controlPlane) changeFleet() string {
	return pick(c.dice, c.setWindow, c.setWindow, c.setPowerBudget, c.setPowerBudget, c.setPowerBudget, c.markIdle, c.setQueueState, c.dropFleetObject)()
}

func (c *controlPlane) setWindow() string {
	start := c.now.Sub(Now) + pick(c.dice, -time.Minute, 2*time.Second, time.Minute, 20*time.Minute, time.Hour)
	end := start + pick(c.dice, 65*time.Second, 3*time.Minute+time.Second, 4*time.Hour)
	if c.dice.chance(20) {
		end = 0
	}
	window := Window(pick(c.dice, "firmware", "cooling"), pick(c.dice, "rack=r0", "rack=r1", "zone=z0", "kubernetes.io/hostname=n1"), start, end,
		fmt.Sprint("drain: ", c.dice.chance(50)), "notice: "+pick(c.dice, "0s", "10m", "24h"))
	c.create(window)
	return string(window)
}

// setPowerBudget draws a budget near what some nodes draw at present.
func (c *controlPlane) setPowerBudget() string {
	c.Store.Sync()
	per := pick(c.dice, "rack", "rack", "zone", "")
	nodes := stored[*corev1.Node](c, objects.Node)
	value, watts := pick(c.dice, nodes...).Labels[per], 0.0
	for _, object := range nodes {
		if node := c.Cluster.Node(object.Name); object.Labels[per] == value {
			model, _ := power.Of(&node.NodeInfo)
			watts += model.Watts(power.LoadOf(node), false)
		}
	}
	budget := PowerBudget("by"+per, "", math.Round(watts*pick(c.dice, 0.8, 0.95, 1, 1.02, 1.1)), fmt.Sprintf("per: %q, evict: %t", per, c.dice.chance(40)))
	c.create(budget)
	return string(budget)
}

func (c *controlPlane) markIdle() string {
	c.editQueue(func(spec *v1alpha1.QueueSpec) { spec.IdleReclaimAfter = &metav1.Duration{Duration: 2 * time.Minute} })
	for _, pod := range c.pods(isRunning) {
		if c.dice.chance(50) {
			c.update(pod.Name, func(pod *corev1.Pod) {
				pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == v1alpha1.ConditionIdle })
				if c.dice.chance(80) {
					IdleFor(Now.Sub(c.now) + pick(c.dice, time.Minute, 4*time.Minute, 4*time.Minute))(pod)
				}
			})
		}
	}
	return "some pods are found idle, or busy"
}

func (c *controlPlane) setQueueState() string {
	state := pick(c.dice, v1alpha1.QueueOpen, v1alpha1.QueueOpen, v1alpha1.QueueHeld, v1alpha1.QueueDraining)
	c.editQueue(func(spec *v1alpha1.QueueSpec) { spec.State = state })
	return "a queue becomes " + string(state)
}

func (c *controlPlane) editQueue(edit func(*v1alpha1.QueueSpec)) {
	if queues := stored[*v1alpha1.Queue](c, objects.Queue); len(queues) > 0 {
		queue := pick(c.dice, queues...).DeepCopy()
		edit(&queue.Spec)
		c.put(objects.Queue, queue)
	}
}

func (c *controlPlane) dropFleetObject() string {
	kind := pick(c.dice, objects.Maintenance, objects.PowerBudget)
	if all := stored[metav1.Object](c, kind); len(all) > 0 {
		c.remove(kind.Ref("", pick(c.dice, all...).GetName()))
	}
	return "a " + kind.Kind + " is deleted"
}

// Budgets count from ledgers, and plans from pods. Both must come to the same watts.
func TestABudgetOverAllNodesCountsThePlansWatts(t *testing.T) {
	for seed := range 30 * *seeds {
		c := newControlPlane(t, seed)
		for _, pod := range c.pods(isTerminating) {
			c.remove(podRef(pod.Name))
		}
		c.create(PowerBudget("site", "", 1e9))
		if p := c.decide(); math.Abs(p.PowerBudgets[0].Groups[0].ModelledWatts-p.Power.Watts) > 0.51 {
			t.Errorf("seed %d: the budget counts %v W, and the plan %v W", seed, p.PowerBudgets[0].Groups[0].ModelledWatts, p.Power.Watts)
		}
	}
}
