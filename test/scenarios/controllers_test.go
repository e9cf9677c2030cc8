package scenarios

import (
	"fmt"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json"
	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/report"
	. "github.com/berth-scheduler/berth/internal/testkit"
	"github.com/berth-scheduler/berth/internal/testkit/mixed"
)

// reconcile lets the kubelets, the controllers and the exporters take their turn. It reports whether they had, or still have, anything to do.
func (c *controlPlane) reconcile() (busy bool) {
	before := c.serial
	for _, pod := range c.pods(isTerminating) {
		// Without its kubelet a pod never finishes terminating.
		if due, leaves := c.leavesAt[pod.UID]; leaves && c.isReady(pod.Spec.NodeName) {
			busy = true
			if due <= c.step {
				c.deletePod(pod)
			}
		}
	}
	c.replacePods()
	for _, node := range slices.Sorted(maps.Keys(c.unreported)) {
		busy = true
		if c.dice.chance(70) {
			c.reportZones(node)
		}
	}
	c.updateBudgets()
	return busy || c.serial != before
}

func (c *controlPlane) deletePod(pod *corev1.Pod) {
	c.remove(podRef(pod.Name))
	c.vacate(pod)
}

// vacate gives back the devices and zones of a pod that has ended.
func (c *controlPlane) vacate(pod *corev1.Pod) {
	for _, claim := range c.claimsOf(pod) {
		if metav1.GetControllerOf(claim) != nil {
			c.remove(objects.ResourceClaim.Ref(Namespace, claim.Name))
			continue
		}
		claim = claim.DeepCopy()
		claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod.UID })
		if len(claim.Status.ReservedFor) == 0 {
			claim.Status = resourcev1.ResourceClaimStatus{}
		}
		c.put(objects.ResourceClaim, claim)
	}
	c.reportZones(pod.Spec.NodeName)
}

// replacePods acts as the pods' controllers. Only a ReplicaSet does not wait until the old pod is gone.
func (c *controlPlane) replacePods() {
	var later []*corev1.Pod
	for _, old := range c.unreplaced {
		if get[*corev1.Pod](c, objects.Pod, old.Name) != nil && metav1.GetControllerOf(old).Kind != "ReplicaSet" {
			later = append(later, old)
		} else {
			c.createSuccessor(old)
		}
	}
	c.unreplaced = later
}

func (c *controlPlane) createSuccessor(old *corev1.Pod) {
	c.serial++
	pod := old.DeepCopy()
	if metav1.GetControllerOf(old).Kind != "StatefulSet" {
		pod.Name = fmt.Sprint(old.Labels["workload"], "-r", c.serial)
	}
	pod.UID, pod.CreationTimestamp, pod.DeletionTimestamp = types.UID(fmt.Sprint("uid-", c.serial)), metav1.NewTime(c.now), nil
	pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{}
	for _, written := range []string{v1alpha1.AnnotationGPUs, v1alpha1.AnnotationNUMA, v1alpha1.AnnotationBackupNode, v1alpha1.AnnotationStaleSince} {
		delete(pod.Annotations, written)
	}
	for _, wanted := range pod.Spec.ResourceClaims {
		if wanted.ResourceClaimTemplateName == nil {
			continue
		}
		name := fmt.Sprint(pod.Name, "-gpu", c.serial)
		claim := &resourcev1.ResourceClaim{
			TypeMeta: metav1.TypeMeta{APIVersion: resourcev1.SchemeGroupVersion.String(), Kind: "ResourceClaim"},
			ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: types.UID("uid-" + name),
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}},
			Spec: *get[*resourcev1.ResourceClaimTemplate](c, objects.ClaimTemplate, *wanted.ResourceClaimTemplateName).Spec.Spec.DeepCopy(),
		}
		objects.Default(objects.Object{Kind: objects.ResourceClaim, Object: claim})
		c.put(objects.ResourceClaim, claim)
		pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses, corev1.PodResourceClaimStatus{Name: wanted.Name, ResourceClaimName: &name})
	}
	c.put(objects.Pod, pod)
}

func (c *controlPlane) updateBudgets() {
	for _, budget := range stored[*policyv1.PodDisruptionBudget](c, objects.Budget) {
		healthy := c.pods(func(pod *corev1.Pod) bool {
			return isRunning(pod) && pod.Labels["app"] == budget.Spec.Selector.MatchLabels["app"] && c.isReady(pod.Spec.NodeName)
		})
		if allowed := max(0, int32(len(healthy))-budget.Spec.MinAvailable.IntVal); allowed != budget.Status.DisruptionsAllowed {
			budget = budget.DeepCopy()
			budget.Status.DisruptionsAllowed = allowed
			c.put(objects.Budget, budget)
		}
	}
}

func (c *controlPlane) claimsOf(pod *corev1.Pod) (claims []*resourcev1.ResourceClaim) {
	for _, name := range objects.ClaimNames(pod) {
		if claim := get[*resourcev1.ResourceClaim](c, objects.ResourceClaim, name); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// wantsFast reports whether a claim of a mixed cluster takes only the devices with the attribute fast, which come first in their slice.
func wantsFast(claim *resourcev1.ResourceClaim) bool {
	return len(claim.Spec.Devices.Requests[0].Exactly.Selectors) > 0
}

// allocateDevices serves the choosy claims first and gives the others the slow devices first, which succeeds if any choice does.
func (c *controlPlane) allocateDevices(binds []report.Placement) {
	for _, fast := range []bool{true, false} {
		for _, row := range binds {
			pod := c.pod(row.Pod)
			for _, claim := range c.claimsOf(pod) {
				if wantsFast(claim) != fast {
					continue
				}
				claim = claim.DeepCopy()
				if claim.Status.Allocation == nil {
					claim.Status.Allocation = c.allocate(claim, row.Node)
				}
				claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID})
				c.put(objects.ResourceClaim, claim)
			}
		}
	}
}

func (c *controlPlane) allocate(claim *resourcev1.ResourceClaim, node string) *resourcev1.AllocationResult {
	var free []resourcev1.Device
	if slice := get[*resourcev1.ResourceSlice](c, objects.ResourceSlice, node); slice != nil {
		free = slices.DeleteFunc(slices.Clone(slice.Spec.Devices), func(d resourcev1.Device) bool { return wantsFast(claim) && !*d.Attributes["fast"].BoolValue })
	}
	for _, other := range stored[*resourcev1.ResourceClaim](c, objects.ResourceClaim) {
		if other.Status.Allocation == nil {
			continue
		}
		for _, held := range other.Status.Allocation.Devices.Results {
			free = slices.DeleteFunc(free, func(d resourcev1.Device) bool { return held.Pool == node && held.Device == d.Name })
		}
	}
	request := claim.Spec.Devices.Requests[0]
	if len(free) < int(request.Exactly.Count) {
		c.t.Fatalf("cycle %d: %s has too few devices for the claim %s", c.step, node, claim.Name)
	}
	allocation := &resourcev1.AllocationResult{NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	for _, d := range free[len(free)-int(request.Exactly.Count):] {
		allocation.Devices.Results = append(allocation.Devices.Results,
			resourcev1.DeviceRequestAllocationResult{Request: request.Name, Driver: mixed.Driver, Pool: node, Device: d.Name})
	}
	return allocation
}

func (c *controlPlane) bindVolumes(pod *corev1.Pod, node string) {
	for _, mounted := range pod.Spec.Volumes {
		claim := get[*corev1.PersistentVolumeClaim](c, objects.VolumeClaim, mounted.PersistentVolumeClaim.ClaimName).DeepCopy()
		if claim.Spec.VolumeName != "" {
			continue
		}
		volumes := stored[*corev1.PersistentVolume](c, objects.Volume)
		i := slices.IndexFunc(volumes, func(pv *corev1.PersistentVolume) bool {
			return pv.Spec.ClaimRef == nil && volume.CheckNodeAffinity(pv, map[string]string{hostname: node}) == nil
		})
		if i < 0 {
			c.t.Fatalf("cycle %d: %s has no volume for the claim %s", c.step, node, claim.Name)
		}
		pv := volumes[i].DeepCopy()
		pv.Spec.ClaimRef, pv.Status.Phase = &corev1.ObjectReference{Namespace: Namespace, Name: claim.Name, UID: claim.UID}, corev1.VolumeBound
		c.put(objects.Volume, pv)
		claim.Spec.VolumeName, claim.Status.Phase = pv.Name, corev1.ClaimBound
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		c.put(objects.VolumeClaim, claim)
	}
}

// reportZones acts as a node's exporter, whose kubelet has put each pod where berth foresaw.
func (c *controlPlane) reportZones(node string) {
	delete(c.unreported, node)
	object := get[*nrt.NodeResourceTopology](c, objects.NodeTopology, node).DeepCopy()
	if object == nil {
		return
	}
	fingerprint, taken := podfingerprint.NewFingerprint(0), map[string][]corev1.ResourceList{}
	for _, pod := range c.pods(func(pod *corev1.Pod) bool { return holdsRoom(pod) && pod.Spec.NodeName == node }) {
		_ = fingerprint.AddPod(pod)
		var record []struct {
			Zone   string              `json:"zone"`
			Amount corev1.ResourceList `json:"amount"`
		}
		if text, recorded := pod.Annotations[v1alpha1.AnnotationNUMA]; recorded && json.Unmarshal([]byte(text), &record) != nil {
			c.t.Fatalf("%s has the zones %s", pod.Name, text)
		}
		for _, entry := range record {
			taken[entry.Zone] = append(taken[entry.Zone], entry.Amount)
		}
	}
	for _, zone := range object.Zones {
		for i := range zone.Resources {
			r := &zone.Resources[i]
			r.Available = r.Allocatable.DeepCopy()
			for _, amount := range taken[zone.Name] {
				r.Available.Sub(amount[corev1.ResourceName(r.Name)])
			}
			if r.Available.Sign() < 0 {
				c.save()
				c.t.Fatalf("cycle %d: the pods of %s hold more %s than its zone %s has", c.step, node, r.Name, zone.Name)
			}
		}
	}
	for i := range object.Attributes {
		if object.Attributes[i].Name == podfingerprint.Attribute {
			object.Attributes[i].Value = fingerprint.Sign()
		}
	}
	c.put(objects.NodeTopology, object)
}
