package ingest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
)

// OwnersOf returns a pod's controllers as their dependents refer to them, nearest first.
func (s *Store) OwnersOf(pod metav1.Object) (owners []stored.Object) {
	for o := pod; o != nil && len(owners) < maxOwnerDepth; {
		ref, owned := objects.ControllerOf(o)
		if !owned {
			break
		}
		owner := metav1.GetControllerOfNoCopy(o)
		owners = append(owners, stored.Object{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID})
		o = s.others[ref]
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
