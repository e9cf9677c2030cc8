package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Queue is a team's claim on the cluster. Queues form a tree, and only its
// leaves take pods.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=bq,categories=berth
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Parent,type=string,JSONPath=`.spec.parentQueue`
// +kubebuilder:printcolumn:name=GPU quota,type=string,JSONPath=`.spec.resources.gpu.quota`
// +kubebuilder:printcolumn:name=GPU limit,type=string,JSONPath=`.spec.resources.gpu.limit`
// +kubebuilder:printcolumn:name=GPUs held,type=string,JSONPath=`.status.allocated.nvidia\.com/gpu`
// +kubebuilder:printcolumn:name=GPUs wanted,type=string,JSONPath=`.status.requested.nvidia\.com/gpu`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.spec.state`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="!has(self.spec) || !has(self.spec.parentQueue) || self.spec.parentQueue != self.metadata.name",message="a queue cannot be its own parent"
type Queue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   QueueSpec   `json:"spec,omitzero"`
	Status QueueStatus `json:"status,omitzero"`
}

// QueueSpec is what a queue is promised and allowed.
type QueueSpec struct {
	// DisplayName is for people; berth ignores it.
	DisplayName string `json:"displayName,omitempty"`
	// ParentQueue names the queue above this one. Without it the queue is top-level.
	// +kubebuilder:validation:MaxLength=253
	ParentQueue string `json:"parentQueue,omitempty"`
	// Priority orders siblings for spare capacity, highest first. The default is 100.
	Priority *int32 `json:"priority,omitempty"`
	// PreemptMinRuntime shields a gang from its own queue for this long after it starts.
	// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$`
	// +kubebuilder:validation:Type=string
	PreemptMinRuntime *metav1.Duration `json:"preemptMinRuntime,omitempty"`
	// ReclaimMinRuntime shields a gang from this queue's siblings for this long after it starts.
	// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$`
	// +kubebuilder:validation:Type=string
	ReclaimMinRuntime *metav1.Duration `json:"reclaimMinRuntime,omitempty"`
	// NamespaceSelector says which namespaces may use the queue and those below it. The default is all.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Default has this queue take the pods that name no queue, in the namespaces that it admits.
	Default bool `json:"default,omitempty"`
	// NodeSelector says which nodes the pods of the queue and those below it may use. The default is all.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// MaxRunningGangs is how many gangs of the queue and those below it may run at once. A lone pod is one gang.
	// +kubebuilder:validation:Minimum=0
	MaxRunningGangs *int32 `json:"maxRunningGangs,omitempty"`
	// Order is BestEffortFIFO, or StrictFIFO to let no gang pass an earlier one that waits for room. It is inherited.
	Order QueueOrder `json:"order,omitempty"`
	// State is Open, which is the default, Held or Draining, and covers the queues below. A held queue starts nothing, and a draining one also loses what runs.
	State QueueState `json:"state,omitempty"`
	// IdleReclaimAfter lets any waiting gang evict one whose GPUs have been idle for this long. It is inherited, and unset or 0 is never.
	// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$`
	// +kubebuilder:validation:Type=string
	IdleReclaimAfter *metav1.Duration `json:"idleReclaimAfter,omitempty"`
	// Provisioning has berth ask for all the nodes of a waiting gang in one ProvisioningRequest. It is inherited.
	Provisioning *Provisioning `json:"provisioning,omitempty"`

	// Resources holds the quota, limit and weight for each resource.
	Resources QueueResources `json:"resources,omitzero"`
}

// QueueOrder says whether a queue's gangs may pass each other.
// +kubebuilder:validation:Enum=BestEffortFIFO;StrictFIFO
type QueueOrder string

// The orders.
const (
	BestEffortFIFO QueueOrder = "BestEffortFIFO"
	StrictFIFO     QueueOrder = "StrictFIFO"
)

// QueueResources holds a queue's terms for each resource.
type QueueResources struct {
	// GPU is counted in boards of any vendor. A part of a board counts as that part.
	GPU *QueueResource `json:"gpu,omitempty"`
	// CPU is counted in millicores. A quota that is left out bars no pod.
	CPU *QueueResource `json:"cpu,omitempty"`
	// Memory is counted in units of 10^6 bytes. A quota that is left out bars no pod.
	Memory *QueueResource `json:"memory,omitempty"`
	// GPUModels holds further terms by the model that a node's labels or resource slices name.
	GPUModels map[string]QueueResource `json:"gpuModels,omitempty"`
	// Extended holds terms for any other resource, by its name and in its own units.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="!('cpu' in self || 'memory' in self || 'gpu' in self || 'nvidia.com/gpu' in self)",message="GPUs, CPU and memory have fields of their own"
	Extended map[string]QueueResource `json:"extended,omitempty"`
}

// QueueResource is a queue's terms for one resource. -1 is unlimited. In a manifest a quota
// or a limit may also be a Kubernetes quantity in a string, such as 64Gi or 500m.
type QueueResource struct {
	// Quota is guaranteed. The default is 0.
	// +kubebuilder:validation:Minimum=-1
	Quota *float64 `json:"quota,omitempty"`
	// Limit is never passed. The default is -1.
	// +kubebuilder:validation:Minimum=-1
	Limit *float64 `json:"limit,omitempty"`
	// OverQuotaWeight is the queue's claim on spare capacity. The default is 1.
	// +kubebuilder:validation:Minimum=0
	OverQuotaWeight *float64 `json:"overQuotaWeight,omitempty"`
	// LendingLimit is the most of its idle quota that others may use. The default is -1.
	// +kubebuilder:validation:Minimum=-1
	LendingLimit *float64 `json:"lendingLimit,omitempty"`
}

// QueueStatus describes the queue and all below it.
type QueueStatus struct {
	// ChildQueues names the queues directly below.
	ChildQueues []string `json:"childQueues,omitempty"`
	// Conditions has Ready, which is false while pods cannot use the queue, and Warning while its terms bar some.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// RunningGangs counts the gangs that hold room. It is written only where maxRunningGangs is set.
	RunningGangs *int32 `json:"runningGangs,omitempty"`
	// Schedulers has each berth's part of the amounts, by its scheduler name. There are several where each fills a pool of nodes.
	Schedulers map[string]ResourcesStatus `json:"schedulers,omitempty"`

	ResourcesStatus `json:",inline"`
}

// ResourcesStatus is what a queue or a gang holds and wants.
type ResourcesStatus struct {
	// Allocated counts the pods that are placed or run.
	Allocated corev1.ResourceList `json:"allocated,omitempty"`
	// AllocatedNonPreemptible counts those of them that cannot be evicted.
	AllocatedNonPreemptible corev1.ResourceList `json:"allocatedNonPreemptible,omitempty"`
	// Requested counts running and waiting pods.
	Requested corev1.ResourceList `json:"requested,omitempty"`
}

// QueueList is a list of Queues.
//
// +kubebuilder:object:root=true
type QueueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Queue `json:"items"`
}
