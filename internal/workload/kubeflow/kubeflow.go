// Package kubeflow reads the jobs of Kubeflow's training operator, MPI operator and Trainer.
package kubeflow

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	labelReplicaType  = "training.kubeflow.org/replica-type"
	labelReplicaIndex = "training.kubeflow.org/replica-index"
	launcher, worker  = "launcher", "worker"
)

// New returns the project.
func New() workload.Project {
	job := workload.Owner{Read: workload.Reading(read), Intent: intent, Expand: workload.Expanding(expand)}
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{
			objects.PyTorchJob: job, objects.TFJob: job, objects.MPIJob: job, objects.JAXJob: job, objects.XGBoostJob: job,
			objects.TrainJob: {Grouping: workload.Below, Expand: expandTrainJob},
		},
		RoleOf: roleOf,
	}
}

func roleOf(labels map[string]string) (workload.Role, bool) {
	role, replicaType := strings.ToLower(labels[objects.LabelKubeflowRole]), strings.ToLower(labels[labelReplicaType])
	r := workload.Role{Name: cmp.Or(replicaType, role), Leader: role == "master" || role == launcher, Index: labels[labelReplicaIndex]}
	return r, r != workload.Role{}
}

// intent knows that Kubeflow's operators fail the whole job when they see a failed pod that is never to restart.
func intent(intent *workload.Intent, object metav1.Object) {
	job, known := object.(*objects.Workload)
	if !known {
		return
	}
	roles, _ := job.Spec.Roles()
	for _, role := range roles {
		if role.RestartPolicy == "Never" {
			intent.Retries = 0
		}
	}
}

func read(g *workload.Gang, job *objects.Workload) {
	spec := &job.Spec
	roles, _ := spec.Roles()
	all := 0
	for _, role := range roles {
		all += objects.OrOne(role.Replicas)
	}
	if g.Is(job) {
		g.Root.MinPods, g.Size = all, all
		if given := cmp.Or(spec.RunPolicy.SchedulingPolicy.MinAvailable, spec.ElasticPolicy.MinReplicas); given != nil {
			g.Root.MinPods = objects.OrOne(given)
		}
		g.PriorityClass = spec.RunPolicy.SchedulingPolicy.PriorityClass
	}
	if g.IsSplit() {
		return
	}
	if role := roles["Launcher"]; role != nil && spec.LauncherCreationPolicy == "WaitForWorkersReady" {
		readLateLauncher(g, role, all-objects.OrOne(role.Replicas))
	}
	if role := roles["Worker"]; role != nil {
		readSegments(g, objects.OrOne(role.Replicas), all)
	}
}

// readLateLauncher takes a minimum of all the pods to count the launcher, and a lower one to mean workers alone.
func readLateLauncher(g *workload.Gang, role *objects.Replica, workers int) {
	launchers := objects.OrOne(role.Replicas)
	arrived := min(launchers, g.Arrived(func(m *workload.Member) bool { return m.Role.Leader }))
	if g.Awaits() {
		g.Expect(role.Template, launchers-arrived, labels.Set{objects.LabelKubeflowRole: launcher})
		launchers = arrived
	}
	if g.Root.MinPods <= workers+objects.OrOne(role.Replicas) {
		g.AwaitOnly(workers)
		g.Root.MinPods += launchers
	}
	g.Size = min(g.Size, workers+launchers)
}

// readSegments splits the workers by index. Segments past the job's minimum are optional.
func readSegments(g *workload.Gang, workers, all int) {
	i := slices.IndexFunc(g.Members, func(m workload.Member) bool { return m.Role.Name == worker })
	if i < 0 || workers > workload.MaxSubgroups {
		return
	}
	size, constraint := g.Segments(g.Members[i].GetAnnotations(), 0)
	if size == 0 {
		return
	}
	segments := g.Split(g.Root, func(pod metav1.Object) string {
		if role, _ := roleOf(pod.GetLabels()); role.Name == worker {
			return workload.Segment(role.Index, size)
		}
		return ""
	})
	needed := g.Root.MinPods - (all - workers)
	for first := 0; first < workers; first += size {
		segment := segments.Require(workload.SegmentName(first/size), 0)
		segment.Topology = constraint
		if first < needed {
			segment.MinPods = min(size, workers-first)
		}
	}
}

func expand(job *objects.Workload) (made workload.Made) {
	roles, names := job.Spec.Roles()
	for _, name := range names {
		role := strings.ToLower(name)
		made.Pods = append(made.Pods, workload.Replicas{
			Template: roles[name].Template, Count: objects.OrOne(roles[name].Replicas), Infix: "-" + role,
			Labels: workload.Indexed(labels.Set{objects.LabelKubeflowRole: role, labelReplicaType: role}, labelReplicaIndex),
		})
	}
	return made
}
