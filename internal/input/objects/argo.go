package objects

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// AnnotationArgoNode names the step of a workflow that a pod runs.
const AnnotationArgoNode = "workflows.argoproj.io/node-name"

// ArgoWorkflow is what berth reads of a Workflow: which steps are retried.
type ArgoWorkflow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Entrypoint       string         `json:"entrypoint,omitempty"`
		RetryStrategy    *ArgoRetry     `json:"retryStrategy,omitempty"`
		TemplateDefaults ArgoTemplate   `json:"templateDefaults,omitzero"`
		Templates        []ArgoTemplate `json:"templates,omitempty"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase,omitempty"`
	} `json:"status,omitzero"`
}

// ArgoTemplate is one kind of step.
type ArgoTemplate struct {
	Name          string     `json:"name,omitempty"`
	RetryStrategy *ArgoRetry `json:"retryStrategy,omitempty"`
}

// ArgoRetry says when a step is run again.
type ArgoRetry struct {
	Limit       *intstr.IntOrString `json:"limit,omitempty"`
	RetryPolicy string              `json:"retryPolicy,omitempty"`
}
