package ingest

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fw "github.com/berth-scheduler/berth/framework"
	"github.com/berth-scheduler/berth/internal/input/objects"
)

// readStages makes a stand-in for each pod that the gang's controller has yet to make.
func (s *Store) readStages(d *draft) {
	g := d.entry
	hadStages := g.allCame || len(g.model.Later) > 0
	g.allCame = len(d.Expected) == 0 && (hadStages || d.Stated || g.run.declared > 1) && slices.ContainsFunc(g.members, (*entry).runs)
	var template *corev1.PodTemplateSpec
	var info fw.PodInfo
	for i, expected := range d.Expected {
		if expected.Template != template {
			template, info = expected.Template, s.readTemplate(d, expected.Template)
		}
		standIn := &fw.Pod{PodInfo: info, Gang: &g.model, Group: cmp.Or(d.LeafOf(d.Root, expected.Meta), d.Root), StandIn: true, Later: true}
		standIn.Name = d.Name + " (later pod " + strconv.Itoa(i+1) + ")"
		standIn.UID = types.UID("for-" + d.Kind + "/" + standIn.Key())
		describeRole(&standIn.PodInfo, s.projects.RoleOf(expected.Meta.Labels))
		d.Later = append(d.Later, standIn)
	}
}

func (s *Store) readTemplate(d *draft, template *corev1.PodTemplateSpec) fw.PodInfo {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, Annotations: template.Annotations}, Spec: *template.Spec.DeepCopy()}
	objects.Default(objects.Object{Kind: objects.Pod, Object: pod})
	info, oldest := s.podReader.Read(pod).info, &d.entry.members[0].info
	// Its claims do not exist yet, so only its room can be held.
	info.Object, info.Blocked, info.Bounds, info.Shape = nil, nil, nil, d.entry.withQueueRules(info.Shape)
	info.Created, info.Estimate, info.Deadline = oldest.Created, cmp.Or(info.Estimate, oldest.Estimate), cmp.Or(info.Deadline, oldest.Deadline)
	return info
}
