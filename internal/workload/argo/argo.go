// Package argo reads which steps of Argo's Workflows are run again.
package argo

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/workload"
)

// New returns the project.
func New() workload.Project {
	return workload.Project{Owners: map[*objects.Kind]workload.Owner{objects.Workflow: {Grouping: workload.Apart, Intent: intent, Replaces: stepIsRetried}}}
}

func intent(intent *workload.Intent, object metav1.Object) {
	if workflow, known := object.(*objects.ArgoWorkflow); known {
		intent.Ended = slices.Contains([]string{"Succeeded", "Failed", "Error"}, workflow.Status.Phase)
	}
}

// attempt ends the name of a step that has a retry strategy.
var attempt = regexp.MustCompile(`\((\d+)\)$`)

func stepIsRetried(object, pod metav1.Object) bool {
	workflow, known := object.(*objects.ArgoWorkflow)
	if !known {
		return false
	}
	spec := &workflow.Spec
	retry := cmp.Or(templateOf(workflow, pod).RetryStrategy, spec.TemplateDefaults.RetryStrategy, spec.RetryStrategy)
	// To Argo a deleted pod is an error and not a failure, so its default policy does not retry it.
	if retry == nil || retry.RetryPolicy != "Always" && retry.RetryPolicy != "OnError" {
		return false
	}
	retries := 0
	if match := attempt.FindStringSubmatch(pod.GetAnnotations()[objects.AnnotationArgoNode]); match != nil {
		retries, _ = strconv.Atoi(match[1])
	}
	return retry.Limit == nil || retries < retry.Limit.IntValue()
}

// templateOf goes by the pod's name, which Argo makes from the workflow's and the template's.
func templateOf(workflow *objects.ArgoWorkflow, pod metav1.Object) (found objects.ArgoTemplate) {
	for _, template := range workflow.Spec.Templates {
		isEntry := pod.GetName() == workflow.Name && template.Name == workflow.Spec.Entrypoint
		if (isEntry || strings.HasPrefix(pod.GetName()+"-", workflow.Name+"-"+template.Name+"-")) && len(template.Name) > len(found.Name) {
			found = template
		}
	}
	return found
}
