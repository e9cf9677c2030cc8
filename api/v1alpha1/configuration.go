package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Configuration is the file given to --config. It is not a custom resource.
type Configuration struct {
	metav1.TypeMeta `json:",inline"`

	// Policies are cluster-wide policies beyond those that always hold.
	Policies []Policy `json:"policies,omitempty"`
	// Batch holds the settings of queues, gangs and eviction.
	Batch Batch `json:"batch,omitzero"`
	// Profiles add to the built-in ones, or replace those of the same name.
	Profiles []Profile `json:"profiles,omitempty"`
	// GPUVendors add to the vendors whose devices count as GPUs.
	GPUVendors []GPUVendor `json:"gpuVendors,omitempty"`
}

// GPUVendor says what one vendor calls its accelerators. It needs resources, a driver or both.
type GPUVendor struct {
	// Resources are those of its device plugin that are one GPU each.
	Resources []string `json:"resources,omitempty"`
	// Driver is its DRA driver.
	Driver string `json:"driver,omitempty"`
	// ModelLabel is the node label that names the model.
	ModelLabel string `json:"modelLabel,omitempty"`
	// ModelAttribute is the attribute of a DRA device that names the model.
	ModelAttribute string `json:"modelAttribute,omitempty"`
	// CountLabel is the node label that counts the boards. Where a node offers more units than that, each is part of a board.
	CountLabel string `json:"countLabel,omitempty"`
}

// Policy names a policy and holds its arguments.
type Policy struct {
	// Name is the policy's, such as PowerAware.
	Name string `json:"name"`
	// Args holds the arguments of that policy.
	Args runtime.RawExtension `json:"args,omitzero"`
}

// Profile is a way to order the nodes that fit a pod.
type Profile struct {
	// Name is what --profile and the label berth.scheduler/profile choose it by.
	Name string `json:"name"`
	// Policies score each node, and their weighted scores are added.
	Policies []WeightedPolicy `json:"policies"`
}

// WeightedPolicy is a scoring policy in a profile.
type WeightedPolicy struct {
	Policy `json:",inline"`

	// Weight multiplies the policy's score. The default is 1.
	Weight *float64 `json:"weight,omitempty"`
}

// Batch holds the settings of queues, gangs and eviction.
type Batch struct {
	// ReservationAfter is how long a gang waits before nodes are reserved for it.
	ReservationAfter metav1.Duration `json:"reservationAfter"`
	// MaxReservations is how many gangs may reserve at once; 0 turns it off.
	MaxReservations int `json:"maxReservations"`
	// ShortFirst lets gangs like those that have finished quickly pass others of their queue and priority.
	ShortFirst bool `json:"shortFirst"`
	// MaxMoves is how many pods may be moved for one step; 0 turns it off.
	MaxMoves int `json:"maxMoves"`
	// ConsolidationPatience is the GPU-seconds that a gang waits for each that moves for it would lose; 0 moves at once.
	ConsolidationPatience float64 `json:"consolidationPatience"`
	// RestartCost is added to the unsaved time of every victim.
	RestartCost metav1.Duration `json:"restartCost"`
	// ShareReclaim lets a queue reclaim for its fair share, and not only for its quota.
	ShareReclaim bool `json:"shareReclaim"`
	// ShareReclaimMaxUnsaved is the most unsaved time that reclaim for a share above quota may destroy.
	ShareReclaimMaxUnsaved metav1.Duration `json:"shareReclaimMaxUnsaved"`
	// ShareReclaimPatience is how long a gang waits before it may take any work for its queue's share.
	ShareReclaimPatience metav1.Duration `json:"shareReclaimPatience"`
	// SearchBudget is how many trials one step's search may take.
	SearchBudget int `json:"searchBudget"`
	// GeneratorBudgets caps the trials of a scenario generator, by its name.
	GeneratorBudgets map[string]int `json:"generatorBudgets,omitempty"`
	// SaturationMultiplier, at least 1, makes reclaim between parents over their share more cautious.
	SaturationMultiplier float64 `json:"saturationMultiplier"`
	// PreemptMinRuntime applies where no queue sets its own.
	PreemptMinRuntime metav1.Duration `json:"preemptMinRuntime"`
	// ReclaimMinRuntime applies where no queue sets its own.
	ReclaimMinRuntime metav1.Duration `json:"reclaimMinRuntime"`
	// StalenessGracePeriod is how long a gang that cannot become whole may run; negative is for ever.
	StalenessGracePeriod metav1.Duration `json:"stalenessGracePeriod"`
	// UsageWeight is how strongly past use lowers a queue's share of spare capacity.
	UsageWeight float64 `json:"usageWeight"`
	// UsageHalfLife, when above 0, has `berth run` record past use on each Queue.
	UsageHalfLife metav1.Duration `json:"usageHalfLife"`
	// RestrictNodeScheduling keeps GPU pods to nodes labelled node-role.kubernetes.io/gpu-worker,
	// and the others to nodes labelled node-role.kubernetes.io/cpu-worker.
	RestrictNodeScheduling bool `json:"restrictNodeScheduling"`
	// RequireQueue holds back pods that name no queue.
	RequireQueue bool `json:"requireQueue"`
}
