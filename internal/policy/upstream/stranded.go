package upstream

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// A claim is stranded if it was allocated for a pod whose bind then did not happen. Only a scheduler ever
// frees such an allocation. The pod goes back to its devices if it can, and otherwise gets others.

// strandedOf returns the stranded claims of a pod that is to be placed.
func (c *claims) strandedOf(pod *corev1.Pod) (stranded []*resourcev1.ResourceClaim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := claimsOf(pod)
	if key, has := c.extended[pod.UID]; has {
		keys = append(keys, key)
	}
	for _, key := range keys {
		claim := c.stored[key]
		if claim == nil || c.pending[claim.UID] != nil || c.users[key] > 0 || claim.Status.Allocation == nil && !isForExtendedResources(claim) {
			continue
		}
		if !slices.ContainsFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return !c.unbound.Has(r.UID) }) {
			stranded = append(stranded, claim)
		}
	}
	return stranded
}

// isForExtendedResources reports whether a scheduler made the claim, for one pod on one node.
func isForExtendedResources(claim *resourcev1.ResourceClaim) bool {
	return claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true" && len(claim.OwnerReferences) > 0
}

// isAllocatedAnew reports whether the plugins are to see a claim without its allocation. The lock is held.
func (c *claims) isAllocatedAnew(claim *resourcev1.ResourceClaim) bool {
	return slices.ContainsFunc(c.anew, func(other *resourcev1.ResourceClaim) bool { return other.UID == claim.UID })
}

// freeStranded clears the way for the placement's own allocations. It fails if a claim has changed since the plan.
func (prep *Preparation) freeStranded(ctx context.Context) error {
	for _, claim := range prep.cycle.anew {
		client, free := prep.cycle.client.ResourceV1().ResourceClaims(claim.Namespace), claim.DeepCopy()
		free.Status = resourcev1.ResourceClaimStatus{}
		updated, err := client.UpdateStatus(ctx, free, metav1.UpdateOptions{})
		if err == nil {
			err = prep.cycle.claims.AssumeClaimAfterAPICall(updated)
		}
		if err == nil && isForExtendedResources(claim) {
			err = client.Delete(ctx, claim.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &claim.UID}})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("freeing the earlier allocation of resource claim %s: %w", claim.Name, err)
		}
	}
	return nil
}

// confirmReserved reads the claims that the cache shows as reserved for the pod, since PreBind takes those on trust.
func (prep *Preparation) confirmReserved(ctx context.Context) error {
	for _, key := range prep.reservedBefore {
		claim, err := prep.cycle.client.ResourceV1().ResourceClaims(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !isReservedFor(claim, prep.cycle.pod.UID) {
			return fmt.Errorf("resource claim %s was given back meanwhile", key.Name)
		}
	}
	return nil
}

// reservedFor returns those of a pod's claims that list it as a user, and keep their allocation.
func (c *claims) reservedFor(pod *corev1.Pod) []types.NamespacedName {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(claimsOf(pod), func(key types.NamespacedName) bool {
		return !isReservedFor(c.stored[key], pod.UID) || c.isAllocatedAnew(c.stored[key])
	})
}

// giveBack takes the pod out of a claim's users and, with the last of them, frees its devices.
// That is one write, as the claim controller frees a claim only when it takes the last user out itself.
func (prep *Preparation) giveBack(ctx context.Context, key types.NamespacedName) error {
	client, user := prep.cycle.client.ResourceV1().ResourceClaims(key.Namespace), prep.cycle.pod.UID
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		claim, err := client.Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil || !isReservedFor(claim, user) {
			return err
		}
		claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == user })
		if len(claim.Status.ReservedFor) == 0 {
			claim.Status = resourcev1.ResourceClaimStatus{}
		}
		if claim, err = client.UpdateStatus(ctx, claim, metav1.UpdateOptions{}); err != nil {
			return err
		}
		return prep.cycle.claims.AssumeClaimAfterAPICall(claim)
	})
}

// isUnbound reports whether the pod is known to have no node. A bind whose answer was lost may have landed.
func (prep *Preparation) isUnbound(ctx context.Context) bool {
	pod := prep.cycle.pod
	current, err := prep.cycle.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || err == nil && (current.UID != pod.UID || current.Spec.NodeName == "")
}
