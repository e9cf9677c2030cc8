package v1alpha1

// QueueState says whether a queue starts pods and keeps them.
//
// +kubebuilder:validation:Enum=Open;Held;Draining
type QueueState string

// The states of a queue.
const (
	QueueOpen     QueueState = "Open"
	QueueHeld     QueueState = "Held"
	QueueDraining QueueState = "Draining"
)

// Provisioning is how a queue's gangs ask an autoscaler for nodes.
type Provisioning struct {
	// ClassName is the provisioningClassName of the requests. The default is best-effort-atomic-scale-up.autoscaling.x-k8s.io.
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`
	// Parameters are passed on in each request.
	// +kubebuilder:validation:MaxProperties=100
	Parameters map[string]string `json:"parameters,omitempty"`
}
