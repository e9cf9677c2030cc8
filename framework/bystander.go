package framework

// Bystander is a pod that a kubelet lists, and that is not among its node's pods in the model.
type Bystander struct {
	*PodInfo
	// Finished is set for a pod that has ended. Any other is a placeholder's pause pod, which gives way when its room is needed.
	Finished bool
}

// BystanderObserver is told of each change to a bystander, and when it is gone or is one no longer.
type BystanderObserver interface {
	BystanderChanged(node string, pod Bystander, gone bool)
}
