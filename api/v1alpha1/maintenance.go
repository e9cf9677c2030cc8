package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Maintenance is a window in which some nodes take no pod. Before it they take only pods that will end in time.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,path=maintenances,categories=berth
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Start,type=string,JSONPath=`.spec.start`
// +kubebuilder:printcolumn:name=End,type=string,JSONPath=`.spec.end`
// +kubebuilder:printcolumn:name=Drain,type=boolean,JSONPath=`.spec.drain`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name=Pods in the way,type=integer,JSONPath=`.status.podsInTheWay`
type Maintenance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MaintenanceSpec   `json:"spec"`
	Status MaintenanceStatus `json:"status,omitzero"`
}

// MaintenanceSpec says which nodes close, and when.
type MaintenanceSpec struct {
	// NodeSelector selects the nodes. The default is all.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Start is when the nodes close.
	Start metav1.Time `json:"start"`
	// End is when they open again. Without it they stay closed until the object is deleted.
	End *metav1.Time `json:"end,omitempty"`
	// Notice is for how long before the start they take no pod that lacks a run-time estimate. The default is 24h.
	// +kubebuilder:validation:Pattern=`^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$`
	// +kubebuilder:validation:Type=string
	Notice *metav1.Duration `json:"notice,omitempty"`
	// Drain has what still runs at the start evicted, preemptible or not.
	Drain bool `json:"drain,omitempty"`
}

// MaintenancePhase is where a window stands.
type MaintenancePhase string

// The phases of a window.
const (
	MaintenanceInvalid   MaintenancePhase = "Invalid"
	MaintenanceScheduled MaintenancePhase = "Scheduled"
	MaintenanceActive    MaintenancePhase = "Active"
	MaintenanceEnded     MaintenancePhase = "Ended"
)

// MaintenanceStatus says what is still in the way.
type MaintenanceStatus struct {
	// Phase is Scheduled, Active, Ended or Invalid.
	Phase MaintenancePhase `json:"phase,omitempty"`
	// Nodes counts the selected nodes.
	// +optional
	Nodes int `json:"nodes"`
	// PodsInTheWay counts the pods on them that are not expected to end by the start, but for DaemonSet and mirror pods.
	// +optional
	PodsInTheWay int `json:"podsInTheWay"`
	// InTheWay lists the twenty largest workloads among those pods.
	InTheWay []Obstruction `json:"inTheWay,omitempty"`
	// Conditions has Ready, which is false for an invalid window, and Clear, which is true when nothing is in the way.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Obstruction is a gang, or a pod of another scheduler, that is in the way of a window.
type Obstruction struct {
	// Object is Kind/namespace/name.
	Object string `json:"object"`
	// Pods counts its pods on the window's nodes.
	Pods int `json:"pods"`
	// GPUs is what those hold.
	GPUs float64 `json:"gpus,omitempty"`
	// Reason is NoEstimate, EndsTooLate, Overdue, Terminating, OtherScheduler or EvictionRefused.
	Reason string `json:"reason"`
	// ExpectedEnd is set if all those pods have an estimate that has not run out.
	ExpectedEnd *metav1.Time `json:"expectedEnd,omitempty"`
}

// MaintenanceList is a list of Maintenances.
//
// +kubebuilder:object:root=true
type MaintenanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Maintenance `json:"items"`
}
