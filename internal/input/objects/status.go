package objects

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StatusThatCounts returns the part of an object's status on which gangs or queues depend, as they do on its spec.
func StatusThatCounts(o metav1.Object) string {
	switch v := o.(type) {
	case *PeerQueue:
		return v.Status.State
	case *Workload:
		return v.Status.RayClusterName + "/" + v.Status.JobStatus
	}
	return ""
}
