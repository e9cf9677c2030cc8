package v1alpha1

import corev1 "k8s.io/api/core/v1"

// ConditionIdle is true of a pod whose GPUs have been measured to do nothing since its lastTransitionTime.
const ConditionIdle corev1.PodConditionType = Group + "/Idle"

// The conditions of Queues, Maintenances and PowerBudgets.
const (
	ConditionReady       = "Ready"
	ConditionWarning     = "Warning"
	ConditionClear       = "Clear"
	ConditionHolds       = "Holds"
	ConditionModelTooLow = "ModelTooLow"
)
