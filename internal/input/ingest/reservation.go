package ingest

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
	fw "github.com/berth-scheduler/berth/framework"
)

// KAIReservations is the namespace of the pods that hold shared GPUs for KAI Scheduler.
const KAIReservations = "kai-resource-reservation"

// annotationKAIDevice is where KAI Scheduler's reservation pods report their device.
const annotationKAIDevice = "run.ai/reserve_for_gpu_index"

var deviceName = regexp.MustCompile(`^([0-9]{1,3}|(GPU|MIG)-[-/0-9A-Za-z]{1,100})$`)

// ReservationReport is what a pod that holds a shared GPU says of it. Both fields are empty while the pod starts.
type ReservationReport struct {
	// Device is the GPU that the kubelet gave it.
	Device string
	// Problem says why the pod is of no use.
	Problem string
	// Ended says that it holds no device any more.
	Ended bool
}

// ReportingContainer is the init container of berth's reservation pods. Admission may have added others.
const ReportingContainer = "report"

// IsReservation reports whether a pod holds a shared GPU for this berth or for KAI Scheduler.
func (s *Store) IsReservation(p *Pod) bool {
	return p.Namespace == KAIReservations && p.Labels[fw.LabelKAIGPUGroup] != "" || p.Namespace == s.Namespace && p.Labels[v1alpha1.LabelGPUReservation] != ""
}

// describeReservation takes from a reservation pod what the model counts for its sharers.
func describeReservation(info *fw.PodInfo, p *Pod) {
	shape := *info.Shape
	shape.Requests.GPUs, shape.Requests.Pods = 0, 0
	shape.Key = shapeKey(&shape)
	info.Shape, info.Reserves = &shape, &fw.Reservation{Device: p.Reservation.Device}
	if p.Namespace == KAIReservations {
		info.Reserves.KAIGroup = p.Labels[fw.LabelKAIGPUGroup]
	} else {
		info.Reserves.Index, _ = strconv.Atoi(p.Labels[v1alpha1.LabelGPUReservation])
	}
}

// noteBystander follows each version of a pod. A kubelet's list has placeholders, and before 1.34 also finished pods.
func (s *Store) noteBystander(p *Pod, deleted bool) {
	if p.Node != "" && (p.finished() || s.isPlaceholder(p)) {
		s.c.ChangeBystander(p.Node, fw.Bystander{PodInfo: &p.info, Finished: p.finished()}, deleted)
	}
}

// readReservation returns nil for a pod that is neither berth's reservation pod nor KAI Scheduler's.
func readReservation(pod *corev1.Pod) *ReservationReport {
	if pod.Labels[v1alpha1.LabelGPUReservation] == "" && pod.Namespace != KAIReservations {
		return nil
	}
	if phase := pod.Status.Phase; phase == corev1.PodFailed || phase == corev1.PodSucceeded {
		return &ReservationReport{Ended: true, Problem: fmt.Sprintf("it has ended: %s %.200s", cmp.Or(pod.Status.Reason, string(phase)), pod.Status.Message)}
	}
	report := &ReservationReport{Device: pod.Annotations[annotationKAIDevice]}
	for _, status := range pod.Status.InitContainerStatuses {
		ended, waiting := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated), status.State.Waiting
		switch {
		case status.Name != ReportingContainer:
		case ended != nil && ended.ExitCode == 0:
			report.Device = cmp.Or(strings.TrimSpace(ended.Message), "nothing")
		case ended != nil:
			report.Problem = fmt.Sprintf("it failed: %.200s", cmp.Or(strings.TrimSpace(ended.Message), ended.Reason))
		case waiting != nil && (waiting.Reason == "ImagePullBackOff" || waiting.Reason == "InvalidImageName"):
			report.Problem = "its image cannot be pulled"
		}
	}
	if report.Device != "" && !deviceName.MatchString(report.Device) {
		return &ReservationReport{Problem: fmt.Sprintf("it reports %.60q, which is not one GPU", report.Device)}
	}
	return report
}
