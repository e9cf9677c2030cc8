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
	Queue             string `json:"queue,omitempty"`
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// MinMember is how many pods start together; 0 is no gang. The default is 1. Subgroups replace it.
	// +kubebuilder:validation:Minimum=0
	MinMember *int32 `json:"minMember,omitempty"`
	// MinSubGroup is how many top-level subgroups must reach their minimum. The default is all.
	// +kubebuilder:validation:Minimum=0
	MinSubGroup *int32 `json:"minSubGroup,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=4096
	SubGroups          []SubGroup         `json:"subGroups,omitempty"`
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
	// +kubebuilder:validation:MinLength=1
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
	// MinMember is how many pods a leaf needs. The default is 0.
	// +kubebuilder:validation:Minimum=0
	MinMember *int32 `json:"minMember,omitempty"`
	// MinSubGroup is how many direct children must reach their minimum. The default is all.
	// +kubebuilder:validation:Minimum=0
	MinSubGroup        *int32             `json:"minSubGroup,omitempty"`
	TopologyConstraint TopologyConstraint `json:"topologyConstraint,omitzero"`
}

// TopologyConstraint keeps pods together. A level is named by its label or alias.
type TopologyConstraint struct {
	Topology               string `json:"topology,omitempty"`
	RequiredTopologyLevel  string `json:"requiredTopologyLevel,omitempty"`
	PreferredTopologyLevel string `json:"preferredTopologyLevel,omitempty"`
}

// PodGroupStatus says whether the gang runs and what it holds.
type PodGroupStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// SchedulingConditions holds one entry while pods of the gang wait.
	SchedulingConditions []SchedulingCondition `json:"schedulingConditions,omitempty"`
	ResourcesStatus      ResourcesStatus       `json:"resourcesStatus,omitzero"`
}

// SchedulingCondition says why pods of a gang wait.
type SchedulingCondition struct {
	Type               string      `json:"type,omitempty"`
	NodePool           string      `json:"nodePool,omitempty"`
	Status             string      `json:"status,omitempty"`
	Reason             string      `json:"reason,omitempty"`
	Message            string      `json:"message,omitempty"`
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
