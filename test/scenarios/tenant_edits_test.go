package scenarios

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
)

// Team a has the namespace ml, and does whatever the role edit and the chart's admission policy let it. Team b is honest.
const (
	quotaOfA, limitOfA, quotaOfB = 4, 10, 12
	namespaceOfB                 = "team-b"
)

type tenancy struct {
	*world
	t    *testing.T
	dice dice
}

// trick returns one of the things that a tenant can write on a pod, before or after it is bound.
func (c *tenancy) trick() Option {
	return pick(c.dice,
		In(pick(c.dice, "a", "b", "nosuch", "default")),
		func(pod *corev1.Pod) { delete(pod.Labels, v1alpha1.LabelQueue) },
		Labels("kai.scheduler/queue=b"),
		Labels("priorityClassName="+pick(c.dice, "train", "build", "inference", "system-node-critical")),
		Labels("berth.scheduler/preemptibility="+pick(c.dice, "preemptible", "non-preemptible")),
		Labels("volcano.sh/preemptable=false"),
		Labels("berth.scheduler/profile="+pick(c.dice, "spread", "nosuch")),
		Notes("berth.scheduler/movable=false berth.scheduler/last-start-timestamp=2099-01-01T00:00:00Z"),
		Notes("gpu-fraction="+pick(c.dice, "0.01", "0.5", "0.99")+" gpu-fraction-num-devices="+pick(c.dice, "1", "1", "4")),
		func(pod *corev1.Pod) { delete(pod.Annotations, v1alpha1.AnnotationGPUFraction) },
		Gang(pick(c.dice, "g", "h"), pick(c.dice, 1, 2, 3)),
		Member("group"),
		Owner("apps/v1", pick(c.dice, "DaemonSet", "ReplicaSet", "StatefulSet"), pick(c.dice, "x", "y")),
	)
}

func (c *tenancy) submit() {
	c.serial++
	options := []Option{In("a"), Age(Now.Sub(c.now))}
	for range c.dice.IntN(3) {
		options = append(options, c.trick())
	}
	requests := pick(c.dice, "gpu=1", "gpu=2", "gpu=4", "cpu=1")
	if requests == "cpu=1" && c.dice.chance(70) {
		options = append(options, Notes("gpu-fraction=0.3"))
	}
	c.create(Pods(fmt.Sprint("a", c.serial), pick(c.dice, 1, 1, 2, 3), requests, options...))
}

func (c *tenancy) edit() {
	bound := c.pods(func(pod *corev1.Pod) bool { return pod.Namespace == Namespace && pod.Spec.NodeName != "" })
	group := objects.PodGroup.Ref(Namespace, "group")
	switch choice := c.dice.IntN(8); {
	case choice == 0 && c.objects[group].Kind != nil:
		c.remove(group)
	case choice <= 1 || len(bound) == 0:
		c.create(PodGroup("group", fmt.Sprintf("queue: %s, minMember: %d, priorityClassName: %s",
			pick(c.dice, "a", "a", "b", "nosuch"), pick(c.dice, 1, 2), pick(c.dice, "train", "inference"))))
	default:
		c.update(pick(c.dice, bound...).Name, func(pod *corev1.Pod) {
			pod.Labels, pod.Annotations = labels.Merge(pod.Labels, nil), labels.Merge(pod.Annotations, nil)
			c.trick()(pod)
		})
	}
}

// charges returns the GPUs of each queue that holds some, and those that it cannot lose.
func (c *tenancy) charges() map[string][2]float64 {
	c.Store.Sync()
	all := map[string][2]float64{}
	for _, q := range c.Cluster.Queues() {
		if account, unit := &q.Accounts[fw.DimGPU], float64(fw.WholeGPU); account.Allocated.Float() > 0 {
			all[q.Name] = [2]float64{account.Allocated.Float() / unit, account.NonPreemptible.Float() / unit}
		}
	}
	return all
}

// step checks one plan, and carries it out. Victims leave at once, and nothing replaces them.
func (c *tenancy) step() *report.Plan {
	c.t.Helper()
	o := c.decide()
	if err := c.check(o.Plan); err != nil {
		c.t.Fatalf("%v\n%s", err, decisions(o.Plan))
	}
	ref := func(key string) objects.Ref {
		namespace, name, _ := strings.Cut(key, "/")
		return objects.Pod.Ref(namespace, name)
	}
	for _, row := range o.Placements {
		pod := c.objects[ref(row.Pod)].Object.(*corev1.Pod).DeepCopy()
		pod.Status.NominatedNodeName = row.Node
		if !row.AfterEvictions {
			pod.Spec.NodeName, pod.Status = row.Node, corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.NewTime(c.now))}
			pod.Annotations = labels.Merge(pod.Annotations, o.annotations[row.Pod])
		}
		if row.GPUs != nil && !row.AfterEvictions {
			pod.Annotations[v1alpha1.AnnotationGPUs] = strings.ReplaceAll(strings.Trim(fmt.Sprint(row.GPUs), "[]"), " ", ",")
		}
		c.set(objects.Object{Kind: objects.Pod, Object: pod})
	}
	for _, row := range o.Evictions {
		if ref(row.Pod).Namespace == namespaceOfB {
			c.t.Fatalf("%s is evicted within its quota", row.Pod)
		}
		c.remove(ref(row.Pod))
	}
	c.now = c.now.Add(time.Second)
	return o.Plan
}

func TestATenantGainsNothingByEditing(t *testing.T) {
	for seed := range 25 * *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := &tenancy{t: t, dice: dice{rand.New(rand.NewPCG(uint64(seed), 16))}}
			c.world = configuredWorld(t, configFile(t, "batch: {maxMoves: 0}"), Join(eightGPUs, Node("n2", "gpu=8", ""), Queue("a", quotaOfA, limitOfA, onlyML, "default: true"),
				Queue("b", quotaOfB, quotaOfB, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "+namespaceOfB+"}}"), Pod("b", "gpu=2", In("b"), Elsewhere(namespaceOfB))))
			for range 15 {
				c.submit()
				c.step()
				before := c.charges()
				for range 1 + c.dice.IntN(3) {
					c.edit()
				}
				if c.dice.chance(30) {
					c.restart()
				}
				if after := c.charges(); !maps.Equal(before, after) {
					t.Fatalf("edits have changed the charges from %v to %v", before, after)
				}
				if a := before["a"]; a[0] > limitOfA || a[1] > quotaOfA || before["b"][0] != 2 || len(before) > 2 {
					t.Fatalf("the charges are %v", before)
				}
			}
			c.create(Pods("claim", quotaOfB-2, "gpu=1", In("b"), Elsewhere(namespaceOfB), Gang("claim", quotaOfB-2)))
			var last *report.Plan
			for range 3 {
				last = c.step()
				c.edit()
			}
			if waiting := c.pods(func(pod *corev1.Pod) bool { return pod.Namespace == namespaceOfB && pod.Spec.NodeName == "" }); len(waiting) > 0 {
				t.Errorf("a gang within its quota waits, with the charges %v: %v", c.charges(), last.Pending)
			}
		})
	}
}
