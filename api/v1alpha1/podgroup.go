package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PodGroup is a gang: pods that start together or not at all. A pod joins it
// through the annotation pod-group-name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=bpg,categories=berth
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Queue,type=string,JSONPath=`.spec.queue`
// +kubebuilder:printcolumn:name=Minimum,type=integer,JSONPath=`.spec.minMember`
// +kubebuilder:printcolumn:name=GPUs held,type=string,JSONPath=`.status.resourcesStatus.allocated.nvidia\.com/gpu`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.conditions[?(@.type=="Scheduled")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PodGroupSpec   `json:"spec,omitzero"`
	Status PodGroupStatus `json:"status,omitzero"`
}

// PodGroupSpec says what the gang needs to start.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.minMember) && has(self.minSubGroup))",message="minMember and minSubGroup exclude each other"
type PodGroupSpec struct {
	// Queue names the gang's queue.
	Queue string `json:"queue,omitempty"`
	// PriorityClassName gives the gang's priority. The default is its pods' highest.
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// MinMember is how many pods start together; 0 is no gang. The default is 1. Subgroups replace it.
	// +kubebuilder:validation:Minimum=0
	MinMember *int32 `json:"minMember,omitempty"`
	// MinSubGroup is how many top-level subgroups must reach their minimum. The default is all.
	// +kubebuilder:validation:Minimum=0
	MinSubGroup *int32 `json:"minSubGroup,omitempty"`
	// SubGroups divide the gang into a tree of parts.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=4096
	SubGroups []SubGroup `json:"subGroups,omitempty"`
	// TopologyConstraint keeps the whole gang together.
	TopologyConstraint TopologyConstraint `json:"topologyConstraint,omitzero"`
	// Preemptibility overrides the rule that a priority below 100 is preemptible.
	// +kubebuilder:validation:Enum=preemptible;non-preemptible
	Preemptibility string `json:"preemptibility,omitempty"`
	// PreemptionDelay is how long the gang waits before it may cause an eviction.
	// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$`
	// +kubebuilder:validation:Type=string
	PreemptionDelay *metav1.Duration `json:"preemptionDelay,omitempty"`
	// StalenessGracePeriod is how long the gang may run below its minimum; negative is for ever.
	// +kubebuilder:validation:Pattern=`^-?(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$`
	// +kubebuilder:validation:Type=string
	StalenessGracePeriod *metav1.Duration `json:"stalenessGracePeriod,omitempty"`
	// MarkUnschedulable is accepted for KAI Scheduler's manifests, and ignored.
	MarkUnschedulable *bool `json:"markUnschedulable,omitempty"`
	// SchedulingBackoff is accepted for KAI Scheduler's manifests, and ignored.
	SchedulingBackoff *int32 `json:"schedulingBackoff,omitempty"`
}

// SubGroup is a part of a gang with a minimum of its own. Pods join the leaves,
// through the label berth.scheduler/subgroup-name.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.minMember) && has(self.minSubGroup))",message="minMember and minSubGroup exclude each other"
type SubGroup struct {
	// Name is unique in the gang.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Parent names the subgroup above. Without it the subgroup is top-level.
	Parent string `json:"parent,omitempty"`
	// MinMember is how many pods a leaf needs. The default is 0.
	// +kubebuilder:validation:Minimum=0
	MinMember *int32 `json:"minMember,omitempty"`
	// MinSubGroup is how many direct children must reach their minimum. The default is all.
	// +kubebuilder:validation:Minimum=0
	MinSubGroup *int32 `json:"minSubGroup,omitempty"`
	// TopologyConstraint applies inside the parent's domain.
	TopologyConstraint TopologyConstraint `json:"topologyConstraint,omitzero"`
}

// TopologyConstraint keeps pods together. A level is named by its label or alias.
type TopologyConstraint struct {
	// Topology names a Topology.
	Topology string `json:"topology,omitempty"`
	// RequiredTopologyLevel is the level at which all pods must share a domain.
	RequiredTopologyLevel string `json:"requiredTopologyLevel,omitempty"`
	// PreferredTopologyLevel is the level at which they span as few domains as they can.
	PreferredTopologyLevel string `json:"preferredTopologyLevel,omitempty"`
}

// PodGroupStatus says whether the gang runs and what it holds.
type PodGroupStatus struct {
	// Conditions has Scheduled, which is true while the gang has its minimum.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// SchedulingConditions holds one entry while pods of the gang wait.
	SchedulingConditions []SchedulingCondition `json:"schedulingConditions,omitempty"`
	// Evictions are the latest times that berth evicted pods of the gang, oldest first.
	Evictions []PastEviction `json:"evictions,omitempty"`
	// ResourcesStatus is what the gang holds and wants.
	ResourcesStatus ResourcesStatus `json:"resourcesStatus,omitzero"`
}

// SchedulingCondition says why pods of a gang wait.
type SchedulingCondition struct {
	// Type is UnschedulableOnNodePool, as KAI Scheduler's tools expect.
	Type string `json:"type,omitempty"`
	// NodePool is there for KAI Scheduler's tools.
	NodePool string `json:"nodePool,omitempty"`
	// Status is "True".
	Status string `json:"status,omitempty"`
	// Reason is berth's reason, such as OverLimit.
	Reason string `json:"reason,omitempty"`
	// Message gives the reason with its numbers.
	Message string `json:"message,omitempty"`
	// LastTransitionTime is when the condition was set.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}

// PodGroupList is a list of PodGroups.
//
// +kubebuilder:object:root=true
type PodGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PodGroup `json:"items"`
}
