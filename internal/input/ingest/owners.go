package ingest

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

const maxOwnerDepth = 8

func typesKey(pod *fw.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// Owners returns a pod's controllers, nearest first, as far as the objects known so far lead.
func (s *Store) Owners(p *Pod) (owners []objects.Ref) {
	climb := func(ref objects.Ref, ok bool) {
		// A workflow's steps have nothing to do with each other.
		for ok && len(owners) < maxOwnerDepth && !slices.Contains(owners, ref) && ref.GroupKind != objects.Workflow.GroupKind {
			owners = append(owners, ref)
			owner := s.others[ref]
			if ok = owner != nil; ok {
				ref, ok = objects.ControllerOf(owner)
			} else if hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; ref.GroupKind == objects.ReplicaSet.GroupKind && hash != "" {
				// A dump may have Deployments without their ReplicaSets.
				ref = objects.Deployment.Ref(p.Namespace, strings.TrimSuffix(ref.Name, "-"+hash))
				ok = s.others[ref] != nil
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
