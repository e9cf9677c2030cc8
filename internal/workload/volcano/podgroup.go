package volcano

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

func taskOf(pod metav1.Object) string {
	return cmp.Or(pod.GetAnnotations()[keyTask], pod.GetLabels()[keyTask])
}

// tasks is what a gang's tasks need.
type tasks struct {
	// minimums has the pods that each must start with.
	minimums map[string]int
	// late has those with pods that Volcano's controller has yet to make.
	late map[string]bool
}

func (p *project) readPodGroup(g *workload.Gang, spec *objects.PeerPodGroupSpec) {
	g.QueueName, g.PriorityClass, g.OnePriority = spec.Queue, spec.PriorityClassName, true
	g.Root.MinPods, g.Root.Topology = max(0, int(spec.MinMember)), p.network.constraint(g, spec.NetworkTopology)
	t := tasks{minimums: map[string]int{}, late: map[string]bool{}}
	sum := 0
	for name, minimum := range spec.MinTaskMember {
		t.minimums[name] = max(0, int(minimum))
		sum += t.minimums[name]
	}
	// Volcano skips the tasks' minimums if the job's is below their sum.
	if sum > g.Root.MinPods || sum == 0 {
		clear(t.minimums)
	}
	for _, owner := range g.Owners {
		if job, is := owner.Object.(*objects.VolcanoBatchJob); is && g.Awaits() {
			t.expectDependents(g, job)
		}
	}
	if len(t.minimums)+len(spec.SubGroupPolicy) > 0 {
		p.split(g, t, readPolicies(g, spec.SubGroupPolicy))
	}
}

// expectDependents takes out of the minimums the pods that are made only once other tasks are ready.
func (t *tasks) expectDependents(g *workload.Gang, job *objects.VolcanoBatchJob) {
	now, staged := 0, false
	for i, task := range job.Spec.Tasks {
		if len(task.DependsOn.Names) == 0 {
			now += max(0, int(task.Replicas))
			continue
		}
		name := taskName(task, i)
		arrived := g.Arrived(func(m *workload.Member) bool { return taskOf(m) == name })
		now, staged = now+arrived, true
		if missing := int(minimumOf(task)) - arrived; missing > 0 {
			g.Expect(task.Template, missing, labels.Set{keyTask: name, labelIndex: "0"})
			t.late[name], t.minimums[name] = true, min(t.minimums[name], arrived)
		}
	}
	if staged {
		g.AwaitOnly(now)
		g.Stated = true
	}
}

// policy is a subGroupPolicy, which splits the pods that it selects into partitions.
type policy struct {
	objects.SubGroupPolicy
	key      string
	selector labels.Selector
}

func readPolicies(g *workload.Gang, given []objects.SubGroupPolicy) (policies []policy) {
	for i, one := range given {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(one.LabelSelector, &metav1.LabelSelector{}))
		if err != nil {
			g.Block(fw.InvalidRequest, "its PodGroup %s: spec.subGroupPolicy[%d].labelSelector: %s", g.Key(), i, err)
			continue
		}
		policies = append(policies, policy{one, fmt.Sprintf("%s (%d)", one.Name, i), selector})
	}
	return policies
}

// partitionOf returns "" for a pod that lacks one of the labels.
func (p *policy) partitionOf(pod metav1.Object) string {
	values := []string{"partition"}
	for _, key := range p.MatchLabelKeys {
		value := pod.GetLabels()[key]
		if value == "" {
			return ""
		}
		values = append(values, value)
	}
	return strings.Join(values, " ")
}

// split gives the gang a subgroup for each policy, and one for each task that no policy selects.
func (p *project) split(g *workload.Gang, t tasks, policies []policy) {
	keyOf := func(pod metav1.Object) string {
		for i := range policies {
			if policies[i].selector.Matches(labels.Set(pod.GetLabels())) {
				return policies[i].key
			}
		}
		return taskOf(pod)
	}
	top, late := g.Split(g.Root, keyOf), map[string]bool{}
	for _, task := range slices.Sorted(maps.Keys(t.minimums)) {
		key, whole := subgroupOfTask(g, task, keyOf)
		if !whole {
			g.Warn("spec.minTaskMember of task %s is not honoured, as a subGroupPolicy selects only some of its pods", task)
			continue
		}
		top.Require(key, 0).MinPods += t.minimums[task]
		late[key] = late[key] || t.late[task]
	}
	for _, policy := range policies {
		group := top.Require(policy.key, 0)
		partitions, constraint := g.Split(group, policy.partitionOf), p.network.constraint(g, policy.NetworkTopology)
		for _, m := range g.Members {
			if name := policy.partitionOf(m); name != "" && keyOf(m) == policy.key {
				partitions.Offer(name, max(1, objects.OrOne(policy.Size))).Topology = constraint
			}
		}
		if !late[policy.key] {
			group.MinChildren += max(0, int(policy.MinSubGroups))
		}
	}
}

// subgroupOfTask reports false if the task's pods lie in several.
func subgroupOfTask(g *workload.Gang, task string, keyOf func(metav1.Object) string) (key string, whole bool) {
	for _, m := range g.Members {
		if taskOf(m) != task {
			continue
		}
		if key != "" && key != keyOf(m) {
			return "", false
		}
		key = keyOf(m)
	}
	return cmp.Or(key, keyOf(&metav1.ObjectMeta{Labels: labels.Set{keyTask: task}})), true
}
