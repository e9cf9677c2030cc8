package check

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

func hasQueue(a *audit, name string) bool {
	return a.get("", name, objects.Queue, objects.KAIQueue, objects.VolcanoQueue) != nil
}

// foreignQueue returns the queue that a gang names in another project's way, or "". It also reads what follows from one of Kueue's.
func (a *audit) foreignQueue(g *gang) string {
	name := g.plainLabel("volcano.sh/queue-name")
	if job, is := g.object.(*objects.Workload); is {
		name = cmp.Or(job.Spec.RunPolicy.SchedulingPolicy.Queue, name)
	}
	if g.Kind != "PodGroup" && hasQueue(a, name) {
		return name
	}
	return cmp.Or(a.yunikornQueue(g), kueueQueue(a, g))
}

func (a *audit) yunikornQueue(g *gang) string {
	path := cmp.Or(g.plainLabel(yunikorn+"queue"), g.plainAnnotation(yunikorn+"queue"))
	application := g.plainLabel(yunikorn+"app-id") + g.plainAnnotation(yunikorn+"app-id") + g.plainLabel("applicationId")
	if bare := g.plainLabel("queue"); application != "" || strings.HasPrefix(bare, "root.") {
		path = cmp.Or(path, bare)
	}
	if path == "" {
		return ""
	}
	below, configured := strings.TrimPrefix(strings.ToLower(path), "root."), yunikornQueues(a)
	for _, name := range []string{path, below, below[strings.LastIndex(below, ".")+1:]} {
		if hasQueue(a, name) || configured[name] != nil {
			return name
		}
	}
	return ""
}

type yunikornQueue struct {
	Name      string
	Resources struct{ Max corev1.ResourceList }
	Queues    []yunikornQueue
}

func yunikornQueues(a *audit) map[string]*queue {
	queues := map[string]*queue{}
	var file struct{ Partitions []yunikornQueue }
	config, known := a.objects[objects.YuniKornConfig()].(*corev1.ConfigMap)
	if !known || yaml.Unmarshal([]byte(config.Data[objects.YuniKornQueues]), &file) != nil || len(file.Partitions) == 0 {
		return queues
	}
	var add func(parent string, children []yunikornQueue)
	add = func(parent string, children []yunikornQueue) {
		for _, child := range children {
			name := strings.TrimPrefix(parent+"."+strings.ToLower(child.Name), ".")
			if name == "root" {
				name = ""
			} else {
				queues[name] = &queue{name: name, parent: parent, terms: map[string]terms{}}
				for resource, limit := range inQueueUnits(child.Resources.Max) {
					queues[name].terms[resource] = terms{quota: unlimited, limit: limit}
				}
			}
			add(name, child.Queues)
		}
	}
	add("", file.Partitions[0].Queues)
	return queues
}

func kueueName(clusterQueue string) string {
	if clusterQueue == defaultQueue {
		return "kueue-default"
	}
	return clusterQueue
}

func kueueQueue(a *audit, g *gang) string {
	name := g.plainLabel(kueue + "queue-name")
	if name == "" || g.plainLabel(kueue+"podset") != "" {
		return ""
	}
	local, known := a.get(g.Namespace, name, objects.LocalQueue).(*objects.KueueLocalQueue)
	if !known && hasQueue(a, name) {
		return name
	} else if !known {
		return ""
	}
	if class, known := a.get("", g.plainLabel(kueue+"priority-class"), objects.WorkloadPriorityClass).(*objects.KueuePriority); known {
		g.kueuePriority = &class.Value
	}
	if q, known := a.get("", local.Spec.ClusterQueue, objects.ClusterQueue).(*objects.KueueQueue); known {
		tolerateFlavors(a, g, q)
	}
	return kueueName(local.Spec.ClusterQueue)
}

func tolerateFlavors(a *audit, g *gang, q *objects.KueueQueue) {
	for _, group := range q.Spec.ResourceGroups {
		for _, given := range group.Flavors {
			flavor, known := a.get("", given.Name, objects.ResourceFlavor).(*objects.KueueFlavor)
			for i := 0; known && i < len(g.members); i++ {
				tolerant := *g.members[i].Pod
				tolerant.Spec.Tolerations = slices.Concat(tolerant.Spec.Tolerations, flavor.Spec.Tolerations)
				g.members[i].Pod = &tolerant
			}
		}
	}
}

// addForeignQueues adds YuniKorn's and Kueue's, where no Queue has the name. Of a cohort it knows only each member's own bound.
func addForeignQueues(a *audit, queues map[string]*queue) {
	for name, q := range yunikornQueues(a) {
		queues[name] = cmp.Or(queues[name], q)
	}
	for ref, object := range a.objects {
		given, is := object.(*objects.KueueQueue)
		name := kueueName(ref.Name)
		if !is || ref.Kind != "ClusterQueue" || queues[name] != nil {
			continue
		}
		queues[name] = &queue{name: name, namespaces: given.Spec.NamespaceSelector, terms: map[string]terms{}}
		for resource, limit := range kueueLimits(given) {
			queues[name].terms[resource] = terms{quota: unlimited, limit: limit}
		}
	}
}

func kueueLimits(q *objects.KueueQueue) map[string]float64 {
	limits, borrows := map[string]float64{}, q.Spec.CohortName+q.Spec.Cohort != ""
	for _, group := range q.Spec.ResourceGroups {
		for _, flavor := range group.Flavors {
			for _, given := range flavor.Resources {
				most := given.Nominal.DeepCopy()
				if borrows && given.Borrowing != nil && given.Borrowing.Sign() > 0 {
					most.Add(*given.Borrowing)
				}
				for resource, limit := range inQueueUnits(corev1.ResourceList{corev1.ResourceName(given.Name): most}) {
					if limits[resource] += limit; borrows && given.Borrowing == nil {
						limits[resource] = unlimited
					}
				}
			}
		}
	}
	return limits
}

// ignoresPriority reports whether a queue is another project's, in which no priority makes a pod non-preemptible.
func (a *audit) ignoresPriority(name string) bool {
	return a.get("", name, objects.Queue, objects.KAIQueue) == nil && (name != defaultQueue || hasQueue(a, name))
}
