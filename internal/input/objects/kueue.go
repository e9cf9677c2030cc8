package objects

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const kueueGroup, kueueVersions = "kueue.x-k8s.io", "v1beta2 v1beta1"

// Kueue's queues.
var (
	ClusterQueue   = define[KueueQueue](kueueGroup, kueueVersions, "ClusterQueue", "clusterqueues", clusterWide)
	Cohort         = define[KueueQueue](kueueGroup, kueueVersions+" v1alpha1", "Cohort", "cohorts", clusterWide)
	LocalQueue     = define[KueueLocalQueue](kueueGroup, kueueVersions, "LocalQueue", "localqueues", namespaced)
	ResourceFlavor = define[KueueFlavor](kueueGroup, kueueVersions, "ResourceFlavor", "resourceflavors", clusterWide)

	WorkloadPriorityClass = define[KueuePriority](kueueGroup, kueueVersions, "WorkloadPriorityClass", "workloadpriorityclasses", clusterWide)
)

// KueueQueue is what berth reads of a ClusterQueue or a Cohort.
type KueueQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		// These four are one field, by kind and version.
		CohortName string `json:"cohortName,omitempty"`
		Cohort     string `json:"cohort,omitempty"`
		ParentName string `json:"parentName,omitempty"`
		Parent     string `json:"parent,omitempty"`

		ResourceGroups []struct {
			Covered []string `json:"coveredResources,omitempty"`
			Flavors []struct {
				Name      string       `json:"name"`
				Resources []KueueQuota `json:"resources,omitempty"`
			} `json:"flavors,omitempty"`
		} `json:"resourceGroups,omitempty"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitzero"`
		QueueingStrategy  string                `json:"queueingStrategy,omitempty"`
		StopPolicy        string                `json:"stopPolicy,omitempty"`
		Preemption        struct {
			Within  string `json:"withinClusterQueue,omitempty"`
			Reclaim string `json:"reclaimWithinCohort,omitempty"`
			Borrow  struct {
				Policy string `json:"policy,omitempty"`
			} `json:"borrowWithinCohort,omitzero"`
		} `json:"preemption,omitzero"`
		FairSharing struct {
			Weight *resource.Quantity `json:"weight,omitempty"`
		} `json:"fairSharing,omitzero"`
		Checks         []string `json:"admissionChecks,omitempty"`
		ChecksStrategy struct {
			Checks []struct{} `json:"admissionChecks,omitempty"`
		} `json:"admissionChecksStrategy,omitzero"`
	} `json:"spec"`
}

// KueueQuota is a queue's terms in one resource of one flavor.
type KueueQuota struct {
	Name      string             `json:"name"`
	Nominal   resource.Quantity  `json:"nominalQuota"`
	Borrowing *resource.Quantity `json:"borrowingLimit,omitempty"`
	Lending   *resource.Quantity `json:"lendingLimit,omitempty"`
}

// KueueLocalQueue is a namespace's way into a ClusterQueue.
type KueueLocalQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ClusterQueue string `json:"clusterQueue"`
		StopPolicy   string `json:"stopPolicy,omitempty"`
	} `json:"spec"`
}

// KueueFlavor is a kind of node.
type KueueFlavor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		NodeLabels  map[string]string   `json:"nodeLabels,omitempty"`
		Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	} `json:"spec"`
}

// KueuePriority is a WorkloadPriorityClass.
type KueuePriority struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Value int32 `json:"value"`
}
