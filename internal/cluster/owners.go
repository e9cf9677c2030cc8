package cluster

import fw "github.com/berth-scheduler/berth/framework"

// SetOwner updates what is known of a controller.
func (c *Cluster) SetOwner(owner *fw.Owner, spec fw.OwnerSpec) {
	if owner.Live > 0 && (spec.Retries != owner.Retries || spec.RestartsAll != owner.RestartsAll) {
		c.events.Kinds |= ObjectChanged
	}
	owner.OwnerSpec = spec
}

func countInOwner(pod *fw.Pod, sign int) {
	owner := pod.Owner
	switch {
	case owner == nil || pod.StandIn:
	case pod.State == fw.Waiting || pod.State.Active():
		owner.Live += sign
		if pod.State != fw.Waiting {
			owner.Active += sign
		}
		if pod.State == fw.Running && pod.Readiness == fw.Ready {
			owner.Ready += sign
		}
	case (pod.State == fw.Leaving || pod.State == fw.Stuck) && (pod.Deleted.IsZero() || pod.Tracked):
		owner.Failing += sign
	}
}
