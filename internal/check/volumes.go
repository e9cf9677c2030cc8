package check

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/input/objects"
)

// checkVolumes verifies that each arriving pod reaches its volumes, and that distinct volumes can be found for unbound claims.
func checkVolumes(a *audit) {
	var unbound []*corev1.PersistentVolumeClaim
	users := map[*corev1.PersistentVolumeClaim][]*pod{}
	for _, p := range a.arrivals {
		claims, missing := volumeClaimsOf(a, p)
		if missing != "" && p.placed {
			a.fault("%s is placed although its volume claim %s does not exist", p.key, missing)
		}
		for _, claim := range claims {
			if pv := volumeOf(a, claim); pv != nil && !volumeReaches(pv, a.nodes[p.after.node]) {
				a.fault("%s cannot reach its volume %s from %s", p.key, pv.Name, p.after.node)
			}
			if claim.Spec.VolumeName == "" && p.placed {
				unbound = append(unbound, claim)
				users[claim] = append(users[claim], p)
			}
		}
	}
	if len(unbound) > 0 {
		checkUnboundClaims(a, unbound, users)
	}
	for _, m := range a.moments() {
		checkSoleUsers(a, m)
		for name := range m.entered {
			checkAttachLimits(a, name, m.byNode[name])
		}
	}
}

// volumeClaimsOf leaves out the ephemeral claims of a moved pod, as its successor gets new ones.
func volumeClaimsOf(a *audit, p *pod) (claims []*corev1.PersistentVolumeClaim, missing string) {
	for _, v := range p.Spec.Volumes {
		name := p.Name + "-" + v.Name
		if v.PersistentVolumeClaim != nil {
			name = v.PersistentVolumeClaim.ClaimName
		} else if v.Ephemeral == nil || p.moved() {
			continue
		}
		if claim, known := a.get(p.Namespace, name, objects.VolumeClaim).(*corev1.PersistentVolumeClaim); known {
			claims = append(claims, claim)
		} else {
			missing = name
		}
	}
	return claims, missing
}

func volumeOf(a *audit, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	pv, _ := a.get("", claim.Spec.VolumeName, objects.Volume).(*corev1.PersistentVolume)
	return pv
}

func storageClassOf(a *audit, claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	class, _ := a.get("", volume.GetPersistentVolumeClaimClass(claim), objects.StorageClass).(*storagev1.StorageClass)
	return class
}

func volumeReaches(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if pv.Labels[key] != "" && node.Labels[key] != "" && !slices.Contains(strings.Split(pv.Labels[key], "__"), node.Labels[key]) {
			return false
		}
	}
	return pv.Spec.NodeAffinity == nil || reaches(pv.Spec.NodeAffinity.Required, node)
}

func checkUnboundClaims(a *audit, claims []*corev1.PersistentVolumeClaim, users map[*corev1.PersistentVolumeClaim][]*pod) {
	volumes := indexVolumes(a)
	assigned := newMatching[*corev1.PersistentVolume]()
	judged := map[*corev1.PersistentVolumeClaim]bool{}
	for _, claim := range claims {
		if judged[claim] {
			continue
		}
		judged[claim] = true
		first, class := users[claim][0], storageClassOf(a, claim)
		if class == nil || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
			a.fault("%s is placed although its volume claim %s is not bound yet", first.key, claim.Name)
			continue
		}
		if class.Provisioner != volume.NotSupportedProvisioner {
			continue
		}
		candidates := slices.DeleteFunc(volumes.near(a.nodes[first.after.node]), func(pv *corev1.PersistentVolume) bool {
			return !serves(pv, claim) || slices.ContainsFunc(users[claim], func(p *pod) bool { return !volumeReaches(pv, a.nodes[p.after.node]) })
		})
		if !assigned.add(candidates) {
			a.fault("%s has no free volume for the claim %s of %s", first.after.node, claim.Name, first.key)
		}
	}
}

func serves(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	if pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0 {
		return false
	}
	if ref := pv.Spec.ClaimRef; ref != nil {
		return ref.Namespace == claim.Namespace && ref.Name == claim.Name
	}
	selected := claim.Spec.Selector == nil || selectorOf(claim.Spec.Selector).Matches(labels.Set(pv.Labels))
	return selected && volume.GetPersistentVolumeClass(pv) == volume.GetPersistentVolumeClaimClass(claim) && volume.CheckAccessModes(claim, pv)
}

// volumeIndex files each volume under the node labels of which a node must have one to reach it, or else under the zero label.
type volumeIndex map[label][]*corev1.PersistentVolume

func indexVolumes(a *audit) volumeIndex {
	index := volumeIndex{}
	for _, pv := range all[*corev1.PersistentVolume](a.Checker) {
		if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
			index[label{}] = append(index[label{}], pv)
			continue
		}
		for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
			if len(term.MatchExpressions) == 0 || term.MatchExpressions[0].Operator != corev1.NodeSelectorOpIn {
				index[label{}] = append(index[label{}], pv)
				continue
			}
			for _, value := range term.MatchExpressions[0].Values {
				key := label{term.MatchExpressions[0].Key, value}
				index[key] = append(index[key], pv)
			}
		}
	}
	return index
}

// near returns the volumes that a node may reach, and some more.
func (index volumeIndex) near(node *corev1.Node) []*corev1.PersistentVolume {
	volumes := slices.Clone(index[label{}])
	for key, value := range node.Labels {
		volumes = append(volumes, index[label{key, value}]...)
	}
	return volumes
}

// checkSoleUsers verifies that no ReadWriteOncePod claim gets a second user.
func checkSoleUsers(a *audit, m moment) {
	users := map[*corev1.PersistentVolumeClaim][]tenant{}
	for _, t := range m.byPod {
		claims, _ := volumeClaimsOf(a, t.pod)
		for i, claim := range claims {
			if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && !slices.Contains(claims[:i], claim) {
				users[claim] = append(users[claim], t)
			}
		}
	}
	for claim, tenants := range users {
		for _, t := range tenants {
			if t.comes && len(tenants) > 1 {
				a.fault("%s shares the ReadWriteOncePod claim %s", t.key, claim.Name)
			}
		}
	}
}

func checkAttachLimits(a *audit, node string, tenants []tenant) {
	limits, known := a.get("", node, objects.CSINode).(*storagev1.CSINode)
	if !known {
		return
	}
	for _, driver := range limits.Spec.Drivers {
		if driver.Allocatable == nil || driver.Allocatable.Count == nil {
			continue
		}
		attached, before := map[string]bool{}, map[string]bool{}
		for _, t := range tenants {
			for _, handle := range handlesOf(a, t.pod, driver.Name) {
				attached[handle] = true
				if !t.comes {
					before[handle] = true
				}
			}
		}
		if limit := int(*driver.Allocatable.Count); len(attached) > max(limit, len(before)) {
			a.fault("%s takes %d volumes of %s, and its pods have %d", node, limit, driver.Name, len(attached))
		}
	}
}

// handlesOf names the volumes of one CSI driver that a pod has, or is to get.
func handlesOf(a *audit, p *pod, driver string) (handles []string) {
	claims, _ := volumeClaimsOf(a, p)
	for _, claim := range claims {
		pv, class := volumeOf(a, claim), storageClassOf(a, claim)
		if pv != nil && pv.Spec.CSI != nil && pv.Spec.CSI.Driver == driver {
			handles = append(handles, pv.Spec.CSI.VolumeHandle)
		} else if pv == nil && class != nil && class.Provisioner == driver {
			handles = append(handles, "claim "+claim.Namespace+"/"+claim.Name)
		}
	}
	return handles
}
