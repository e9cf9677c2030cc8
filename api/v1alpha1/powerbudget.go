package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PowerBudget bounds the modelled watts of some nodes, or of each group of them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Per,type=string,JSONPath=`.spec.per`
// +kubebuilder:printcolumn:name=Watts,type=number,JSONPath=`.spec.watts`
// +kubebuilder:printcolumn:name=Fullest,type=number,JSONPath=`.status.groups[0].modelledWatts`
// +kubebuilder:printcolumn:name=Evict,type=boolean,JSONPath=`.spec.evict`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Holds,type=string,JSONPath=`.status.conditions[?(@.type=="Holds")].status`
type PowerBudget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PowerBudgetSpec   `json:"spec"`
	Status PowerBudgetStatus `json:"status,omitzero"`
}

// PowerBudgetSpec says which nodes may draw how much.
type PowerBudgetSpec struct {
	// NodeSelector selects the nodes. The default is all.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Per is a node label. With it, the nodes that share each of its values have the budget to themselves, and those without it have none.
	// +kubebuilder:validation:MaxLength=317
	Per string `json:"per,omitempty"`
	// Watts is the most that they may draw.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:ExclusiveMinimum=true
	Watts float64 `json:"watts"`
	// Evict has preemptible work evicted while the budget is passed.
	Evict bool `json:"evict,omitempty"`
}

// PowerBudgetStatus is what the nodes draw.
type PowerBudgetStatus struct {
	// Nodes counts those under the budget.
	// +optional
	Nodes int `json:"nodes"`
	// Groups lists the twenty groups that draw most, in that order.
	Groups []PowerGroup `json:"groups,omitempty"`
	// Conditions has Ready, which is false for an invalid budget, Holds, which is false while a group
	// is past it, and ModelTooLow, which is true while a group's GPUs are measured to draw more than modelled.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// PowerGroup is the nodes that share one budget.
type PowerGroup struct {
	// Name is the value of their label. It is empty for a budget that has no per.
	Name string `json:"name,omitempty"`
	// Nodes counts them.
	Nodes int `json:"nodes"`
	// ModelledWatts is what the budget is compared with.
	ModelledWatts float64 `json:"modelledWatts"`
	// MeasuredGPUWatts is what the GPUs draw, on the nodes for which that is known.
	MeasuredGPUWatts *float64 `json:"measuredGPUWatts,omitempty"`
	// ModelledGPUWatts is the model's figure for those same GPUs.
	ModelledGPUWatts *float64 `json:"modelledGPUWatts,omitempty"`
}

// PowerBudgetList is a list of PowerBudgets.
//
// +kubebuilder:object:root=true
type PowerBudgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PowerBudget `json:"items"`
}
