package objects

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GPUOperator is the configuration of NVIDIA's GPU Operator.
var GPUOperator = define[ClusterPolicy]("nvidia.com", "v1", "ClusterPolicy", "clusterpolicies", clusterWide)

// ClusterPolicy is what says how a GPU reaches a container.
type ClusterPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		CDI struct {
			Enabled          bool `json:"enabled,omitempty"`
			Default          bool `json:"default,omitempty"`
			NRIPluginEnabled bool `json:"nriPluginEnabled,omitempty"`
		} `json:"cdi,omitzero"`
	} `json:"spec"`
}
