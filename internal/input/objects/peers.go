package objects

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PeerQueue is what berth reads of Volcano's Queue.
type PeerQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Parent      string              `json:"parent,omitempty"`
		Weight      *float64            `json:"weight,omitempty"`
		Priority    int32               `json:"priority,omitempty"`
		Reclaimable *bool               `json:"reclaimable,omitempty"`
		Deserved    corev1.ResourceList `json:"deserved,omitempty"`
		Capability  corev1.ResourceList `json:"capability,omitempty"`
		Guarantee   struct {
			Resource corev1.ResourceList `json:"resource,omitempty"`
		} `json:"guarantee,omitzero"`
		Affinity *NodeGroupAffinity `json:"affinity,omitempty"`
	} `json:"spec"`
	Status struct {
		State string `json:"state,omitempty"`
	} `json:"status,omitzero"`
}

// NodeGroupAffinity keeps a queue to some groups of nodes.
type NodeGroupAffinity struct {
	For     NodeGroups `json:"nodeGroupAffinity,omitzero"`
	Against NodeGroups `json:"nodeGroupAntiAffinity,omitzero"`
}

// NodeGroups are values of Volcano's node label.
type NodeGroups struct {
	Required  []string `json:"requiredDuringSchedulingIgnoredDuringExecution,omitempty"`
	Preferred []string `json:"preferredDuringSchedulingIgnoredDuringExecution,omitempty"`
}

// PeerPodGroup is what berth reads of Volcano's and coscheduling's PodGroups.
type PeerPodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   PeerPodGroupSpec `json:"spec"`
	Status struct {
		// Phase is empty or Pending until a scheduler has admitted the group.
		Phase string `json:"phase,omitempty"`
	} `json:"status,omitzero"`
}

// Broken is a custom resource that the API server holds but berth cannot decode.
type Broken struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Problem string `json:"-"`
}

// AnnotationProblem carries Broken.Problem through a snapshot.
const AnnotationProblem = "berth.scheduler/unreadable"
