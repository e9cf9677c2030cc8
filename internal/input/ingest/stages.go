package ingest

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// expect notes pods that the gang's controller makes only once the others have started. A nil template adds none.
func (d *draft) expect(role string, template *corev1.PodTemplateSpec, count int, leader bool) {
	if template == nil || count <= 0 {
		return
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name + "-" + role, Annotations: template.Annotations}, Spec: *template.Spec.DeepCopy()}
	objects.Default(objects.Object{Kind: objects.Pod, Object: pod})
	info := readPod(pod).info
	// Its claims do not exist yet, so only its room can be held.
	info.Object, info.Blocked, info.Created, info.Leader = nil, nil, d.Created, leader
	d.Later = fw.Stage{Pod: &info, Count: count}
}
