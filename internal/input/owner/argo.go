package owner

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// attempt ends the name of a step that has a retry strategy.
var attempt = regexp.MustCompile(`\((\d+)\)$`)

func stepIsRetried(workflow *objects.ArgoWorkflow, pod metav1.Object) bool {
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
