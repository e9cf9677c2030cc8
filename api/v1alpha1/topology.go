package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Topology names the node labels that say how near nodes are to each other.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:printcolumn:name=Widest,type=string,JSONPath=`.spec.levels[0].nodeLabel`
// +kubebuilder:printcolumn:name=Narrowest,type=string,JSONPath=`.spec.levels[-1:].nodeLabel`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Topology struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TopologySpec `json:"spec"`
}

// TopologySpec lists the levels.
type TopologySpec struct {
	// Levels run from the widest to the narrowest.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.nodeLabel == a.nodeLabel))",message="a node label may name only one level"
	// +kubebuilder:validation:XValidation:rule="self.all(a, a.nodeLabel != 'kubernetes.io/hostname') || self[size(self)-1].nodeLabel == 'kubernetes.io/hostname'",message="kubernetes.io/hostname can only be the last level"
	Levels []TopologyLevel `json:"levels"`
}

// TopologyLevel is one level, such as a zone or a rack.
type TopologyLevel struct {
	// NodeLabel is the label whose value the nodes of a domain share.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	NodeLabel string `json:"nodeLabel"`
	// Alias is a short name that constraints may use for the level.
	Alias string `json:"alias,omitempty"`
}

// TopologyList is a list of Topologies.
//
// +kubebuilder:object:root=true
type TopologyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Topology `json:"items"`
}
