package ingest

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

const maxOwnerDepth = 8

// Owners returns a pod's controllers, nearest first, as far as the objects known so far lead.
func (s *Store) Owners(p *Pod) (owners []objects.Ref) {
	climb := func(ref objects.Ref, ok bool) {
		// A workflow's steps have nothing to do with each other.
		for ok && len(owners) < maxOwnerDepth && !slices.Contains(owners, ref) && ref.GroupKind != objects.Workflow.GroupKind {
			owners = append(owners, ref)
			owner := s.Get(ref)
			if ok = owner != nil; ok {
				ref, ok = objects.ControllerOf(owner)
			} else if hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; ref.GroupKind == objects.ReplicaSet.GroupKind && hash != "" {
				// A dump may have Deployments without their ReplicaSets.
				ref = objects.Deployment.Ref(p.Namespace, strings.TrimSuffix(ref.Name, "-"+hash))
				ok = s.Get(ref) != nil
			}
		}
	}
	climb(objects.ControllerOf(p))
	// Some chains run through Jobs and other pods, so labels are the surer way.
	for _, ref := range s.projects.OwnersByLabel(nil, p) {
		climb(ref, true)
	}
	return owners
}

// OwnersOf returns a pod's controllers as their dependents refer to them, nearest first.
func (c *catalog) OwnersOf(pod metav1.Object) (owners []stored.Object) {
	for o := pod; o != nil && len(owners) < maxOwnerDepth; {
		ref, owned := objects.ControllerOf(o)
		if !owned {
			break
		}
		owner := metav1.GetControllerOfNoCopy(o)
		owners = append(owners, stored.Object{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID})
		o = c.Get(ref)
	}
	return owners
}

// PodGroupOf returns a gang's PodGroup, which is zero if it has none.
func (s *Store) PodGroupOf(gang *fw.Gang) stored.Object {
	anchor := s.Anchor(gang)
	if anchor.Kind == nil || anchor.Kind == objects.Pod {
		return stored.Object{}
	}
	apiVersion := anchor.Kind.At(anchor.Kind.Versions[0]).GroupVersion().String()
	return stored.Object{APIVersion: apiVersion, Kind: anchor.Kind.Kind, Name: anchor.GetName(), UID: anchor.GetUID()}
}

// Anchor returns the object on which a gang's timestamps are kept: its PodGroup,
// or else its oldest pod. Its Kind is nil if the gang is gone.
func (s *Store) Anchor(gang *fw.Gang) objects.Object {
	for _, pod := range gang.Pods {
		if e := s.pods[typesKey(pod)]; e != nil && e.gang != nil && &e.gang.model == gang {
			if group := s.podGroup(e.gang.key); keepsStamps(group) {
				return group
			}
			return objects.Object{Kind: objects.Pod, Object: e.gang.members[0].Pod}
		}
	}
	return objects.Object{}
}

// keepsStamps reports whether berth writes a gang's timestamps on the object that podGroup returns.
func keepsStamps(podGroup objects.Object) bool {
	return podGroup.Kind != nil && podGroup.Kind.Kind == "PodGroup"
}
