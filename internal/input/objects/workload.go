package objects

import (
	"maps"
	"slices"

	json "github.com/go-json-experiment/json"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels that controllers put on their pods.
const (
	LabelJobSet        = "jobset.sigs.k8s.io/jobset-name"
	LabelReplicatedJob = "jobset.sigs.k8s.io/replicatedjob-name"
	LabelJobIndex      = "jobset.sigs.k8s.io/job-index"
	LabelLWS           = "leaderworkerset.sigs.k8s.io/name"
	LabelLWSGroup      = "leaderworkerset.sigs.k8s.io/group-index"
	LabelLWSWorker     = "leaderworkerset.sigs.k8s.io/worker-index"
	LabelKubeflowRole  = "training.kubeflow.org/job-role"
	LabelRayGroup      = "ray.io/group"
	LabelRayNodeType   = "ray.io/node-type"
	LabelSparkApp      = "spark-app-selector"
	LabelSparkRole     = "spark-role"
)

// Annotations of owners.
const (
	AnnotationJobSetExclusive  = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	AnnotationJobSetBySelector = "alpha.jobset.sigs.k8s.io/node-selector"
	AnnotationLWSExclusive     = "leaderworkerset.sigs.k8s.io/exclusive-topology"
)

// Link is an owner of which only its place in the chain of owners is read.
type Link struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct{} `json:"spec,omitzero"`
}

// Workload is any kind that owns pods. Their fields do not clash, so one type
// holds the little that berth reads of each.
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   WorkloadSpec `json:"spec,omitzero"`
	Status struct {
		Succeeded     int32                           `json:"succeeded,omitzero"`
		Failed        int32                           `json:"failed,omitzero"`
		FailedIndexes string                          `json:"failedIndexes,omitempty"`
		Uncounted     batchv1.UncountedTerminatedPods `json:"uncountedTerminatedPods,omitzero"`
		Conditions    []struct {
			Type   string `json:"type"`
			Status string `json:"status"`
		} `json:"conditions,omitempty"`
		// These are a RayJob's.
		RayClusterName string `json:"rayClusterName,omitempty"`
		JobStatus      string `json:"jobStatus,omitempty"`
	} `json:"status,omitzero"`
}

var endConditions = []string{"Complete", "Completed", "Succeeded", "Failed", "FailureTarget", "SuccessCriteriaMet"}

// Ended reports whether the workload has finished, failed, been suspended or been deleted, and so makes no pods.
func (w *Workload) Ended() bool {
	for _, c := range w.Status.Conditions {
		if c.Status == "True" && slices.Contains(endConditions, c.Type) {
			return true
		}
	}
	return w.DeletionTimestamp != nil || w.Spec.Suspend || w.Spec.RunPolicy.Suspend ||
		slices.Contains([]string{"SUCCEEDED", "FAILED", "STOPPED"}, w.Status.JobStatus)
}

// WorkloadSpec is the union of the kinds' specs.
type WorkloadSpec struct {
	Replicas             *int32                         `json:"replicas,omitempty"`
	Parallelism          *int32                         `json:"parallelism,omitempty"`
	Completions          *int32                         `json:"completions,omitempty"`
	Suspend              bool                           `json:"suspend,omitzero"`
	Template             *corev1.PodTemplateSpec        `json:"template,omitempty"`
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
	JobTemplate          *Template                      `json:"jobTemplate,omitempty"`

	PodManagementPolicy  appsv1.PodManagementPolicyType `json:"podManagementPolicy,omitempty"`
	CompletionMode       batchv1.CompletionMode         `json:"completionMode,omitempty"`
	BackoffLimit         *int32                         `json:"backoffLimit,omitempty"`
	BackoffLimitPerIndex *int32                         `json:"backoffLimitPerIndex,omitempty"`
	PodFailurePolicy     *batchv1.PodFailurePolicy      `json:"podFailurePolicy,omitempty"`

	ReplicatedJobs       []ReplicatedJob `json:"replicatedJobs,omitempty"`
	StartupPolicy        StartupPolicy   `json:"startupPolicy,omitzero"`
	LeaderWorkerTemplate struct {
		Size           *int32                  `json:"size,omitempty"`
		Leader         *corev1.PodTemplateSpec `json:"leaderTemplate,omitempty"`
		Worker         *corev1.PodTemplateSpec `json:"workerTemplate,omitempty"`
		SubGroupPolicy struct {
			Size int32  `json:"subGroupSize,omitzero"`
			Type string `json:"subGroupPolicyType,omitempty"`
		} `json:"subGroupPolicy,omitzero"`
	} `json:"leaderWorkerTemplate,omitzero"`

	RuntimeRef struct {
		Kind string `json:"kind,omitempty"`
		Name string `json:"name,omitempty"`
	} `json:"runtimeRef,omitzero"`
	Trainer struct {
		NumNodes         *int32                       `json:"numNodes,omitempty"`
		ResourcesPerNode *corev1.ResourceRequirements `json:"resourcesPerNode,omitempty"`
	} `json:"trainer,omitzero"`

	RunPolicy struct {
		Suspend          bool `json:"suspend,omitzero"`
		SchedulingPolicy struct {
			MinAvailable  *int32 `json:"minAvailable,omitempty"`
			Queue         string `json:"queue,omitempty"`
			PriorityClass string `json:"priorityClass,omitempty"`
		} `json:"schedulingPolicy,omitzero"`
	} `json:"runPolicy,omitzero"`
	ElasticPolicy struct {
		MinReplicas *int32 `json:"minReplicas,omitempty"`
	} `json:"elasticPolicy,omitzero"`
	LauncherCreationPolicy string              `json:"launcherCreationPolicy,omitempty"`
	PyTorch                map[string]*Replica `json:"pytorchReplicaSpecs,omitempty"`
	TF                     map[string]*Replica `json:"tfReplicaSpecs,omitempty"`
	MPI                    map[string]*Replica `json:"mpiReplicaSpecs,omitempty"`
	JAX                    map[string]*Replica `json:"jaxReplicaSpecs,omitempty"`
	XGB                    map[string]*Replica `json:"xgbReplicaSpecs,omitempty"`

	Autoscaled       bool          `json:"enableInTreeAutoscaling,omitzero"`
	HeadGroup        Replica       `json:"headGroupSpec,omitzero"`
	WorkerGroups     []Replica     `json:"workerGroupSpecs,omitempty"`
	RayClusterSpec   *WorkloadSpec `json:"rayClusterSpec,omitempty"`
	RayClusterConfig *WorkloadSpec `json:"rayClusterConfig,omitempty"`

	SubmissionMode       string                  `json:"submissionMode,omitempty"`
	SubmitterPodTemplate *corev1.PodTemplateSpec `json:"submitterPodTemplate,omitempty"`
}

// Template is a workload inside another.
type Template struct {
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec WorkloadSpec `json:"spec"`
}

// ReplicatedJob is one of a JobSet's.
type ReplicatedJob struct {
	Name      string          `json:"name"`
	Replicas  *int32          `json:"replicas,omitempty"`
	Template  Template        `json:"template"`
	DependsOn []JobDependency `json:"dependsOn,omitempty"`
}

// JobDependency is a replicated job that must be Ready or Complete before another is made.
type JobDependency struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

// Replica is a role of a Kubeflow job, or a group of a RayCluster.
type Replica struct {
	GroupName     string                  `json:"groupName,omitempty"`
	Replicas      *int32                  `json:"replicas,omitempty"`
	MinReplicas   int32                   `json:"minReplicas,omitzero"`
	MaxReplicas   *int32                  `json:"maxReplicas,omitempty"`
	NumOfHosts    int32                   `json:"numOfHosts,omitzero"`
	Suspend       bool                    `json:"suspend,omitzero"`
	RestartPolicy string                  `json:"restartPolicy,omitempty"`
	Template      *corev1.PodTemplateSpec `json:"template,omitempty"`
}

// Runtime is Kubeflow Trainer's blueprint for a TrainJob's JobSet.
type Runtime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		MLPolicy struct {
			NumNodes *int32 `json:"numNodes,omitempty"`
		} `json:"mlPolicy,omitzero"`
		Template Template `json:"template"`
	} `json:"spec"`
}

// StartupPolicy is a string in a LeaderWorkerSet, and an object around one in a JobSet.
type StartupPolicy string

// UnmarshalJSON takes either form.
func (p *StartupPolicy) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(p)) == nil {
		return nil
	}
	var jobSet struct {
		Order string `json:"startupPolicyOrder"`
	}
	err := json.Unmarshal(data, &jobSet)
	*p = StartupPolicy(jobSet.Order)
	return err
}

// OrOne returns a count that defaults to 1.
func OrOne(count *int32) int {
	if count == nil {
		return 1
	}
	return max(0, int(*count))
}

// PodsAtOnce returns how many pods a Job runs at a time.
func (s *WorkloadSpec) PodsAtOnce() int {
	if s.Completions != nil {
		return min(OrOne(s.Parallelism), OrOne(s.Completions))
	}
	return OrOne(s.Parallelism)
}

// Roles returns a Kubeflow job's replicas by role, and the roles in order.
func (s *WorkloadSpec) Roles() (map[string]*Replica, []string) {
	roles := map[string]*Replica{}
	for _, specs := range []map[string]*Replica{s.PyTorch, s.TF, s.MPI, s.JAX, s.XGB} {
		maps.Copy(roles, specs)
	}
	maps.DeleteFunc(roles, func(_ string, r *Replica) bool { return r == nil })
	return roles, slices.Sorted(maps.Keys(roles))
}

// slimTemplate returns what scheduling depends on in a template, which may be nil.
func slimTemplate(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if template == nil {
		return nil
	}
	pod := SlimPod(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	return &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}

// MakesWorkersLate reports whether a LeaderWorkerSet makes a group's workers only once its leader has a node.
func (w *Workload) MakesWorkersLate() bool {
	return w.Spec.StartupPolicy == "LeaderReady" || w.Annotations[AnnotationLWSExclusive] != ""
}

// slimIf returns nil for a template that is not needed.
func slimIf(needed bool, template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if !needed {
		return nil
	}
	return slimTemplate(template)
}

// DropTemplates implements templateHolder.
func (w *Workload) DropTemplates() {
	s := &w.Spec
	s.Template, s.VolumeClaimTemplates, s.JobTemplate, s.RayClusterSpec, s.RayClusterConfig = nil, nil, nil, nil, nil
	s.LeaderWorkerTemplate.Leader, s.LeaderWorkerTemplate.Worker = nil, slimIf(w.MakesWorkersLate(), s.LeaderWorkerTemplate.Worker)
	s.HeadGroup.Template, s.SubmitterPodTemplate = nil, slimTemplate(s.SubmitterPodTemplate)
	s.RuntimeRef.Name = ""
	for i := range s.ReplicatedJobs {
		job := &s.ReplicatedJobs[i]
		notes, spec := slimAnnotations(job.Template.Annotations), &job.Template.Spec
		late := len(job.DependsOn) > 0 || i > 0 && s.StartupPolicy == "InOrder" || notes[AnnotationJobSetExclusive]+w.Annotations[AnnotationJobSetExclusive] != ""
		job.Template = Template{metav1.ObjectMeta{Annotations: notes}, WorkloadSpec{Parallelism: spec.Parallelism, Completions: spec.Completions, Template: slimIf(late, spec.Template)}}
	}
	for i := range s.WorkerGroups {
		s.WorkerGroups[i].Template = nil
	}
	roles, _ := s.Roles()
	for name, role := range roles {
		role.Template = slimIf(name == "Launcher" && s.LauncherCreationPolicy == "WaitForWorkersReady", role.Template)
	}
}
