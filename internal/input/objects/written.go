package objects

import corev1 "k8s.io/api/core/v1"

// ConditionAdvice is the pod condition in which berth tells a waiting gang's owner what to expect.
const ConditionAdvice corev1.PodConditionType = "berth.scheduler/Advice"

// ConditionMoves is the pod condition in which a claimant records the moves made for it.
const ConditionMoves corev1.PodConditionType = "berth.scheduler/Moves"

// The reasons of the Events that berth writes for a gang's owner.
const (
	EventWaiting = "Waiting"
	EventEvicted = "PodsEvicted"
)
