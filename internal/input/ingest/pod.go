package ingest

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
	"github.com/berth-scheduler/berth/internal/input/stored"
	"github.com/berth-scheduler/berth/internal/workload"
)

// Pod is what berth keeps of a Pod object. Informers store it in the object's place.
type Pod struct {
	metav1.ObjectMeta

	// Node and Nominated are spec.nodeName and status.nominatedNodeName.
	Node, Nominated string
	// Unscheduled is the PodScheduled condition while that is False.
	Unscheduled *corev1.PodCondition
	Scheduler   string
	// FailedWith is the status.reason of a pod that has failed.
	FailedWith string
	// Advice is the message of the condition of that name, while the pod has no node.
	Advice string
	// Reservation is set for a pod that holds a shared GPU.
	Reservation *ReservationReport

	info          fw.PodInfo
	phase         corev1.PodPhase
	priority      *int32
	priorityClass string
	neverEvicts   bool
	nativeGroup   *corev1.PodSchedulingGroup
	claims        []string
	admitted      *stored.Admission
	moves         string
	deviceAccess  deviceAccess
	warnings      []string
}

func readPod(pod *corev1.Pod) *Pod {
	spec := &pod.Spec
	p := &Pod{
		ObjectMeta: objects.SlimMeta(pod), Node: spec.NodeName, Nominated: pod.Status.NominatedNodeName, Scheduler: spec.SchedulerName,
		phase: pod.Status.Phase, priority: spec.Priority, priorityClass: spec.PriorityClassName, nativeGroup: spec.SchedulingGroup, claims: objects.ClaimNames(pod),
		neverEvicts: spec.PreemptionPolicy != nil && *spec.PreemptionPolicy == corev1.PreemptNever,
	}
	p.readAdmission()
	shape, problem := readShape(pod, p.admitted)
	p.info = fw.PodInfo{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: p.Labels, Annotations: p.Annotations, Shape: shape,
		Created: pod.CreationTimestamp.Time, Started: timeOf(pod.Status.StartTime), Deleted: timeOf(pod.DeletionTimestamp),
		Immovable: strings.EqualFold(p.Annotations[v1alpha1.AnnotationMovable], "false"),
	}
	for i := range spec.Containers {
		size := func(name corev1.ResourceName) int64 {
			r := &spec.Containers[i].Resources
			return cmp.Or(objects.Amount(name, r.Limits[name]), objects.Amount(name, r.Requests[name]))
		}
		p.info.Size.CPU, p.info.Size.Memory = fw.AddCapped(p.info.Size.CPU, size(fw.CPU)), fw.AddCapped(p.info.Size.Memory, size(fw.Memory))
	}
	if len(spec.Containers) > 0 && (shape.Requests.GPUs > 0 || len(shape.Requests.Other) > 0) {
		p.info.Container = spec.Containers[0].Name
	}
	if err := p.readMinMembers(); problem == nil {
		problem = err
	}
	bounds, err := readBounds(pod.Labels, p.Annotations)
	problem = cmp.Or(problem, err)
	if bounds != nil {
		p.info.Bounds, shape.Bounded = bounds, true
		shape.Key = shapeKey(shape)
	}
	switch {
	case p.Node != "" && problem != nil:
		p.warnings = append(p.warnings, problem.Error())
	case p.Node != "":
	case len(spec.SchedulingGates) > 0:
		p.info.Blocked = fw.Waitf(fw.Gated, "it has the scheduling gate %s", spec.SchedulingGates[0].Name)
	case problem != nil:
		p.info.Blocked = fw.Waitf(fw.InvalidRequest, "%s", strings.ReplaceAll(problem.Error(), "\n", "; "))
	}
	if p.Node == "" && shape.Slice.Devices > 0 {
		p.deviceAccess = readDeviceAccess(pod)
	}
	if needsObject(pod, shape) {
		p.info.Object = objects.SlimPod(pod)
		p.info.Object.Status = corev1.PodStatus{ResourceClaimStatuses: pod.Status.ResourceClaimStatuses, ExtendedResourceClaimStatus: pod.Status.ExtendedResourceClaimStatus}
	}
	if p.phase == corev1.PodFailed {
		p.FailedWith = pod.Status.Reason
	}
	p.Reservation = readReservation(pod)
	p.readRole()
	p.readProgress(pod)
	p.applyAdmission()
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			p.Unscheduled = &c
		} else if c.Type == objects.ConditionMoves {
			p.moves = c.Message
		} else if c.Type == objects.ConditionAdvice && p.Node == "" {
			p.Advice = c.Message
		}
	}
	return p
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}

// needsObject reports whether one of kube-scheduler's plugins may have to read the pod.
func needsObject(pod *corev1.Pod, shape *fw.Shape) bool {
	for range objects.PodAffinityTerms(pod) {
		return true
	}
	if len(objects.SchedulableVolumes(pod)) > 0 || len(pod.Spec.ResourceClaims) > 0 {
		return true
	}
	if pod.Spec.NodeName != "" {
		// Only a moved pod's stand-in would need more.
		return len(pod.Spec.TopologySpreadConstraints) > 0
	}
	if len(pod.Spec.TopologySpreadConstraints) > 0 || objects.NeedsNodeFeatures(pod) {
		return true
	}
	// Should a DeviceClass provide a resource, its devices must go to the right containers.
	if len(pod.Spec.Containers)+len(pod.Spec.InitContainers) > 1 {
		for name := range shape.Requests.All {
			if schedutil.IsDRAExtendedResourceName(corev1.ResourceName(name)) {
				return true
			}
		}
	}
	return false
}

func (p *Pod) readRole() {
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		p.info.Controller, p.info.ControllerName = owner.UID, owner.Name
	}
	p.info.Daemon = objects.IsDaemon(p)

	p.info.TaskPriority = math.MinInt64
	if text := workload.Setting(p.Labels, "task-priority"); text != "" {
		if priority, err := strconv.ParseInt(text, 10, 64); err == nil {
			p.info.TaskPriority = priority
		} else {
			p.warnings = append(p.warnings, fmt.Sprintf("label task-priority is ignored: %q is not a whole number", text))
		}
	}
}

func (p *Pod) readMinMembers() error {
	if text, given := p.Annotations[v1alpha1.AnnotationMinMembers]; given && p.Labels[v1alpha1.LabelGang] != "" {
		if _, err := workload.ParseCount(text); err != nil {
			return fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationMinMembers, err)
		}
	}
	return nil
}

// Info returns what policies see of a pod, for judging one that is not in the model.
func (p *Pod) Info() fw.PodInfo { return p.info }
