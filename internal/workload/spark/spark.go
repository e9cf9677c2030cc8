// Package spark reads Spark's pods, and the SparkApplications of Kubeflow's Spark operator.
package spark

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

const (
	labelApplication = "sparkoperator.k8s.io/app-name"
	driver, executor = "driver", "executor"
	// executorPatience is how long after a driver's start room is kept for executors that it has not asked for.
	executorPatience = 15 * time.Minute
)

// New returns the project.
func New() workload.Project {
	return workload.Project{
		Owners: map[*objects.Kind]workload.Owner{objects.SparkApplication: {Read: workload.Reading(read), Intent: intent, Expand: expand}},
		OwnerOf: func(pod metav1.Object) (objects.Ref, bool) {
			name := pod.GetLabels()[labelApplication]
			return objects.SparkApplication.Ref(pod.GetNamespace(), name), name != ""
		},
		RoleOf: func(labels map[string]string) (workload.Role, bool) {
			role := labels[objects.LabelSparkRole]
			return workload.Role{Name: role, Leader: role == driver, Irreplaceable: role == driver}, role != ""
		},
		Implies: func(pod workload.Pod) (workload.Key, bool) {
			return workload.Named(objects.SparkApplication.Kind, pod.Object, pod.GetLabels()[objects.LabelSparkApp])
		},
	}
}

func intent(intent *workload.Intent, object metav1.Object) {
	if app, known := object.(*objects.SparkApp); known {
		intent.Ended = app.Spec.Suspend || !slices.Contains([]string{"", "SUBMITTED", "RUNNING", "PENDING_RERUN", "RESUMING", "UNKNOWN"}, app.Status.State.Name)
	}
}

// read has a driver start only with room for the executors that it needs. Once it runs, each executor is surplus.
func read(g *workload.Gang, app *objects.SparkApp) {
	i := slices.IndexFunc(g.Members, func(m workload.Member) bool { return m.Role.Leader })
	if i < 0 || g.Stated || g.IsSplit() {
		return
	}
	needed := leastExecutors(&app.Spec)
	arrived := min(needed, g.Arrived(func(m *workload.Member) bool { return m.Role.Name == executor }))
	if !g.Members[i].Bound {
		g.Root.MinPods = max(g.Root.MinPods, 1+arrived)
	}
	if g.AllCame || arrived == needed {
		return
	}
	template, err := templateOf(&app.Spec, executor)
	if err != nil {
		g.Warn("no room is kept for its executors: %s", err)
		return
	}
	g.Expect(template, needed-arrived, labels.Set{objects.LabelSparkRole: executor})
	g.LaterPatience = executorPatience
}

func isDynamic(spec *objects.SparkSpec) bool {
	return spec.DynamicAllocation.Enabled || spec.Conf.DynamicAllocation == "true"
}

// count returns a field, or else the setting that stands for it.
func count(field *int32, setting objects.SparkSetting, otherwise int) int {
	if field != nil {
		return max(0, int(*field))
	}
	if n, err := workload.ParseCount(string(setting)); err == nil {
		return n
	}
	return otherwise
}

func leastExecutors(spec *objects.SparkSpec) int {
	if isDynamic(spec) {
		return count(spec.DynamicAllocation.MinExecutors, spec.Conf.MinExecutors, 0)
	}
	return count(spec.Executor.Instances, spec.Conf.Instances, 2)
}

func firstExecutors(spec *objects.SparkSpec) int {
	return max(leastExecutors(spec), count(spec.Executor.Instances, spec.Conf.Instances, 0), count(spec.DynamicAllocation.InitialExecutors, "", 0))
}

// expand leaves alone an application that the operator has seen, whose driver it has made or given up on.
func expand(o objects.Object, _ workload.Catalog) (made workload.Made, err error) {
	app := o.Object.(*objects.SparkApp)
	if app.Status.State.Name != "" {
		return made, nil
	}
	drivers := workload.Replicas{Count: 1, Name: app.Name + "-driver", Labels: workload.Same(labelsOf(app, driver))}
	executors := workload.Replicas{Count: firstExecutors(&app.Spec), Infix: "-exec", First: 1, Labels: workload.Same(labelsOf(app, executor))}
	if drivers.Template, err = templateOf(&app.Spec, driver); err != nil {
		return made, err
	}
	if executors.Template, err = templateOf(&app.Spec, executor); err != nil {
		return made, err
	}
	return workload.Pods(drivers, executors), nil
}

// labelsOf passes on the application's labels, as the operator does, and names the queue of its batch scheduler.
func labelsOf(app *objects.SparkApp, role string) labels.Set {
	set := labels.Merge(app.Labels, labels.Set{labelApplication: app.Name, objects.LabelSparkApp: app.Name, objects.LabelSparkRole: role})
	switch queue := app.Spec.BatchSchedulerOptions.Queue; {
	case queue == "":
	case app.Spec.BatchScheduler == "yunikorn":
		set["yunikorn.apache.org/queue"] = queue
	default:
		set[v1alpha1.LabelQueue] = queue
	}
	return set
}
