package objects

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationGroveTopology names the Topology of a PodGang.
const AnnotationGroveTopology = "grove.io/topology-name"

// GroveGang is what berth reads of a PodGang.
type GroveGang struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		TopologyConstraint GroveConstraint   `json:"topologyConstraint,omitzero"`
		PriorityClassName  string            `json:"priorityClassName,omitempty"`
		Cliques            []GroveGangClique `json:"podgroups,omitempty"`
		Groups             []struct {
			Name               string          `json:"name,omitempty"`
			Cliques            []string        `json:"podGroupNames,omitempty"`
			TopologyConstraint GroveConstraint `json:"topologyConstraint,omitzero"`
		} `json:"topologyConstraintGroupConfigs,omitempty"`
	} `json:"spec"`
}

// GroveGangClique is the pods of one PodClique in a PodGang.
type GroveGangClique struct {
	Name               string          `json:"name"`
	MinReplicas        int32           `json:"minReplicas"`
	TopologyConstraint GroveConstraint `json:"topologyConstraint,omitzero"`
}

// GroveConstraint names node labels.
type GroveConstraint struct {
	Pack struct {
		Required  string `json:"required,omitempty"`
		Preferred string `json:"preferred,omitempty"`
	} `json:"packConstraint,omitzero"`
}

// GroveSet is what a what-if reads of a PodCliqueSet.
type GroveSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas *int32 `json:"replicas,omitempty"`
		Template struct {
			Cliques       []GroveClique `json:"cliques,omitempty"`
			ScalingGroups []struct {
				Name               string    `json:"name"`
				Cliques            []string  `json:"cliqueNames,omitempty"`
				Replicas           *int32    `json:"replicas,omitempty"`
				MinAvailable       *int32    `json:"minAvailable,omitempty"`
				TopologyConstraint *struct{} `json:"topologyConstraint,omitempty"`
			} `json:"podCliqueScalingGroups,omitempty"`
			PriorityClassName  string    `json:"priorityClassName,omitempty"`
			TopologyConstraint *struct{} `json:"topologyConstraint,omitempty"`
		} `json:"template,omitzero"`
	} `json:"spec"`
}

// GroveClique is the template of a PodClique.
type GroveClique struct {
	Name               string            `json:"name"`
	Labels             map[string]string `json:"labels,omitempty"`
	Annotations        map[string]string `json:"annotations,omitempty"`
	TopologyConstraint *struct{}         `json:"topologyConstraint,omitempty"`
	Spec               struct {
		Replicas     *int32         `json:"replicas,omitempty"`
		MinAvailable *int32         `json:"minAvailable,omitempty"`
		PodSpec      corev1.PodSpec `json:"podSpec"`
	} `json:"spec"`
}

// DropTemplates implements templateHolder.
func (s *GroveSet) DropTemplates() { s.Spec.Template.Cliques = nil }
