package ingest

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

func TestAReservationsReportIsOneDeviceOrAProblem(t *testing.T) {
	ended := func(code int32, message string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}}
	}
	for _, c := range []struct {
		status          corev1.ContainerStatus
		device, problem string
	}{
		{},
		{status: corev1.ContainerStatus{State: ended(0, "GPU-1a2b\n"), LastTerminationState: ended(1, "earlier")}, device: "GPU-1a2b"},
		{status: corev1.ContainerStatus{State: ended(0, "all")}, problem: "not one GPU"},
		{status: corev1.ContainerStatus{State: ended(0, "GPU-1,GPU-2")}, problem: "not one GPU"},
		{status: corev1.ContainerStatus{State: ended(0, "")}, problem: "not one GPU"},
		{status: corev1.ContainerStatus{LastTerminationState: ended(1, "it sees no GPU")}, problem: "it sees no GPU"},
		{status: corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}, problem: "image"},
	} {
		c.status.Name = ReportingContainer
		injected := corev1.ContainerStatus{Name: "proxy", State: ended(0, "")}
		report := new(PodReader).Read(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelGPUReservation: "0"}},
			Status:     corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{c.status, injected}},
		}).Reservation
		if report.Device != c.device || !strings.Contains(report.Problem, c.problem) || (report.Problem == "") != (c.problem == "") {
			t.Errorf("%+v gives %+v", c.status, report)
		}
	}
}
