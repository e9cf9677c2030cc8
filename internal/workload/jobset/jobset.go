// Package jobset reads JobSets.
package jobset

import (
	"cmp"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// New returns the project.
func New() workload.Project {
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{objects.JobSet: {Read: workload.Reading(read), Expand: workload.Expanding(expand)}},
		OwnerOf: func(pod metav1.Object) (objects.Ref, bool) {
			name := pod.GetLabels()[objects.LabelJobSet]
			return objects.JobSet.Ref(pod.GetNamespace(), name), name != ""
		},
		RoleOf: func(labels map[string]string) (workload.Role, bool) {
			name := labels[objects.LabelReplicatedJob]
			if name == "" {
				return workload.Role{}, false
			}
			return workload.Role{Name: name, Replica: labels[objects.LabelJobIndex], Index: labels[batchv1.JobCompletionIndexAnnotation]}, true
		},
	}
}

// jobID is one Job of a JobSet.
type jobID struct{ name, index string }

// reader reads one JobSet into its gang.
type reader struct {
	*workload.Gang
	set     *objects.Workload
	arrived map[jobID]int
	// byName is nil if something else has stated the gang's minimum.
	byName *workload.Split
}

func read(g *workload.Gang, set *objects.Workload) {
	jobs := 0
	for _, job := range set.Spec.ReplicatedJobs {
		jobs += objects.OrOne(job.Replicas)
	}
	if jobs > workload.MaxSubgroups {
		g.Block(fw.InvalidRequest, "JobSet %s has more than the limit of %d Jobs", g.Key(), workload.MaxSubgroups)
		return
	}
	r := reader{Gang: g, set: set, arrived: map[jobID]int{}}
	for _, m := range g.Members {
		if m.Arrived() {
			r.arrived[jobID{m.Role.Name, m.Role.Replica}]++
		}
	}
	if g.Is(set) {
		g.Root.MinPods, r.byName = 0, g.SplitByLabel(g.Root, objects.LabelReplicatedJob)
	}
	// A job that waits for another to complete does not run beside it. It starts whole, by itself.
	var afterwards []objects.ReplicatedJob
	pods, now := 0, 0
	for i, job := range set.Spec.ReplicatedJobs {
		pods += objects.OrOne(job.Replicas) * job.Template.Spec.PodsAtOnce()
		if slices.ContainsFunc(job.DependsOn, func(d objects.JobDependency) bool { return d.Status != "Ready" || hasName(afterwards, d.Name) }) {
			afterwards = append(afterwards, job)
		} else {
			now += r.add(job, len(job.DependsOn) > 0 || i > 0 && set.Spec.StartupPolicy == "InOrder")
		}
	}
	for _, job := range afterwards {
		r.addAfterwards(job)
	}
	if now < pods && r.byName == nil {
		g.AwaitOnly(now)
	}
}

func hasName(jobs []objects.ReplicatedJob, name string) bool {
	return slices.ContainsFunc(jobs, func(job objects.ReplicatedJob) bool { return job.Name == name })
}

func (r *reader) addAfterwards(job objects.ReplicatedJob) {
	if r.byName != nil && objects.OrOne(job.Replicas)*job.Template.Spec.PodsAtOnce() > 0 {
		byIndex := r.SplitByLabel(r.byName.Offer(job.Name, 1), objects.LabelJobIndex)
		for i := range objects.OrOne(job.Replicas) {
			byIndex.Require(strconv.Itoa(i), job.Template.Spec.PodsAtOnce())
		}
	}
}

// add gives each Job of a replicated job its subgroup, and returns how many of their pods can exist before the gang starts.
func (r *reader) add(job objects.ReplicatedJob, late bool) (now int) {
	var byIndex *workload.Split
	if r.byName != nil {
		byIndex = r.SplitByLabel(r.byName.Require(job.Name, 0), objects.LabelJobIndex)
	}
	// JobSet's webhook lets a Job with a domain of its own make its other pods only once the first has a node.
	domain := cmp.Or(job.Template.Annotations[objects.AnnotationJobSetExclusive], r.set.Annotations[objects.AnnotationJobSetExclusive])
	if r.set.Annotations[objects.AnnotationJobSetBySelector] != "" {
		domain = ""
	}
	for i := range objects.OrOne(job.Replicas) {
		index, pods := strconv.Itoa(i), job.Template.Spec.PodsAtOnce()
		if (late || domain != "") && r.Awaits() {
			there := min(pods, r.arrived[jobID{job.Name, index}])
			if !late {
				there = min(pods, max(1, there))
			}
			r.Expect(job.Template.Spec.Template, pods-there, labels.Set{objects.LabelReplicatedJob: job.Name, objects.LabelJobIndex: index})
			pods = there
		}
		if byIndex != nil {
			byIndex.Require(index, pods).Topology = r.Topologies.ByLabels(nil, domain, "")
		}
		now += pods
	}
	return now
}

func expand(set *objects.Workload) (made workload.Made) {
	for _, job := range set.Spec.ReplicatedJobs {
		each := job.Template.Spec.PodsAtOnce()
		made.Pods = append(made.Pods, workload.Replicas{
			Template: job.Template.Spec.Template, Count: objects.OrOne(job.Replicas) * each, Infix: "-" + job.Name,
			Labels: func(i int) labels.Set {
				return labels.Set{
					objects.LabelJobSet: set.Name, objects.LabelReplicatedJob: job.Name, objects.LabelJobIndex: strconv.Itoa(i / each),
					batchv1.JobCompletionIndexAnnotation: strconv.Itoa(i % each),
				}
			},
		})
	}
	return made
}
