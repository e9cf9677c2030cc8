package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PastEviction is one time that berth evicted pods of a gang.
type PastEviction struct {
	// Time is when the pods were evicted.
	Time metav1.Time `json:"time"`
	// Pods is how many they were.
	Pods int32 `json:"pods,omitempty"`
	// Reason is the ground, such as Reclaim.
	Reason string `json:"reason,omitempty"`
	// ForQueue names the queue that got their room.
	ForQueue string `json:"forQueue,omitempty"`
	// LostGPUSeconds is the work that ended with them.
	LostGPUSeconds int64 `json:"lostGPUSeconds,omitempty"`
	// Message says all this in words.
	Message string `json:"message"`
}
