package objects

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PeerPodGroupSpec has Volcano's fields. Coscheduling has only the first.
type PeerPodGroupSpec struct {
	MinMember         int32               `json:"minMember,omitempty"`
	MinTaskMember     map[string]int32    `json:"minTaskMember,omitempty"`
	MinResources      corev1.ResourceList `json:"minResources,omitempty"`
	Queue             string              `json:"queue,omitempty"`
	PriorityClassName string              `json:"priorityClassName,omitempty"`
	SubGroupPolicy    []SubGroupPolicy    `json:"subGroupPolicy,omitempty"`
	NetworkTopology   *NetworkTopology    `json:"networkTopology,omitempty"`
}

// NetworkTopology keeps pods under one HyperNode.
type NetworkTopology struct {
	Mode            string `json:"mode,omitempty"`
	HighestTier     *int   `json:"highestTierAllowed,omitempty"`
	HighestTierName string `json:"highestTierName,omitempty"`
}

// SubGroupPolicy splits some of a PodGroup's pods into partitions.
type SubGroupPolicy struct {
	Name            string                `json:"name,omitempty"`
	Size            *int32                `json:"subGroupSize,omitempty"`
	MinSubGroups    int32                 `json:"minSubGroups,omitzero"`
	LabelSelector   *metav1.LabelSelector `json:"labelSelector,omitempty"`
	MatchLabelKeys  []string              `json:"matchLabelKeys,omitempty"`
	NetworkTopology *NetworkTopology      `json:"networkTopology,omitempty"`
}

// VolcanoBatchJob is what berth reads of Volcano's Job.
type VolcanoBatchJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		MaxRetry          int32            `json:"maxRetry,omitzero"`
		Policies          []VolcanoPolicy  `json:"policies,omitempty"`
		Tasks             []VolcanoTask    `json:"tasks,omitempty"`
		MinAvailable      int32            `json:"minAvailable,omitzero"`
		Queue             string           `json:"queue,omitempty"`
		SchedulerName     string           `json:"schedulerName,omitempty"`
		PriorityClassName string           `json:"priorityClassName,omitempty"`
		NetworkTopology   *NetworkTopology `json:"networkTopology,omitempty"`
	} `json:"spec"`
	Status struct {
		RetryCount int32 `json:"retryCount,omitzero"`
		State      struct {
			Phase string `json:"phase,omitempty"`
		} `json:"state,omitzero"`
	} `json:"status,omitzero"`
}

// VolcanoPolicy is what a Volcano Job does about some events.
type VolcanoPolicy struct {
	Action string   `json:"action,omitempty"`
	Event  string   `json:"event,omitempty"`
	Events []string `json:"events,omitempty"`
}

// VolcanoTask is the pods of a Volcano Job that have one template.
type VolcanoTask struct {
	Name           string                  `json:"name,omitempty"`
	Replicas       int32                   `json:"replicas,omitzero"`
	MinAvailable   *int32                  `json:"minAvailable,omitempty"`
	Template       *corev1.PodTemplateSpec `json:"template,omitempty"`
	Policies       []VolcanoPolicy         `json:"policies,omitempty"`
	TopologyPolicy string                  `json:"topologyPolicy,omitempty"`
	DependsOn      struct {
		Names []string `json:"name,omitempty"`
	} `json:"dependsOn,omitzero"`
	PartitionPolicy *struct {
		Size            int32            `json:"partitionSize,omitzero"`
		MinPartitions   int32            `json:"minPartitions,omitzero"`
		NetworkTopology *NetworkTopology `json:"networkTopology,omitempty"`
	} `json:"partitionPolicy,omitempty"`
}

// DropTemplates implements templateHolder.
func (j *VolcanoBatchJob) DropTemplates() {
	for i := range j.Spec.Tasks {
		task := &j.Spec.Tasks[i]
		task.Template = slimIf(len(task.DependsOn.Names) > 0, task.Template)
	}
}

// VolcanoHyperNode is a domain of the network.
type VolcanoHyperNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Tier     int               `json:"tier"`
		TierName string            `json:"tierName,omitempty"`
		Members  []HyperNodeMember `json:"members,omitempty"`
	} `json:"spec"`
}

// HyperNodeMember selects nodes, or narrower HyperNodes.
type HyperNodeMember struct {
	Type     string `json:"type"`
	Selector struct {
		Exact struct {
			Name string `json:"name"`
		} `json:"exactMatch,omitzero"`
		Regex struct {
			Pattern string `json:"pattern"`
		} `json:"regexMatch,omitzero"`
		Labels *metav1.LabelSelector `json:"labelMatch,omitempty"`
	} `json:"selector"`
}
