package framework

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Owner is a pod's controller. Its pods share one.
type Owner struct {
	OwnerSpec
	// Of its pods, Live wait or are active, and Ready run and are ready. Failing
	// have been evicted or deleted, and Retries does not allow for that yet.
	Live, Ready, Failing int
	// Active counts its pods that have room.
	Active int
	// Rollout is nil unless it is one of a Deployment's ReplicaSets.
	Rollout *Rollout
}

// Rollout is a Deployment, whose ReplicaSets replace each other's pods.
type Rollout struct {
	// Replicas is how many pods it means to run, or 0 if that is unknown.
	Replicas int
	Owners   map[types.UID]*Owner
}

// Older returns how many pods the other ReplicaSets of the owner's Deployment have running. The owner may be nil.
func (o *Owner) Older() (pods int) {
	if o == nil || o.Rollout == nil || len(o.Rollout.Owners) == 1 {
		return 0
	}
	for _, other := range o.Rollout.Owners {
		pods += other.Active
	}
	return pods - o.Active
}

// Surges reports whether the owner's next pod would only run beside one that it is to replace.
func (o *Owner) Surges() bool {
	older := o.Older()
	return older > 0 && older+o.Active >= o.Rollout.Replicas
}

// OwnerSpec is what a controller does about its pods.
type OwnerSpec struct {
	// Retries is how many more of its pods may be evicted before it fails, which ends them all.
	Retries int
	// RestartsAll says that it answers any eviction by starting all its pods over.
	RestartsAll bool
	// Service says that its pods are replicas that never finish, and Stateless that they keep no progress.
	Service, Stateless bool
	// Wants is how many pods it means to run at present, or -1 if that is unknown.
	Wants int
	// Ended says that it has finished, failed, been suspended or gone, and so makes no more pods.
	Ended bool
}

// NoLimit is the Retries of an owner that evictions do not count against.
const NoLimit = math.MaxInt32

// Owes reports whether the owner is known to mean to make more pods.
func (o *Owner) Owes() bool { return o != nil && !o.Ended && o.Live < o.Wants }

// Readiness is a bound pod's, as disruption budgets see it.
type Readiness uint8

// The kinds of readiness.
const (
	// Unreported is that of a pod with no Ready condition, as in a file that someone wrote.
	Unreported Readiness = iota
	// Starting is that of a pod whose phase is still Pending.
	Starting
	NotReady
	Ready
)

// Unsaved returns for how long a running pod has worked since it last saved.
func (p *Pod) Unsaved(now time.Time) time.Duration {
	if p.Readiness == Starting || p.Owner != nil && p.Owner.Stateless {
		return 0
	}
	since := p.Started
	if since.IsZero() {
		since = p.Created
	}
	if p.Saved.After(since) {
		since = p.Saved
	}
	unsaved := max(0, now.Sub(since))
	if p.SaveInterval > 0 {
		return min(unsaved, p.SaveInterval)
	}
	return unsaved
}
