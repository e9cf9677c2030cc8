package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fw "github.com/berth-scheduler/berth/framework"
)

// MaxExpected is the most pods that a gang's later stages may have.
const MaxExpected = 20_000

// Stages are the pods that a controller makes only once others of the gang have started.
type Stages struct {
	Expected []Expected
	// AllCame says that the gang has had all its stages since it started. A pod that is missing now has been lost.
	AllCame bool
	// Stated says that the stages are known in full, so that no owner adds to them.
	Stated bool
}

// Expected is one pod that does not exist yet.
type Expected struct {
	// Template is shared by alike pods.
	Template *corev1.PodTemplateSpec
	// Meta is the template's, with the labels that the controller adds.
	Meta *metav1.ObjectMeta
}

// Awaits reports whether the gang may have stages to come that have not been stated.
func (s *Stages) Awaits() bool { return !s.AllCame && !s.Stated }

// Expect notes so many pods to come, with the labels that their controller adds. With a nil template no room can be kept for them.
func (g *Gang) Expect(template *corev1.PodTemplateSpec, count int, added labels.Set) {
	if template == nil || count <= 0 {
		return
	}
	if count > MaxExpected-len(g.Expected) {
		g.Block(fw.InvalidRequest, "%s %s has more than the limit of %d pods in later stages", g.Kind, g.Key(), MaxExpected)
		return
	}
	meta := &metav1.ObjectMeta{Labels: labels.Merge(template.Labels, added), Annotations: template.Annotations}
	for range count {
		g.Expected = append(g.Expected, Expected{template, meta})
	}
}

// AwaitOnly lowers the minimum to the pods that can exist before the gang starts.
func (g *Gang) AwaitOnly(pods int) { g.Root.MinPods = min(g.Root.MinPods, max(1, pods)) }

// TemplateOf returns a template of one container with the given requests.
func TemplateOf(requests corev1.ResourceList) *corev1.PodTemplateSpec {
	container := corev1.Container{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}
}

// TemplateLike returns a template for pods that ask for the same as a member.
func TemplateLike(m *Member) *corev1.PodTemplateSpec {
	requests := corev1.ResourceList{}
	for name, amount := range m.Shape.Requests.All {
		if name != fw.Pods {
			requests[corev1.ResourceName(name)] = Quantity(name, amount)
		}
	}
	template := TemplateOf(requests)
	template.Annotations = m.GetAnnotations()
	if rules := m.Shape.Rules; rules != nil {
		template.Spec.NodeSelector, template.Spec.Tolerations, template.Spec.Affinity = rules.Selector, rules.Tolerations, &corev1.Affinity{NodeAffinity: rules.Affinity}
	}
	return template
}

// Quantity is the opposite of objects.Amount.
func Quantity(name string, amount int64) resource.Quantity {
	if name == fw.CPU {
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}
